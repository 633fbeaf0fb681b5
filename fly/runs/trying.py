"""Batches of a protocol, and their scores, for training and evaluation alike."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from jaxtyping import Array
from matplotlib.figure import Figure

from fly.body import make_body
from fly.motor.pilot import Pilot
from fly.protocols.protocol import Columns, Protocol, Score
from fly.runs.batching import Trials, chunk_size, stream, trial_key
from fly.runs.console import print_table, progress
from fly.runs.folder import Run
from fly.runs.settings import MotorSettings, RunSettings
from fly.runs.statistics import Proportion, median

EVIDENCE = {
    "command -> legs and wings (learned policies and a state machine, not neurons)": "engineered",
    "legs and wings -> motion (flybody's anatomy, with servos for muscles)": "engineered",
}


@dataclass(frozen=True, kw_only=True)
class EvalSettings(MotorSettings):
    flybody: str | None


class Tryout:
    """The same trials for any policies. Another `stream_name` gives others at the same seed."""

    def __init__(self, protocol: Protocol, settings: RunSettings, stream_name: str) -> None:
        def trial(shared: tuple[Pilot, Array], number: Array, active: Array) -> dict[str, Array]:
            pilot, seed = shared
            return protocol.trial(pilot, trial_key(seed, stream(stream_name), number), active)

        self._settings = settings
        chunk = chunk_size(settings.backend, settings.trials, wanted=settings.chunk)
        self._trials = Trials(trial, settings.backend, chunk)

    def run(self, pilot: Pilot, done: Callable[[int], None] = lambda _: None) -> Columns:
        shared = pilot, np.uint32(self._settings.seed)
        return self._trials.run(shared, self._settings.trials, done)


def evaluate(
    protocol: Protocol, settings: EvalSettings, run: Run, figure: Callable[[Columns], Figure]
) -> None:
    """The whole of a command that tests skills."""
    pilot = Pilot.load(make_body(settings.backend, settings.flybody), settings.policy)
    run.start(EVIDENCE, hashes=pilot.digests())
    with progress(protocol.name, settings.trials, "flies") as done:
        trials = Tryout(protocol, settings, protocol.name).run(pilot, done)
    report(run, protocol, trials)
    run.save_figure(protocol.name, figure(trials))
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
