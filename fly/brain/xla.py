"""The XLA brain kernel: a sparse operator in JAX.

Within one synaptic delay no neuron can affect another, so it works a window of that length at a
time: add up the synapses that arrive in the window, then step every neuron through it.
"""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from flax import struct
from jax import lax
from jaxtyping import Array, Bool, Float, Int, UInt32
from numpy.typing import NDArray

from fly.brain import poisson
from fly.brain.kernel import RASTER_BITS, Drive
from fly.brain.lif import LIF
from fly.connectome import Connectome

EDGES_PER_PASS = 8192


class Neurons(NamedTuple):
    """Between calls, v and g are stored as the two words of their float64."""

    v_mv: Float[Array, " neuron"]
    g_mv: Float[Array, " neuron"]
    frozen_steps: Int[Array, " neuron"]  # input is taken at 0
    history: UInt32[Array, " neuron"]  # bit k: fired k + 1 steps before the coming one
    silenced: Bool[Array, " neuron"]


class XlaKernel(struct.PyTreeNode):
    """The graph, on the device."""

    offsets: Int[Array, " neuron+1"]
    receivers: Int[Array, " edge"]
    synapses: Int[Array, " edge"]  # signed
    freeze_steps: Int[Array, " neuron"]
    driven: Int[Array, " driven"]
    watched: Int[Array, " watched"]
    neuron: LIF = struct.field(pytree_node=False)

    @classmethod
    def build(
        cls, connectome: Connectome, driven: NDArray, watched: NDArray, neuron: LIF
    ) -> "XlaKernel":
        graph = connectome.synapses
        # One spare edge, so that a graph with none can still be indexed.
        return cls(
            offsets=jnp.int32(graph.indptr),
            receivers=jnp.pad(jnp.int32(graph.indices), (0, 1)),
            synapses=jnp.pad(jnp.int32(connectome.signed_synapses()), (0, 1)),
            freeze_steps=jnp.int32(neuron.freeze_steps(connectome.size, driven)),
            driven=jnp.int32(driven),
            watched=jnp.int32(watched),
            neuron=neuron,
        )

    def bytes_per_fly(self) -> int:
        """The state and a working copy, a window of arrivals, and the running sum of edges."""
        return len(self.freeze_steps) * (2 * 25 + 4 * self.neuron.delay_steps + 16)

    def init(self, silenced: Bool[Array, " neuron"]) -> Neurons:
        v_mv, g_mv = (jnp.zeros((len(silenced), 2), jnp.uint32) for _ in range(2))
        frozen, history = (jnp.zeros(len(silenced), kind) for kind in (jnp.int32, jnp.uint32))
        return Neurons(v_mv, g_mv, frozen, history, silenced)

    def advance(self, neurons: Neurons, drive: Drive, raster_rows: int) -> tuple[Neurons, Any, Any]:
        one_fly = jax.tree.map(lambda x: x[None], (neurons, drive))
        return jax.tree.map(lambda x: x[0], _pooled(raster_rows)(self, *one_fly))


@functools.cache
def _pooled(raster_rows: int) -> Any:
    """`_advance_batch`, with each `vmap` folded into its one batch axis.

    The batch's spikes then share one loop, so one busy fly doesn't set the cost for all.
    """

    @jax.custom_batching.custom_vmap
    def advance(kernel: XlaKernel, neurons: Neurons, drive: Drive) -> Any:
        with jax.enable_x64():
            return _advance_batch(kernel, neurons, drive, raster_rows)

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


def _advance_batch(kernel: XlaKernel, before: Neurons, drive: Drive, raster_rows: int) -> Any:
    flies, steps = drive.step_words.shape
    window = min(kernel.neuron.delay_steps, steps)

    def run_window(index: Array, carry: Any) -> Any:
        start = index * window
        length = jnp.minimum(window, steps - start)
        arrivals = _arrivals(kernel, carry[0], drive.active, length, window)

        def run_step(offset: Array, carry: Any) -> Any:
            neurons, counts, raster = carry
            step = start + offset
            neurons = _step(kernel, neurons, arrivals[offset], _input_events(drive, step))
            fired = (neurons.history[:, kernel.watched] & 1) * drive.active[:, None]
            if raster_rows:
                bit = (step % RASTER_BITS).astype(jnp.uint32)
                raster = raster.at[:, step // RASTER_BITS].add(fired << bit)
            return neurons, counts + fired.astype(jnp.int32), raster

        return lax.fori_loop(jnp.int32(0), length, run_step, carry)

    counts = jnp.zeros((flies, len(kernel.watched)), jnp.int32)
    raster = jnp.zeros((flies, raster_rows, len(kernel.watched)), jnp.uint32)
    carry = _cast(before, jnp.float64), counts, raster
    windows = jnp.int32(-(-steps // window))
    after, counts, raster = lax.fori_loop(jnp.int32(0), windows, run_window, carry)

    def if_active(new: Array, old: Array) -> Array:
        return jnp.where(drive.active.reshape(-1, *[1] * (new.ndim - 1)), new, old)

    return jax.tree.map(if_active, _cast(after, jnp.uint32), before), counts, raster


def _cast(neurons: Neurons, kind: Any) -> Neurons:
    v_mv, g_mv = (lax.bitcast_convert_type(x, kind) for x in (neurons.v_mv, neurons.g_mv))
    return neurons._replace(v_mv=v_mv, g_mv=g_mv)


def _input_events(drive: Drive, step: Array) -> Int[Array, "fly driven"]:
    drawn = poisson.mix(drive.step_words[:, step, None] ^ drive.neuron_words) < drive.chances
    return drawn.astype(jnp.int32) + (drive.events[:, step] if drive.events.shape[1] else 0)


def _step(kernel: XlaKernel, neurons: Neurons, synapses: Array, events: Array) -> Neurons:
    """A frozen neuron's v and g are 0, so integrating it changes nothing."""
    lif = kernel.neuron
    a, b, c = map(float, lif.decay(1))
    v_mv, g_mv = a * neurons.v_mv + b * neurons.g_mv, c * neurons.g_mv
    fired = v_mv > lif.threshold_mv
    frozen = jnp.where(fired, kernel.freeze_steps[None], jnp.maximum(neurons.frozen_steps - 1, 0))
    g_mv = jnp.where(frozen > 0, 0, g_mv + lif.synapse_mv * synapses.astype(jnp.float64))
    kicks_mv = lif.input_mv * (events * (frozen[:, kernel.driven] == 0)).astype(jnp.float64)
    v_mv = jnp.where(fired, 0, v_mv).at[:, kernel.driven].add(kicks_mv, unique_indices=True)
    history = neurons.history << 1 | fired.astype(jnp.uint32)
    return Neurons(v_mv, g_mv, frozen, history, neurons.silenced)


def _arrivals(
    kernel: XlaKernel, neurons: Neurons, active: Array, length: Array, window: int
) -> Int[Array, "step fly neuron"]:
    """The signed synapses that reach each neuron in each of the next `length` steps.

    The due spikes' edges are laid end to end and taken in passes of a fixed size, as many as it
    takes, so nothing can overflow. Sums are integers, so their order doesn't matter.
    """
    delay = kernel.neuron.delay_steps
    flies, size = neurons.history.shape
    # Bit k of `due` arrives in step length - 1 - k.
    spare = (RASTER_BITS - length).astype(jnp.uint32)
    due = neurons.history << (RASTER_BITS - delay) >> spare
    due = jnp.where(active[:, None] & ~neurons.silenced, due, 0)
    degrees = jnp.diff(kernel.offsets)
    work = lax.population_count(due).astype(jnp.int64) * degrees[None]
    ends = jnp.cumsum(work.ravel())

    def scatter_pass(carry: tuple[Array, Array]) -> tuple[Array, Array]:
        done, arrivals = carry
        slot = done + jnp.arange(EDGES_PER_PASS)
        source = jnp.minimum(jnp.searchsorted(ends, slot, side="right"), ends.size - 1)
        fly, sender = (x.astype(jnp.int32) for x in jnp.divmod(source, size))
        spike, edge = jnp.divmod(ends[source] - 1 - slot, jnp.maximum(degrees[sender], 1))
        bits = due[fly, sender]
        for earlier in range((window - 1) // 2):  # a neuron fires every second step at most
            bits = jnp.where(spike > earlier, bits & (bits - 1), bits)
        step = length - 1 - lax.population_count(~bits & (bits - 1)).astype(jnp.int32)
        edge = kernel.offsets[sender] + edge.astype(jnp.int32)
        synapses = jnp.where(slot < ends[-1], kernel.synapses[edge], 0)
        arrivals = arrivals.at[step, fly, kernel.receivers[edge]].add(synapses, mode="drop")
        return done + EDGES_PER_PASS, arrivals

    start = jnp.int64(0), jnp.zeros((window, flies, size), jnp.int32)
    return lax.while_loop(lambda carry: carry[0] < ends[-1], scatter_pass, start)[1]
