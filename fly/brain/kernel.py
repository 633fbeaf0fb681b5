"""What the two brain kernels have in common."""

from typing import Any, NamedTuple, Protocol

from jaxtyping import Array, Bool, Int, UInt32

RASTER_BITS = 32


class Drive(NamedTuple):
    """The input of one `advance`."""

    active: Bool[Array, ""]
    first_step: Int[Array, ""]
    step_words: UInt32[Array, " step"]
    neuron_words: UInt32[Array, " driven"]
    chances: UInt32[Array, " driven"]
    events: Int[Array, "step driven"]  # scheduled ones; no rows if there are none


class Kernel(Protocol):
    """Steps one fly's neurons. Its state is opaque 32-bit words, so callers need no x64 mode."""

    def init(self, silenced: Bool[Array, " neuron"]) -> Any: ...

    def advance(
        self, neurons: Any, drive: Drive, raster_rows: int
    ) -> tuple[Any, Int[Array, " watched"], UInt32[Array, "row watched"]]:
        """The new state, and the watched neurons' spike counts and raster (see `Spikes`)."""
        ...

    def bytes_per_fly(self) -> int: ...
