"""What the trials of `motor=cord` measure besides the usual columns, and its table."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from fly import clock
from fly.base.columns import Columns, Row
from fly.experiments.cord.cord_decoder import Muscles
from fly.experiments.cord.twitch import thrown_at
from fly.loop import FlyState
from fly.motor.skills.takeoff_protocol import SPEED_STEPS, Liftoff
from fly.runs import Proportion, frame_of, grouped, median, print_table

EVENTS = {"giant_fiber": "giant fiber fired", "twitch": "twitched", "wings": "wings beat"}


def muscle_columns(fly: FlyState, liftoff: Liftoff) -> dict[str, Array]:
    """With `motor=cord`, the times on the way from the giant fiber to lift-off, and the range.

    The latency and the range are NaN unless a twitch threw the fly. The range is that with no air
    and no wings, as in `eval.jump`.
    """
    if not isinstance(fly.decoder, Muscles):
        return {}
    waited_ms = (fly.decoder.ticks - fly.tick) * clock.TICK_MS  # A live fly predates its trial.
    fiber_ms, twitch_ms, wings_ms = fly.decoder.first_ms - waited_ms
    thrown = (
        liftoff.airborne & (twitch_ms < liftoff.lift_off_ms) & ~(wings_ms < liftoff.lift_off_ms)
    )
    span_s = SPEED_STEPS * clock.STEP_S
    *_, range_mm = thrown_at((liftoff.marks_cm[2] - liftoff.marks_cm[1]) / span_s, span_s)
    return {
        "giant_fiber_ms": fiber_ms,
        "twitch_ms": twitch_ms,
        "wings_ms": wings_ms,
        "latency_ms": jnp.where(
            thrown & (fiber_ms < twitch_ms), liftoff.lift_off_ms - fiber_ms, np.nan
        ),
        "range_mm": jnp.where(thrown, jnp.maximum(range_mm, 0), np.nan),
    }


def report_muscles(trials: Columns, *keys: str) -> Row:
    """Print how the flies of each group left the ground, and give that for the summary."""
    if "twitch_ms" not in trials:
        return {}
    rows, lines = [], []
    for label, own in grouped(frame_of(trials), keys):
        jumped = Proportion.of(own["jumped"])
        counts = {x: int(own[f"{x}_ms"].notna().sum()) for x in EVENTS}
        medians = {f"median_{x}": median(own[x]) for x in ("latency_ms", "range_mm")}
        rows.append(label | {"trials": jumped.trials, "jumped": jumped.hits} | counts | medians)
        lines.append([*label.values(), jumped, *counts.values(), *medians.values()])
    print_table([*keys, "left the ground", *EVENTS.values(), "latency ms", "range mm"], lines)
    return {"muscles": rows}
