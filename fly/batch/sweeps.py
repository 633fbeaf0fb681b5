"""Sweeps, which run a closed-loop trial many times in each of several conditions."""

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray
from numpy.typing import NDArray

from fly.base.recorder import Recorder
from fly.base.trees import has_nan
from fly.batch import traces
from fly.batch.chunks import chunk_size
from fly.batch.compilation import KEPT_PROGRAMS
from fly.batch.condition import Condition
from fly.batch.grid import PLAYBACK, FlyInputs, Grid, Shared, batch_of, shared_parts
from fly.batch.journal import Journal
from fly.batch.runner import Play, Runner, once
from fly.brain import Interventions
from fly.brain.probes import probes_of
from fly.clock import TICK_S, ticks_covering
from fly.connectome import required
from fly.connectome.role_tables import Selector
from fly.errors import InputError
from fly.loop import Controls, FlyState, Loop, Result, Trial
from fly.loop.controls import MAX_RECORDED_TICKS, PLAYBACK_ARMS, SHUFFLED_FIELDS, TREATED

if TYPE_CHECKING:
    from xarray import Dataset

# A recording is held this many times over: as given, in the loop, as returned, and to play back.
RECORDING_COPIES = 4

# A `Trial` is such a function. It takes the loop, the condition's plan, a key and `active`.
TrialFunction = Callable[[Loop, Any, PRNGKeyArray, Array], tuple[FlyState, Result]]


@functools.lru_cache(KEPT_PROGRAMS)
def _runner(trial: TrialFunction, backend: str, chunk: int, fly_bytes: int, _parts: Any) -> Runner:
    """The runner for a trial, cached so that its program is compiled only once.

    `_parts` is the structure of the loop. It serves only as part of the cache's key, so that each
    loop has its own runner, and its programs are dropped with that runner.
    """

    def one_fly(shared: Shared, given: FlyInputs, active: Array) -> Result:
        loop, key = given.loop_and_key(shared)
        fly, row = trial(loop, given.plan, key, active)
        outcomes = getattr(row.get("outcome"), "words", ())
        if "diverged" not in (*row, *outcomes):
            unsound = has_nan((fly.intent, fly.body)) | getattr(fly.body, "diverged", False)
            row = row | {"_diverged": unsound}
        row = {"duration_ms": 1000 * fly.time_s} | row | {"_input": fly.strongest_input_hz}
        if loop.record_all:
            row["fired"] = jnp.packbits(fly.fired)
        if (recorded := fly.recorded_input) is not None:
            row |= {"_recorded_input": recorded, "_ticks": fly.tick, "_digest": fly.digest}
        return row

    return Runner(one_fly, backend, chunk, fly_bytes)


def record_and_play(
    seed: int, call: Callable[[FlyInputs], dict], given: FlyInputs, tick_s: float = TICK_S
) -> dict[str, NDArray]:
    """Run a chunk twice: intact while its input is recorded, and then on the recorded input.

    The results are those of the second pass. `spikes_as_recorded` says whether the watched neurons
    fired exactly as in the first.
    """
    recorded = call(given)
    recorded_input, ticks = np.array(recorded["_recorded_input"]), recorded["_ticks"]
    if ticks.max() > (room := recorded_input.shape[1]):
        limit = f"The arms {', '.join(PLAYBACK_ARMS)} take trials of up to {room * tick_s:.2g} s"
        raise InputError(f"{limit}{', their `longest_s`' * (room < MAX_RECORDED_TICKS)}.")
    for row in np.flatnonzero(given.shuffled):
        random = np.random.RandomState([seed, given.stimulus[row], given.trial[row]])
        random.shuffle(recorded_input[row, : ticks[row]])
    for row in np.flatnonzero(given.constant & (ticks > 0)):
        own = recorded_input[row, : ticks[row]]
        own[:] = own.mean(axis=0, dtype=np.float64)
    playing = np.ones(len(recorded_input), bool)
    control = given.control.replace(playing=playing, recorded_input=recorded_input)
    played = call(given._replace(control=control))
    same = played["_digest"] == recorded["_digest"]
    kept = {x: played[x] for x in played if x not in ("_recorded_input", "_ticks", "_digest")}
    return kept | {"spikes_as_recorded": same}


def _play(batch: str, loop: Loop, seed: int) -> Play:
    playback = functools.partial(record_and_play, seed, tick_s=loop.tick_s)
    return playback if batch == PLAYBACK else once


def _chunk(play: Play, endless_after_s: float, call: Callable[[Any], Any], given: Any) -> Any:
    """Play a chunk. Only its strongest input is kept, since a row for each trial can be large."""
    found = play(call, given)
    if found["duration_ms"].max() >= 1000 * endless_after_s:
        raise InputError(
            f"A trial has not ended after {endless_after_s:g} s. Its `update` must say when it is"
            " over, and a trial that is meant to last longer needs a `duration_s`."
        )
    return found | {"_input": np.fmax.reduce(found["_input"], keepdims=True)}


def _without_diverged(columns: dict[str, NDArray]) -> dict[str, NDArray]:
    """Blank the results of the flies that diverged, for a trial that doesn't report that itself."""
    if (diverged := columns.pop("_diverged", None)) is None:
        return columns
    diverged = np.ma.filled(diverged, False)
    for name in columns.keys() - {"duration_ms", "rewiring", "spikes_as_recorded"}:
        if columns[name].ndim == 1:
            columns[name][diverged] = np.ma.masked
    return columns | {"diverged": diverged}


def _among(inputs: Callable[[NDArray], FlyInputs], rows: NDArray, places: NDArray) -> FlyInputs:
    return inputs(rows[places])


class Sweep:
    """Runs sweeps of one trial in one loop, in chunks of a fixed size."""

    def __init__(
        self,
        trial: TrialFunction,
        loop: Loop,
        flies: int,
        chunk: int | None = None,
        controls: Controls | None = None,
    ) -> None:
        self._trial, self.loop, self._controls = trial, loop, controls or Controls()
        self._backend, self._fly_bytes = loop.controller.backend, loop.brain.bytes_per_fly()
        self._flies, self._wanted_chunk, self._recorded_ticks = flies, chunk, 0
        self.chunk = chunk_size(self._backend, flies, self._fly_bytes, chunk)
        self._loops: dict[str, Loop] = {}
        # The maximum of each input over all trials so far.
        self.strongest_input = np.zeros(loop.senses.input_shape)

    def prepare(self, conditions: Sequence[Condition]) -> None:
        """Make the brains that these arms need, so that a mistake shows before any trial runs."""
        if played := [each for each in conditions if batch_of(each.arm) == PLAYBACK]:
            self._make_room_to_record(played)
        for batch in {batch_of(each.arm) for each in conditions} - {*self._loops}:
            loop, controls = self.loop, self._controls
            if batch == "silenced":
                required(loop.variants.connectome, controls.silence, "controls.silence")
                loop = loop.under(Interventions(silence=controls.silence))
            elif batch == TREATED:
                if controls.treatment == Interventions():
                    raise InputError(
                        "The arm treated needs controls.treatment, such as its .scale=."
                    )
                loop = loop.under(controls.treatment)
            elif batch == "rewired":
                loop = self._rewired(0)
            elif batch == "no_transmission":
                loop = loop.under(Interventions(cut=True))
            elif batch == SHUFFLED_FIELDS:
                loop.senses.with_shuffled_fields(jax.random.key(0))
            self._loops[batch] = loop

    def _make_room_to_record(self, conditions: Sequence[Condition]) -> None:
        """Size the recorded input to the longest trial, and the chunk to hold that too."""
        loop, longest_s = self.loop, MAX_RECORDED_TICKS * self.loop.tick_s
        if isinstance(trial := self._trial, Trial):
            longest_s = min(longest_s, max(trial.longest_s(x.plan()) for x in conditions))
        # The length is rounded up to a power of two, so that similar sweeps share a program.
        ticks = min(2 ** ticks_covering(longest_s, loop.tick_s).bit_length(), MAX_RECORDED_TICKS)
        self._recorded_ticks = max(self._recorded_ticks, ticks)
        recording_bytes = 4 * self._recorded_ticks * math.prod(loop.senses.input_shape)
        self._fly_bytes = loop.brain.bytes_per_fly() + RECORDING_COPIES * recording_bytes
        self.chunk = chunk_size(self._backend, self._flies, self._fly_bytes, self._wanted_chunk)

    def run(
        self,
        conditions: Sequence[Condition],
        trials: int,
        seed: int = 0,
        done: Callable[[int], None] = lambda _: None,
        journal: Journal | None = None,
    ) -> dict[str, NDArray]:
        """Run `trials` trials in each condition, and return columns with a row for each trial."""
        grid = Grid(len(self.loop.variants), conditions, trials)
        self.prepare(conditions)
        columns: dict[str, NDArray] = {}
        endless_after_s = getattr(self._trial, "endless_after_s", math.inf)
        for batch, loop, rows, labels in self._batches(grid):
            shared = shared_parts(loop, seed)
            given = functools.partial(_among, self._inputs(grid, loop, batch), rows)
            play = functools.partial(_chunk, _play(batch, loop, seed), endless_after_s)
            found = self._runner(shared).run(shared, len(rows), done, given, journal, play)
            self.strongest_input = np.fmax.reduce([self.strongest_input, *found.pop("_input")])
            for name, values in (found | labels).items():
                if name not in columns:
                    columns[name] = np.ma.masked_all((grid.size, *values.shape[1:]), values.dtype)
                columns[name][rows] = values
        columns = _without_diverged(columns)
        whole = {name: x if np.ma.is_masked(x) else np.asarray(x) for name, x in columns.items()}
        first = {name: x for name, x in whole.items() if name == "outcome"}
        return grid.labels(np.arange(grid.size)) | first | whole

    def traces(
        self,
        conditions: Sequence[Condition],
        trials: int,
        seed: int,
        wanted: Sequence[int],
        probes: Sequence[int] | NDArray = (),
    ) -> Iterator[tuple[int, "Dataset"]]:
        """Run the `wanted` rows of the sweep again, and yield each row's number with its trace.

        A trace also holds the voltages of the neurons at the indices `probes`.
        """
        grid, recorder = Grid(len(self.loop.variants), conditions, trials), Recorder()
        self.prepare(conditions)
        for batch, loop, rows, _ in self._batches(grid, np.array(wanted, int)):
            tracer = traces.LoopTracer(loop, recorder, probes)
            shared = shared_parts(loop.with_recorder(recorder), seed)
            options = recorder, self._inputs(grid, loop, batch), _play(batch, loop, seed)
            for number, row, found in self._runner(shared).record(shared, rows.tolist(), *options):
                labels = {name: x.item() for name, x in grid.labels(np.array([number])).items()}
                trace = tracer.trace(row, grid.variants(np.array([number]))[0])
                found = {
                    "diverged" if name == "_diverged" else name: x for name, x in found.items()
                }
                yield number, traces.labelled(trace, labels | found)

    def _inputs(self, grid: Grid, loop: Loop, batch: str) -> Callable[[NDArray], FlyInputs]:
        return functools.partial(grid.given, loop, batch, ticks=self._recorded_ticks)

    def _runner(self, shared: Shared) -> Runner:
        sizes = self.chunk, self._fly_bytes
        return _runner(self._trial, self._backend, *sizes, jax.tree.structure(shared))

    def _batches(
        self, grid: Grid, wanted: NDArray | None = None
    ) -> Iterator[tuple[str, Loop, NDArray, dict[str, NDArray]]]:
        """Yield each batch's name, its loop, its rows, and any further columns for those rows.

        Every rewired graph is a batch of its own, and is made only when its turn comes.
        """
        count = self._controls.rewirings
        for batch, rows in grid.batches(wanted).items():
            if batch != "rewired" or count == 1:
                yield batch, self._loops[batch], rows, {}
                continue
            graphs = grid.labels(rows)["trial"] % count
            for graph in np.unique(graphs).tolist():
                loop = self._rewired(graph) if graph else self._loops[batch]
                own = rows[graphs == graph]
                seeds = np.full(len(own), self._controls.seed_of(graph))
                yield batch, loop, own, {"rewiring": seeds}

    def _rewired(self, graph: int) -> Loop:
        return self.loop.under(Interventions(shuffle=self._controls.seed_of(graph)))


def sweep(
    trial: TrialFunction,
    loop: Loop,
    conditions: Sequence[Condition],
    trials: int,
    seed: int = 0,
    chunk: int | None = None,
    done: Callable[[int], None] = lambda _: None,
    controls: Controls | None = None,
) -> dict[str, NDArray]:
    """Run `trials` trials in each condition, and return columns with a row for each trial.

    If the loop has several variants, each is swept, and the column `variant` numbers them.
    """
    flies = len(loop.variants) * len(conditions) * max(trials, 1)
    return Sweep(trial, loop, flies, chunk, controls).run(conditions, trials, seed, done)


def trace(
    trial: TrialFunction,
    loop: Loop,
    condition: Condition,
    number: int = 0,
    seed: int = 0,
    controls: Controls | None = None,
    voltage: Selector | None = None,
) -> "Dataset":
    """The poses, rates and spikes of one trial of a condition, in the loop's first variant.

    `voltage` selects neurons whose membrane potentials it also holds.
    """
    probes = probes_of(loop.variants.connectome, voltage, loop.neuron)
    sweep = Sweep(trial, loop, 1, None, controls)
    return next(sweep.traces([condition], number + 1, seed, [number], probes))[1]
