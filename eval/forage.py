"""How many flies reach food, and how fast? `python -m eval.forage`."""

import itertools
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from matplotlib.figure import Figure

from configs.command import Command, launch
from fly.connectome import Connectome, select
from fly.connectome.roles import sided, sides_of
from fly.errors import InputError, require_range
from fly.loop import Loop
from fly.motor.forager import Forager
from fly.motor.pilot import Pilot
from fly.protocols.forage import Condition, Forage
from fly.protocols.protocol import Columns
from fly.protocols.tabletop import Setting
from fly.runs.console import print_table, say
from fly.runs.experiment import finish_sweep, run_sweep
from fly.runs.folder import Run
from fly.runs.living import Living
from fly.runs.settings import ListOf
from fly.runs.statistics import Mean, Proportion, change_percent, groups, median
from fly.senses.surroundings import Surroundings
from fly.world.table import Table

MAX_PATHS = 40  # in a panel


@dataclass(frozen=True, kw_only=True)
class Settings(Living):
    measures: ClassVar = ("reached",)
    native_chunk: ClassVar = 16
    steering: ListOf[str]
    start_cm: tuple[float, float]
    limit_s: float

    def __post_init__(self) -> None:
        super().__post_init__()
        require_range("limit_s", self.limit_s, 0.01, 3600)
        room_cm = min(np.subtract(self.table.half_size_cm, np.abs(self.table.foods_cm[0])))
        require_range("To start on the table, start_cm", self.start_cm[1], 0, float(room_cm))
        require_range("The first of start_cm", self.start_cm[0], 0, self.start_cm[1])
        if not self.physiology.init().appetite:
            raise InputError("A fly forages only if physiology.first_hunger is over 0.6.")

    def trial(self) -> Forage:
        return Forage(Setting(self.table, self.physiology), self.start_cm, self.limit_s)

    def conditions(self) -> list[Condition]:
        self.require_distinct("arms", "steering")
        return [Condition(arm, way) for way, arm in itertools.product(self.steering, self.arms)]

    def loop_parts(self, connectome: Connectome) -> tuple[Surroundings, Forager, Pilot]:
        senses = Surroundings.build(connectome, self.senses, self.eye, flies=False)
        return (
            senses,
            Forager.build(connectome, self.forager, None, (*self.steering,)),
            self.mover(),
        )

    def link_labels(self, loop: Loop) -> dict[str, str]:
        return self.labels(loop, self.steering)


def summarise(trials: Columns) -> list[dict[str, Any]]:
    rows = []
    for label, own in groups(trials, ["steering", "arm"]):
        intact = (trials["steering"] == label["steering"]) & (trials["arm"] == "intact")
        row = label | {"trials": len(own["trial"]), "reached": int(own["reached"].sum())}
        row |= Proportion.of(own["reached"]).fields("reached")
        row |= {f"median_{name}": median(own[name]) for name in ("time_s", "end_cm")}
        if label["arm"] != "intact" and intact.any():
            changes = own["reached"].astype(float) - trials["reached"][intact]
            row["less_intact"] = change_percent(changes)._asdict()
        rows.append(row)
    return rows


def crossing_percent(connectome: Connectome) -> float:
    """The share of the odour neurons' synapses that end on the other side."""
    cells = sided(connectome, select(connectome, "role:food_odour"), "the role food_odour")
    edges, sides = connectome.synapses[cells].tocoo(), connectome.annotation("side")
    other = np.array(["right", "left"])[sides_of(connectome, cells, "the role food_odour")]
    return 100 * float(edges.data[sides[edges.col] == other[edges.row]].sum() / max(edges.sum(), 1))


def figure(trials: Columns, settings: Settings) -> Figure:
    down, across = len(settings.steering), len(settings.arms)
    fig = Figure((max(2.7 * across, 7), 2.7 * down + 0.7), layout="constrained")
    panels = fig.subplots(down, across, sharex=True, sharey=True, squeeze=False).ravel()
    for axes, (label, own) in zip(panels, groups(trials, ["steering", "arm"]), strict=True):
        _draw(axes, own, settings.table)
        count = f"{own['reached'].sum()} of {len(own['reached'])} reach it"
        axes.set_title(f"{label['steering']}, {label['arm']}\n{count}", fontsize=9)
    panels[0].set_ylabel("cm")
    return fig


def _draw(axes: Any, own: Columns, table: Table) -> None:
    for x, y, reached in zip(
        *(own[k][:MAX_PATHS] for k in ("path_x_cm", "path_y_cm", "reached")), strict=True
    ):
        axes.plot(x, y, "o-", color="C0" if reached else "0.65", lw=0.7, ms=1.5, markevery=[0])
    axes.plot(*np.transpose(table.foods_cm), "o", color="#e69f00")
    axes.set_aspect("equal")


def main(settings: Settings, run: Run) -> None:
    smells = "smell" in settings.steering and settings.senses.odour is not False
    crossing = crossing_percent(settings.loaded_graph) if smells else None
    trials = run_sweep(settings, run)
    rows = summarise(trials)
    print_table(
        ["steering", "arm", "reached (95 % interval)", "less intact", "median s", "cm away at end"],
        [
            [
                *(row["steering"], row["arm"], Proportion.counted(row["reached"], row["trials"])),
                Mean(**row["less_intact"]) if "less_intact" in row else None,
                *(row["median_time_s"], row["median_end_cm"]),
            ]
            for row in rows
        ],
    )
    results: dict[str, Any] = {"conditions": rows}
    if crossing is not None:
        results["crossing_percent"] = crossing
        say(
            f"{crossing:.1f} % of the odour neurons' synapses cross the midline in this graph."
            " The fewer do, the easier it is to steer by smell."
        )
    run.save_figure("paths", figure(trials, settings))
    finish_sweep(settings, run, trials, results)


COMMAND = Command(Settings, main, ["paths.png"])

if __name__ == "__main__":
    launch("eval.forage")
