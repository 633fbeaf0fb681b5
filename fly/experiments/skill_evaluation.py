"""Runs and scores batches of a skill's test protocol, both in training and in evaluation."""

import abc
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array
from matplotlib.figure import Figure

from fly.base.backend import backend_of
from fly.base.columns import Columns
from fly.base.recorder import Recorder
from fly.batch import traces
from fly.batch.chunks import MAX_TRIALS, chunk_size, stream, trial_key
from fly.batch.journal import Journal
from fly.batch.runner import Runner
from fly.errors import require_range
from fly.experiments.tracing import Traceable, Traces, save_traces
from fly.motor import Pilot
from fly.motor.skills.protocol import Score, SkillProtocol
from fly.runs import MotorSettings, Proportion, Run, RunSettings, median, print_table, progress
from fly.runs.settings import Trials

EVIDENCE = {
    "command -> legs and wings (learned policies and a state machine, not neurons)": "engineered",
    "legs and wings -> motion (flybody's anatomy, with servos for muscles)": "engineered",
}


@dataclass(frozen=True, kw_only=True)
class SkillTest(MotorSettings, Traceable):
    """The settings of a command that tests skills. A subclass names the protocol."""

    files: ClassVar[Sequence[str]] = ()  # A subclass lists its figure, named after the protocol.

    # the path of fruitfly.xml, to test the unreduced flybody in place of the rig
    flybody: str | None = None
    trials: Trials = 256

    @abc.abstractmethod
    def protocol(self) -> SkillProtocol: ...

    def figure(self, trials: Columns) -> Figure | None:
        return None

    def execute(self, run: Run) -> None:
        """Run the test's command: run the trials, then save and report their scores."""
        self.check_rows("traces", self.traces)
        pilot, protocol = self.pilot(self.flybody), self.protocol()
        evaluation = SkillEvaluation(protocol, self, protocol.name)
        run.start(EVIDENCE, hashes=pilot.digests(), chunk=evaluation.chunk)
        with progress(protocol.name, self.fly_count(), "flies") as done:
            trials = evaluation.run(pilot, done, run.journal)
        report(run, protocol, trials)
        if (figure := self.figure(trials)) is not None:
            run.save_figure(protocol.name, figure)
        if self.traces:
            save_traces(run, evaluation.traces(pilot, self.traces), trials)
        run.finish({"body": "flybody" if self.flybody else "rig", **score(protocol, trials)})

    def fly_count(self) -> int:
        return self.protocol().fly_count(self.trials)

    def retrace(self, wanted: Sequence[int]) -> tuple[dict[str, str], Traces]:
        pilot, protocol = self.pilot(self.flybody), self.protocol()
        return pilot.digests(), SkillEvaluation(protocol, self, protocol.name).traces(pilot, wanted)


class SkillEvaluation:
    """Runs the same trials of a protocol with whichever policies a pilot has.

    A different `stream_name` gives different trials at the same seed.
    """

    def __init__(self, protocol: SkillProtocol, settings: RunSettings, stream_name: str) -> None:
        def trial(shared: tuple[Pilot, Array], number: Array, active: Array) -> dict[str, Array]:
            pilot, seed = shared
            case = (
                [jnp.float32(protocol.cases)[number // settings.trials]] if protocol.cases else []
            )
            key = trial_key(seed, stream(stream_name), number)
            return protocol.trial(pilot, key, active, *case)

        self._settings, backend = settings, backend_of(settings.physics)
        self._flies = protocol.fly_count(settings.trials)
        require_range("trials x conditions", self._flies, 1, MAX_TRIALS)
        self.chunk = chunk_size(backend, self._flies, wanted=settings.chunk)
        self._runner = Runner(trial, backend, self.chunk)

    def run(
        self,
        pilot: Pilot,
        done: Callable[[int], None] = lambda _: None,
        journal: Journal | None = None,
    ) -> Columns:
        shared = pilot, np.uint32(self._settings.seed)
        return self._runner.run(shared, self._flies, done, journal=journal)

    def traces(self, pilot: Pilot, wanted: Sequence[int]) -> Traces:
        recorder = Recorder()
        shared = pilot.with_recorder(recorder), np.uint32(self._settings.seed)
        for number, row, found in self._runner.record(shared, wanted, recorder):
            trace = traces.body_trace(pilot.motor.body, recorder, row)
            yield number, traces.labelled(trace, {"trial": number, **found})


def score(protocol: SkillProtocol, trials: Columns) -> dict[str, Any]:
    """The summary's entries: a fraction for each boolean score, and a median for each other."""
    scores: dict[str, Any] = {"trials": len(trials["success"])}
    for line, result in _results(protocol, trials):
        if trials[line.column or line.name].dtype != bool:
            scores[f"median_{line.name}"] = result
        elif isinstance(result, Proportion):
            scores |= {f"{line.name}_count": result.hits, **result.fields(line.name)}
        else:
            scores[f"{line.name}_rate"] = None
    return scores


def report(run: Run, protocol: SkillProtocol, trials: Columns) -> None:
    """Save the trials and print their table."""
    run.save_table("trials", {"trial": np.arange(len(trials["success"])), **trials})
    rows = [[line.label, result] for line, result in _results(protocol, trials)]
    print_table([protocol.name, "fraction (95 % interval) or median"], rows)
    run.conclude(f"{Proportion.of(trials['success'])} of flies pass the test of {protocol.name}.")


def _results(
    protocol: SkillProtocol, trials: Columns
) -> Iterator[tuple[Score, Proportion | float | None]]:
    for line in protocol.scores:
        values = trials[line.column or line.name]
        values = values[line.among(trials)] if line.among else values
        if not values.size:
            yield line, None
        else:
            yield line, Proportion.of(values) if values.dtype == bool else median(values)
