"""Can you swat a fly whose connectome decides when to jump? `python -m eval.swatter`."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from configs.command import launch
from fly.body import make_body
from fly.errors import InputError, require_range
from fly.loop import Loop
from fly.motor.escape import EscapeConfig
from fly.motor.policy import load_policy
from fly.motor.takeoff import LAYOUT
from fly.runs import takeoffs
from fly.runs.batching import MAX_TRIALS
from fly.runs.console import print_table, progress
from fly.runs.folder import Run
from fly.runs.settings import BrainSettings, ListOf, PolicyPaths
from fly.runs.statistics import Proportion, groups, median
from fly.runs.swats import OUTCOMES, Condition, sweep
from fly.senses.looming import EyeConfig

Row = dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class Settings(BrainSettings):
    arms: ListOf[str]
    directions: ListOf[str]
    speeds_cm_s: ListOf[float]
    eye: EyeConfig
    readout: EscapeConfig
    policy: PolicyPaths

    def conditions(self) -> list[Condition]:
        for name in ("arms", "directions", "speeds_cm_s"):
            values = getattr(self, name)
            if not values or len(set(values)) < len(values):
                raise InputError(f"{name} must list one value or more, each once.")
        # Neighbours run in one chunk, so keep equal speeds, which last equally long, together.
        grid = itertools.product(self.arms, self.speeds_cm_s, self.directions)
        return [Condition(arm, direction, speed) for arm, speed, direction in grid]


def main(settings: Settings, run: Run) -> None:
    conditions = settings.conditions()
    flies = len(conditions) * settings.trials
    require_range("trials x conditions", flies, 1, MAX_TRIALS)
    connectome = settings.connectome.load()
    body = make_body(settings.backend)
    policy = load_policy(LAYOUT, body.rig, settings.policy.takeoff)
    loop = Loop.build(
        connectome, body, policy, settings.silence, settings.neuron, settings.eye, settings.readout
    )
    evidence = {
        "disc and pose -> looming neurons (a rule)": "engineered",
        "looming -> descending neurons (the connectome's wiring)": connectome.evidence,
        "descending neurons -> whether, when and which way (a rule)": "engineered",
        **takeoffs.EVIDENCE,
    }
    run.start(evidence, connectome, rig=body.rig.digest(), takeoff_policy=policy.digest())
    with progress("swatting", flies, "flies") as done:
        trials = sweep(loop, conditions, settings.trials, settings.seed, settings.chunk, done)
    run.save_table("trials", trials)

    by_speed = summarise(trials, "arm", "speed_cm_s")
    by_condition = summarise(trials, "arm", "direction", "speed_cm_s")
    run.save_figure("escape", figure(by_speed, by_condition))
    show(by_speed)
    run.finish({"trials": flies, "by_speed": by_speed, "conditions": by_condition})


def summarise(trials: Mapping[str, NDArray], *keys: str) -> list[Row]:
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


def show(rows: list[Row]) -> None:
    shares = ["escaped", "jumped"]
    others = ["hit", "crashed", "diverged", "median_lead_time_ms", "median_size_deg"]
    print_table(
        ["arm", "cm/s", *(f"{x} (95 % interval)" for x in shares), *others[:3], "lead ms", "deg"],
        [
            [row["arm"], f"{row['speed_cm_s']:g}"]
            + [Proportion.counted(row[name], row["trials"]) for name in shares]
            + [row[name] for name in others]
            for row in rows
        ],
    )


def figure(by_speed: list[Row], by_condition: list[Row]) -> Figure:
    fig = Figure((11, 7), layout="constrained")
    escape, jump, lead, size = fig.subplots(2, 2, sharex=True).ravel()

    def plot(axes: Any, rows: list[Row], name: str, **style: Any) -> None:
        rows = sorted(rows, key=lambda row: row["speed_cm_s"])
        shift = 1.025 ** (len(axes.get_legend_handles_labels()[1]) - 1.5)  # or equal series hide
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
    colours = {"intact": "k", "disconnected": "0.6", "receding": "C4", "passing": "C5"}
    for arm in dict.fromkeys(row["arm"] for row in by_speed):
        rows = [row for row in by_speed if row["arm"] == arm]
        plot(jump, rows, "jumped", label=arm, color=colours[arm])
        if arm == "disconnected" or not direct:
            plot(escape, rows, "escaped", label=arm, color=colours[arm])

    speeds = sorted({row["speed_cm_s"] for row in by_speed})
    escape.set(ylabel="Escaped (%), with 95 % intervals", ylim=(-3, 103), xscale="log")
    escape.set_xticks(speeds, [f"{speed:g}" for speed in speeds])
    escape.set_xticks([], minor=True)
    jump.set(ylabel="Jumped (%), with 95 % intervals", ylim=(-3, 103))
    lead.set(xlabel="Swatter speed (cm/s)", ylabel="Median lead time at takeoff (ms)")
    size.set(xlabel="Swatter speed (cm/s)", ylabel="Median angular size at takeoff (deg)")
    for axes in (escape, jump):
        axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, frameon=False)
    return fig


if __name__ == "__main__":
    launch("eval.swatter", Settings, main)
