"""What the commands of closed-loop experiments share: settings, controls, traces and records."""

import abc
from collections.abc import Iterator, Sequence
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
from fly.runs import arms, trying
from fly.runs.batching import MAX_TRIALS
from fly.runs.console import progress, say
from fly.runs.folder import Run
from fly.runs.grid import Condition
from fly.runs.settings import BrainSettings, MotorSettings
from fly.runs.sweeps import Sweeper, Trial
from fly.runs.tracing import Traceable, Traces, save_traces
from fly.senses.looming import EyeConfig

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
        return Loop.build(*parts, interventions, census, self.latency)


@dataclass(frozen=True, kw_only=True)
class Experiment(LoopSettings, Traceable):
    """A subclass says what is swept. Each arm is compared with `intact` in its `measures`."""

    measures: ClassVar[Sequence[str]] = ()  # columns, or outcomes
    own_arms: ClassVar[Sequence[str]] = ()  # besides the controls
    controls: Controls = field(default_factory=Controls)

    @abc.abstractmethod
    def trial(self) -> Trial: ...

    @abc.abstractmethod
    def conditions(self) -> Sequence[Condition]: ...

    @abc.abstractmethod
    def reflex(self, connectome: Connectome) -> Reflex: ...

    def fly_count(self) -> int:
        return len(self.conditions()) * self.trials

    def sweeper(self) -> tuple[Loop, Sweeper]:
        require_range("trials x conditions", self.fly_count(), 1, MAX_TRIALS)
        connectome = self.connectome.load()
        loop = self.loop(connectome, self.reflex(connectome), self.interventions())
        sweeper = Sweeper(self.trial(), loop, self.fly_count(), self.chunk, self.controls)
        sweeper.prepare(self.conditions())
        return loop, sweeper

    def retrace(self, wanted: Sequence[int]) -> tuple[dict[str, str], Traces]:
        loop, sweeper = self.sweeper()
        hashes = loop.pilot.digests() | {"connectome": loop.treatments.connectome.digest()}
        return hashes, self.traced(sweeper, wanted)

    def traced(self, sweeper: Sweeper, wanted: Sequence[int]) -> Iterator[tuple[int, "Dataset"]]:
        return sweeper.traces(self.conditions(), self.trials, self.seed, wanted)


def evidence_of(loop: Loop) -> dict[str, str]:
    wiring = loop.treatments.connectome.evidence
    return {
        "object and pose -> looming neurons (a rule)": "engineered",
        "looming -> descending neurons (the connectome's wiring)": wiring,
        **loop.treatments.variants[0].evidence(),
        "descending neurons -> whether, when and which way (a rule)": "engineered",
        **trying.EVIDENCE,
    }


def start_run(run: Run, loop: Loop) -> None:
    run.start(evidence_of(loop), loop.treatments.connectome, loop.pilot.digests())


def run_sweep(settings: Experiment, run: Run) -> dict[str, NDArray]:
    """Start a command's run, sweep, and save the trials and their traces."""
    conditions = settings.conditions()
    for each in conditions:
        require_choice("An arm", each.arm, [*CONTROLS, *settings.own_arms])
    for arm, name in [("silenced", "controls.silence"), ("rewired", "controls.rewiring")]:
        if all(each.arm != arm for each in conditions):
            run.refuse_unused([name], f"without the arm {arm}")
    settings.check_rows("traces", settings.traces)
    loop, sweeper = settings.sweeper()
    start_run(run, loop)
    with progress(run.name, settings.fly_count(), "flies") as done:
        trials = sweeper.run(conditions, settings.trials, settings.seed, done, run.journal)
    run.save_table("trials", trials)
    if settings.traces:
        traces = settings.traced(sweeper, settings.traces)
        save_traces(run, traces, trials, loop.treatments.connectome)
    return trials


def finish_sweep(
    settings: Experiment,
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
