"""A whole connectome as a spiking brain. Methods take one fly; `jax.vmap` makes the batch."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, ArrayLike, Bool, Float, Int, PRNGKeyArray, UInt32
from numpy.typing import NDArray

from fly.backend import resolve_backend
from fly.brain import poisson
from fly.brain.kernel import RASTER_BITS, Drive, Kernel
from fly.brain.lif import LIF
from fly.brain.native import NativeKernel
from fly.brain.xla import XlaKernel
from fly.connectome import Connectome
from fly.errors import InputError

MAX_STEPS = 2**31 - 2**20  # 59 hours: steps are counted in int32


class BrainState(struct.PyTreeNode):
    """Pass it to `advance` only: a `where`, `cond` or per-fly `while_loop` would copy it."""

    neurons: Any
    step: Int[Array, ""]
    step_salt: UInt32[Array, ""]
    neuron_words: UInt32[Array, " driven"]


class Spikes(struct.PyTreeNode):
    """The watched neurons' spikes in one `advance`. A silenced neuron's are included."""

    counts: Int[Array, " watched"]
    raster: UInt32[Array, "row watched"]  # step s is bit s % 32 of row s // 32; empty unless asked

    def listed(self) -> tuple[NDArray[np.intp], ...]:
        """On the host: each spike's batch indices, its step in the call and its watched neuron."""
        raster = np.asarray(self.raster)
        *batch, row, neuron = where = np.nonzero(raster)
        word, bit = np.nonzero(raster[where][:, None] >> np.arange(RASTER_BITS) & 1)
        return *(index[word] for index in batch), row[word] * RASTER_BITS + bit, neuron[word]


class Brain(struct.PyTreeNode):
    """Give it to `jit` as an argument, or the XLA kernel's graph is compiled in as a constant."""

    kernel: Kernel
    driven: Int[Array, " driven"]
    size: int = struct.field(pytree_node=False)

    def init(
        self, key: PRNGKeyArray, silenced: Bool[ArrayLike, " neuron"] | None = None
    ) -> BrainState:
        """At rest. A silenced neuron still fires, but its spikes reach no other."""
        mask = jnp.zeros(self.size, bool) if silenced is None else jnp.asarray(silenced)
        if mask.shape != (self.size,) or mask.dtype != bool:
            raise InputError(f"`silenced` must be a mask of {self.size} booleans.")
        words = poisson.neuron_words(key, self.driven)
        return BrainState(self.kernel.init(mask), jnp.int32(0), poisson.step_salt(key), words)

    def advance(
        self,
        state: BrainState,
        steps: int,
        rates_hz: Float[ArrayLike, " driven"] = 0.0,
        events: Int[ArrayLike, "step driven"] | None = None,
        active: Bool[ArrayLike, ""] = True,
        raster: bool = False,
    ) -> tuple[BrainState, Spikes]:
        """Run `steps` of 0.1 ms under Poisson input at `rates_hz`, plus any scheduled `events`.

        A brain that is not `active` stays as it is. `steps` and `raster` are static.
        """
        driven = len(self.driven)
        scheduled = jnp.zeros((0, driven), int) if events is None else jnp.asarray(events)
        if steps < 1 or (events is not None and scheduled.shape != (steps, driven)):
            raise InputError("`steps` must be 1 or more, and `events` of shape (steps, driven).")
        drive = Drive(
            active=jnp.asarray(active, bool),
            first_step=state.step,
            step_words=poisson.step_words(state.step_salt, state.step + jnp.arange(steps)),
            neuron_words=state.neuron_words,
            chances=poisson.chances(jnp.broadcast_to(jnp.float32(rates_hz), (driven,))),
            events=scheduled.astype(jnp.int32),
        )
        rows = -(-steps // RASTER_BITS) if raster else 0
        neurons, counts, bits = self.kernel.advance(state.neurons, drive, rows)
        state = state.replace(neurons=neurons, step=state.step + steps * drive.active)
        return state, Spikes(counts, bits)


def make_brain(
    connectome: Connectome,
    driven: NDArray[np.integer],
    watched: NDArray[np.integer] | None = None,
    neuron: LIF | None = None,
    backend: str = "auto",
) -> Brain:
    """`driven` neurons take input and `watched` ones (by default, all) report their spikes.

    Both are positions, as `select` gives them.
    """
    size = connectome.size
    driven = _positions("driven", driven, size)
    watched = _positions("watched", np.arange(size) if watched is None else watched, size)
    build = NativeKernel if resolve_backend(backend) == "native" else XlaKernel.build
    return Brain(build(connectome, driven, watched, neuron or LIF()), jnp.asarray(driven), size)


def _positions(name: str, given: NDArray[np.integer], size: int) -> NDArray[np.int32]:
    """The native kernel indexes memory with these unchecked."""
    given = np.asarray(given)
    whole = given.ndim == 1 and (given.dtype.kind in "iu" or not given.size)
    if not whole or len(np.unique(given)) < given.size or ((given < 0) | (given >= size)).any():
        raise InputError(f"`{name}` must be distinct positions from 0 to {size - 1}, not ids.")
    return given.astype(np.int32)
