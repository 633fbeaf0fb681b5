"""Does a steady descending input make the legs' motor pools beat? `python -m eval.rhythm`."""

import itertools
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from configs.command import Command, launch
from fly import clock
from fly.body.rig import LEGS
from fly.body.variants import tethered_body
from fly.brain.pugliese import Pugliese
from fly.connectome import Connectome
from fly.connectome.selectors import required
from fly.errors import require_range
from fly.loop import Loop
from fly.motor.direct import Direct
from fly.motor.muscles import PAIRS
from fly.motor.pools import ACTIONS, JointConfig, JointPools
from fly.protocols.protocol import Columns
from fly.protocols.rhythm import POOLS, SETTLING_S, Condition, Rhythm
from fly.runs import rhythms
from fly.runs.console import print_table
from fly.runs.experiment import Study, finish_sweep, run_sweep, wiring_of
from fly.runs.folder import Run
from fly.runs.settings import ListOf, only_model
from fly.runs.statistics import groups, median
from fly.senses.channels import Channels

MEDIANS = "peak_hz", "rhythmicity", "shuffled", "frequency_hz", "foot_swing_mm"
PHASES = *PAIRS, "leg"


@dataclass(frozen=True, kw_only=True)
class Settings(Study):
    native_chunk: ClassVar = 4
    neuron: Annotated[Pugliese, only_model("pugliese")]  # type: ignore[assignment]
    neurons: Any  # a selector
    drives: ListOf[float]
    arms: ListOf[str]
    duration_s: float
    joints: JointConfig

    def trial(self) -> Rhythm:
        require_range("duration_s", self.duration_s, 2 * SETTLING_S, 60)
        return Rhythm(self.duration_s)

    def conditions(self) -> list[Condition]:
        self.require_distinct("arms", "drives")
        return [Condition(*row) for row in itertools.product(self.arms, self.drives)]

    def loop_parts(self, connectome: Connectome) -> tuple[Channels, JointPools, Direct]:
        senses = Channels.of(connectome, {"drive": required(connectome, self.neurons, "neurons")})
        body = tethered_body(self.physics)
        return senses, JointPools.build(connectome, body, self.joints), Direct.of(body)

    def link_labels(self, loop: Loop) -> dict[str, str]:
        return {
            **wiring_of(loop, "descending -> motor neurons"),
            "pools of antagonists -> the servos of a tethered fly's legs (a rule)": "engineered",
        }


def rates_of(trials: Columns, row: int) -> NDArray:
    """By leg, pair, antagonist and tick."""
    return np.array([trials[x][row] for x in POOLS], float).reshape(len(LEGS), len(PAIRS), 2, -1)


def by_leg(trials: Columns, seed: int) -> dict[str, NDArray]:
    rows, settled = [], clock.ticks_covering(SETTLING_S)
    for row, trial in enumerate(trials["trial"]):
        label = {name: trials[name][row] for name in ("arm", "drive", "trial")}
        random = np.random.RandomState([seed, trial])
        legs = rhythms.legs_of(rates_of(trials, row)[..., settled:], random)
        swings_mm = trials["foot_swings_mm"][row]
        rows += [label | x | {"foot_swing_mm": y} for x, y in zip(legs, swings_mm, strict=True)]
    return {name: np.array([row[name] for row in rows]) for name in rows[0]}


def summarise(legs: Columns) -> list[dict[str, Any]]:
    rows = []
    for label, own in groups(legs, ["arm", "drive", "leg"]):
        row = label | {"trials": len(own["trial"]), "rhythmic": int(own["rhythmic"].sum())}
        row |= {name: median(own[name]) for name in MEDIANS}
        for name in PHASES:
            mean_deg, agreement = rhythms.mean_phase(own[f"{name}_phase_deg"])
            row |= {f"{name}_phase_deg": mean_deg, f"{name}_agreement": agreement}
        rows.append(row)
    return rows


def show(rows: list[dict[str, Any]]) -> None:
    def cells(row: dict[str, Any]) -> list[Any]:
        medians = [None if row[name] is None else f"{row[name]:.2f}" for name in MEDIANS]
        phases = [(row[f"{name}_phase_deg"], row[f"{name}_agreement"]) for name in PHASES]
        phases_text = [None if x is None else f"{x:.0f} ({y:.2f})" for x, y in phases]
        count = f"{row['rhythmic']}/{row['trials']}"
        return [row["arm"], f"{row['drive']:g}", row["leg"], count, *medians, *phases_text]

    phases = [f"{name} phase" for name in PHASES]
    print_table(["arm", "drive", "leg", "rhythmic", *MEDIANS, *phases], map(cells, rows))


def figure(trials: Columns) -> Figure:
    fig = Figure((11, 6), layout="constrained")
    panels = fig.subplots(3, 2, sharex=True).T.ravel()
    for axes, leg, rates_hz in zip(panels, LEGS, rates_of(trials, 0), strict=True):
        time_s = clock.TICK_S * (1 + np.arange(rates_hz.shape[-1]))
        axes.plot(time_s, rates_hz.reshape(len(ACTIONS), -1).T, lw=1, label=ACTIONS)
        axes.set(title=leg, ylabel="Hz")
    for axes in panels[2::3]:
        axes.set_xlabel("Time (s), in the first trial")
    fig.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=6)
    return fig


def main(settings: Settings, run: Run) -> None:
    trials = run_sweep(settings, run)
    run.save_table("legs", legs := by_leg(trials, settings.seed))
    show(rows := summarise(legs))
    run.save_figure("rhythm", figure(trials))
    finish_sweep(settings, run, trials, {"legs": rows})


COMMAND = Command(Settings, main, ["legs.parquet", "rhythm.png"])

if __name__ == "__main__":
    launch("eval.rhythm")
