"""Driving a brain with no body."""

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

import jax
import numpy as np
import scipy.sparse
from jaxtyping import Array
from numpy.typing import NDArray

from fly.backend import backend_of
from fly.brain import Brain, BrainState, Spikes
from fly.brain.kernel import RASTER_BITS
from fly.brain.treatments import Treatment, Treatments
from fly.errors import require_range
from fly.runs.batching import MAX_TRIALS, chunk_size, chunks, stream, trial_key, widened
from fly.runs.compilation import KEPT_PROGRAMS
from fly.runs.console import progress
from fly.runs.devices import batched, on_every_device, shared_out
from fly.runs.folder import Run
from fly.runs.journal import Journal
from fly.runs.schedule import Schedule
from fly.runs.settings import BrainSettings

# Steps advanced at a time, so that memory doesn't grow with the duration. Rasters and schedules
# take memory for each step, so with them the pieces are shorter.
PLAIN_PIECE_STEPS, PIECE_STEPS = 5000, 500

Counts: TypeAlias = scipy.sparse.csr_array  # [trial, watched]
OnSpikes = Callable[[NDArray, NDArray, NDArray, NDArray], None]  # variant, trial, neuron, step


class Response(NamedTuple):
    """The trials of one variant. The first axis is the period, and all else is spike counts."""

    total: NDArray[np.float64]  # [period, watched], over the trials
    squares: NDArray[np.float64]  # the same, of the counts' squares
    spikes: NDArray[np.int64]  # [period, trial]
    active: NDArray[np.int64]  # [period, trial]: neurons that fired
    heard: NDArray[np.float64]  # [period, trial, readout]: a cell's mean, a silenced one's being 0


class Activation:
    """A brain with no body, under each of some treatments. Trial k has the same draws in all.

    `readouts` are groups of positions. Only they are watched, unless `watch_all`.
    """

    def __init__(
        self,
        treatments: Treatments,
        settings: BrainSettings,
        readouts: Sequence[NDArray[np.intp]] = (),
        watch_all: bool = True,
        schedule: Schedule | None = None,
    ) -> None:
        self.treatments, self._settings = treatments, settings
        self._schedule = schedule or Schedule.empty()
        self.flies = len(treatments) * settings.trials
        require_range("trials x conditions", self.flies, 1, MAX_TRIALS)
        everyone = np.arange(treatments.connectome.size)
        self._watched = everyone if watch_all else np.unique(np.concatenate(readouts))
        self._readouts = [np.searchsorted(self._watched, group) for group in readouts]
        brain = treatments.make_brain(self._watched, settings.neuron, settings.brain_kernel)
        self._brain, self._journal = on_every_device(brain), Journal()

    def evidence(self) -> dict[str, str]:
        """The stimulus is the experiment, and no link of the model."""
        wiring = {"neuron -> neuron (the connectome's wiring)": self.treatments.connectome.evidence}
        return wiring | self._settings.interventions().evidence()

    def start(self, run: Run) -> None:
        run.start(self.evidence(), self.treatments.connectome)
        self._journal = run.journal

    def responses(
        self, periods: Sequence[int], on_spikes: OnSpikes | None = None, quietly: bool = False
    ) -> Iterator[Response]:
        """For each variant in turn. `periods` are the lengths, in steps, of a trial's parts."""
        trials, brain = self._settings.trials, self._brain
        rows = PIECE_STEPS // RASTER_BITS * bool(on_spikes)
        inputs = PIECE_STEPS * len(brain.driven) * bool(len(self._schedule.steps))
        words = len(self._watched) * (1 + 2 * len(periods) + rows) + inputs
        fly_bytes = brain.kernel.bytes_per_fly() + 4 * words
        backend = backend_of(self._settings.brain_kernel)
        size = chunk_size(backend, self.flies, fly_bytes, self._settings.chunk)
        if backend == "native" and self._settings.chunk is None:
            size = widened(size, fly_bytes)
        size = min(size, self.flies + -self.flies % jax.local_device_count())

        journal = Journal() if on_spikes else self._journal.section()  # spikes are not kept there

        shape = len(periods), size, len(self._watched)

        def parts() -> Iterator[tuple[int, list[Counts]]]:
            with progress("activating", self.flies * sum(periods), "steps", quietly) as done:
                for numbers, active in chunks(self.flies, size):
                    variants, own = np.divmod(numbers, trials)
                    if kept := journal.get(key := f"{numbers[0]}+{size}"):
                        done(sum(periods) * int(active.sum()))
                    else:
                        kept = self._counts(variants, own, active, periods, on_spikes, done)
                        journal.put(key, kept)
                    rows = np.divmod(kept["places"], shape[2])
                    counts = Counts((kept["counts"], rows), (shape[0] * size, shape[2]), np.int64)
                    for variant in np.unique(variants).tolist():
                        flies = np.flatnonzero(active & (variants == variant))
                        yield variant, [counts[x * size + flies] for x in range(len(periods))]

        for variant, group in itertools.groupby(parts(), lambda part: part[0]):
            yield self._tally(variant, (counts for _, counts in group))

    def raster(self, variant: int, steps: int, neurons: NDArray) -> tuple[NDArray, NDArray]:
        """Trial 0 again: each spike of these neurons, as its neuron and its step."""
        found = []

        def keep(_variant: NDArray, _trial: NDArray, neuron: NDArray, step: NDArray) -> None:
            found.append(np.array([neuron, step])[:, np.isin(neuron, neurons)])

        numbers, active = next(chunks(1, jax.local_device_count()))
        self._counts(np.full(len(numbers), variant), numbers, active, [steps], keep, lambda _: None)
        return tuple(np.hstack(found))

    def _counts(
        self,
        variants: NDArray,
        trials: NDArray,
        active: NDArray,
        periods: Sequence[int],
        on_spikes: OnSpikes | None,
        done: Callable[[int], None],
    ) -> dict[str, NDArray]:
        """The `counts` that are not 0, and their flat `places` in [period, trial, watched].

        Few neurons fire, so an array of all of them would take longer than a quiet trial does.
        """
        brain, treatment = self._brain, shared_out(self.treatments.batch(variants))
        init, advance = _compiled(jax.tree.structure(brain))
        state = init(brain, np.uint32(self._settings.seed), treatment, trials)
        counts, now = [], 0
        piece = PIECE_STEPS if on_spikes or len(self._schedule.steps) else PLAIN_PIECE_STEPS
        for period, length in enumerate(periods):
            counts.append(Counts((len(trials), len(self._watched)), dtype=np.int32))
            for steps in np.diff(np.arange(0, length, piece), append=length).tolist():
                events = self._schedule.events(self.treatments.driven, now, steps)
                options = events, steps, bool(on_spikes)
                state, spikes = advance(brain, state, treatment, active, *options)
                counts[period] += _sparse(np.asarray(spikes.counts))
                if on_spikes:
                    listed = np.array(spikes.listed())
                    row, step, slot = listed[:, np.lexsort(listed[::-1])]
                    on_spikes(variants[row], trials[row], self._watched[slot], now + step)
                now += steps
                done(steps * int(active.sum()))
        found = scipy.sparse.vstack(counts).tocoo()
        return {"places": np.ravel_multi_index(found.coords, found.shape), "counts": found.data}

    def _tally(self, variant: int, parts: Iterator[list[Counts]]) -> Response:
        """Each part has the counts of some trials, for each period."""
        audible = ~np.asarray(self.treatments[variant].traits.silenced)[self._watched]
        sums, by_trial = np.zeros((2, 1, 1)), []
        for part in parts:
            sums = sums + np.array([[x.power(n).sum(axis=0) for x in part] for n in (1, 2)])
            heard = np.zeros((len(part), part[0].shape[0], len(self._readouts)))
            for place, group in enumerate(self._readouts):
                heard[..., place] = [x[:, group] @ audible[group] / len(group) for x in part]
            spikes, active = [x.sum(axis=1) for x in part], [np.diff(x.indptr) for x in part]
            by_trial.append([np.array(spikes), np.array(active, np.int64), heard])
        return Response(*sums, *(np.concatenate(x, axis=1) for x in zip(*by_trial, strict=True)))


def _sparse(counts: NDArray[np.int32]) -> Counts:
    places = np.flatnonzero(counts != 0)  # several times as fast on booleans
    return Counts((counts.flat[places], np.divmod(places, counts.shape[1])), counts.shape)


@functools.lru_cache(KEPT_PROGRAMS)
def _compiled(_structure: Any) -> tuple[Callable, Callable]:
    """`jit` keeps a program for as long as its function lives, hence new ones."""
    init, advance = functools.partial(_init), functools.partial(_advance)
    return jax.jit(init), jax.jit(advance, static_argnums=(5, 6), donate_argnums=1)


def _init(brain: Brain, seed: Array, treatments: Treatment, trials: Array) -> BrainState:
    def one(brain: Brain, seed: Array, treatment: Treatment, trial: Array) -> BrainState:
        return treatment.init(brain, trial_key(seed, stream("activate"), trial))

    return batched(one, (None, None, 0, 0))(brain, seed, treatments, trials)


def _advance(
    brain: Brain,
    state: BrainState,
    treatment: Treatment,
    active: Array,
    events: Array | None,
    steps: int,
    raster: bool,
) -> tuple[BrainState, Spikes]:
    def one(brain: Brain, events: Any, state: BrainState, treatment: Treatment, active: Any) -> Any:
        return treatment.advance(brain, state, steps, events=events, active=active, raster=raster)

    return batched(one, (None, None, 0, 0, 0))(brain, events, state, treatment, active)
