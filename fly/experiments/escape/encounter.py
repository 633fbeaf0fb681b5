"""What the trials in which an object comes at a fly have in common."""

import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from fly.base.trees import choose
from fly.body import wrapped
from fly.experiments.arms import OUTCOMES
from fly.loop import Category, FlyState, Loop
from fly.motor import Intent, Pilot, PilotState, Scalar
from fly.motor.pilot import FLIGHT
from fly.motor.skills.flight_protocol import CRUISE_CM_S, cruising
from fly.motor.wingbeat import tilt_from_hover_rad

CRUISE_HEIGHT_CM = 5.0


class Move(struct.PyTreeNode):
    """The decoder's first move: its time and position, and the heading that it asked for."""

    time_s: Float[Array, ""]
    position_cm: Float[Array, "3"]
    heading_rad: Float[Array, ""]

    @classmethod
    def start(cls) -> "Move":
        return cls(jnp.float32(jnp.nan), jnp.full(3, jnp.nan), jnp.float32(jnp.nan))

    def update(self, before: FlyState, after: FlyState) -> "Move":
        now = Move(before.time_s, before.body.position_cm, after.intent.heading_rad)
        return choose((before.moves == 0) & (after.moves == 1), now, self)


def waiting(loop: Loop) -> Loop:
    """A loop that skips the physics of a fly while it stands still, if the body allows that."""
    pilot = loop.controller
    return loop.replace(controller=pilot.sparing()) if pilot.motor.body.shortcuts else loop


def in_cruise(
    pilot: Pilot, key: PRNGKeyArray, active: Array, height_cm: Scalar = CRUISE_HEIGHT_CM
) -> tuple[PilotState, Intent]:
    """The pilot's state and the intent of a fly that starts in level flight at cruising speed."""
    height_cm, speed_cm_s = jnp.float32(height_cm), jnp.float32(CRUISE_CM_S)
    state = cruising(pilot, key, height_cm, speed_cm_s, jnp.float32(0), active)
    intent = Intent(jnp.array(True), state.goal.heading_rad, speed_cm_s, height_cm=height_cm)
    return pilot.init(state, FLIGHT), intent


def course_change_deg(first_rad: Array, velocity_cm_s: Float[Array, "3"]) -> Float[Array, ""]:
    """How far the fly's measured course has turned to the left of its first course."""
    course_rad = jnp.arctan2(velocity_cm_s[1], velocity_cm_s[0])
    return jnp.degrees(wrapped(course_rad - first_rad))


def outcome_of(fly: FlyState, hit: Bool[Array, ""], body_contact: Bool[Array, ""]) -> Category:
    crashed = body_contact | (tilt_from_hover_rad(fly.body.rotation) > jnp.pi / 2)
    return Category(jnp.argmax(jnp.array([hit, fly.body.diverged, crashed, True])), OUTCOMES)
