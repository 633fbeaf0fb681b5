"""The flight protocol: a cruise, a saccade, two kicks, and then random commands.

Each of these is one "leg" of the trial, as of a journey, and lasts half a second. A kick is a
sudden rotation of the body.
"""

import dataclasses
import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from fly import clock
from fly.body import wrapped
from fly.motor.pilot import FLIGHT, Pilot
from fly.motor.skills.flight import MAX_CLIMB_CM_S, MAX_SPEED_CM_S
from fly.motor.skills.protocol import DIVERGED, Score, SkillProtocol
from fly.motor.starts import aloft, draw_load
from fly.motor.state import Goal, MotorState
from fly.motor.wingbeat import HOVER_PITCH_RAD, tilt_from_hover_rad

LEG_TICKS = clock.ticks_covering(0.5)
CRUISE, SACCADE, ROLL_KICK, PITCH_KICK, FIRST_COMMAND = range(5)  # the legs of a trial
START_HEIGHT_CM = 150.0  # This leaves room to sink for the whole trial.
CRUISE_CM_S = 14.0
KICK_RAD = np.radians(60)
TRACE_TICKS = 26  # how many ticks of the saccade's yaw rate and bank are reported

MAX_VELOCITY_ERROR_CM_S = 2.0
MAX_HEADING_ERROR_DEG = 5.0
TURNED_DEG, MAX_SACCADE_MS = 9.0, 60.0
RECOVERED_DEG, MAX_RECOVERY_MS = 15.0, 100.0

# Roll is about the line of flight, which the nose points above.
ROLL_AXIS = np.array([np.cos(HOVER_PITCH_RAD), 0, -np.sin(HOVER_PITCH_RAD)])
PITCH_AXIS = np.array([0.0, 1.0, 0.0])


def cruising(
    pilot: Pilot, key: PRNGKeyArray, height_cm: Array, speed_cm_s: Array, load: Array, active: Any
) -> MotorState:
    """A fly that has flown straight and level for 0.2 s."""
    start_key, noise_key = jax.random.split(key)
    pilot = pilot.replace(motor=dataclasses.replace(pilot.motor, body=pilot.motor.body.alone))
    state = aloft(pilot.motor, start_key, height_cm, speed_cm_s, load, active)
    state = pilot.skills[FLIGHT].begin(state.replace(goal=Goal(state.body.heading_rad, speed_cm_s)))

    def tick(state: MotorState, key: PRNGKeyArray) -> tuple[MotorState, None]:
        goal = state.goal.replace(climb_cm_s=15 * (height_cm - state.sensed.height_cm))
        return pilot.practise(FLIGHT, state.replace(goal=goal), key, active)[0], None

    state, _ = jax.lax.scan(tick, state, jax.random.split(noise_key, clock.ticks_covering(0.2)))
    return state.replace(memory=())


def settling_ms(within: Bool[Array, " tick"]) -> Float[Array, ""]:
    """The time at which `within` became true and stayed so, or infinity if it ends false.

    `within` is sampled at the end of each tick.
    """
    lapses = jnp.where(within, 0, jnp.arange(len(within)) + 1).max()
    return jnp.where(within[-1], (lapses + 1) * clock.TICK_MS, jnp.inf)


def _plan(key: PRNGKeyArray, heading_rad: Array, legs: int) -> tuple[Goal, Array, Array]:
    """Each leg's goal and kick, and the side of the saccade."""
    draw_key, sign_key = jax.random.split(key)
    turn, speed, climb = jax.random.uniform(draw_key, (3, legs), minval=-1)
    side, roll, pitch = jax.random.rademacher(sign_key, (3,))
    free = np.arange(legs) >= FIRST_COMMAND
    turns = (free * jnp.pi * turn).at[SACCADE].set(side * jnp.pi / 2)
    speeds = jnp.where(free, MAX_SPEED_CM_S * (speed + 1) / 2, CRUISE_CM_S)
    zeros = jnp.zeros(legs)
    goals = Goal(heading_rad + turns.cumsum(), speeds, free * MAX_CLIMB_CM_S * climb, zeros, zeros)
    kicks = jnp.zeros((legs, 3)).at[ROLL_KICK].set(roll * KICK_RAD * ROLL_AXIS)
    return goals, kicks.at[PITCH_KICK].set(pitch * KICK_RAD * PITCH_AXIS), side


def trial(pilot: Pilot, key: PRNGKeyArray, active: Array, legs: int) -> dict[str, Array]:
    """Fly one trial. Errors are means over the second half of a leg, and the worst is reported."""
    load_key, start_key, plan_key, noise_key = jax.random.split(key, 4)
    load = draw_load(load_key)
    start = aloft(pilot.motor, start_key, START_HEIGHT_CM, CRUISE_CM_S, load, active)
    goals, kicks, side = _plan(plan_key, start.body.heading_rad, legs)

    def tick(state: MotorState, key: PRNGKeyArray) -> tuple[MotorState, dict[str, Array]]:
        state, motion = pilot.practise(FLIGHT, state, key, active)
        return state, {
            "miss_cm_s": jnp.linalg.norm(motion.velocity_cm_s - state.goal.velocity_cm_s),
            "off_rad": wrapped(state.body.heading_rad - state.goal.heading_rad),
            "up": state.body.rotation[2],
            "fell": (tilt_from_hover_rad(state.body.rotation) > jnp.pi / 2)
            | motion.body_contact.any(),
        }

    def leg(state: MotorState, plan: tuple) -> tuple[MotorState, dict[str, Array]]:
        goal, kick, key = plan
        state = state.replace(goal=goal, body=state.body.rotated(kick))
        return jax.lax.scan(tick, state, jax.random.split(key, LEG_TICKS))

    plans = goals, kicks, jax.random.split(noise_key, legs)
    state, seen = jax.lax.scan(leg, pilot.skills[FLIGHT].begin(start), plans)

    late = slice(LEG_TICKS // 2, None)
    off_deg = jnp.degrees(jnp.abs(seen["off_rad"]))
    miss_cm_s, heading_deg = (x[:, late].mean(axis=1).max() for x in (seen["miss_cm_s"], off_deg))
    usual_up = seen["up"][CRUISE, late].mean(axis=0)
    level = seen["up"] @ usual_up / jnp.linalg.norm(usual_up) > np.cos(np.radians(RECOVERED_DEG))
    roll_ms, pitch_ms = settling_ms(level[ROLL_KICK]), settling_ms(level[PITCH_KICK])
    saccade_ms = settling_ms(off_deg[SACCADE] <= TURNED_DEG)
    passed = {
        "no_fall": ~seen["fell"].any() & ~state.body.diverged,
        "followed": (miss_cm_s <= MAX_VELOCITY_ERROR_CM_S) & (heading_deg <= MAX_HEADING_ERROR_DEG),
        "recovered": jnp.maximum(roll_ms, pitch_ms) <= MAX_RECOVERY_MS,
        "saccaded": saccade_ms <= MAX_SACCADE_MS,
    }
    before_rad = seen["off_rad"][CRUISE, -1] - side * jnp.pi / 2
    turn_rad = wrapped(jnp.diff(seen["off_rad"][SACCADE, :TRACE_TICKS], prepend=before_rad))
    return {
        "success": jnp.array(list(passed.values())).all(),
        **passed,
        "load": load,
        "velocity_error_cm_s": miss_cm_s,
        "heading_error_deg": heading_deg,
        "roll_recovery_ms": roll_ms,
        "pitch_recovery_ms": pitch_ms,
        "saccade_ms": saccade_ms,
        "yaw_rate_rad_s": side * turn_rad / clock.TICK_S,
        "bank_deg": -side * jnp.degrees(jnp.arcsin(seen["up"][SACCADE, :TRACE_TICKS, 1])),
        "diverged": state.body.diverged,
    }


def protocol(legs: int = 20) -> SkillProtocol:
    scores = (
        Score("success", "all of the next four"),
        Score("no_fall", f"no fall in {legs / 2:g} s"),
        Score("followed", "every command within 2 cm/s and 5 deg"),
        Score("recovered", "both 60 deg kicks within 100 ms"),
        Score("saccaded", "90 deg saccade within 60 ms"),
        Score("velocity_error_cm_s", "velocity error of the worst command, cm/s"),
        Score("heading_error_deg", "heading error of the worst command, deg"),
        Score("roll_recovery_ms", "recovery from a roll, ms"),
        Score("pitch_recovery_ms", "recovery from a pitch, ms"),
        Score("saccade_ms", "saccade, ms"),
    )
    return SkillProtocol("flight", functools.partial(trial, legs=legs), (*scores, DIVERGED))
