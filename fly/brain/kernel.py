"""What the two brain kernels have in common."""

from typing import Any, NamedTuple, Protocol

import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Int, UInt8, UInt32
from numpy.typing import NDArray

RASTER_BITS = 32
GAIN_UNIT = 10_000  # gains and voltages are integers, so that sums of them don't depend on order
MV_PER_UV = 1e-3


class Junctions(NamedTuple):
    """Gap junctions. A sender's spike raises the receiver's v after the delay."""

    senders: NDArray[np.int32]
    receivers: NDArray[np.int32]
    delay_steps: NDArray[np.int32]

    @classmethod
    def none(cls) -> "Junctions":
        return cls(*np.zeros((3, 0), np.int32))


class Traits(NamedTuple):
    """How one fly's neurons differ from those of others that share its brain."""

    silenced: Bool[ArrayLike, " neuron"]
    stimulated: Bool[ArrayLike, " driven"]  # never refractory; others, only while undriven
    groups: UInt8[ArrayLike, " neuron"]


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


class Drive(NamedTuple):
    """The input of one `advance`. In a step, a neuron's chances in the open channels add up."""

    active: Bool[Array, ""]
    first_step: Int[Array, ""]
    step_words: UInt32[Array, " step"]
    neuron_words: UInt32[Array, " driven"]
    chances: UInt32[Array, "channel driven"]
    gates: Bool[Array, "step channel"]
    events: Int[Array, "step driven"]  # scheduled ones; no rows if there are none


class Kernel(Protocol):
    """Steps one fly's neurons. Its state is opaque 32-bit words, so callers need no x64 mode."""

    def init(self, traits: Traits, adapts: bool, salt: UInt32[Array, ""]) -> Any:
        """At rest. The fly's `salt` tells `vmap` that each fly needs a state of its own."""
        ...

    def advance(
        self, neurons: Any, strengths: Strengths, drive: Drive, raster_rows: int
    ) -> tuple[Any, Int[Array, " watched"], UInt32[Array, "row watched"]]:
        """The new state, and the watched neurons' spike counts and raster (see `Spikes`)."""
        ...

    def bytes_per_fly(self) -> int: ...


def places_among(neurons: NDArray, size: int) -> NDArray[np.int32]:
    """For each neuron of a brain, its place among these, or -1."""
    places = np.full(size, -1, np.int32)
    places[neurons] = np.arange(len(neurons))
    return places
