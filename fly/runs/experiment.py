"""What the commands of closed-loop experiments share: settings, controls, traces and records."""

import abc
import functools
import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from fly.brain import Interventions
from fly.brain.interventions import label_of
from fly.connectome import Connectome
from fly.controls import CONTROLS, Controls
from fly.errors import require_choice, require_range
from fly.latency import Latency
from fly.loop import Loop
from fly.motor.readout import Reflex
from fly.parts import Mover, Senses
from fly.runs import arms, overview, trying
from fly.runs.batching import MAX_TRIALS
from fly.runs.console import progress, say
from fly.runs.folder import Run
from fly.runs.grid import OTHER_BRAINS, Condition, own_interventions
from fly.runs.runaway import warn_if_it_runs_away
from fly.runs.settings import BrainSettings, MotorSettings
from fly.runs.sweeps import Sweeper, Trial
from fly.runs.tracing import Traceable, Traces, save_traces
from fly.senses.looming import Eye, EyeConfig

if TYPE_CHECKING:
    from xarray import Dataset

log = logging.getLogger(__name__)

CONTROL_SETTINGS = {
    "silenced": ["controls.silence"],
    "rewired": ["controls.rewiring", "controls.rewirings"],
}


@dataclass(frozen=True, kw_only=True)
class LoopSettings(BrainSettings, MotorSettings):
    eye: EyeConfig
    latency: Latency = field(default_factory=Latency)

    def loop(
        self,
        connectome: Connectome,
        reflex: Reflex,
        interventions: Interventions | Sequence[Interventions],
        census: bool = False,
    ) -> Loop:
        parts = connectome, self.pilot(), reflex, None, self.neuron, self.eye
        return Loop.build(*parts, interventions, census, self.latency, self.brain_kernel)


@dataclass(frozen=True, kw_only=True)
class Study(BrainSettings, Traceable):
    """Trials of a loop of any parts. Each arm is compared with `intact` in its `measures`."""

    measures: ClassVar[Sequence[str]] = ()  # columns, or outcomes
    own_arms: ClassVar[Sequence[str]] = ()  # besides the controls
    native_chunk: ClassVar[int | None] = None  # if the usual one is too wide for its few flies
    latency: Latency = field(default_factory=Latency)
    controls: Controls = field(default_factory=Controls)

    @abc.abstractmethod
    def trial(self) -> Trial: ...

    @abc.abstractmethod
    def conditions(self) -> Sequence[Condition]: ...

    @abc.abstractmethod
    def loop_parts(self, connectome: Connectome) -> tuple[Senses, Reflex, Mover]: ...

    @abc.abstractmethod
    def link_labels(self, loop: Loop) -> dict[str, str]:
        """The label of each link between world, brain and body."""

    def is_random(self) -> bool:
        """Whether two trials of one condition can differ."""
        return True

    def load_graph(self) -> Connectome:
        return self.connectome.load()

    @functools.cached_property
    def loaded_graph(self) -> Connectome:
        return self.load_graph()

    def progress_bar(self, label: str) -> AbstractContextManager[Callable[[int], None]]:
        return progress(label, self.fly_count(), "flies")

    def fly_count(self) -> int:
        return len(self.conditions()) * self.trials

    def sweeper(self) -> tuple[Loop, Sweeper]:
        require_range("trials x conditions", self.fly_count(), 1, MAX_TRIALS)
        connectome, conditions, common = self.loaded_graph, self.conditions(), self.interventions()
        variants = [common + each for each in own_interventions(conditions)] or [common]
        senses, reflex, mover = self.loop_parts(connectome)
        parts = connectome, senses, self.neuron, reflex, mover
        loop = Loop.assemble(*parts, variants, self.latency, brain_kernel=self.brain_kernel)
        chunk = self.chunk or (self.native_chunk if mover.backend == "native" else None)
        sweeper = Sweeper(self.trial(), loop, self.fly_count(), chunk, self.controls)
        sweeper.prepare(conditions)
        return loop, sweeper

    def retrace(self, wanted: Sequence[int]) -> tuple[dict[str, str], Traces]:
        loop, sweeper = self.sweeper()
        hashes = loop.pilot.digests() | loop.treatments.connectome.digests()
        return hashes, self.traced(sweeper, wanted)

    def traced(self, sweeper: Sweeper, wanted: Sequence[int]) -> Iterator[tuple[int, "Dataset"]]:
        return sweeper.traces(self.conditions(), self.trials, self.seed, wanted)


@dataclass(frozen=True, kw_only=True)
class Experiment(LoopSettings, Study):
    """A study of a fly with an eye and its skills. A subclass says what is swept."""

    @abc.abstractmethod
    def reflex(self, connectome: Connectome) -> Reflex: ...

    def loop_parts(self, connectome: Connectome) -> tuple[Senses, Reflex, Mover]:
        reflex = self.reflex(connectome)
        return Eye.build(connectome, self.eye), reflex, self.pilot()

    def link_labels(self, loop: Loop) -> dict[str, str]:
        return evidence_of(loop)


def wiring_of(loop: Loop, link: str) -> dict[str, str]:
    """The labels of the connectome's `link`, and of what is done to it."""
    wiring = {f"{link} (the connectome's wiring)": loop.treatments.connectome.evidence}
    return wiring | label_of(loop.treatments.variants)


def evidence_of(loop: Loop) -> dict[str, str]:
    return {
        "object and pose -> looming neurons (a rule)": "engineered",
        **wiring_of(loop, "looming -> descending neurons"),
        "descending neurons -> whether, when and which way (a rule)": "engineered",
        **trying.EVIDENCE,
    }


def start_run(run: Run, loop: Loop, evidence: dict[str, str], sweeper: Sweeper) -> None:
    hashes = loop.pilot.digests()
    run.start(evidence, loop.treatments.connectome, hashes, sweeper.chunk, ["clock"])


def run_sweep(settings: Study, run: Run) -> dict[str, NDArray]:
    """Start a command's run, sweep, and save the trials and their traces."""
    conditions = settings.conditions()
    for each in conditions:
        require_choice("An arm", each.arm, [*CONTROLS, *settings.own_arms])
    used = {each.arm for each in conditions}
    for arm, names in CONTROL_SETTINGS.items():
        if arm not in used:
            run.refuse_unused(names, f"without the arm {arm}")
    if "rewired" in used:
        rewirings = settings.controls.rewirings
        require_range("With so few trials, controls.rewirings", rewirings, 1, settings.trials)
    if settings.trials > 1 and not settings.is_random():
        log.warning("Nothing in this experiment is random, so a condition's trials are all alike.")
    settings.check_rows("traces", settings.traces)
    loop, sweeper = settings.sweeper()
    altered = ", ".join(arm for arm in OTHER_BRAINS if arm in used)
    labels = {f"the brain in the control arms ({altered})": "engineered"} if altered else {}
    start_run(run, loop, settings.link_labels(loop) | labels, sweeper)
    with settings.progress_bar(run.name) as done:
        trials = sweeper.run(conditions, settings.trials, settings.seed, done, run.journal)
    run.save_table("trials", trials)
    warn_if_it_runs_away(loop, sweeper.strongest_input, settings)
    if settings.traces:
        traces = settings.traced(sweeper, settings.traces)
        save_traces(run, traces, trials, loop.treatments.connectome)
    return trials


def finish_sweep(
    settings: Study,
    run: Run,
    trials: dict[str, NDArray],
    results: dict[str, Any] | None = None,
) -> None:
    """Compare the arms and finish the run. It fails if a replay gave other spikes.

    If the command has printed no table or drawn no figure, it gets one of its measures.
    """
    conditions, varies, results = settings.conditions(), settings.is_random(), results or {}
    if not (run.has_table and {*run.figures} - {"space"}):
        results = _with_overview(settings, run, trials) | results
    by_arm = arms.compare(trials, conditions, settings.measures, varies)
    arms.show(by_arm)
    if "rewired" in by_arm:
        say(
            f"Against intact, the intervals of rewired cover the spread of {count} graphs."
            if (count := settings.controls.rewirings) > 1
            else "The arm rewired is of one graph. controls.rewirings= adds the spread of several."
        )
    total, replays = len(trials["trial"]), np.flatnonzero(trials["arm"] == "replay")
    exact = int(trials["spikes_as_recorded"][replays].sum()) if replays.size else 0
    if replays.size:
        by_arm["replay"]["spikes_as_recorded"] = exact
        say(f"Replay gave the readout's recorded spikes in {exact} of {replays.size} trials.")
    failure = "Replay did not give the recorded spikes, so this run can't be trusted."
    run.finish(
        {"trials": total, "arms": by_arm, **results}, failure if exact < replays.size else None
    )


def _with_overview(settings: Study, run: Run, trials: dict[str, NDArray]) -> dict[str, Any]:
    conditions = settings.conditions()
    measures = arms.columns_of(
        trials, settings.measures or overview.every_measure(trials, conditions)
    )
    rows = overview.by_condition(trials, conditions, measures, settings.is_random())
    if not run.has_table:
        overview.show(rows)
    if measures and not {*run.figures} - {"space"}:
        run.save_figure("measures", overview.figure(rows))
    return {"conditions": rows}
