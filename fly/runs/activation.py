"""Driving a brain with no body."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Array
from numpy.typing import NDArray

from fly import clock
from fly.brain import Brain, BrainState, Spikes
from fly.brain.kernel import RASTER_BITS
from fly.connectome import Connectome
from fly.connectome.selectors import positions_in
from fly.connectome.sheet import read_sheet
from fly.errors import InputError
from fly.runs.batching import chunk_size, chunks, stream, trial_key

PIECE_STEPS = 500  # advanced at a time, so that memory doesn't grow with the duration


class Schedule(NamedTuple):
    """Input events in order of time. A driven neuron at rest fires one step after its event."""

    steps: NDArray[np.int64]
    neurons: NDArray[np.intp]

    @classmethod
    def empty(cls) -> "Schedule":
        return cls(np.zeros(0, np.int64), np.zeros(0, np.intp))

    @classmethod
    def read(cls, path: Path, connectome: Connectome) -> "Schedule":
        """From a table with the columns `neuron_id` and `time_ms`."""
        sheet = read_sheet(path)
        sheet.require("neuron_id", "time_ms")
        if not len(sheet.rows):
            raise InputError(f"{path} lists no spikes.")
        neurons = positions_in(connectome, sheet, "neuron_id")
        steps = sheet.numbers("time_ms") / clock.STEP_MS
        sheet.refuse(np.isnan(steps), "time_ms", "is blank")
        sheet.refuse((steps < 0) | (steps > 2**31), "time_ms", "is not from 0 to 59 hours")
        off_step = np.abs(steps - steps.round()) > 0.01  # allows times that were float32
        sheet.refuse(off_step, "time_ms", f"is not a multiple of the {clock.STEP_MS} ms step")
        order = np.argsort(steps)
        return cls(steps.round().astype(np.int64)[order], neurons[order])

    def events(self, driven: NDArray, first_step: int, steps: int) -> NDArray[np.int32] | None:
        """The count for each step and each of `driven`, which is sorted."""
        if not len(self.steps):
            return None
        piece = slice(*np.searchsorted(self.steps, [first_step, first_step + steps]))
        counts = np.zeros((steps, len(driven)), np.int32)
        places = np.searchsorted(driven, self.neurons[piece])
        np.add.at(counts, (self.steps[piece] - first_step, places), 1)
        return counts


@dataclass(frozen=True)
class Activation:
    """A stimulus on a brain that watches all of its neurons."""

    brain: Brain
    rates_hz: NDArray[np.floating]  # for each driven neuron
    schedule: Schedule
    silenced: NDArray[np.bool_]
    steps: int

    def run(
        self,
        trials: int,
        seed: int,
        backend: str,
        chunk: int | None = None,
        on_spikes: Callable[[NDArray, NDArray, NDArray], None] | None = None,
        done: Callable[[int], None] = lambda _: None,
    ) -> Iterator[NDArray[np.int64]]:
        """Yield spike counts as [trial, neuron], a chunk of trials at a time.

        `on_spikes` gets every spike's trial, neuron and step; `done`, the steps just simulated.
        """
        brain, driven = self.brain, np.asarray(self.brain.driven)

        def init(brain: Brain, silenced: Array, number: Array) -> BrainState:
            return brain.init(trial_key(seed, stream("activate"), number), silenced)

        def advance(
            brain: Brain, state: BrainState, active: Array, steps: int, drive: tuple
        ) -> tuple[BrainState, Spikes]:
            def one(state: BrainState, active: Array) -> tuple[BrainState, Spikes]:
                return brain.advance(state, steps, drive[0], drive[1], active, bool(on_spikes))

            return jax.vmap(one)(state, active)

        start = jax.jit(jax.vmap(init, in_axes=(None, None, 0)))
        go_on = jax.jit(advance, static_argnums=3, donate_argnums=1)
        words = brain.size * (3 + PIECE_STEPS // RASTER_BITS) + PIECE_STEPS * len(driven)
        size = chunk_size(backend, trials, brain.kernel.bytes_per_fly() + 4 * words, chunk)
        for numbers, active in chunks(trials, min(size, trials)):
            state = start(brain, self.silenced, numbers)
            counts = np.zeros((len(numbers), brain.size), np.int64)
            for first in range(0, self.steps, PIECE_STEPS):
                steps = min(PIECE_STEPS, self.steps - first)
                drive = self.rates_hz, self.schedule.events(driven, first, steps)
                state, spikes = go_on(brain, state, active, steps, drive)
                counts += np.asarray(spikes.counts)
                if on_spikes:
                    row, step, neuron = spikes.listed()
                    order = np.lexsort([neuron, step, row])
                    on_spikes(numbers[row[order]], neuron[order], first + step[order])
                done(steps * int(active.sum()))
            yield counts[active]
