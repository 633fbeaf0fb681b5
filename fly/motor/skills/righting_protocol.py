"""The righting protocol: a fallen fly must notice, get up and stand."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

from fly import clock
from fly.motor.intent import Intent
from fly.motor.pilot import WALKING, Pilot
from fly.motor.skills.protocol import DIVERGED, Score, SkillProtocol, is_standing
from fly.motor.starts import draw_load, fallen

LIMIT_TICKS = int(1.0 / clock.TICK_S)
HOLD_TICKS = clock.ticks_covering(0.1)
# A fly is on its back when the vertical part of its thorax's z axis is below this, which is within
# 45 degrees of upside down.
ON_BACK = -0.707


def trial(pilot: Pilot, key: PRNGKeyArray, active: Array) -> dict[str, Array]:
    """Run one trial. It succeeds if the fly stands for 0.1 s, beginning within 1 s.

    The scores count only the trials in which the fly was down at the start.
    """
    load_key, start_key, noise_key = jax.random.split(key, 3)
    start = fallen(pilot.motor, start_key, draw_load(load_key), active)

    def tick(carry: tuple, key: PRNGKeyArray) -> tuple[tuple, Array]:
        state, held = carry
        going = active & (held < HOLD_TICKS)
        state, motion = pilot.step(state, Intent(), key, going)
        stands = is_standing(state.motor, motion) & (state.skill == WALKING)
        return (state, jnp.where(going, (held + 1) * stands, held)), going

    keys = jax.random.split(noise_key, LIMIT_TICKS + HOLD_TICKS - 1)
    (state, held), going = jax.lax.scan(tick, (pilot.init(start), jnp.int32(0)), keys)
    up, success = start.body.rotation[2, 2], held >= HOLD_TICKS
    return {
        "success": success,
        "was_down": up < 0.5,
        "on_back": up < ON_BACK,
        "roll_deg": jnp.degrees(jnp.arctan2(start.body.rotation[2, 1], up)),
        "load": start.body.load,
        "time_ms": jnp.where(success, (going.sum() - HOLD_TICKS + 1) * clock.TICK_MS, jnp.nan),
        "diverged": state.motor.body.diverged,
    }


SCORES = (
    Score("success", "standing within 1 s", among=lambda t: t["was_down"]),
    Score("from_back", "  from the back", "success", lambda t: t["on_back"]),
    Score("from_side", "  from the side", "success", lambda t: t["was_down"] & ~t["on_back"]),
    Score("time_ms", "time to stand, ms", among=lambda t: t["was_down"]),
)
PROTOCOL = SkillProtocol("righting", trial, (*SCORES, DIVERGED))
