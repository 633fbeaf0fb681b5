"""The XLA kernel's inner loop: a batch of brains through one window of steps.

A window is no longer than any delay, so within it no neuron can affect another. Spikes that arrive
wake their receivers, the neurons that are awake are stepped, and those that can't fire go to sleep.
"""

import functools
from typing import TYPE_CHECKING, NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Int, UInt8, UInt32

from fly.brain import poisson
from fly.brain.cells import Adaptation, Cells, Inputs, live
from fly.brain.kernel import MV_PER_UV, RASTER_BITS, Drive, Strengths
from fly.brain.pooling import ASLEEP, Awake, Items, each_pass, only

if TYPE_CHECKING:
    from fly.brain.xla import XlaKernel


class Fixed(NamedTuple):
    """What stays the same through a call."""

    silenced: Bool[Array, "fly neuron"]
    stimulated: Bool[Array, "fly driven"]
    groups: UInt8[Array, "fly neuron"]
    strengths: Strengths
    drive: Drive


class Work(NamedTuple):
    """Arrivals are integers, so the order of their sums doesn't matter. They end as zeros."""

    cells: UInt32[Array, "fly neuron word"]
    awake: Awake  # the driven neurons come first, and never sleep
    synapses: Int[Array, "fly row step"]  # that arrive at one tier of the list, times their gains
    conducted_uv: Int[Array, "fly row step"]  # likewise, through junctions; empty if there are none
    counts: Int[Array, "fly watched"]
    raster: UInt32[Array, "fly row watched"]


class Window:
    """The `length` steps that begin `offset` steps into a call."""

    def __init__(self, kernel: "XlaKernel", fixed: Fixed, offset: Array, length: Array) -> None:
        self._kernel, self._fixed, self._offset, self._length = kernel, fixed, offset, length
        self._start = fixed.drive.first_step + offset
        self._cells, self._edges = kernel.tuning.widths(len(self._start))

    def run(self, work: Work) -> Work:
        """A list with more places than the arrivals have rows is taken a tier at a time."""
        active, (_, rows, steps) = self._fixed.drive.active, work.synapses.shape
        senders, (events, stimulated) = work.awake.length * active, self._input(steps)

        def tier(carry: tuple[Array, Work]) -> tuple[Array, Work]:
            first, work = carry
            work = each_pass(senders, self._cells, functools.partial(self._send, first), work)
            if work.conducted_uv.size:
                work = self._conduct(first, work)
            step = functools.partial(self._step, first, events, stimulated)
            lengths = jnp.clip(work.awake.length - first, 0, rows) * active
            return first + rows, each_pass(lengths, self._cells, step, work)

        _, work = lax.while_loop(
            lambda carry: (carry[0] < carry[1].awake.length * active).any(),
            tier,
            (jnp.int32(0), work),
        )
        emptied = work.awake._replace(length=work.awake.length * ~active)
        keep = functools.partial(self._keep, work.cells)
        return work._replace(
            awake=each_pass(work.awake.length * active, self._cells, keep, emptied)
        )

    def _input(self, steps: int) -> tuple[Array, Array]:
        """By fly, driven neuron and step: its events, and whether it is spared the freeze."""
        drive = self._fixed.drive
        step = jnp.minimum(self._offset + jnp.arange(steps), drive.step_words.shape[1] - 1)
        gates = drive.gates[:, step].mT[:, :, None]
        chances = (drive.chances.astype(jnp.uint64)[..., None] * gates).sum(axis=1)
        words = drive.step_words[:, None, step] ^ drive.neuron_words[..., None]
        events = (poisson.mix(words) < jnp.minimum(chances, poisson.MAX_CHANCE)).astype(jnp.int32)
        if drive.events.shape[1]:
            events += drive.events[:, step].mT
        return events, self._fixed.stimulated[..., None] | (chances > 0)

    def _due(self, work: Work, fly: Array, sender: Array, delay: Array | int) -> Array:
        due = Cells.unpack(work.cells[fly, sender]).due(self._start[fly], self._length, delay)
        return jnp.where(self._fixed.silenced[fly, sender], 0, due)

    def _send(self, first: Array, senders: Items, work: Work) -> Work:
        kernel, groups, gains = self._kernel, self._fixed.groups, self._fixed.strengths.gains
        neurons = work.awake.neurons[senders.owner, senders.rank]
        due = self._due(work, senders.owner, neurons, kernel.neuron.delay_steps) * senders.real
        offsets, own_groups = kernel.offsets[neurons], groups[senders.owner, neurons]
        degrees = kernel.offsets[neurons + 1] - offsets

        def deliver(edges: Items, carry: tuple[Awake, Array]) -> tuple[Awake, Array]:
            (awake, synapses), sender = carry, edges.owner
            spike, edge = jnp.divmod(edges.rank, jnp.maximum(degrees[sender], 1))
            fly, bits, edge = senders.owner[sender], due[sender], offsets[sender] + edge
            for earlier in range((synapses.shape[2] - 1) // 2):  # every second step at most
                bits = jnp.where(spike > earlier, bits & (bits - 1), bits)
            step = self._length - 1 - lax.population_count(~bits & (bits - 1)).astype(jnp.int32)
            receiver = kernel.receivers[edge]
            gain = gains[fly, own_groups[sender], groups[fly, receiver]].astype(synapses.dtype)
            awake = awake.wake(fly, receiver, edges.real)
            row = awake.places[fly, receiver] - first
            arrival = synapses.at[fly, only(edges.real & (row >= 0), row), step]
            return awake, arrival.add(gain * kernel.synapses[edge], mode="drop")

        lengths = lax.population_count(due).astype(jnp.int32) * degrees
        awake, synapses = each_pass(lengths, self._edges, deliver, (work.awake, work.synapses))
        return work._replace(awake=awake, synapses=synapses)

    def _conduct(self, first: Array, work: Work) -> Work:
        junction_uv = self._fixed.strengths.junction_uv
        fly, junction = (x.ravel() for x in jnp.indices(junction_uv.shape, jnp.int32))
        sender, receiver, delay = (x[junction] for x in self._kernel.junctions)
        due = self._due(work, fly, sender, delay) * self._fixed.drive.active[fly]
        awake = work.awake.wake(fly, receiver, due > 0)
        age = self._length - 1 - jnp.arange(work.conducted_uv.shape[2])
        rises_uv = (due[:, None] >> age[None] & 1) * junction_uv.reshape(-1, 1)
        row = awake.places[fly, receiver] - first
        arrival = work.conducted_uv.at[fly, only((due > 0) & (row >= 0), row)]
        return work._replace(awake=awake, conducted_uv=arrival.add(rises_uv, mode="drop"))

    def _step(self, first: Array, events: Array, spared: Array, items: Items, work: Work) -> Work:
        kernel, lif, strengths = self._kernel, self._kernel.neuron, self._fixed.strengths
        (fly, row, real), place = items, first + items.rank
        neuron = work.awake.neurons[fly, place]
        g_mv = lif.synapse_mv / strengths.gain_unit * jnp.float64(work.synapses[fly, row])
        v_mv = lif.input_mv * jnp.float64(events.at[fly, place].get(mode="fill", fill_value=0))
        if work.conducted_uv.size:
            v_mv += MV_PER_UV * jnp.float64(work.conducted_uv[fly, row])
        spared = spared.at[fly, place].get(mode="fill", fill_value=False)
        adaptation = None
        if strengths.adaptation_uv.size:
            rise_uv = strengths.adaptation_uv[fly, self._fixed.groups[fly, neuron]]
            fall_steps = jnp.float64(strengths.adaptation_steps[fly])
            adaptation = Adaptation(MV_PER_UV * jnp.float64(rise_uv), fall_steps)
        before, inputs = Cells.unpack(work.cells[fly, neuron]), Inputs(g_mv.T, v_mv.T, spared.T)
        timing = self._start[fly], self._length, kernel.tuning.unroll
        after = live(lif, before, inputs, adaptation, *timing)
        # Always true. It tells XLA that the arrivals were read first, or it would copy them all.
        read = items._replace(real=real & (after.thaw >= 0))
        if work.conducted_uv.size:
            work = work._replace(conducted_uv=_cleared(work.conducted_uv, read))
        work = work._replace(
            cells=work.cells.at[fly, only(real, neuron)].set(after.pack(), mode="drop"),
            synapses=_cleared(work.synapses, read),
        )
        fired = after.due(after.at, self._length, self._length) * real
        return self._record(work, fly, kernel.watch_slots[neuron], fired)

    def _record(self, work: Work, fly: Array, slot: Array, fired: Array) -> Work:
        """Bit k of `fired` is k steps before the window's last."""
        slot = only((slot >= 0) & (fired > 0), slot)
        counts = work.counts.at[fly, slot].add(jnp.int32(lax.population_count(fired)), mode="drop")
        raster = work.raster
        if raster.size:
            row, shift = jnp.divmod(self._offset, RASTER_BITS)
            ages = jnp.arange(work.synapses.shape[2], dtype=jnp.uint64)[None]
            last = jnp.uint64(shift + self._length - 1)
            bits = ((fired[:, None] >> ages & 1) << (last - ages)).sum(axis=1)
            for half in range(2):
                word = (bits >> half * RASTER_BITS).astype(jnp.uint32)
                raster = raster.at[fly, row + half, slot].add(word, mode="drop")
        return work._replace(counts=counts, raster=raster)

    def _keep(self, cells: Array, items: Items, awake: Awake) -> Awake:
        """Rewrites the list in place, which is safe as no neuron moves to a later place."""
        fly, place, real = items
        neuron = awake.neurons[fly, place]
        sleeps = Cells.unpack(cells[fly, neuron]).may_sleep(self._kernel.neuron)
        sleeps &= place >= len(self._kernel.driven)
        places = awake.places.at[fly, only(real & sleeps, neuron)].set(ASLEEP, mode="drop")
        return awake._replace(places=places).append(fly, neuron, real & ~sleeps)


def _cleared(arrivals: Array, items: Items) -> Array:
    return arrivals.at[items.owner, only(items.real, items.rank)].set(0, mode="drop")
