"""The native brain kernel: an event-driven Numba loop, called from inside `jit` and `vmap`."""

import functools
import hashlib
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental.buffer_callback import buffer_callback
from jaxtyping import Array
from numpy.typing import NDArray

from fly import clock
from fly.backend import Stopwatch, core_count, fly_rows, thread_count
from fly.brain import events, memory
from fly.brain.kernel import GAIN_UNIT, Drive, Junctions, Strengths, Traits, places_among
from fly.brain.lif import LIF
from fly.connectome import Connectome

# An epoch ends before g, as it would have been at the start, can overflow.
MAX_EPOCH_STEPS, MAX_EPOCH_TIME_CONSTANTS = 4096, 300


@functools.cache
def _threads() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(core_count(), thread_name_prefix="brain")


@jax.tree_util.register_static
class NativeKernel:
    """Holds the graph on the host, where `vmap` can't broadcast it."""

    stopwatch = Stopwatch()

    def __init__(
        self,
        connectome: Connectome,
        driven: NDArray,
        watched: NDArray,
        neuron: LIF,
        junctions: Junctions,
    ) -> None:
        size, graph = connectome.size, connectome.synapses
        order = np.argsort(junctions.senders, kind="stable")
        by_sender: list[NDArray] = [order, junctions.receivers[order], junctions.delay_steps[order]]
        # Room for every neuron firing as fast as it can, so the queue can't overflow.
        freeze_steps = np.full(size, neuron.refractory_steps)
        freeze_steps[driven] = 1
        queue = int((neuron.delay_steps // (freeze_steps + 1) + 1).sum())
        epoch = min(MAX_EPOCH_STEPS, MAX_EPOCH_TIME_CONSTANTS * neuron.synapse_ms / clock.STEP_MS)
        self._network = events.Network(
            layout=memory.layout(size, queue, neuron.delay_steps),
            offsets=graph.indptr.astype(np.uint64),
            edges=np.stack([graph.indices, graph.data], 1, dtype=np.int32).view(np.uint32),
            junction_offsets=np.searchsorted(junctions.senders[order], np.arange(size + 1)),
            junctions=np.stack(by_sender, 1, dtype=np.int32),
            watch_slots=places_among(watched, size),
            decay=neuron.decay(np.arange(int(epoch) + 1))[:, ::2].copy(),
            coupling=neuron.coupling,
            threshold_mv=float(neuron.threshold_mv),
            synapse_mv=float(neuron.synapse_mv),
            input_mv=float(neuron.input_mv),
            peak_gain=neuron.peak_gain * (1 + 1e-9),  # err towards stepping a neuron
            delay_steps=neuron.delay_steps,
            refractory_steps=neuron.refractory_steps,
            longest_junction_steps=int(junctions.delay_steps.max(initial=0)),
        )
        self._driven, self._watched = driven, len(watched)
        contents = [np.ascontiguousarray(x) for x in (*self._network, driven)]
        self._fingerprint = tuple((x.shape, hashlib.sha256(x.data).digest()) for x in contents)

    def __hash__(self) -> int:
        return hash(self._fingerprint)

    def __eq__(self, other: object) -> bool:
        """A brain that is made again, say with other neurons silenced, needs no compiling."""
        return isinstance(other, NativeKernel) and self._fingerprint == other._fingerprint

    def bytes_per_fly(self) -> int:
        return 4 * int(self._network.layout[-1])

    def init(self, traits: Traits, adapts: bool, salt: Array) -> Array:
        words = jax.ShapeDtypeStruct((self._network.layout[-1 if adapts else -2],), jnp.uint32)
        call = buffer_callback(self._reset, words, vmap_method="broadcast_all")
        return call(salt, Traits(*map(jnp.asarray, traits, (bool, bool, jnp.uint8))))

    def advance(
        self, neurons: Array, strengths: Strengths, drive: Drive, raster_rows: int
    ) -> tuple[Array, Array, Array]:
        if neurons.shape != (self._network.layout[-1 if len(strengths.adaptation_uv) else -2],):
            raise ValueError("This state belongs to another brain, or to a batch: use jax.vmap.")
        results = (
            jax.ShapeDtypeStruct(neurons.shape, neurons.dtype),
            jax.ShapeDtypeStruct((self._watched,), jnp.int32),
            jax.ShapeDtypeStruct((raster_rows, self._watched), jnp.uint32),
        )
        call = buffer_callback(
            self._run, results, vmap_method="broadcast_all", input_output_aliases={0: 0}
        )
        gains = strengths.gains.astype(jnp.int32) * (GAIN_UNIT // strengths.gain_unit)
        return call(neurons, *drive, gains, *strengths[1:])

    def _reset(self, _context: Any, words: Any, salt: Any, traits: Traits) -> None:
        rows, *each = fly_rows(salt, [words, *traits])
        net = self._network
        memory.reset(rows, net.layout, Traits(*each), self._driven, net.watch_slots)

    def _run(self, _context: Any, results: Any, _neurons: Any, *given: Any) -> None:
        rows = tuple(fly_rows(given[0], (*results, *given)))
        results, drive, strengths = rows[:3], rows[3:-4], rows[-4:]
        results[1][:] = results[2][:] = 0
        flies = drive[0].nonzero()[0]
        workers = min(thread_count(), len(flies)) if len(flies) > 1 else 1
        run = functools.partial(events.advance_flies, self._network, results, strengths, drive)
        began_s = time.perf_counter()
        jobs = [_threads().submit(run, flies[x::workers].copy()) for x in range(1, workers)]
        run(flies[::workers].copy())
        for job in jobs:
            job.result()
        self.stopwatch.add(began_s, workers)
