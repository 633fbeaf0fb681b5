"""Batches of a protocol, and their scores, for training and evaluation alike."""

import abc
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
from jaxtyping import Array
from matplotlib.figure import Figure

from fly.backend import backend_of
from fly.motor.pilot import Pilot
from fly.protocols.protocol import Columns, Protocol, Score
from fly.runs import traces
from fly.runs.batching import Trials, chunk_size, stream, trial_key
from fly.runs.console import print_table, progress
from fly.runs.folder import Run
from fly.runs.journal import Journal
from fly.runs.settings import MotorSettings, RunSettings
from fly.runs.statistics import Proportion, median
from fly.runs.tracing import Traceable, Traces, save_traces
from fly.tap import Tap

EVIDENCE = {
    "command -> legs and wings (learned policies and a state machine, not neurons)": "engineered",
    "legs and wings -> motion (flybody's anatomy, with servos for muscles)": "engineered",
}


@dataclass(frozen=True, kw_only=True)
class SkillTest(MotorSettings, Traceable):
    """The settings of a command that tests skills. A subclass names the protocol."""

    flybody: str | None

    @abc.abstractmethod
    def protocol(self) -> Protocol: ...

    def fly_count(self) -> int:
        return self.trials

    def retrace(self, wanted: Sequence[int]) -> tuple[dict[str, str], Traces]:
        pilot, protocol = self.pilot(self.flybody), self.protocol()
        return pilot.digests(), Tryout(protocol, self, protocol.name).traces(pilot, wanted)


class Tryout:
    """The same trials for any policies. Another `stream_name` gives others at the same seed."""

    def __init__(self, protocol: Protocol, settings: RunSettings, stream_name: str) -> None:
        def trial(shared: tuple[Pilot, Array], number: Array, active: Array) -> dict[str, Array]:
            pilot, seed = shared
            return protocol.trial(pilot, trial_key(seed, stream(stream_name), number), active)

        self._settings, self._trial, self._backend = settings, trial, backend_of(settings.physics)
        self.chunk = chunk_size(self._backend, settings.trials, wanted=settings.chunk)
        self._trials = Trials(trial, self._backend, self.chunk)

    def run(
        self,
        pilot: Pilot,
        done: Callable[[int], None] = lambda _: None,
        journal: Journal | None = None,
    ) -> Columns:
        shared = pilot, np.uint32(self._settings.seed)
        return self._trials.run(shared, self._settings.trials, done, journal=journal)

    def traces(self, pilot: Pilot, wanted: Sequence[int]) -> Traces:
        tap, settings = Tap(), self._settings
        shared = pilot.tapped(tap), np.uint32(settings.seed)
        options = wanted, self._backend, self.chunk // jax.local_device_count(), tap
        for number, row, found in traces.watched(self._trial, shared, lambda x: x, *options):
            trace = traces.body_trace(pilot.motor.body, tap, row)
            yield number, traces.labelled(trace, {"trial": number, **found})


def evaluate(
    settings: SkillTest, run: Run, figure: Callable[[Columns], Figure] | None = None
) -> None:
    """The whole of a command that tests skills."""
    settings.check_rows("traces", settings.traces)
    pilot, protocol = settings.pilot(settings.flybody), settings.protocol()
    tryout = Tryout(protocol, settings, protocol.name)
    run.start(EVIDENCE, hashes=pilot.digests(), chunk=tryout.chunk)
    with progress(protocol.name, settings.trials, "flies") as done:
        trials = tryout.run(pilot, done, run.journal)
    report(run, protocol, trials)
    if figure is not None:
        run.save_figure(protocol.name, figure(trials))
    if settings.traces:
        save_traces(run, tryout.traces(pilot, settings.traces), trials)
    run.finish({"body": "flybody" if settings.flybody else "rig", **score(protocol, trials)})


def score(protocol: Protocol, trials: Columns) -> dict[str, Any]:
    scores: dict[str, Any] = {"trials": len(trials["success"])}
    for line, result in _results(protocol, trials):
        if trials[line.column or line.name].dtype != bool:
            scores[f"median_{line.name}"] = result
        elif isinstance(result, Proportion):
            scores |= {f"{line.name}_count": result.hits, **result.fields(line.name)}
        else:
            scores[f"{line.name}_rate"] = None
    return scores


def report(run: Run, protocol: Protocol, trials: Columns) -> None:
    """Save the trials and print their table."""
    run.save_table("trials", {"trial": np.arange(len(trials["success"])), **trials})
    rows = [[line.label, result] for line, result in _results(protocol, trials)]
    print_table([protocol.name, "share (95 % interval) or median"], rows)


def _results(
    protocol: Protocol, trials: Columns
) -> Iterator[tuple[Score, Proportion | float | None]]:
    for line in protocol.scores:
        values = trials[line.column or line.name]
        values = values[line.among(trials)] if line.among else values
        if not values.size:
            yield line, None
        else:
            yield line, Proportion.of(values) if values.dtype == bool else median(values)
