"""The XLA brain kernel: event-driven JAX, whose work follows the spikes of the whole batch."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from flax import struct
from jax import lax
from jaxtyping import Array, Bool, Int, UInt8, UInt32
from numpy.typing import NDArray

from fly.backend import platform
from fly.brain.cells import Cells
from fly.brain.kernel import Drive, Junctions, Strengths, Traits, places_among
from fly.brain.lif import LIF
from fly.brain.pooling import ASLEEP, Awake
from fly.brain.windows import Fixed, Window, Work
from fly.connectome import Connectome


class Tuning(NamedTuple):
    """How the work is cut up. None of it changes a spike."""

    cells_per_fly: int  # in one pass
    edges_per_fly: int
    most_flies: int  # beyond which passes grow no more
    unroll: bool  # a window's steps, so that they fuse
    tier_rows: int = 16384

    def widths(self, flies: int) -> tuple[int, int]:
        flies = min(flies, self.most_flies)
        return flies * self.cells_per_fly, flies * self.edges_per_fly


# A CPU wants passes that fit its cache. An accelerator wants few launches.
CPU_TUNING, ACCELERATOR_TUNING = Tuning(512, 1024, 2, False), Tuning(1024, 2048, 1024, True)


class Neurons(NamedTuple):
    cells: UInt32[Array, "neuron word"]
    awake: Awake
    silenced: Bool[Array, " neuron"]
    stimulated: Bool[Array, " driven"]
    groups: UInt8[Array, " neuron"]


class XlaKernel(struct.PyTreeNode):
    """The graph, on the device."""

    offsets: Int[Array, " neuron+1"]
    receivers: Int[Array, " edge"]
    synapses: Int[Array, " edge"]
    junctions: Junctions
    driven: Int[Array, " driven"]
    driven_places: Int[Array, " neuron"]
    watch_slots: Int[Array, " neuron"]  # -1 if not watched
    watched: int = struct.field(pytree_node=False)
    shortest_delay_steps: int = struct.field(pytree_node=False)
    neuron: LIF = struct.field(pytree_node=False)
    tuning: Tuning = struct.field(pytree_node=False)

    @classmethod
    def build(
        cls,
        connectome: Connectome,
        driven: NDArray,
        watched: NDArray,
        neuron: LIF,
        junctions: Junctions,
    ) -> "XlaKernel":
        graph, size = connectome.synapses, connectome.size
        # One spare edge, so that a graph with none can still be indexed.
        return cls(
            offsets=jnp.int32(graph.indptr),
            receivers=jnp.pad(jnp.int32(graph.indices), (0, 1)),
            synapses=jnp.pad(jnp.int32(graph.data), (0, 1)),
            junctions=jax.tree.map(jnp.int32, junctions),
            driven=jnp.int32(driven),
            driven_places=jnp.asarray(places_among(driven, size)),
            watch_slots=jnp.asarray(places_among(watched, size)),
            watched=len(watched),
            shortest_delay_steps=int(junctions.delay_steps.min(initial=neuron.delay_steps)),
            neuron=neuron,
            tuning=CPU_TUNING if platform() == "cpu" else ACCELERATOR_TUNING,
        )

    def bytes_per_fly(self) -> int:
        """At most: the state, and a window's arrivals and input."""
        size = len(self.watch_slots)
        rows = min(size, self.tuning.tier_rows) * (1 + bool(len(self.junctions.senders)))
        rows += len(self.driven) + len(self.junctions.senders)
        return size * (4 * Cells.width(True) + 10) + 8 * rows * self.shortest_delay_steps

    def init(self, traits: Traits, adapts: bool, salt: Array) -> Neurons:
        size, driven = len(self.watch_slots), len(self.driven)
        places = jnp.where(self.driven_places < 0, ASLEEP, self.driven_places)
        awake = Awake(jnp.pad(self.driven, (0, size - driven)), places, jnp.int32(driven))
        cells = jnp.zeros((size, Cells.width(adapts)), jnp.uint32)
        # Each fly gets its own traits now. Shared ones would be broadcast again at every call.
        own = (jnp.where(salt | 1 > 0, x, jnp.zeros_like(x)) for x in traits)
        return Neurons(cells, awake, *own)

    def advance(
        self, neurons: Neurons, strengths: Strengths, drive: Drive, raster_rows: int
    ) -> tuple[Neurons, Any, Any]:
        if not len(self.driven):
            raster = jnp.zeros((raster_rows, self.watched), jnp.uint32)
            return neurons, jnp.zeros(self.watched, jnp.int32), raster
        fixed = Fixed(*neurons[2:], strengths, drive)
        one_fly = jax.tree.map(lambda x: x[None], (neurons.cells, neurons.awake, fixed))
        results = _pooled(raster_rows)(self, *one_fly)
        cells, awake, counts, raster = jax.tree.map(lambda x: x[0], results)
        return neurons._replace(cells=cells, awake=awake), counts, raster


@functools.cache
def _pooled(raster_rows: int) -> Any:
    """`_advance_batch`, with each `vmap` folded into its one batch axis."""

    @jax.custom_batching.custom_vmap
    def advance(kernel: XlaKernel, cells: Array, awake: Awake, fixed: Fixed) -> Any:
        with jax.enable_x64():
            return _advance_batch(kernel, cells, awake, fixed, raster_rows)

    @advance.def_vmap
    def fold(size: int, batched: Any, kernel: XlaKernel, *flies: Any) -> Any:
        if any(jax.tree.leaves(batched[0])):
            raise ValueError("A batch shares one brain: give it to vmap with in_axes=None.")

        def merge(x: Array, has_axis: bool) -> Array:
            return lax.collapse(x if has_axis else lax.broadcast(x, (size,)), 0, 2)

        results = advance(kernel, *jax.tree.map(merge, flies, tuple(batched[1:])))
        results = jax.tree.map(lambda x: x.reshape(size, len(x) // size, *x.shape[1:]), results)
        return results, jax.tree.map(lambda _: True, results)

    return advance


def _advance_batch(
    kernel: XlaKernel, cells: Array, awake: Awake, fixed: Fixed, raster_rows: int
) -> tuple[Array, Awake, Array, Array]:
    flies, steps = fixed.drive.step_words.shape
    windows = -(-steps // kernel.shortest_delay_steps)
    longest, rows = -(-steps // windows), min(cells.shape[1], kernel.tuning.tier_rows)

    def run_window(index: Array, work: Work) -> Work:
        offset = index * longest
        return Window(kernel, fixed, offset, jnp.minimum(longest, steps - offset)).run(work)

    kind = jnp.int32 if fixed.strengths.gain_unit == 1 else jnp.int64
    work = Work(
        cells,
        awake,
        jnp.zeros((flies, rows, longest), kind),
        jnp.zeros((flies, rows * bool(len(kernel.junctions.senders)), longest), jnp.int64),
        jnp.zeros((flies, kernel.watched), jnp.int32),
        jnp.zeros((flies, raster_rows, kernel.watched), jnp.uint32),
    )
    work = lax.fori_loop(jnp.int32(0), jnp.int32(windows), run_window, work)
    return work.cells, work.awake, work.counts, work.raster
