"""Can you swat a fly whose connectome decides when to jump? `python -m eval.swatter`."""

import itertools
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from matplotlib.figure import Figure

from configs.command import Command, launch
from fly.connectome import Connectome
from fly.errors import require_choice
from fly.motor.escape import Escape, EscapeConfig
from fly.motor.readout import Reflex
from fly.motor.saccade import Saccade, SaccadeConfig
from fly.protocols.encounter import OUTCOMES
from fly.protocols.protocol import Columns
from fly.protocols.swatter import ARMS, PATHS, Condition, swat, swat_in_flight
from fly.runs.console import print_table
from fly.runs.experiment import Experiment, finish_sweep, run_sweep
from fly.runs.folder import Run
from fly.runs.settings import ListOf
from fly.runs.statistics import Proportion, groups, median
from fly.runs.sweeps import Trial

Row = dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class Settings(Experiment):
    measures: ClassVar = "escaped", "jumped"
    own_arms: ClassVar = PATHS
    start: str
    arms: ListOf[str]
    directions: ListOf[str]
    speeds_cm_s: ListOf[float]
    escape: EscapeConfig
    saccade: SaccadeConfig

    def trial(self) -> Trial:
        return swat_in_flight if self.start == "flying" else swat

    def conditions(self) -> list[Condition]:
        self.require_distinct("arms", "directions", "speeds_cm_s")
        # Neighbours run in one chunk, so keep equal speeds, which last equally long, together.
        grid = itertools.product(self.arms, self.speeds_cm_s, self.directions)
        return [Condition(arm, direction, speed) for arm, speed, direction in grid]

    def reflex(self, connectome: Connectome) -> Reflex:
        if self.start == "flying":
            return Saccade.build(connectome, self.saccade)
        return Escape.build(connectome, self.escape)


def main(settings: Settings, run: Run) -> None:
    require_choice("start", settings.start, ("standing", "flying"))
    flying = settings.start == "flying"
    trials = run_sweep(settings, run)
    by_speed = summarise(trials, "arm", "speed_cm_s")
    by_condition = summarise(trials, "arm", "direction", "speed_cm_s")
    verb, noun = ("dodged", "the dodge") if flying else ("jumped", "takeoff")
    run.save_figure("escape", figure(by_speed, by_condition, verb, noun))
    show(by_speed, by_condition, verb)
    finish_sweep(settings, run, trials, {"by_speed": by_speed, "conditions": by_condition})


def summarise(trials: Columns, *keys: str) -> list[Row]:
    rows = []
    for label, group in groups(trials, keys):
        row = label | {"trials": len(group["outcome"]), "jumped": int(group["jumped"].sum())}
        row |= Proportion.of(group["jumped"]).fields("jumped")
        for outcome in OUTCOMES:
            share = Proportion.of(group["outcome"] == outcome)
            row |= {outcome: share.hits, **share.fields(outcome)}
        row["urgent"] = int((group["urgency"] == 1).sum())
        rows.append(row | {f"median_{x}": median(group[x]) for x in ("lead_time_ms", "size_deg")})
    return rows


def show(rows: list[Row], by_condition: list[Row], verb: str) -> None:
    """Directions can differ, so beside their total each has a column of its own."""
    directions = [*dict.fromkeys(row["direction"] for row in by_condition)]
    own = {(x["arm"], x["speed_cm_s"], x["direction"]): x for x in by_condition}
    others = ["hit", "crashed", "diverged", "median_lead_time_ms", "median_size_deg"]

    def cells(row: Row, name: str) -> list[Any]:
        parts = [own[row["arm"], row["speed_cm_s"], x] for x in directions]
        total = Proportion.counted(row[name], row["trials"])
        return [total, *(f"{x[name]}/{x['trials']}" for x in parts)]

    header = ["escaped (95 % interval)", *directions, verb, *directions, *others[:3]]
    print_table(
        ["arm", "cm/s", *header, "lead ms", "deg"],
        [
            [row["arm"], f"{row['speed_cm_s']:g}", *cells(row, "escaped"), *cells(row, "jumped")]
            + [row[name] for name in others]
            for row in rows
        ],
    )


def figure(by_speed: list[Row], by_condition: list[Row], verb: str, noun: str) -> Figure:
    fig = Figure((11, 7), layout="constrained")
    escape, jump, lead, size = fig.subplots(2, 2, sharex=True).ravel()

    def plot(axes: Any, rows: list[Row], name: str, **style: Any) -> None:
        rows = sorted(rows, key=lambda row: row["speed_cm_s"])
        shift = 1.02 ** (len(axes.get_legend_handles_labels()[1]) - 1.5)  # or equal series hide
        speeds = [shift * row["speed_cm_s"] for row in rows]
        if name.startswith("median"):
            axes.plot(speeds, np.array([row[name] for row in rows], float), "o-", **style)
            return
        rate, low, high = (
            100 * np.array([Proportion.counted(r[name], r["trials"])[2:] for r in rows]).T
        )
        axes.errorbar(speeds, rate, np.abs([rate - low, high - rate]), fmt="o-", capsize=3, **style)

    direct = [row for row in by_condition if row["arm"] == "intact"]
    for index, direction in enumerate(dict.fromkeys(row["direction"] for row in direct)):
        rows = [row for row in direct if row["direction"] == direction]
        for axes, name in [
            (escape, "escaped"),
            (lead, "median_lead_time_ms"),
            (size, "median_size_deg"),
        ]:
            plot(axes, rows, name, label=f"intact, from {direction}", color=f"C{index}")
    colours = {arm: f"C{place + 1}" for place, arm in enumerate(ARMS)}
    colours |= {"intact": "k", "disconnected": "0.6", "passing": "tan", "rewired": "C7"}
    for arm in dict.fromkeys(row["arm"] for row in by_speed):
        rows = [row for row in by_speed if row["arm"] == arm]
        plot(jump, rows, "jumped", label=arm, color=colours[arm])
        if arm not in ("intact", *PATHS) or not direct:
            plot(escape, rows, "escaped", label=arm, color=colours[arm])

    speeds = sorted({row["speed_cm_s"] for row in by_speed})
    escape.set(ylabel="Escaped (%), with 95 % intervals", ylim=(-3, 103), xscale="log")
    escape.set_xticks(speeds, [f"{speed:g}" for speed in speeds])
    escape.set_xticks([], minor=True)
    jump.set(ylabel=f"{verb.capitalize()} (%), with 95 % intervals", ylim=(-3, 103))
    lead.set(xlabel="Swatter speed (cm/s)", ylabel=f"Median lead time at {noun} (ms)")
    size.set(xlabel="Swatter speed (cm/s)", ylabel=f"Median angular size at {noun} (deg)")
    for axes in (escape, jump):
        axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, frameon=False)
    return fig


COMMAND = Command(Settings, main, ["escape.png"])

if __name__ == "__main__":
    launch("eval.swatter")
