"""The swatter experiment: its settings, its table and its figure."""

import itertools
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

import numpy as np
from matplotlib.figure import Figure

from fly.base.columns import Columns, Row
from fly.base.defaults import default
from fly.connectome import Connectome
from fly.errors import OneOf, Range
from fly.experiments.arms import OUTCOMES
from fly.experiments.cord.motor_choice import MotorExperiment
from fly.experiments.cord.muscle_report import report_muscles
from fly.experiments.escape.encounter import CRUISE_HEIGHT_CM
from fly.experiments.escape.swatter_trial import (
    ARMS,
    PATHS,
    OffCentreCondition,
    SwatterCondition,
    SwatterTrial,
)
from fly.motor import Decoder, make_saccade
from fly.runs import Levels, Proportion, Run, Unused, frame_of, grouped, median, print_table


@dataclass(frozen=True, kw_only=True)
class SwatterExperiment(MotorExperiment):
    files: ClassVar = ("escape.png",)
    measures: ClassVar = "escaped", "jumped"
    own_arms: ClassVar = PATHS
    # standing or flying. In flight the saccade decoder replaces the escape decoder.
    start: Annotated[str, OneOf(["standing", "flying"])] = "standing"
    # above, left, right, or an azimuth and an elevation in degrees, such as 120/30
    directions: Levels[str] = default(["above", "left", "right"])
    speeds_cm_s: Levels[float] = default([30, 40, 60, 90, 150, 375])
    # The disc of the arm passing is aimed this far aside. None is 10.
    miss_cm: Annotated[float | None, Range(0, 1000)] = None
    arms: Levels[str] = default(["intact", "disconnected", *PATHS])

    def trial(self) -> SwatterTrial:
        return SwatterTrial(flying=self.starts_flying)

    def conditions(self) -> list[SwatterCondition]:
        # Neighbouring conditions run in one chunk, so keep together those of equal speed, which
        # last equally long.
        factors: dict = {
            "arm": self.arms,
            "speed_cm_s": self.speeds_cm_s,
            "direction": self.directions,
        }
        if self.miss_cm is None:
            return SwatterCondition.grid(**factors)
        return [*OffCentreCondition.grid(**factors, miss_cm=[self.miss_cm])]

    def unused(self) -> Unused:
        return super().unused() | {
            "without the arm passing": ["miss_cm"] * ("passing" not in self.arms),
            f"with start={self.start}": ["escape" if self.start == "flying" else "saccade"],
        }

    @property
    def starts_flying(self) -> bool:
        return self.start == "flying"

    @property
    def cruising_height_cm(self) -> float | None:
        return CRUISE_HEIGHT_CM if self.starts_flying else None

    def usual_decoder(self, connectome: Connectome) -> Decoder:
        if self.starts_flying:
            return make_saccade(connectome, self.saccade)
        return super().usual_decoder(connectome)

    def report(self, run: Run, trials: Columns) -> Row:
        by_speed = summarise(trials, "arm", "speed_cm_s")
        by_condition = summarise(trials, "arm", "direction", "speed_cm_s")
        verb, noun = ("dodged", "the dodge") if self.starts_flying else ("jumped", "takeoff")
        run.save_figure("escape", figure(by_speed, by_condition, verb, noun))
        show(by_speed, by_condition, verb)
        run.conclude(finding(by_speed, verb), "escape")
        return {"by_speed": by_speed, "conditions": by_condition} | report_muscles(trials, "arm")


def summarise(trials: Columns, *keys: str) -> list[Row]:
    rows = []
    for label, group in grouped(frame_of(trials), keys):
        row = label | {"trials": len(group), "jumped": int(group["jumped"].sum())}
        row |= Proportion.of(group["jumped"]).fields("jumped")
        for outcome in OUTCOMES:
            fraction = Proportion.of(group["outcome"] == outcome)
            row |= {outcome: fraction.hits, **fraction.fields(outcome)}
        row["urgent"] = int((group["urgency"] == 1).sum())
        rows.append(row | {f"median_{x}": median(group[x]) for x in ("lead_time_ms", "size_deg")})
    return rows


def show(rows: list[Row], by_condition: list[Row], verb: str) -> None:
    """Print the tables. Directions can differ, so each has its own column beside their total."""
    directions = [*dict.fromkeys(row["direction"] for row in by_condition)]
    own = {(x["arm"], x["speed_cm_s"], x["direction"]): x for x in by_condition}

    def cells(row: Row, name: str) -> list[Any]:
        parts = [own[row["arm"], row["speed_cm_s"], x] for x in directions]
        total = Proportion.counted(row[name], row["trials"])
        counts = (f"{x[name]}/{x['trials']}" for x in parts)
        return [row["arm"], f"{row['speed_cm_s']:g}", total, *counts]

    fates, medians = ["hit", "crashed", "diverged"], ["median_lead_time_ms", "median_size_deg"]
    header = ["arm", "cm/s", "escaped (95 % interval)", *directions, *fates]
    print_table(header, [[*cells(x, "escaped"), *map(x.get, fates)] for x in rows])
    header = ["arm", "cm/s", f"{verb} (95 % interval)", *directions, "lead ms", "deg"]
    print_table(header, [[*cells(x, "jumped"), *map(x.get, medians)] for x in rows])


def finding(by_speed: list[Row], verb: str) -> str:
    """The escapes at each speed, with the false alarms beside them."""
    aimed = [x for x in by_speed if x["arm"] not in PATHS]
    rows = [x for x in aimed if x["arm"] == "intact"] or [
        x for x in aimed if x["arm"] == aimed[0]["arm"]
    ]
    parts = []
    for (escaped, trials), group in itertools.groupby(
        sorted(rows, key=lambda x: x["speed_cm_s"]), lambda x: (x["escaped"], x["trials"])
    ):
        speeds = [f"{x['speed_cm_s']:g}" for x in group]
        span = " to ".join(dict.fromkeys([speeds[0], speeds[-1]]))
        parts.append(f"{escaped * len(speeds)} of {trials * len(speeds)} at {span} cm/s")
    text = f"Escapes of {rows[0]['arm']} flies: {'; '.join(parts)}. " if rows else ""
    if harmless := [x for x in by_speed if x["arm"] in PATHS]:
        moved, trials = (sum(x[name] for x in harmless) for name in ("jumped", "trials"))
        paths = " or ".join(dict.fromkeys(x["arm"] for x in harmless))
        return f"{text}At a {paths} disc, {moved:,} of {trials:,} {verb}."
    return f"{text}False alarms were not tested."


def figure(by_speed: list[Row], by_condition: list[Row], verb: str, noun: str) -> Figure:
    fig = Figure((11, 7), layout="constrained")
    escape, jump, lead, size = fig.subplots(2, 2, sharex=True).ravel()

    def plot(axes: Any, rows: list[Row], name: str, **style: Any) -> None:
        rows = sorted(rows, key=lambda row: row["speed_cm_s"])
        # Shift each series sideways a little, or equal series would hide each other.
        shift = 1.02 ** (len(axes.get_legend_handles_labels()[1]) - 1.5)
        speeds = [shift * row["speed_cm_s"] for row in rows]
        if name.startswith("median"):
            axes.plot(speeds, np.array([row[name] for row in rows], float), "o-", **style)
            return
        fractions = [Proportion.counted(row[name], row["trials"])[2:] for row in rows]
        rate, low, high = 100 * np.array(fractions).T
        axes.errorbar(speeds, rate, np.abs([rate - low, high - rate]), fmt="o-", capsize=3, **style)

    measures = {"escaped": escape, "median_lead_time_ms": lead, "median_size_deg": size}
    direct = [row for row in by_condition if row["arm"] == "intact"]
    for index, direction in enumerate(dict.fromkeys(row["direction"] for row in direct)):
        rows = [row for row in direct if row["direction"] == direction]
        for name, axes in measures.items():
            plot(axes, rows, name, label=f"intact, from {direction}", color=f"C{index}")
    colours = {arm: f"C{number + 1}" for number, arm in enumerate(ARMS)}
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
