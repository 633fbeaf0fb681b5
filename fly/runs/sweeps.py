"""Sweeps of a closed-loop protocol over conditions."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray
from numpy.typing import NDArray

from fly.brain import Interventions
from fly.connectome.selectors import required
from fly.controls import Controls
from fly.loop import FlyState, Loop
from fly.runs import traces
from fly.runs.batching import Play, Trials, chunk_size, once, trial_key
from fly.runs.compilation import KEPT_PROGRAMS
from fly.runs.grid import ON_TAPE, Condition, Given, Grid, batch_of, record_and_play
from fly.runs.journal import Journal
from fly.tap import Tap

if TYPE_CHECKING:
    from xarray import Dataset

# Takes the loop, the condition's plan, a key and `active`. Gives the last state and a row.
Trial = Callable[[Loop, Any, PRNGKeyArray, Array], tuple[FlyState, dict[str, Any]]]


def _planned(trial: Trial) -> Callable:
    def planned(shared: tuple[Loop, Array], given: Given, active: Array) -> dict[str, Array]:
        loop, seed = shared
        loop = loop.replace(control=given.control, treatment=given.treatment or loop.treatment)
        fly, row = trial(loop, given.plan, trial_key(seed, given.stimulus, given.trial), active)
        row = {"duration_ms": 1000 * fly.time_s} | row | {"_input": fly.strongest_input}
        if loop.census:
            row["fired"] = jnp.packbits(fly.fired)
        if fly.tape is not None:
            row |= {"_tape": fly.tape, "_ticks": fly.tick, "_digest": fly.digest}
        return row

    return planned


@functools.lru_cache(KEPT_PROGRAMS)
def _compiled(trial: Trial, backend: str, chunk: int, fly_bytes: int, _structure: Any) -> Trials:
    return Trials(_planned(trial), backend, chunk, fly_bytes)


def _shared(loop: Loop, seed: int) -> tuple[Loop, np.uint32]:
    """Each fly's treatment is an argument. The list of them would only make programs differ."""
    return loop.replace(treatments=None), np.uint32(seed)


def _play(batch: str, loop: Loop, seed: int) -> Play:
    taped = functools.partial(record_and_play, seed, tick_s=loop.tick_s)
    return taped if batch == ON_TAPE else once


def _among(grid: Grid, loop: Loop, batch: str, rows: NDArray, places: NDArray) -> Given:
    return grid.given(loop, batch, rows[places])


class Sweeper:
    """Sweeps of one loop, in chunks of one size."""

    def __init__(
        self,
        trial: Trial,
        loop: Loop,
        flies: int,
        chunk: int | None = None,
        controls: Controls | None = None,
    ) -> None:
        self._trial, self._loop, self._controls = trial, loop, controls or Controls()
        self._backend, self._fly_bytes = loop.pilot.backend, loop.brain.bytes_per_fly()
        self.chunk = chunk_size(self._backend, flies, self._fly_bytes, chunk)
        self._loops: dict[str, Loop] = {}
        self.strongest_input = np.zeros(loop.input_shape)  # in any trial so far

    def prepare(self, conditions: Sequence[Condition]) -> None:
        """Make the brains that these arms need, so that a mistake shows before any trial runs."""
        for batch in {batch_of(each.arm) for each in conditions} - {*self._loops}:
            loop, controls = self._loop, self._controls
            if batch == "silenced":
                required(loop.treatments.connectome, controls.silence, "controls.silence")
                loop = loop.under(Interventions(silence=controls.silence))
            elif batch == "rewired":
                loop = self._rewired(0)
            elif batch == "no_transmission":
                loop = loop.under(Interventions(cut=True))
            self._loops[batch] = loop

    def run(
        self,
        conditions: Sequence[Condition],
        trials: int,
        seed: int = 0,
        done: Callable[[int], None] = lambda _: None,
        journal: Journal | None = None,
    ) -> dict[str, NDArray]:
        grid = Grid(len(self._loop.treatments), conditions, trials)
        self.prepare(conditions)
        columns: dict[str, NDArray] = {}
        for batch, loop, rows, labels in self._batches(grid):
            shared, sizes = _shared(loop, seed), (self.chunk, self._fly_bytes)
            program = _compiled(self._trial, self._backend, *sizes, jax.tree.structure(shared))
            given = functools.partial(_among, grid, loop, batch, rows)
            found = program.run(shared, len(rows), done, given, journal, _play(batch, loop, seed))
            self.strongest_input = np.fmax.reduce([self.strongest_input, *found.pop("_input")])
            for name, values in (found | labels).items():
                if name not in columns:
                    columns[name] = np.ma.masked_all((grid.size, *values.shape[1:]), values.dtype)
                columns[name][rows] = values
        whole = {name: x if np.ma.is_masked(x) else np.asarray(x) for name, x in columns.items()}
        first = {name: x for name, x in whole.items() if name == "outcome"}
        return grid.labels(np.arange(grid.size)) | first | whole

    def traces(
        self, conditions: Sequence[Condition], trials: int, seed: int, wanted: Sequence[int]
    ) -> Iterator[tuple[int, "Dataset"]]:
        """These rows of the sweep again, each with its trace."""
        grid, tap = Grid(len(self._loop.treatments), conditions, trials), Tap()
        self.prepare(conditions)
        chunk = self.chunk // jax.local_device_count()
        for batch, loop, rows, _ in self._batches(grid, np.array(wanted, int)):
            tracer = traces.LoopTracer(loop, tap)
            shared = _shared(loop.replace(pilot=loop.pilot.tapped(tap)), seed)
            given = functools.partial(grid.given, loop, batch)
            options = rows.tolist(), self._backend, chunk, tap, _play(batch, loop, seed)
            for number, row, found in traces.watched(
                _planned(self._trial), shared, given, *options
            ):
                labels = {name: x.item() for name, x in grid.labels(np.array([number])).items()}
                trace = tracer.trace(row, grid.variants(np.array([number]))[0])
                yield number, traces.labelled(trace, labels | found)

    def _batches(
        self, grid: Grid, wanted: NDArray | None = None
    ) -> Iterator[tuple[str, Loop, NDArray, dict[str, NDArray]]]:
        """Each one's name, loop and rows, and further labels of those rows.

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
                yield (
                    batch,
                    loop,
                    own,
                    {"rewiring": np.full(len(own), self._controls.seed_of(graph))},
                )

    def _rewired(self, graph: int) -> Loop:
        return self._loop.under(Interventions(shuffle=self._controls.seed_of(graph)))


def sweep(
    trial: Trial,
    loop: Loop,
    conditions: Sequence[Condition],
    trials: int,
    seed: int = 0,
    chunk: int | None = None,
    done: Callable[[int], None] = lambda _: None,
    controls: Controls | None = None,
) -> dict[str, NDArray]:
    """`trials` trials in each condition, as columns with a row for each trial.

    If the loop has several interventions, each is swept, and the column `variant` numbers them.
    """
    flies = len(loop.treatments) * len(conditions) * max(trials, 1)
    return Sweeper(trial, loop, flies, chunk, controls).run(conditions, trials, seed, done)


def trace(
    trial: Trial,
    loop: Loop,
    condition: Condition,
    number: int = 0,
    seed: int = 0,
    controls: Controls | None = None,
) -> "Dataset":
    """The poses, rates and spikes of one trial of a condition, under the first intervention."""
    sweeper = Sweeper(trial, loop, 1, None, controls)
    return next(sweeper.traces([condition], number + 1, seed, [number]))[1]
