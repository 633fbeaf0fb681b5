"""Activate or silence each of many cell types, and rank the effects. `python -m eval.screen`."""

import logging
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure

from configs.command import Command, launch
from fly import clock
from fly.brain import Activate, Interventions
from fly.brain.interventions import label_of
from fly.brain.treatments import Treatments
from fly.connectome import Connectome
from fly.connectome.roles import warn_of_unlike_twins
from fly.connectome.selectors import required
from fly.errors import InputError, require_choice, require_range
from fly.motor.escape import Escape, EscapeConfig
from fly.protocols.swatter import swat
from fly.runs import escape_screen
from fly.runs.activation import Activation
from fly.runs.batching import MAX_TRIALS
from fly.runs.brain_figures import draw_bars
from fly.runs.console import print_table, progress, say
from fly.runs.experiment import LoopSettings, evidence_of, start_run
from fly.runs.folder import Run
from fly.runs.runaway import warn_if_it_runs_away
from fly.runs.screening import Candidates, candidates_among, mark_discoveries, rate_test, that_fire
from fly.runs.settings import ListOf, Rule
from fly.runs.statistics import Mean, Proportion
from fly.runs.stimuli import steps_of
from fly.runs.sweeps import Sweeper

log = logging.getLogger("fly")

Row = dict[str, Any]
SHOWN = 20


class Measure(NamedTuple):
    name: str
    change: str
    unit: str
    label: str

    def of(self, row: Row) -> Mean:
        return Mean.in_row(row, self.change, self.unit)


RATE = [Measure("rate", "change", "hz", "Change in the readout (Hz)")]
ESCAPE = [
    Measure("escape", "escape_change", "percent", "Change in escapes (% of trials)"),
    Measure("delay", "delay", "ms", "Delay of the takeoff (ms)"),
]


@dataclass(frozen=True, kw_only=True)
class Settings(LoopSettings):
    behaviour: str | None
    mode: str | None
    types: Any
    by: str
    fdr: float
    readout: Any
    rate_hz: float
    duration_ms: float
    stimulus: Rule[Activate]
    speed_cm_s: float | None
    directions: ListOf[str]
    escape: EscapeConfig

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "mode", self.mode or ("silence" if self.behaviour else "activate"))
        if self.behaviour is not None:
            require_choice("behaviour", self.behaviour, ["swatter"])
        modes = ["silence"] if self.behaviour else ["activate", "silence"]
        require_choice("mode", str(self.mode), modes)
        require_range("fdr", self.fdr, 1e-9, 0.5)
        require_range("rate_hz", self.rate_hz, 0.001, 10_000)
        if self.mode == "silence" and not (self.behaviour or self.baseline().activate):
            raise InputError("A brain at rest is silent, so mode=silence needs stimulus.neurons.")

    def baseline(self) -> Interventions:
        return self.interventions() + Interventions(
            activate=[self.stimulus] if self.stimulus else []
        )

    def variants(self, connectome: Connectome, candidates: Candidates) -> list[Interventions]:
        """The baseline, then each candidate."""
        baseline, changes = self.baseline(), [Interventions()]
        for ids in (connectome.ids[neurons].tolist() for neurons in candidates.values()):
            active = Interventions(activate=[Activate(ids, self.rate_hz)])
            changes.append(active if self.mode == "activate" else Interventions(silence=ids))
        return [baseline + change for change in changes]


def main(settings: Settings, run: Run) -> None:
    if settings.behaviour:
        run.refuse_unused(["readout", "duration_ms"], "with behaviour=swatter")
    else:
        bodily = "eye", "escape", "latency", "policy", "skills", "physics_step_us"
        run.refuse_unused(["speed_cm_s", "directions", *bodily], "with no body")
    if settings.mode == "silence":
        run.refuse_unused(["rate_hz"], "when silencing; stimulus.rate_hz sets the stimulus")
    connectome = settings.connectome.load()
    if settings.types is None and settings.mode == "silence":
        neurons = np.arange(connectome.size)
    else:
        types = "role:descending" if settings.types is None else settings.types
        neurons = required(connectome, types, "types")
    offered = candidates_among(connectome, neurons, settings.by)
    screen, measures = (of_escape, ESCAPE) if settings.behaviour else (of_readout, RATE)
    candidates, rows, summary = screen(settings, run, connectome, offered)

    pairs = zip(candidates.items(), rows, strict=True)
    rows = [{"type": name, "neurons": len(cells)} | row for (name, cells), row in pairs]
    for measure in measures:
        mark_discoveries(rows, measure.name, settings.fdr)
    if settings.behaviour:
        rows.sort(key=lambda row: (row["escape_change_percent"], -(row["delay_ms"] or 0)))
    else:
        rows.sort(key=lambda row: -abs(row["change_hz"]))
    run.save_rows("screen", rows)
    run.save_figure("screen", figure(rows[:SHOWN], measures, settings))
    show(rows[:SHOWN], measures)
    found = {x.name: [row["type"] for row in rows if row[f"{x.name}_discovery"]] for x in measures}
    silent = len(offered) - len(candidates)
    say(f"{len(rows):,} types screened" + (f"; {silent:,} more never fired." if silent else "."))
    for name, types in found.items():
        say(f"{len(types)} change the {name}, at a false-discovery rate of {settings.fdr:g}.")
    run.finish({"screened": len(rows), "never_fired": silent, **summary, "discoveries": found})


def of_readout(
    settings: Settings, run: Run, connectome: Connectome, candidates: Candidates
) -> tuple[Candidates, list[Row], Row]:
    steps = steps_of("duration_ms", settings.duration_ms)
    readout = required(connectome, settings.readout, "readout")
    warn_of_unlike_twins(connectome, readout)
    if settings.mode == "silence":
        census = Activation(Treatments(connectome, [settings.baseline()]), settings)
        run.require(census.evidence() | label_of([Interventions(silence=[*candidates])]))
        (intact,) = census.responses([steps])
        candidates = that_fire(candidates, intact.total[0] > 0)
    if settings.trials < 2:
        log.warning("Too few trials for a discovery: a test needs two or more.")
    treatments = Treatments(connectome, settings.variants(connectome, candidates))
    activation = Activation(treatments, settings, [readout], watch_all=False)
    activation.start(run)
    step_hz = 1 / (steps * clock.STEP_S)
    responses = activation.responses([steps], then_rest=True)
    rates_hz = step_hz * np.array([each.heard[0, :, 0] for each in responses])
    activation.warn_if_it_ran_away()
    trials = {
        "trial": np.tile(np.arange(settings.trials), len(rates_hz)),
        "rate_hz": rates_hz.ravel(),
    }
    run.save_table("trials", {"type": np.repeat(["", *candidates], settings.trials), **trials})
    rows, (baseline, *means) = [], (Mean.of(own_hz).within(0) for own_hz in rates_hz)
    for neurons, own_hz, mean in zip(candidates.values(), rates_hz[1:], means, strict=True):
        change, p = rate_test(own_hz - rates_hz[0], step_hz / len(readout))
        rates = mean.fields("rate", "hz") | change.fields("change", "hz")
        rows.append({"in_readout": bool(np.isin(neurons, readout).any()), **rates, "rate_p": p})
    baseline = baseline.if_it_varies(activation.varies(0))
    say(f"With no type changed, the readout fires at {baseline} Hz.")
    return candidates, rows, baseline.fields("baseline", "hz")


def of_escape(
    settings: Settings, run: Run, connectome: Connectome, candidates: Candidates
) -> tuple[Candidates, list[Row], Row]:
    settings.require_distinct("directions")
    directions, reflex = settings.directions, Escape.build(connectome, settings.escape)
    pairs, speed_cm_s = len(directions) * settings.trials, settings.speed_cm_s
    require_range("trials x directions", pairs, 1, 10_000)
    loop = settings.loop(connectome, reflex, settings.baseline(), census=True)
    run.require(evidence_of(loop))
    census = Sweeper(swat, loop, max(pairs, escape_screen.PROBE_FLIES), settings.chunk)
    if speed_cm_s is None:
        speed_cm_s = escape_screen.telling_speed(census, directions, settings.seed)
    swings = escape_screen.swings(directions, speed_cm_s)
    intact = census.run(swings, settings.trials, settings.seed)
    fired = np.unpackbits(np.bitwise_or.reduce(intact["fired"]), count=connectome.size)
    candidates = that_fire(candidates, fired > 0)
    escaped = Proportion.of(intact["outcome"] == "escaped")
    escape_screen.warn_if_weak(escaped, len(candidates), settings.fdr, len(directions))

    require_range("trials x conditions", flies := pairs * (len(candidates) + 1), 1, MAX_TRIALS)
    loop = settings.loop(connectome, reflex, settings.variants(connectome, candidates))
    sweeper = Sweeper(swat, loop, flies, settings.chunk)
    start_run(run, loop, evidence_of(loop), sweeper)
    with progress(run.name, flies, "flies") as done:
        trials = sweeper.run(swings, settings.trials, settings.seed, done, run.journal)
    run.save_table("trials", {"type": np.array(["", *candidates])[trials.pop("variant")], **trials})
    warn_if_it_runs_away(loop, sweeper.strongest_input, settings)
    escaped = Proportion.of(trials["outcome"][:pairs] == "escaped")
    say(f"With no type silenced, {escaped} escape at {speed_cm_s:g} cm/s.")
    rows = escape_screen.effects(trials, len(candidates) + 1)
    return candidates, rows, {"speed_cm_s": speed_cm_s, **escaped.fields("intact_escaped")}


def name_of(row: Row) -> str:
    return row["type"] + (" (in the readout)" if row.get("in_readout") else "")


def show(rows: list[Row], measures: list[Measure]) -> None:
    def cells(row: Row, measure: Measure) -> list[Any]:
        change, mark = measure.of(row), "*" * row[f"{measure.name}_discovery"]
        return [None if change.mean is None else change, f"{row[f'{measure.name}_q']:.2g}{mark}"]

    print_table(
        ["type", "cells", *(name for x in measures for name in (x.label, "q"))],
        [
            [name_of(row), row["neurons"], *(y for x in measures for y in cells(row, x))]
            for row in rows
        ],
    )


def figure(rows: list[Row], measures: list[Measure], settings: Settings) -> Figure:
    fig = Figure((3 + 4 * len(measures), 6), layout="constrained")
    title = f"The largest effects of {str(settings.mode)[:-1]}ing a type; discoveries in blue"
    for axes, measure in zip(
        fig.subplots(1, len(measures), squeeze=False)[0], measures, strict=True
    ):
        colours = ["C0" if row[f"{measure.name}_discovery"] else "0.7" for row in rows]
        names, means = [name_of(row) for row in rows], [measure.of(row) for row in rows]
        draw_bars(axes, "", f"{measure.label}, with 95 % intervals", names, means, colours)
    fig.suptitle(title, fontsize="medium")
    return fig


COMMAND = Command(Settings, main, ["screen.parquet", "screen.png"])

if __name__ == "__main__":
    launch("eval.screen")
