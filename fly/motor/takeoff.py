"""The takeoff skill: what its policy observes, and how an action becomes a jump or a wingbeat."""

from dataclasses import dataclass, field

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from fly import clock
from fly.body import Body, BodyState, Motion
from fly.body.rig import LEG_JOINTS
from fly.motor.feedback import Feedback, SensorNoise, measure
from fly.motor.policy import Layout
from fly.motor.stance import Stance
from fly.motor.wingbeat import STROKE_SIZE, wing_targets

LAYOUT = Layout(
    skill="takeoff",
    observations=(
        ("up", 3),
        ("spin", 3),
        ("velocity", 3),
        ("wanted_velocity", 3),
        ("height", 1),
        ("direction", 2),
        ("urgency", 1),
        ("beat", 3),
        ("wings_open", 1),
        ("legs", len(LEG_JOINTS)),
        ("last_stroke", STROKE_SIZE),
    ),
    actions=(("stroke", STROKE_SIZE), ("legs", len(LEG_JOINTS))),
)

# Leg actions are a large part common to both sides and a small opposite part. With 24
# independent targets, exploration seldom finds a jump.
LEG_COMMON_RAD = 1.1
LEG_OPPOSITE_RAD = 0.25
UNFOLD_HEIGHT_CM = 0.2  # wings that beat on a standing fly strike the floor

CRUISE_HEIGHT_CM = 2.0
CALM_CRUISE_CM_S, URGENT_CRUISE_CM_S = 20.0, 35.0
CLIMB_RATE_PER_S = 15.0  # wanted climb for each cm below the cruise height
MAX_CLIMB_CM_S = 20.0


class Command(struct.PyTreeNode):
    """Leave towards `direction_rad`, left of the heading, with an urgency from 0 to 1."""

    direction_rad: Float[Array, ""]
    urgency: Float[Array, ""]


class TakeoffState(struct.PyTreeNode):
    """A fly that stands until it is launched, then jumps and flies."""

    body: BodyState
    stance_rad: Float[Array, "24"]
    launched: Bool[Array, ""]
    course_rad: Float[Array, ""]  # the commanded direction, in the world
    urgency: Float[Array, ""]
    beat: Int[Array, ""]  # ticks since the launch
    wings_open: Bool[Array, ""]  # at the end of the last tick
    stroke: Float[Array, "8"]
    sensed: Feedback  # what the policy sees now: a tick old
    in_transit: Feedback  # what it will see next

    @property
    def course(self) -> Float[Array, "3"]:
        return jnp.array([jnp.cos(self.course_rad), jnp.sin(self.course_rad), 0.0])

    @property
    def flapping(self) -> Bool[Array, ""]:
        """Whether the coming tick is a wingbeat. Until then the policy has the legs."""
        return self.wings_open | (self.launched & (self.sensed.height_cm > UNFOLD_HEIGHT_CM))

    def wanted_velocity_cm_s(self, height_cm: Float[Array, ""]) -> Float[Array, "3"]:
        """In the world's frame: along the course, and up or down to the cruise height."""
        speed = CALM_CRUISE_CM_S + (URGENT_CRUISE_CM_S - CALM_CRUISE_CM_S) * self.urgency
        climb = CLIMB_RATE_PER_S * (CRUISE_HEIGHT_CM - height_cm)
        return (speed * self.course).at[2].set(jnp.clip(climb, -MAX_CLIMB_CM_S, MAX_CLIMB_CM_S))

    def launch(self, command: Command, go: Bool[Array, ""] | bool = True) -> "TakeoffState":
        """Give the command if `go`. Only the first one counts."""
        now = go & ~self.launched
        course_rad = self.body.heading_rad + command.direction_rad
        return self.replace(
            launched=self.launched | now,
            course_rad=jnp.where(now, course_rad, self.course_rad),
            urgency=jnp.where(now, command.urgency, self.urgency),
        )


def observe(state: TakeoffState, feedback: Feedback) -> Float[Array, " observation"]:
    """All in the thorax's frame, and scaled to about 1."""
    to_body = feedback.rotation.T
    on_legs = ~state.flapping
    parts = {
        "up": to_body[:, 2] * 2,
        "spin": feedback.spin_rad_s / 40,
        "velocity": feedback.velocity_cm_s / 20,
        "wanted_velocity": to_body @ state.wanted_velocity_cm_s(feedback.height_cm) / 20,
        "height": jnp.minimum(feedback.height_cm, CRUISE_HEIGHT_CM) - 1,
        "direction": (to_body @ state.course)[:2] * on_legs,
        "urgency": (2 * state.urgency - 1) * on_legs,
        "beat": jax.nn.one_hot(state.beat, 3),
        "wings_open": state.wings_open - 1.0,
        "legs": jnp.tanh(4 * feedback.legs_rad) * on_legs,
        "last_stroke": state.stroke,
    }
    return jnp.hstack([parts[name] for name, _ in LAYOUT.observations])


def actions_in_use(state: TakeoffState) -> Bool[Array, " action"]:
    """The stroke's actions while the wings beat, the legs' before."""
    return (np.arange(LAYOUT.action_size) < STROKE_SIZE) == state.flapping


@dataclass(frozen=True)
class Takeoff:
    """The skill on one body, with sensor noise and a wingbeat of sensor delay."""

    body: Body
    noise: SensorNoise = field(default_factory=SensorNoise)

    def init(self, stance: Stance, key: PRNGKeyArray) -> TakeoffState:
        exact = measure(self.body, stance.body, stance.motion)
        sensed, in_transit = (self.noise.add(exact, k) for k in jax.random.split(key))
        no, zero = jnp.array(False), jnp.float32(0)
        return TakeoffState(
            body=stance.body,
            stance_rad=stance.legs_rad,
            launched=no,
            course_rad=zero,
            urgency=zero,
            beat=jnp.int32(0),
            wings_open=no,
            stroke=jnp.zeros(STROKE_SIZE),
            sensed=sensed,
            in_transit=in_transit,
        )

    def step(
        self,
        state: TakeoffState,
        action: Float[Array, " action"],
        key: PRNGKeyArray,
        active: Bool[Array, ""] | bool = True,
    ) -> tuple[TakeoffState, Motion]:
        """One tick. A fly that has not been launched ignores `action` and stands."""
        stroke = action[:STROKE_SIZE] * state.flapping
        wings = wing_targets(stroke, state.wings_open * 1.0, state.flapping * 1.0)
        legs = jnp.tile(self._leg_targets(state, action[STROKE_SIZE:]), (clock.STEPS_PER_TICK, 1))
        body, motion = self.body.advance(state.body, jnp.hstack([wings, legs]), active)
        state = state.replace(
            body=body,
            beat=state.beat + state.launched,
            wings_open=state.flapping,
            stroke=stroke,
            sensed=state.in_transit,
            in_transit=self.noise.add(measure(self.body, body, motion), key),
        )
        return state, motion

    def _leg_targets(self, state: TakeoffState, action: Float[Array, "24"]) -> Float[Array, "24"]:
        common, opposite = jnp.split(action, 2)
        common, opposite = LEG_COMMON_RAD * common, LEG_OPPOSITE_RAD * opposite
        jump = jnp.concatenate([common + opposite, common - opposite])
        tucked = jnp.array([self.body.rig.joints[name].spring_rest_rad for name in LEG_JOINTS])
        return jnp.where(state.flapping, tucked, jnp.where(state.launched, jump, state.stance_rad))
