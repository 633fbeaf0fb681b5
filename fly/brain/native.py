"""The native brain kernel: an event-driven Numba loop, called from inside `jit` and `vmap`."""

import functools
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental.buffer_callback import buffer_callback
from jaxtyping import Array, Bool
from numpy.typing import NDArray

from fly.backend import core_count, fly_rows
from fly.brain import events
from fly.brain.kernel import Drive
from fly.brain.lif import LIF
from fly.connectome import Connectome

_CELL_WORDS = events.CELL.itemsize // 4


@functools.cache
def _threads() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(core_count(), thread_name_prefix="brain")


@jax.tree_util.register_static
class NativeKernel:
    """Holds the graph on the host, where `vmap` can't broadcast it."""

    def __init__(
        self, connectome: Connectome, driven: NDArray, watched: NDArray, neuron: LIF
    ) -> None:
        size, graph = connectome.size, connectome.synapses
        slots = np.full(size, -1, np.int32)
        slots[watched] = np.arange(len(watched))
        freeze_steps = neuron.freeze_steps(size, driven)
        self._network = events.Network(
            offsets=graph.indptr.astype(np.int64),
            edges=np.stack([graph.indices, connectome.signed_synapses()], 1, dtype=np.int32),
            freeze_steps=freeze_steps,
            driven=driven,
            watch_slots=slots,
            decay=neuron.decay(np.arange(events.DECAY_STEPS + 1)),
            threshold_mv=float(neuron.threshold_mv),
            synapse_mv=float(neuron.synapse_mv),
            input_mv=float(neuron.input_mv),
            peak_gain=neuron.peak_gain * (1 + 1e-9),  # err towards stepping a neuron
            delay_steps=neuron.delay_steps,
        )
        self._watched = len(watched)
        # Room for every neuron firing as fast as it can, so the queue can't overflow.
        queue = int((neuron.delay_steps // (freeze_steps + 1) + 1).sum())
        self._list_sizes = size, queue, events.DUE + neuron.delay_steps

    def bytes_per_fly(self) -> int:
        return self._list_sizes[0] * events.CELL.itemsize + 4 * sum(self._list_sizes)

    def init(self, silenced: Bool[Array, " neuron"]) -> tuple[Array, ...]:
        flags = silenced.astype(jnp.uint32)[:, None] * events.SILENCED
        cells = jnp.pad(flags, ((0, 0), (_CELL_WORDS - 1, 0))).ravel()
        return cells, *(jnp.zeros(size, jnp.int32) for size in self._list_sizes)

    def advance(
        self, neurons: tuple[Array, ...], drive: Drive, raster_rows: int
    ) -> tuple[tuple[Array, ...], Array, Array]:
        if tuple(len(array) for array in neurons[1:]) != self._list_sizes:
            raise ValueError("This state belongs to another brain, or to a batch: use jax.vmap.")
        results = (
            *(jax.ShapeDtypeStruct(array.shape, array.dtype) for array in neurons),
            jax.ShapeDtypeStruct((self._watched,), jnp.int32),
            jax.ShapeDtypeStruct((raster_rows, self._watched), jnp.uint32),
        )
        in_place = {index: index for index in range(len(neurons))}
        call = buffer_callback(
            self._run, results, vmap_method="broadcast_all", input_output_aliases=in_place
        )
        *state, counts, raster = call(*neurons, *drive)
        return tuple(state), counts, raster

    def _run(self, _context: Any, results: Any, *buffers: Any) -> None:
        drive = Drive(*buffers[-len(Drive._fields) :])
        active, *inputs = fly_rows(drive.active, drive)
        cells, *lists, counts, raster = fly_rows(drive.active, results)
        counts[:] = raster[:] = 0
        state = cells.view(events.CELL), *lists, counts, raster

        def run(flies: NDArray) -> None:
            events.advance_flies(self._network, flies, state, tuple(inputs))

        flies = np.flatnonzero(active)
        workers = max(min(core_count(), len(flies)), 1)
        mine, *others = (flies[first::workers].copy() for first in range(workers))
        jobs = [_threads().submit(run, share) for share in others]
        run(mine)
        for job in jobs:
            job.result()
