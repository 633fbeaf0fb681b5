"""Any number of trials, in chunks that fit memory."""

import zlib
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np
import psutil
from jaxtyping import Array, ArrayLike, PRNGKeyArray
from numpy.typing import NDArray

from fly.backend import BATCH_AXIS, core_count

MAX_TRIALS = 10_000_000  # in a run; their results are held in memory
BODY_BYTES = 2_000_000  # a generous share for one fly's physics
MAX_HOST_BYTES = 4 * 2**30  # a container's limit may be far below the host's free memory
MAX_XLA_CHUNK = {"cpu": 64, "accelerator": 4096}


def stream(name: str) -> np.uint32:
    """A number for a stimulus condition that depends on its name alone."""
    return np.uint32(zlib.crc32(name.encode()))


def trial_key(seed: ArrayLike, condition: ArrayLike, trial: ArrayLike) -> PRNGKeyArray:
    """The root of all of a trial's random draws. `condition` comes from `stream`."""
    root = jax.random.key(jax.numpy.uint32(seed))
    return jax.random.fold_in(jax.random.fold_in(root, condition), trial)


def chunk_size(backend: str, trials: int, bytes_per_fly: int = 0, wanted: int | None = None) -> int:
    """How many flies to run at once.

    On `native` idle rows cost next to nothing, so the size ignores `trials`. Every run then
    compiles the same program, and a trial's rounding doesn't depend on how many others there are.
    """
    if wanted is not None:
        return wanted if backend == "native" else min(wanted, trials)
    device = jax.local_devices()[0]
    if stats := device.memory_stats():
        room = (stats["bytes_limit"] - stats["bytes_in_use"]) // 2
    else:
        room = min(psutil.virtual_memory().available // 2, MAX_HOST_BYTES)
    fits = max(room // (2 * bytes_per_fly + BODY_BYTES), 1)
    if backend == "native":
        return min(fits, 16 * max(core_count(), 2))
    fits = min(fits, MAX_XLA_CHUNK["cpu" if device.platform == "cpu" else "accelerator"])
    return -(-trials // -(-trials // fits))  # even chunks: here an idle row costs a full one


def chunks(trials: int, size: int) -> Iterator[tuple[NDArray[np.int32], NDArray[np.bool_]]]:
    """Each chunk's trial numbers and which of its rows are real. Spare rows repeat the last."""
    for first in range(0, trials, size):
        rows = np.arange(first, first + size, dtype=np.int32)
        yield np.minimum(rows, trials - 1), rows < trials


class Trials:
    """Runs `trial(shared, number, active)`, written for one fly, as one jitted, vmapped program."""

    def __init__(self, trial: Callable[[Any, Any, Array], Any], chunk: int) -> None:
        self._batch = jax.jit(jax.vmap(trial, in_axes=(None, 0, 0), axis_name=BATCH_AXIS))
        self._chunk = chunk

    def run(
        self,
        shared: Any,
        trials: int,
        done: Callable[[int], None] = lambda _: None,
        rows: Callable[[NDArray[np.int32]], Any] = lambda numbers: numbers,
    ) -> Any:
        """The trials' results as NumPy arrays, a row each. `done` is told of each chunk's end.

        `rows` makes what a chunk's trials get in place of their numbers.
        """
        results = []
        for numbers, active in chunks(trials, self._chunk):
            results.append(jax.device_get(self._batch(shared, rows(numbers), active)))
            done(int(active.sum()))
        return jax.tree.map(lambda *parts: np.concatenate(parts)[:trials], *results)
