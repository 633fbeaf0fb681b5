"""What the brain kernels have in common."""

from typing import Any, NamedTuple, Protocol

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int, UInt8, UInt32
from numpy.typing import NDArray

from fly.brain.lif import LIF
from fly.connectome import Connectome
from fly.errors import InputError

RASTER_BITS = 32
GAIN_UNIT = 10_000  # gains and voltages are integers, so that sums of them don't depend on order
MV_PER_UV = 1e-3
MAX_GAIN, MAX_JUNCTION_MV = 1000, 30_000


class Junctions(NamedTuple):
    """Gap junctions. A sender's spike raises the receiver's v after the delay."""

    senders: NDArray[np.int32]
    receivers: NDArray[np.int32]
    delay_steps: NDArray[np.int32]

    @classmethod
    def none(cls) -> "Junctions":
        return cls(*np.zeros((3, 0), np.int32))

    def by_sender(self, size: int) -> tuple[NDArray[np.intp], NDArray[np.int32]]:
        """Where each neuron's rows start, and the rows: a junction's number, receiver and delay."""
        order = np.argsort(self.senders, kind="stable")
        columns: list[NDArray] = [order, self.receivers[order], self.delay_steps[order]]
        offsets = np.searchsorted(self.senders[order], np.arange(size + 1))
        return offsets, np.stack(columns, 1, dtype=np.int32)


class Plan(NamedTuple):
    """What a kernel is built from, and so what all the flies of a batch share."""

    connectome: Connectome
    driven: NDArray[np.int32]
    watched: NDArray[np.int32]
    neuron: LIF
    junctions: Junctions
    slots: int  # for further driven neurons, which each call may choose

    def spikes_in_transit(self) -> int:
        """At most, with every neuron firing as fast as it can."""
        delay = self.neuron.delay_steps
        freeze_steps = np.full(self.connectome.size, self.neuron.refractory_steps)
        freeze_steps[self.driven] = 1
        return int((delay // (freeze_steps + 1) + 1).sum()) + self.slots * (delay + 1)


class Traits(NamedTuple):
    """How one fly's neurons differ from those of others that share its brain."""

    silenced: Bool[ArrayLike, " neuron"]
    stimulated: Bool[ArrayLike, " driven"]  # never refractory; others, only while undriven
    groups: UInt8[ArrayLike, " neuron"]

    def owned(self, salt: UInt32[Array, ""]) -> "Traits":
        """A copy for each fly of a `vmap`. Shared ones would be broadcast again at every call."""
        return Traits(*(jnp.where(salt | 1 > 0, x, jnp.zeros_like(x)) for x in self))

    def renewed(self, renewal: "Renewal | None") -> "Traits":
        if renewal is None:
            return self
        silenced, groups = (
            jnp.where(renewal.changes, new, old) if len(new) else old
            for new, old in [(renewal.silenced, self.silenced), (renewal.groups, self.groups)]
        )
        return Traits(silenced, self.stimulated, groups)


class Strengths(NamedTuple):
    """One fly's strengths, by group of neurons."""

    # The factor on a synapse. int8 for signs alone, which is quicker; else int32, in GAIN_UNIT.
    gains: Int[Array, "sender_group receiver_group"]
    adaptation_uv: Int[Array, " group"]  # the threshold's rise at a spike; empty if none adapts
    adaptation_steps: Int[Array, ""]  # the time constant of its fall
    junction_uv: Int[Array, " junction"]

    @property
    def gain_unit(self) -> int:
        return 1 if self.gains.dtype == np.int8 else GAIN_UNIT

    @property
    def largest_gain(self) -> int:
        return np.iinfo(np.int8).max if self.gain_unit == 1 else MAX_GAIN * GAIN_UNIT

    def limited(self) -> "Strengths":
        """As JAX arrays, within the limits that `Fanin` counts on. Interventions obey them."""
        gain, rise_uv = self.largest_gain, round(MAX_JUNCTION_MV / MV_PER_UV)
        own = Strengths(*map(jnp.asarray, self))
        return own._replace(
            gains=own.gains.clip(-gain, gain), junction_uv=own.junction_uv.clip(-rise_uv, rise_uv)
        )


class Fanin(NamedTuple):
    """The most that can reach one neuron in one step, for kernels that add it up as integers."""

    count_bits: int  # enough to count the arrivals, an input event and the neuron itself
    synapses: int
    junctions: int

    @classmethod
    def of(cls, plan: Plan) -> "Fanin":
        graph, size = plan.connectome.synapses, plan.connectome.size
        junctions = np.bincount(plan.junctions.receivers, minlength=size)
        arrivals = np.bincount(graph.indices, minlength=size) + junctions
        synapses = np.bincount(graph.indices, np.abs(graph.data), size)
        return cls(int(arrivals.max() + 2).bit_length(), int(synapses.max()), int(junctions.max()))

    def largest_sum(self, strengths: Strengths) -> int:
        """Of synapses times gains. Refuses a graph if a sum and its count outgrow 61 bits."""
        largest = self.synapses * strengths.largest_gain
        conducted_uv = self.junctions * MAX_JUNCTION_MV / MV_PER_UV
        if max(largest, conducted_uv) >= 2 ** (61 - self.count_bits):
            raise InputError(
                f"A neuron has {self.synapses:,} input synapses and one has {self.junctions:,} gap"
                " junctions, so a sum could overflow. brain_kernel=native has no such limit."
            )
        return largest


class Renewal(NamedTuple):
    """What is done to a fly's neurons before the first step of an `advance`, active or not."""

    resets: Bool[Array, ""]
    changes: Bool[Array, ""]  # to the following, of which an empty one stays as it was
    silenced: Bool[Array, " neuron"]
    groups: UInt8[Array, " neuron"]


class Drive(NamedTuple):
    """The input of one `advance`. In a step, a neuron's chances in the open channels add up.

    The inputs are the driven neurons, then the `slots`. A slot or a probe that holds the brain's
    size is empty. The slots are in rising order, and none holds a driven neuron or another's.
    """

    active: Bool[Array, ""]
    first_step: Int[Array, ""]
    step_words: UInt32[Array, " step"]
    neuron_words: UInt32[Array, " input"]
    chances: UInt32[Array, "channel input"]
    gates: Bool[Array, "step channel"]
    events: Int[Array, "step driven"]  # scheduled ones; no rows if there are none
    slots: Int[Array, " slot"]
    probes: Int[Array, " probe"]


class Output(NamedTuple):
    """See `Spikes`. The voltages of an inactive fly or an empty probe mean nothing."""

    counts: Int[Array, " watched"]
    raster: UInt32[Array, "row watched"]
    v_mv: Float[Array, "step probe"]


class Kernel(Protocol):
    """Steps one fly's neurons. Its state is opaque 32-bit words, so callers need no x64 mode.

    Silencing and gains act on a spike when it arrives, so new ones reach those still on their way.
    """

    def init(self, traits: Traits, strengths: Strengths, salt: UInt32[Array, ""]) -> Any:
        """At rest. The fly's `salt` tells `vmap` that each fly needs a state of its own."""
        ...

    def advance(
        self,
        neurons: Any,
        strengths: Strengths,
        renewal: Renewal | None,
        drive: Drive,
        raster_rows: int,
    ) -> tuple[Any, Output]: ...

    def bytes_per_fly(self) -> int: ...


def places_among(neurons: NDArray, size: int) -> NDArray[np.int32]:
    """For each neuron of a brain, its place among these, or -1."""
    places = np.full(size, -1, np.int32)
    places[neurons] = np.arange(len(neurons))
    return places
