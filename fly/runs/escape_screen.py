"""Which cell types, silenced, cost a fly its escape from the swatter, or delay it?"""

import logging
import math
from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

from fly.protocols.protocol import Columns
from fly.protocols.swatter import Condition
from fly.runs.console import say
from fly.runs.screening import pairs_needed, sign_test
from fly.runs.statistics import Mean, Proportion, change_percent
from fly.runs.sweeps import Sweeper

log = logging.getLogger(__name__)

TELLING = (0.3, 0.8)  # shares of escapes at which both a loss and a gain can show
AIM, NEAR = 0.55, 0.1
SEARCHED_CM_S, PROBES, PROBE_FLIES = (20.0, 1000.0), 9, 60


def swings(directions: Sequence[str], speed_cm_s: float) -> list[Condition]:
    return [Condition("intact", direction, speed_cm_s) for direction in directions]


def telling_speed(sweeper: Sweeper, directions: Sequence[str], seed: int) -> float:
    """Bisect for a speed at which about half escape, on other draws than the screen's."""
    (slow, fast), shares = SEARCHED_CM_S, {}
    for _ in range(PROBES):
        speed_cm_s = round(math.sqrt(slow * fast), 1)
        probe = sweeper.run(
            swings(directions, speed_cm_s), PROBE_FLIES // len(directions), seed ^ 2**31
        )
        escaped = Proportion.of(probe["outcome"] == "escaped")
        say(f"At {speed_cm_s:g} cm/s, {escaped} escape.")
        shares[speed_cm_s] = escaped.rate
        if abs(escaped.rate - AIM) <= NEAR:
            break
        slow, fast = (speed_cm_s, fast) if escaped.rate > AIM else (slow, speed_cm_s)
    return min(shares, key=lambda speed: abs(shares[speed] - AIM))


def warn_if_weak(escaped: Proportion, candidates: int, fdr: float, directions: int) -> None:
    if not TELLING[0] <= escaped.rate <= TELLING[1]:
        log.warning("%s escape when intact. A screen tells most at 30-80 %%.", escaped)
    if escaped.hits < (needed := pairs_needed(candidates, fdr)):
        log.warning(
            "Too few trials for a discovery: among %d types, one that abolished escape would need"
            " %d intact escapes to stand out alone, and there are %d. Try trials=%d or more.",
            *(candidates, needed, escaped.hits),
            math.ceil(needed / max(escaped.rate, TELLING[0]) / directions),
        )


def effects(trials: Columns, variants: int) -> list[dict[str, Any]]:
    """Of each variant after the first, against the first. A delay needs both flies to jump."""
    escaped: NDArray = (trials["outcome"] == "escaped").reshape(variants, -1).astype(float)
    jumped, takeoff_ms = (trials[name].reshape(variants, -1) for name in ("jumped", "takeoff_ms"))
    rows = []
    for variant in range(1, variants):
        changes, both = escaped[variant] - escaped[0], jumped[variant] & jumped[0]
        delays_ms = (takeoff_ms[variant] - takeoff_ms[0])[both].astype(float).round(3)
        delay = Mean.of(delays_ms) if both.any() else Mean(math.nan, None, None)
        rows.append(
            {
                **Proportion.of(escaped[variant]).fields("escaped"),
                "jumped": int(jumped[variant].sum()),
                "escapes_lost": int((changes < 0).sum()),
                "escapes_gained": int((changes > 0).sum()),
                **change_percent(changes).fields("escape_change", "percent"),
                "escape_p": sign_test(changes),
                **{
                    name: x if both.any() else None
                    for name, x in delay.fields("delay", "ms").items()
                },
                "delay_p": sign_test(delays_ms),
            }
        )
    return rows
