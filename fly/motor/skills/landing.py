"""The landing skill, which flies the last centimetre to the floor.

The legs reach out, and the wings fold once a foot is down.
"""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from fly.body import LEG_JOINTS
from fly.motor.feedback import Feedback
from fly.motor.skill import Skill, Targets, Term, both_sides, held
from fly.motor.skills import observations as shared
from fly.motor.skills.flight import MAX_CLIMB_CM_S
from fly.motor.state import MotorState
from fly.motor.wingbeat import STROKE_SIZE

FLARE_HEIGHT_CM = 0.42  # Below this height, the wanted velocity is the goal's.
SINK_RATE_PER_S = 20.0  # the extra sinking speed, in cm/s, for each cm above that height
SETTLE_BEATS = 14  # ticks from the first touch until the fly counts as standing
LEG_COMMON_RAD, LEG_OPPOSITE_RAD = 0.6, 0.2


def descent_cm_s(touchdown_climb_cm_s: Array, height_cm: Array) -> Float[Array, ""]:
    """The wanted rate of climb on the way to a touchdown. It is negative."""
    extra = SINK_RATE_PER_S * jnp.maximum(height_cm - FLARE_HEIGHT_CM, 0)
    return jnp.maximum(touchdown_climb_cm_s - extra, -MAX_CLIMB_CM_S)


def wanted_velocity_cm_s(state: MotorState, feedback: Feedback) -> Float[Array, "3"]:
    climb = descent_cm_s(state.goal.climb_cm_s, feedback.height_cm)
    return state.goal.replace(climb_cm_s=climb).velocity_cm_s * ~touched(state)


def touched(state: MotorState) -> Bool[Array, ""]:
    return (state.memory > 0) | state.sensed.feet_down.any() | state.sensed.body_contact


class Landing(Skill):
    """The goal gives the velocity of the touchdown. The memory counts the ticks since touchdown."""

    name = "landing"
    observations = (
        shared.UP,
        shared.SPIN,
        shared.VELOCITY,
        shared.velocity_miss(wanted_velocity_cm_s),
        shared.HEADING_MISS,
        Term("height", 1, lambda _, feedback: jnp.tanh(5 * (feedback.height_cm - 0.3))),
        Term("touched", 2, lambda s, _: jnp.array([touched(s), jnp.tanh(s.memory / 5)])),
        shared.FEET_DOWN,
        shared.LAST_STROKE,
    )
    actions = (("stroke", STROKE_SIZE), ("legs", len(LEG_JOINTS)))

    def first_memory(self, state: MotorState) -> Int[Array, ""]:
        return jnp.int32(0)

    def in_use(self, state: MotorState) -> Bool[Array, " action"]:
        stroke = np.arange(self.layout().action_size) < STROKE_SIZE
        return jnp.where(stroke, ~touched(state), state.sensed.height_cm < FLARE_HEIGHT_CM)

    def actuate(self, state: MotorState, action: Array) -> tuple[MotorState, Targets]:
        action, down = action * self.in_use(state), touched(state)
        state, wings = state.replace(memory=state.memory + down).flap(action[:STROKE_SIZE], ~down)
        # The legs end in the standing pose. They move gently, or the middle pair would jump.
        reach = jnp.clip(2 - 2 * state.memory / SETTLE_BEATS, 0, 1)
        wanted = reach * both_sides(action[STROKE_SIZE:], LEG_COMMON_RAD, LEG_OPPOSITE_RAD)
        last = state.targets_rad[-len(LEG_JOINTS) :]
        return state, jnp.hstack([wings, held(last + 0.35 * (wanted - last))])
