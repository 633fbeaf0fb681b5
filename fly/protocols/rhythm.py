"""A steady input to descending neurons, and what the motor pools of a tethered fly's legs do."""

from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from fly import clock
from fly.body import Motion
from fly.body.rig import LEGS
from fly.errors import require_range
from fly.loop import FlyState, Loop
from fly.motor.direct import folded
from fly.motor.pools import ACTIONS
from fly.protocols.samples import Samples
from fly.senses.channels import Steady

POOLS = tuple(f"{leg}_{action}_hz" for leg in LEGS for action in ACTIONS)
SETTLING_S = 0.25  # left out of every measure


@dataclass(frozen=True)
class Condition:
    arm: str
    drive: float

    def __post_init__(self) -> None:
        require_range("A drive", self.drive, 0, 1_000_000)

    def stimulus(self) -> str:
        return f"rhythm {float(self.drive)}"

    def plan(self) -> Any:
        return np.full((1, 2), self.drive, np.float32)


@dataclass(frozen=True)
class Rhythm:
    """A trial. It gives each pool's rate at every tick, and how far each foot swings."""

    duration_s: float = 2.0

    def __call__(
        self, loop: Loop, drive: Array, key: PRNGKeyArray, active: Array
    ) -> tuple[FlyState, dict[str, Array]]:
        ticks = clock.ticks_covering(self.duration_s)

        def watch(series: Samples, before: FlyState, after: FlyState, motion: Motion) -> Any:
            values = [loop.reflex.by_leg(after.rates_hz).ravel(), motion.probes[-1, 2:]]
            return series.note(before.tick, values), after.tick >= ticks

        blank = Samples.blank([*POOLS, *(f"{leg}_{x}" for leg in LEGS for x in "xyz")], ticks)
        first = loop.pilot.on_tether(), folded(), blank
        fly, series = loop.live(Steady(drive), *first, watch, key, active)
        feet_cm = series.values[clock.ticks_covering(SETTLING_S) :, len(POOLS) :]
        swings_cm = jnp.linalg.norm(jnp.ptp(feet_cm, axis=0).reshape(-1, 3), axis=1)
        pools = {name: x for name, x in series.columns().items() if name in POOLS}
        return fly, {"diverged": fly.body.diverged, "foot_swings_mm": 10 * swings_cm, **pools}
