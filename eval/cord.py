"""A nerve cord's motor pools set the walk, or the wings' amplitude. `python -m eval.cord`."""

import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from configs.command import Command, launch
from fly.body.variants import tethered_body
from fly.connectome import Connectome
from fly.connectome.selectors import required
from fly.errors import require_choice, require_range
from fly.loop import Loop
from fly.motor.direct import Direct
from fly.motor.pools import LegPools, WingPools
from fly.protocols.cord import MOVES, Condition, Driven
from fly.runs import trying
from fly.runs.console import print_table
from fly.runs.experiment import Study, finish_sweep, run_sweep, wiring_of
from fly.runs.folder import Run
from fly.runs.settings import ListOf, MotorSettings
from fly.runs.statistics import Mean, groups
from fly.senses.channels import Channels

LABELS = "arm", "side", "drive_hz"


@dataclass(frozen=True)
class Limbs:
    name: str
    neurons: Any  # a selector
    rates_hz: ListOf[float]
    scale_hz: float

    def __post_init__(self) -> None:
        require_choice("limbs.name", self.name, MOVES)
        require_range("limbs.scale_hz", self.scale_hz, 0.001, 10_000)


@dataclass(frozen=True, kw_only=True)
class Settings(Study, MotorSettings):
    limbs: Limbs
    arms: ListOf[str]
    sides: ListOf[str]
    duration_s: float

    @property
    def measures(self) -> tuple[str, str]:  # type: ignore[override]
        return MOVES[self.limbs.name]

    def trial(self) -> Driven:
        require_range("duration_s", self.duration_s, 0.01, 3600)
        return Driven(self.limbs.name, self.duration_s)

    def conditions(self) -> list[Condition]:
        self.require_distinct("arms", "sides", "limbs.rates_hz")
        return [
            *itertools.starmap(
                Condition, itertools.product(self.arms, self.sides, self.limbs.rates_hz)
            )
        ]

    def loop_parts(self, connectome: Connectome) -> tuple[Any, Any, Any]:
        driven = {"drive": required(connectome, self.limbs.neurons, "limbs.neurons")}
        senses, scale_hz = Channels.of(connectome, driven, central=driven), self.limbs.scale_hz
        if self.limbs.name == "legs":
            return senses, LegPools.build(connectome, scale_hz), self.pilot()
        return senses, WingPools.build(connectome, scale_hz), Direct.of(tethered_body(self.physics))

    def link_labels(self, loop: Loop) -> dict[str, str]:
        legs = {
            "the two sides' leg pools -> speed and turn (a rule)": "engineered",
            **trying.EVIDENCE,
        }
        wings = {"each side's power pool -> its wing's amplitude (a rule)": "engineered"}
        wiring = wiring_of(loop, "descending -> motor neurons")
        return wiring | (legs if self.limbs.name == "legs" else wings)


def figure(rows: list[dict[str, Any]], names: list[str]) -> Figure:
    fig = Figure((12, 3.8), layout="constrained")
    for axes, name in zip(fig.subplots(1, len(names)), names, strict=True):
        for arm, side in dict.fromkeys((row["arm"], row["side"]) for row in rows):
            own = [row for row in rows if (row["arm"], row["side"]) == (arm, side)]
            points = sorted((row["drive_hz"], row[name].mean) for row in own)
            axes.plot(
                *np.transpose(points), "o-" if arm == "intact" else ".:", label=f"{arm}, {side}"
            )
        axes.set(xlabel="Drive (Hz)", ylabel=name)
    fig.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=6)
    return fig


def mean_of(name: str, values: NDArray) -> Mean:
    mean = Mean.of(values.astype(float))
    return mean if name in MOVES["legs"] else mean.within(0)


def main(settings: Settings, run: Run) -> None:
    if settings.limbs.name == "wings":
        run.refuse_unused(["policy", "skills", "physics_step_us"], "with limbs=wings")
    trials, names = run_sweep(settings, run), ["left_hz", "right_hz", *settings.measures]
    rows = [
        label | {name: mean_of(name, own[name]) for name in names}
        for label, own in groups(trials, LABELS)
    ]
    print_table([*LABELS, *names], [[*row.values()] for row in rows])
    run.save_figure("cord", figure(rows, names))
    conditions = [row | {name: row[name]._asdict() for name in names} for row in rows]
    finish_sweep(settings, run, trials, {"conditions": conditions})


COMMAND = Command(Settings, main, ["cord.png"])

if __name__ == "__main__":
    launch("eval.cord")
