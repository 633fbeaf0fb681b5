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
from jaxtyping import Array, Bool, Float, Int, UInt8, UInt32
from numpy.typing import NDArray

from fly.brain import poisson
from fly.brain.kernel import MV_PER_UV, RASTER_BITS, Drive, Junctions, Strengths, Traits
from fly.brain.lif import LIF
from fly.connectome import Connectome

EDGES_PER_PASS = 8192


class Neurons(NamedTuple):
    """Between calls, each voltage is stored as the two words of its float64."""

    v_mv: Float[Array, " neuron"]
    g_mv: Float[Array, " neuron"]
    raised_mv: Float[Array, " neuron"]  # the threshold, above its rest; empty if none adapts
    frozen_steps: Int[Array, " neuron"]  # input is taken at 0
    history: UInt32[Array, " neuron"]  # bit k: fired k + 1 steps before the coming one
    silenced: Bool[Array, " neuron"]
    stimulated: Bool[Array, " neuron"]
    groups: UInt8[Array, " neuron"]


class XlaKernel(struct.PyTreeNode):
    """The graph, on the device."""

    offsets: Int[Array, " neuron+1"]
    receivers: Int[Array, " edge"]
    synapses: Int[Array, " edge"]
    junctions: Junctions
    driven: Int[Array, " driven"]
    watched: Int[Array, " watched"]
    neuron: LIF = struct.field(pytree_node=False)

    @classmethod
    def build(
        cls,
        connectome: Connectome,
        driven: NDArray,
        watched: NDArray,
        neuron: LIF,
        junctions: Junctions,
    ) -> "XlaKernel":
        graph = connectome.synapses
        # One spare edge, so that a graph with none can still be indexed.
        return cls(
            offsets=jnp.int32(graph.indptr),
            receivers=jnp.pad(jnp.int32(graph.indices), (0, 1)),
            synapses=jnp.pad(jnp.int32(graph.data), (0, 1)),
            junctions=jax.tree.map(jnp.int32, junctions),
            driven=jnp.int32(driven),
            watched=jnp.int32(watched),
            neuron=neuron,
        )

    def bytes_per_fly(self) -> int:
        """The state and a working copy, a window of arrivals, and the running sum of edges."""
        return len(self.offsets) * (2 * 35 + 8 * self.neuron.delay_steps + 16)

    def init(self, traits: Traits, adapts: bool) -> Neurons:
        size, (silenced, stimulated, groups) = len(self.offsets) - 1, map(jnp.asarray, traits)
        v_mv, g_mv, raised_mv = (jnp.zeros((n, 2), jnp.uint32) for n in (size, size, size * adapts))
        frozen, history = (jnp.zeros(size, kind) for kind in (jnp.int32, jnp.uint32))
        stimulated = jnp.zeros(size, bool).at[self.driven].set(stimulated)
        return Neurons(v_mv, g_mv, raised_mv, frozen, history, silenced, stimulated, groups)

    def advance(
        self, neurons: Neurons, strengths: Strengths, drive: Drive, raster_rows: int
    ) -> tuple[Neurons, Any, Any]:
        one_fly = jax.tree.map(lambda x: x[None], (neurons, strengths, drive))
        return jax.tree.map(lambda x: x[0], _pooled(raster_rows)(self, *one_fly))


@functools.cache
def _pooled(raster_rows: int) -> Any:
    """`_advance_batch`, with each `vmap` folded into its one batch axis.

    The batch's spikes then share one loop, so one busy fly doesn't set the cost for all.
    """

    @jax.custom_batching.custom_vmap
    def advance(kernel: XlaKernel, neurons: Neurons, strengths: Strengths, drive: Drive) -> Any:
        with jax.enable_x64():
            return _advance_batch(kernel, neurons, strengths, drive, raster_rows)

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
    kernel: XlaKernel, before: Neurons, strengths: Strengths, drive: Drive, raster_rows: int
) -> Any:
    flies, steps = drive.step_words.shape
    window = min(kernel.neuron.delay_steps, steps)

    def run_window(index: Array, carry: Any) -> Any:
        start = index * window
        length = jnp.minimum(window, steps - start)
        arrivals = _arrivals(kernel, carry[0], strengths.gains, drive.active, length, window)

        def run_step(offset: Array, carry: Any) -> Any:
            neurons, counts, raster = carry
            step = start + offset
            neurons = _step(kernel, neurons, strengths, arrivals[offset], *_input(drive, step))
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
    v_mv, g_mv, raised_mv = (lax.bitcast_convert_type(x, kind) for x in neurons[:3])
    return neurons._replace(v_mv=v_mv, g_mv=g_mv, raised_mv=raised_mv)


def _input(drive: Drive, step: Array) -> tuple[Int[Array, "fly driven"], Bool[Array, "fly driven"]]:
    """Each driven neuron's events, and whether it had a chance of one."""
    chances = (drive.chances.astype(jnp.uint64) * drive.gates[:, step, :, None]).sum(axis=1)
    chances = jnp.minimum(chances, poisson.MAX_CHANCE)
    drawn = poisson.mix(drive.step_words[:, step, None] ^ drive.neuron_words) < chances
    scheduled = drive.events[:, step] if drive.events.shape[1] else 0
    return drawn.astype(jnp.int32) + scheduled, chances > 0


def _step(
    kernel: XlaKernel,
    neurons: Neurons,
    strengths: Strengths,
    synapses: Array,
    events: Array,
    gate_open: Array,
) -> Neurons:
    """A frozen neuron's v and g are 0, so integrating it changes nothing."""
    lif = kernel.neuron
    a, b, c = map(float, lif.decay(1))
    v_mv, g_mv = a * neurons.v_mv + b * neurons.g_mv, c * neurons.g_mv
    fired, raised_mv = _fire(v_mv - lif.threshold_mv, neurons, strengths)
    stimulated = neurons.stimulated.at[:, kernel.driven].max(gate_open, unique_indices=True)
    freeze_steps = jnp.where(stimulated, 1, jnp.int32(lif.refractory_steps))
    frozen = jnp.where(fired, freeze_steps, jnp.maximum(neurons.frozen_steps - 1, 0))
    weight_mv = lif.synapse_mv / strengths.gain_unit
    g_mv = jnp.where(frozen > 0, 0, g_mv + weight_mv * synapses.astype(jnp.float64))
    if len(kernel.junctions.senders):
        v_mv += (frozen == 0) * _conducted_mv(kernel.junctions, neurons, strengths.junction_uv)
    kicks_mv = lif.input_mv * (events * (frozen[:, kernel.driven] == 0)).astype(jnp.float64)
    v_mv = jnp.where(fired, 0, v_mv).at[:, kernel.driven].add(kicks_mv, unique_indices=True)
    history = neurons.history << 1 | fired.astype(jnp.uint32)
    return neurons._replace(
        v_mv=v_mv, g_mv=g_mv, raised_mv=raised_mv, frozen_steps=frozen, history=history
    )


def _fire(excess_mv: Array, neurons: Neurons, strengths: Strengths) -> tuple[Array, Array]:
    """Which neurons fire, given v less the resting threshold, and their new `raised_mv`."""
    if not neurons.raised_mv.size:
        return excess_mv > 0, neurons.raised_mv
    fall = jnp.exp(-1 / strengths.adaptation_steps.astype(jnp.float64))
    raised_mv = fall[:, None] * neurons.raised_mv
    rise_uv = jnp.take_along_axis(strengths.adaptation_uv, neurons.groups.astype(jnp.int32), 1)
    fired = excess_mv > raised_mv
    return fired, raised_mv + MV_PER_UV * (fired * rise_uv).astype(jnp.float64)


def _conducted_mv(junctions: Junctions, neurons: Neurons, junction_uv: Array) -> Array:
    senders, receivers, delay_steps = junctions
    due = neurons.history[:, senders] >> (delay_steps[None] - 1).astype(jnp.uint32) & 1
    rises_uv = due.astype(jnp.int64) * ~neurons.silenced[:, senders] * junction_uv
    total_uv = jnp.zeros(neurons.history.shape, jnp.int64).at[:, receivers].add(rises_uv)
    return MV_PER_UV * total_uv.astype(jnp.float64)


def _arrivals(
    kernel: XlaKernel, neurons: Neurons, gains: Array, active: Array, length: Array, window: int
) -> Int[Array, "step fly neuron"]:
    """The synapses that reach each neuron in each of the next `length` steps, times their gains.

    The due spikes' edges are laid end to end and taken in passes of a fixed size, as many as it
    takes, so nothing can overflow. Sums are integers, so their order doesn't matter.
    """
    delay = kernel.neuron.delay_steps
    flies, size = neurons.history.shape
    # Bit k of `due` arrives in step length - 1 - k.
    spare = (RASTER_BITS - length).astype(jnp.uint32)
    due = neurons.history << (RASTER_BITS - delay) >> spare
    due = jnp.where(active[:, None] & ~neurons.silenced, due, 0)
    kind = jnp.int32 if gains.dtype == jnp.int8 else jnp.int64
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
        receiver = kernel.receivers[edge]
        gain = gains[fly, neurons.groups[fly, sender], neurons.groups[fly, receiver]].astype(kind)
        synapses = jnp.where(slot < ends[-1], gain * kernel.synapses[edge], 0)
        arrivals = arrivals.at[step, fly, receiver].add(synapses, mode="drop")
        return done + EDGES_PER_PASS, arrivals

    start = jnp.int64(0), jnp.zeros((window, flies, size), kind)
    return lax.while_loop(lambda carry: carry[0] < ends[-1], scatter_pass, start)[1]
