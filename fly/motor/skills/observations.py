"""Observations that skills share."""

from collections.abc import Callable

import jax.numpy as jnp
from jaxtyping import Array, Float

from fly.body import LEG_JOINTS, LEGS, wrapped
from fly.motor.feedback import Feedback
from fly.motor.skill import Term
from fly.motor.state import MotorState
from fly.motor.wingbeat import STROKE_SIZE

UP = Term("up", 3, lambda _, feedback: 2 * feedback.up)
SPIN = Term("spin", 3, lambda _, feedback: feedback.spin_rad_s / 40)
VELOCITY = Term("velocity", 3, lambda _, feedback: feedback.velocity_cm_s / 20)
LEG_ANGLES = Term("legs", len(LEG_JOINTS), lambda _, feedback: jnp.tanh(2 * feedback.legs_rad))
FEET_DOWN = Term("feet_down", len(LEGS), lambda _, feedback: feedback.feet_down * 1.0)
WINGS_OPEN = Term("wings_open", 1, lambda state, _: state.wings_open - 1.0)
LAST_STROKE = Term("last_stroke", STROKE_SIZE, lambda state, _: state.stroke)


def coarse_and_fine(error: Array, coarse: float, fine: float) -> Array:
    """An error vector at two scales, each squashed to a length below 2 with its direction kept."""
    error = jnp.atleast_1d(error)
    return jnp.hstack([error / jnp.sqrt(scale**2 + error @ error / 4) for scale in (coarse, fine)])


def velocity_miss(wanted: Callable[[MotorState, Feedback], Float[Array, "3"]]) -> Term:
    """An observation of the velocity's error. `wanted` gives a velocity in the world's frame."""

    def read(state: MotorState, feedback: Feedback) -> Array:
        miss_cm_s = wanted(state, feedback) @ feedback.rotation - feedback.velocity_cm_s
        return coarse_and_fine(miss_cm_s, 20, 3)

    return Term("velocity_miss", 6, read)


def _heading_miss(state: MotorState, feedback: Feedback) -> Array:
    return coarse_and_fine(wrapped(state.goal.heading_rad - feedback.heading_rad), 1, 0.2)


HEADING_MISS = Term("heading_miss", 2, _heading_miss)
