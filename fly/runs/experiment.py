"""What the commands of closed-loop experiments share: settings, controls, traces and records."""

import abc
import functools
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from fly.brain import Interventions
from fly.connectome import Connectome
from fly.controls import CONTROLS, Controls
from fly.errors import InputError, require_choice, require_range
from fly.latency import Latency
from fly.loop import Loop
from fly.motor.readout import Reflex
from fly.parts import Mover, Senses
from fly.runs import arms, trying
from fly.runs.batching import MAX_TRIALS
from fly.runs.console import progress, say
from fly.runs.folder import Run
from fly.runs.grid import Condition, own_interventions
from fly.runs.settings import BrainSettings, MotorSettings
from fly.runs.sweeps import Sweeper, Trial
from fly.runs.tracing import Traceable, Traces, save_traces
from fly.senses.looming import Eye, EyeConfig

if TYPE_CHECKING:
    from xarray import Dataset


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
        hashes = loop.pilot.digests() | {"connectome": loop.treatments.connectome.digest()}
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
    return wiring | loop.treatments.variants[0].evidence()


def evidence_of(loop: Loop) -> dict[str, str]:
    return {
        "object and pose -> looming neurons (a rule)": "engineered",
        **wiring_of(loop, "looming -> descending neurons"),
        "descending neurons -> whether, when and which way (a rule)": "engineered",
        **trying.EVIDENCE,
    }


def start_run(run: Run, loop: Loop) -> None:
    run.start(evidence_of(loop), loop.treatments.connectome, loop.pilot.digests())


def run_sweep(settings: Study, run: Run) -> dict[str, NDArray]:
    """Start a command's run, sweep, and save the trials and their traces."""
    conditions = settings.conditions()
    for each in conditions:
        require_choice("An arm", each.arm, [*CONTROLS, *settings.own_arms])
    for arm, name in [("silenced", "controls.silence"), ("rewired", "controls.rewiring")]:
        if all(each.arm != arm for each in conditions):
            run.refuse_unused([name], f"without the arm {arm}")
    settings.check_rows("traces", settings.traces)
    loop, sweeper = settings.sweeper()
    run.start(settings.link_labels(loop), loop.treatments.connectome, loop.pilot.digests())
    with settings.progress_bar(run.name) as done:
        trials = sweeper.run(conditions, settings.trials, settings.seed, done, run.journal)
    run.save_table("trials", trials)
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
    """Compare the arms and finish the run. A replay that gave other spikes is then an error."""
    by_arm = arms.compare(trials, settings.conditions(), settings.measures)
    arms.show(by_arm, settings.measures)
    total, replays = len(trials["trial"]), np.flatnonzero(trials["arm"] == "replay")
    exact = int(trials["spikes_as_recorded"][replays].sum()) if replays.size else 0
    if replays.size:
        by_arm["replay"]["spikes_as_recorded"] = exact
        say(f"Replay gave the readout's recorded spikes in {exact} of {replays.size} trials.")
    run.finish({"trials": total, "arms": by_arm, **(results or {})})
    if exact < replays.size:
        raise InputError("Replay did not give the recorded spikes, so this run can't be trusted.")
