"""The protocol in which flight must catch a fly that is let go in the air, at some attitude."""

import itertools
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from fly import clock
from fly.motor.pilot import FLIGHT, Pilot
from fly.motor.skills.flight_protocol import (
    CRUISE_CM_S,
    MAX_VELOCITY_ERROR_CM_S,
    PITCH_AXIS,
    START_HEIGHT_CM,
    settling_ms,
)
from fly.motor.skills.protocol import DIVERGED, Score, SkillProtocol
from fly.motor.starts import aloft, draw_load
from fly.motor.state import Goal, MotorState
from fly.motor.wingbeat import tilt_from_hover_rad

# A fly that dropped like a stone for this long would still be above the floor.
TICKS = clock.ticks_covering(0.5)
LATE = slice(-clock.ticks_covering(0.1), None)
UPRIGHT_RAD = np.radians(30)


def released(
    pilot: Pilot, key: PRNGKeyArray, active: Array, attitude_deg: Float[Array, "2"]
) -> MotorState:
    """A fly with no speed, pitched nose up from level, then rolled right about its length."""
    load_key, start_key = jax.random.split(key)
    state = aloft(pilot.motor, start_key, START_HEIGHT_CM, 0.0, draw_load(load_key), active)
    body, (pitch_rad, roll_rad) = state.body, jnp.radians(attitude_deg)
    level = body.replace(qpos=body.qpos.at[3:7].set(jnp.eye(4)[0]), qvel=body.qvel.at[:6].set(0))
    body = level.turned(body.heading_rad).rotated(-pitch_rad * PITCH_AXIS)
    body = body.rotated(roll_rad * jnp.eye(3)[0])
    return state.replace(body=body, goal=Goal(state.body.heading_rad, CRUISE_CM_S))


def trial(pilot: Pilot, key: PRNGKeyArray, active: Array, case: Array) -> dict[str, Array]:
    start_key, noise_key = jax.random.split(key)
    start = pilot.skills[FLIGHT].begin(released(pilot, start_key, active, case))

    def tick(state: MotorState, key: PRNGKeyArray) -> tuple[MotorState, tuple[Array, Array, Array]]:
        state, motion = pilot.practise(FLIGHT, state, key, active)
        miss_cm_s = jnp.linalg.norm(motion.velocity_cm_s - state.goal.velocity_cm_s)
        upright = tilt_from_hover_rad(state.body.rotation) < UPRIGHT_RAD
        return state, (upright, miss_cm_s, state.body.height_cm)

    end, series = jax.lax.scan(tick, start, jax.random.split(noise_key, TICKS))
    upright, miss_cm_s, heights_cm = series
    cruises = upright[LATE].all() & (miss_cm_s[LATE].mean() <= MAX_VELOCITY_ERROR_CM_S)
    return {
        "pitch_deg": case[0],
        "roll_deg": case[1],
        "success": cruises & ~end.body.diverged,
        "upright_ms": settling_ms(upright),
        "drop_cm": jnp.maximum(start.body.height_cm - heights_cm.min(), 0),
        "diverged": end.body.diverged,
    }


def protocol(pitches_deg: Sequence[float], rolls_deg: Sequence[float]) -> SkillProtocol:
    scores = (
        Score("success", "caught: cruising upright within 0.4 s"),
        Score("upright_ms", "upright for good, ms"),
        Score("drop_cm", "height lost, cm"),
    )
    cases = tuple(itertools.product(pitches_deg, rolls_deg))
    return SkillProtocol("catch", trial, (*scores, DIVERGED), cases)
