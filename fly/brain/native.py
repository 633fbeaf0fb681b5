"""The native brain kernel: an event-driven Numba loop, called from inside `jit` and `vmap`."""

import functools
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental.buffer_callback import buffer_callback
from jaxtyping import Array
from numpy.typing import NDArray

from fly.backend import core_count, fly_rows
from fly.brain import events
from fly.brain.kernel import GAIN_UNIT, Drive, Junctions, Strengths, Traits
from fly.brain.lif import LIF
from fly.connectome import Connectome

_CELL_WORDS, _RAISED_WORDS = events.CELL.itemsize // 4, events.RAISED.itemsize // 4


@functools.cache
def _threads() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(core_count(), thread_name_prefix="brain")


@jax.tree_util.register_static
class NativeKernel:
    """Holds the graph on the host, where `vmap` can't broadcast it."""

    def __init__(
        self,
        connectome: Connectome,
        driven: NDArray,
        watched: NDArray,
        neuron: LIF,
        junctions: Junctions,
    ) -> None:
        size, graph = connectome.size, connectome.synapses
        slots = np.full(size, -1, np.int32)
        slots[watched] = np.arange(len(watched))
        order = np.argsort(junctions.senders, kind="stable")
        by_sender: list[NDArray] = [order, junctions.receivers[order], junctions.delay_steps[order]]
        self._network = events.Network(
            offsets=graph.indptr.astype(np.int64),
            edges=np.stack([graph.indices, graph.data], 1, dtype=np.int32),
            junction_offsets=np.searchsorted(junctions.senders[order], np.arange(size + 1)),
            junctions=np.stack(by_sender, 1, dtype=np.int32),
            driven=driven,
            watch_slots=slots,
            decay=neuron.decay(np.arange(events.DECAY_STEPS + 1)),
            threshold_mv=float(neuron.threshold_mv),
            synapse_mv=float(neuron.synapse_mv),
            input_mv=float(neuron.input_mv),
            peak_gain=neuron.peak_gain * (1 + 1e-9),  # err towards stepping a neuron
            delay_steps=neuron.delay_steps,
            refractory_steps=neuron.refractory_steps,
            longest_junction_steps=int(junctions.delay_steps.max(initial=0)),
        )
        self._watched = len(watched)
        # Room for every neuron firing as fast as it can, so the queue can't overflow.
        freeze_steps = np.full(size, neuron.refractory_steps)
        freeze_steps[driven] = 1
        queue = int((neuron.delay_steps // (freeze_steps + 1) + 1).sum())
        self._list_sizes = size, queue, events.DUE + neuron.delay_steps

    def bytes_per_fly(self) -> int:
        return 4 * (self._list_sizes[0] * (_CELL_WORDS + _RAISED_WORDS) + sum(self._list_sizes))

    def init(self, traits: Traits, adapts: bool) -> tuple[Array, ...]:
        silenced, stimulated, groups = (jnp.asarray(x, jnp.uint32) for x in traits)
        flags = silenced * events.SILENCED | groups << events.GROUP_SHIFT
        flags = flags.at[self._network.driven].add(stimulated * events.STIMULATED)
        cells = jnp.pad(flags[:, None], ((0, 0), (_CELL_WORDS - 1, 0))).ravel()
        raised = jnp.zeros(len(flags) * _RAISED_WORDS * adapts, jnp.uint32)
        return cells, raised, *(jnp.zeros(size, jnp.int32) for size in self._list_sizes)

    def advance(
        self, neurons: tuple[Array, ...], strengths: Strengths, drive: Drive, raster_rows: int
    ) -> tuple[tuple[Array, ...], Array, Array]:
        if tuple(len(array) for array in neurons[2:]) != self._list_sizes:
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
        gains = strengths.gains.astype(jnp.int32) * (GAIN_UNIT // strengths.gain_unit)
        *state, counts, raster = call(*neurons, strengths._replace(gains=gains), drive)
        return tuple(state), counts, raster

    def _run(self, _context: Any, results: Any, *buffers: Any) -> None:
        *_, strengths, drive = buffers
        cells, raised, *others = fly_rows(drive.active, results)
        batch = events.Fly(cells.view(events.CELL), raised.view(events.RAISED), *others)
        batch.counts[:] = batch.raster[:] = 0
        strengths, drive = (type(x)(*fly_rows(drive.active, x)) for x in (strengths, drive))

        def run(flies: NDArray) -> None:
            events.advance_flies(self._network, flies, batch, strengths, drive)

        flies = np.flatnonzero(drive.active)
        workers = max(min(core_count(), len(flies)), 1)
        mine, *shares = (flies[first::workers].copy() for first in range(workers))
        jobs = [_threads().submit(run, share) for share in shares]
        run(mine)
        for job in jobs:
            job.result()
