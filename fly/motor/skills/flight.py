"""The flight skill, which faces the goal's heading and flies at the goal's velocity.

A sudden change of that heading makes a saccade.
"""

import jax.numpy as jnp
from jaxtyping import Array, Float

from fly import clock
from fly.motor.skill import Skill, Targets, Term, held
from fly.motor.skills import observations as shared
from fly.motor.state import MotorState
from fly.motor.wingbeat import STROKE_SIZE

MAX_SPEED_CM_S = 50.0
MAX_CLIMB_CM_S = 15.0
DRIFT_MEMORY_S = 0.1


class Flight(Skill):
    """The skill remembers its recent mean velocity error, from which a policy can infer a load."""

    name = "flight"
    observations = (
        shared.UP,
        shared.SPIN,
        shared.VELOCITY,
        shared.velocity_miss(lambda state, _: state.goal.velocity_cm_s),
        shared.HEADING_MISS,
        Term("drift", 3, lambda state, _: state.memory),
        shared.LAST_STROKE,
    )
    actions = (("stroke", STROKE_SIZE),)

    def first_memory(self, state: MotorState) -> Float[Array, "3"]:
        return jnp.zeros(3)

    def actuate(self, state: MotorState, action: Array) -> tuple[MotorState, Targets]:
        feedback = state.sensed
        miss_cm_s = state.goal.velocity_cm_s @ feedback.rotation - feedback.velocity_cm_s
        # Large errors come from manoeuvres and say nothing of the load, so they count for less.
        steady = 2 * miss_cm_s / (1 + miss_cm_s @ miss_cm_s / 16)
        drift = state.memory + (steady - state.memory) * clock.TICK_S / DRIFT_MEMORY_S
        state, wings = state.replace(memory=drift).flap(action)
        return state, jnp.hstack([wings, held(self.tucked_rad)])
