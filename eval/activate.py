"""Drive some neurons and see which others fire. `python -m eval.activate`."""

import contextlib
import logging
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet
from matplotlib.figure import Figure
from numpy.typing import NDArray

from configs.command import launch
from fly import clock
from fly.brain import make_brain
from fly.brain.brain import MAX_STEPS
from fly.brain.poisson import MAX_RATE_HZ
from fly.connectome import Connectome
from fly.connectome.selectors import mask_of
from fly.errors import InputError, require_choice, require_range
from fly.runs.activation import Activation, Schedule
from fly.runs.console import print_table, progress, say
from fly.runs.folder import Run
from fly.runs.settings import BrainSettings

log = logging.getLogger("fly")

SHOWN = 15  # neurons in the printed table and the figure
SPIKES = pa.schema({"trial": pa.int32(), "neuron_id": pa.int64(), "time_us": pa.int64()})


@dataclass(frozen=True)
class Stimulus:
    neurons: Any
    rate_hz: float
    spikes: str | None


@dataclass(frozen=True, kw_only=True)
class Settings(BrainSettings):
    stimulus: Stimulus
    duration_ms: float
    record: str

    def __post_init__(self) -> None:
        super().__post_init__()
        require_choice("record", self.record, ("rates", "spikes"))
        require_range("stimulus.rate_hz", self.stimulus.rate_hz, 0, MAX_RATE_HZ)
        require_range("duration_ms", self.duration_ms, clock.STEP_MS, MAX_STEPS // 10)


def prepare(settings: Settings, connectome: Connectome) -> Activation:
    stimulus, steps = settings.stimulus, clock.whole_steps("duration_ms", settings.duration_ms)
    schedule, selector = Schedule.empty(), stimulus.neurons
    if stimulus.spikes is not None:
        schedule = Schedule.read(Path(stimulus.spikes).expanduser(), connectome)
        if late := (schedule.steps >= steps).sum():
            log.warning("%d events of %s come after duration_ms.", late, stimulus.spikes)
    elif selector is None:
        selector = "role:looming"
    at_rate = mask_of(connectome, selector)
    driven = np.union1d(np.flatnonzero(at_rate), schedule.neurons)
    if not driven.size:
        raise InputError("stimulus.neurons selects no neuron.")
    silenced = mask_of(connectome, settings.silence)
    brain = make_brain(connectome, driven, neuron=settings.neuron, backend=settings.backend)
    return Activation(brain, at_rate[driven] * stimulus.rate_hz, schedule, silenced, steps)


def main(settings: Settings, run: Run) -> None:
    connectome, trials = settings.connectome.load(), settings.trials
    activation = prepare(settings, connectome)
    evidence = {
        "stimulus -> driven neurons": "engineered",
        "neuron -> neuron (the connectome's wiring)": connectome.evidence,
    }
    run.start(evidence, connectome)

    total, squares = np.zeros((2, connectome.size))
    spikes, active = [], []
    with (
        spike_writer(settings, run, connectome) as on_spikes,
        progress("activating", trials * activation.steps, "steps") as done,
    ):
        batches = trials, settings.seed, settings.backend, settings.chunk
        for counts in activation.run(*batches, on_spikes, done):
            total += counts.sum(axis=0)
            squares += np.square(counts, dtype=float).sum(axis=0)
            spikes += counts.sum(axis=1).tolist()
            active += np.count_nonzero(counts, axis=1).tolist()

    duration_s = settings.duration_ms / 1000
    variance = (squares - total**2 / trials).clip(0) / (trials - 1 or np.nan)
    rates = {
        "neuron_id": connectome.ids,
        "rate_hz": total / trials / duration_s,
        "rate_sd_hz": np.sqrt(variance) / duration_s,
        "type": connectome.annotation("type"),
        "side": connectome.annotation("side"),
        "driven": np.isin(np.arange(connectome.size), activation.brain.driven),
        "silenced": activation.silenced,
    }
    run.save_table("rates", rates)
    run.save_table("trials", {"trial": range(trials), "spikes": spikes, "active_neurons": active})
    summary = {
        "trials": trials,
        "driven_neurons": int(rates["driven"].sum()),
        "active_neurons": int(np.count_nonzero(total)),
        "spikes": sum(spikes),
    }
    report(run, rates)
    say(", ".join(f"{count:,} {name.replace('_', ' ')}" for name, count in summary.items()))
    run.finish(summary)


@contextlib.contextmanager
def spike_writer(settings: Settings, run: Run, connectome: Connectome) -> Iterator[Callable | None]:
    if settings.record != "spikes":
        yield None
        return
    with pyarrow.parquet.ParquetWriter(run.folder / "spikes.parquet", SPIKES) as writer:
        yield lambda trial, neuron, step: writer.write_table(
            pa.table([trial, connectome.ids[neuron], step * clock.STEP_US], schema=SPIKES)
        )


def report(run: Run, rates: Mapping[str, NDArray]) -> None:
    """The undriven neurons that fire most."""
    response_hz = np.where(rates["driven"], 0, rates["rate_hz"])
    top = np.argsort(-response_hz, kind="stable")[: min(SHOWN, np.count_nonzero(response_hz))]
    columns = ["neuron_id", "type", "side", "rate_hz", "rate_sd_hz"]
    print_table(columns, [[rates[name][neuron] for name in columns] for neuron in top])

    figure = Figure((8, 5), layout="constrained")
    axes = figure.subplots()
    names = [" ".join(str(rates[name][neuron]) for name in columns[:3]) for neuron in top]
    axes.barh(range(len(top)), response_hz[top], xerr=np.nan_to_num(rates["rate_sd_hz"][top]))
    axes.set_yticks(range(len(top)), names, parse_math=False)
    axes.invert_yaxis()
    title = "The undriven neurons that fire most" if top.size else "No undriven neuron fired"
    axes.set(title=title, xlabel="Rate (Hz): mean and standard deviation over trials")
    run.save_figure("rates", figure)


if __name__ == "__main__":
    launch("eval.activate", Settings, main)
