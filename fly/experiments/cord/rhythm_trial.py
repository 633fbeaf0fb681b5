"""One trial of steady input to descending neurons, which records a tethered fly's leg pools."""

from dataclasses import dataclass
from typing import Annotated, Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from fly import clock
from fly.batch import Condition
from fly.body import LEGS, Motion
from fly.errors import Range
from fly.experiments.cord.pools import ACTIONS, by_leg
from fly.loop import FlyState, Loop, Over, Result, Samples, Start, Steady, Trial
from fly.motor import folded

POOLS = tuple(f"{leg}_{action}_hz" for leg in LEGS for action in ACTIONS)
SETTLING_S = 0.25  # This first part of a trial is left out of every measure.


@dataclass(frozen=True)
class RhythmCondition(Condition):
    stimulus_name = "rhythm"

    drive: Annotated[float, Range(0, 1_000_000)]

    def plan(self) -> Any:
        return np.full((1, 2), self.drive, np.float32)


@dataclass(frozen=True)
class TypeCondition(RhythmCondition):
    """Drives the screen's type number `index`, of `count`."""

    type: str
    index: int
    count: int

    def plan(self) -> Any:
        return super().plan() * (np.arange(self.count) == self.index)[:, None]

    def stimulus(self) -> str:
        """Every type meets the same neurons' parameters, as it would in a run of its own."""
        return RhythmCondition(self.arm, self.drive).stimulus()

    def labels(self) -> dict[str, Any]:
        return {"arm": self.arm, "drive": self.drive, "type": self.type}


@dataclass(frozen=True)
class RhythmTrial(Trial[Array, Samples, Motion]):
    """A trial whose results are each pool's rate at every tick, and how far each foot swings."""

    ticks: int

    def longest_s(self, plan: object) -> float:
        return self.ticks * clock.TICK_S

    def start(self, loop: Loop, plan: Array, key: PRNGKeyArray, active: Array) -> Start:
        series = Samples.blank([*POOLS, *(f"{leg}_{x}" for leg in LEGS for x in "xyz")], self.ticks)
        return Start(Steady(plan), loop.controller.on_tether(), folded(), series, key)

    def update(
        self, record: Samples, before: FlyState, after: FlyState, motion: Motion
    ) -> tuple[Samples, Over]:
        values = [by_leg(after.rates_hz).ravel(), motion.probes[-1, 2:]]
        return record.note(before.tick, values), after.tick >= self.ticks

    def result(self, record: Samples, fly: FlyState) -> Result:
        feet_cm = record.values[clock.ticks_covering(SETTLING_S) :, len(POOLS) :]
        swings_cm = jnp.linalg.norm(jnp.ptp(feet_cm, axis=0).reshape(-1, 3), axis=1)
        pools = {name: x for name, x in record.columns().items() if name in POOLS}
        return {"diverged": fly.body.diverged, "foot_swings_mm": 10 * swings_cm, **pools}
