"""A whole connectome as a spiking brain. Methods take one fly; `jax.vmap` makes the batch."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, ArrayLike, Bool, Float, Int, PRNGKeyArray, UInt32
from numpy.typing import NDArray

from fly.brain import poisson
from fly.brain.choice import kernel_for
from fly.brain.kernel import RASTER_BITS, Drive, Junctions, Kernel, Plan, Renewal, Strengths, Traits
from fly.brain.lif import LIF
from fly.brain.requests import Change, Reset, Slots, positions
from fly.connectome import Connectome
from fly.connectome.graph import indices_among
from fly.errors import InputError, require_range
from fly.trees import choose

MAX_STEPS = 2**31 - 2**20  # 59 hours: steps are counted in int32


class BrainState(struct.PyTreeNode):
    """The state of one fly's brain.

    Pass it only to `advance`. It is large, and a `where`, a `cond` or a per-fly `while_loop` would
    copy it.
    """

    neurons: Any
    strengths: Strengths
    step: Int[Array, ""]
    step_salt: UInt32[Array, ""]
    neuron_salt: UInt32[Array, ""]
    neuron_words: UInt32[Array, " driven"]


class Spikes(struct.PyTreeNode):
    """The watched neurons' spikes in one `advance`. A silenced neuron's are included."""

    counts: Int[Array, " watched"]
    # Step s is bit s % 32 of row s // 32. There are no rows unless a raster was asked for.
    raster: UInt32[Array, "row watched"]
    # The probed neurons' voltages above rest, as each step begins.
    v_mv: Float[Array, "step probe"] | None = None

    def of(self, places: Int[Array, " chosen"]) -> "Spikes":
        """The spikes of the watched neurons at these indices."""
        return Spikes(self.counts[places], self.raster[:, places], self.v_mv)

    def by_step(self, steps: int) -> Bool[Array, "step watched"]:
        row, bit = np.divmod(np.arange(steps, dtype=np.uint32), np.uint32(RASTER_BITS))
        return (self.raster[row] >> bit[:, None] & 1).astype(bool)

    def digest(self, before: UInt32[Array, ""]) -> UInt32[Array, ""]:
        """A hash of this raster and of `before`, which is the hash of the earlier rasters."""
        indices = jnp.arange(self.raster.size, dtype=jnp.uint32) + 1
        words = poisson.mix(self.raster.ravel() ^ poisson.mix(indices))
        return poisson.mix(before + words.sum(dtype=jnp.uint32))

    def listed(self) -> tuple[NDArray[np.intp], ...]:
        """List each spike's batch indices, its step in the call and its watched neuron.

        This runs on the host, not inside `jit`.
        """
        raster = np.asarray(self.raster)
        *batch, row, neuron = where = np.nonzero(raster)
        word, bit = np.nonzero(raster[where][:, None] >> np.arange(RASTER_BITS) & 1)
        return *(index[word] for index in batch), row[word] * RASTER_BITS + bit, neuron[word]


class Brain(struct.PyTreeNode):
    """A network of spiking neurons, with the kernel that steps it. `make_brain` builds one.

    Pass it to `jit` as an argument. Otherwise the XLA kernel's graph is compiled in as a constant.
    """

    kernel: Kernel
    driven: Int[Array, " driven"]
    signs: Int[Array, " neuron"]
    # Each neuron's index among the driven ones, or -1. It is empty if the brain has no slots.
    driven_places: Int[Array, " neuron"]
    slots: int = struct.field(pytree_node=False)
    junctions: int = struct.field(pytree_node=False)
    size: int = struct.field(pytree_node=False)

    def bytes_per_fly(self) -> int:
        return self.kernel.bytes_per_fly()

    def init(
        self, key: PRNGKeyArray, silenced: Bool[ArrayLike, " neuron"] | None = None
    ) -> BrainState:
        """A state at rest. A silenced neuron still fires, but its spikes reach no other neuron."""
        mask = jnp.zeros(self.size, bool) if silenced is None else jnp.asarray(silenced)
        if mask.shape != (self.size,) or mask.dtype != bool:
            raise InputError(f"`silenced` must be a mask of {self.size} booleans.")
        traits = Traits(mask, jnp.ones(len(self.driven), bool), jnp.uint8(self.signs + 1))
        gains = jnp.int8([[sign] * 3 for sign in (-1, 0, 1)])
        adaptation_uv, junction_uv = (jnp.zeros(n, jnp.int32) for n in (0, self.junctions))
        return self.init_as(key, traits, Strengths(gains, adaptation_uv, jnp.int32(1), junction_uv))

    def init_as(self, key: PRNGKeyArray, traits: Traits, strengths: Strengths) -> BrainState:
        """A state at rest, with traits and strengths from this brain's `CompiledInterventions`."""
        if len(strengths.junction_uv) != self.junctions:
            raise InputError("These interventions were compiled for another brain.")
        strengths, draws = strengths.limited(), self._draws(key)
        return BrainState(self.kernel.init(traits, strengths, draws[1]), strengths, *draws)

    def advance(
        self,
        state: BrainState,
        steps: int,
        rates_hz: Float[ArrayLike, "*channel driven"] = 0.0,
        events: Int[ArrayLike, "step driven"] | None = None,
        active: Bool[ArrayLike, ""] = True,
        raster: bool = False,
        gates: Bool[ArrayLike, "step channel"] | None = None,
        *,
        reset: Reset | None = None,
        change: Change | None = None,
        slots: Slots | None = None,
        probes: Int[ArrayLike, " probe"] | None = None,
    ) -> tuple[BrainState, Spikes]:
        """Run `steps` of 0.1 ms under Poisson input at `rates_hz`, plus any scheduled `events`.

        A brain that is not `active` takes no step. `steps` and `raster` are static under `jit`.
        With `gates`, `rates_hz` has a row for each channel of input, and a row applies only in the
        steps in which its gate is open.

        A `reset` and a `change` are applied before the first step, even in an inactive brain.
        `probes` are the positions of the neurons whose voltages are wanted. A probe of -1 gives
        NaN, and so does every probe of an inactive brain.
        """
        driven = len(self.driven)
        scheduled = jnp.zeros((0, driven), int) if events is None else jnp.asarray(events)
        if steps < 1 or (events is not None and scheduled.shape != (steps, driven)):
            raise InputError("`steps` must be 1 or more, and `events` of shape (steps, driven).")
        gates = jnp.ones((steps, 1), bool) if gates is None else jnp.asarray(gates, bool)
        if gates.ndim != 2 or len(gates) != steps:
            raise InputError("`gates` must be of shape (steps, channels).")
        state, renewal = self._renewed(state, reset, change)
        rates_hz = jnp.broadcast_to(jnp.float32(rates_hz), (gates.shape[1], driven))
        further, words = jnp.zeros(0, jnp.int32), state.neuron_words
        if slots is not None:
            if not 0 < (count := jnp.size(jnp.asarray(slots.neurons))) <= self.slots:
                raise InputError(
                    f"This brain was made with slots={self.slots}, but {count} are given."
                )
            further, rates_hz = slots.joined(rates_hz, self.driven_places)
            words = jnp.concatenate([words, poisson.salted(state.neuron_salt, further)])
        drive = Drive(
            active=jnp.asarray(active, bool),
            first_step=state.step,
            step_words=poisson.step_words(state.step_salt, state.step + jnp.arange(steps)),
            neuron_words=words,
            chances=poisson.chances(rates_hz),
            gates=gates,
            events=scheduled.astype(jnp.int32),
            slots=further,
            probes=positions("probes", np.zeros(0, int) if probes is None else probes, self.size),
        )
        rows = -(-steps // RASTER_BITS) if raster else 0
        neurons, found = self.kernel.advance(state.neurons, state.strengths, renewal, drive, rows)
        v_mv = jnp.where((drive.active & (drive.probes < self.size))[None], found.v_mv, jnp.nan)
        state = state.replace(neurons=neurons, step=state.step + steps * drive.active)
        return state, Spikes(found.counts, found.raster, None if probes is None else v_mv)

    def _draws(self, key: PRNGKeyArray) -> tuple[Array, Array, Array, Array]:
        """The fields of a `BrainState` from `step` on, at the start of a trial."""
        salt = poisson.neuron_salt(key)
        return jnp.int32(0), poisson.step_salt(key), salt, poisson.salted(salt, self.driven)

    def _renewed(
        self, state: BrainState, reset: Reset | None, change: Change | None
    ) -> tuple[BrainState, Renewal | None]:
        """Apply a reset and a change to all of the state except its neurons.

        Also return the `Renewal` that tells the kernel what to do to the neurons.
        """
        if reset is None and change is None:
            return state, None
        resets = jnp.asarray(reset is not None and reset.when, bool)
        draws = state.step, state.step_salt, state.neuron_salt, state.neuron_words
        if reset is not None:
            draws = choose(resets, self._draws(reset.key), draws)
        change = change or Change(when=False)
        state = BrainState(state.neurons, change.applied(state.strengths, resets), *draws)
        return state, change.renewal(resets, self.size)


def make_brain(
    connectome: Connectome,
    driven: NDArray[np.integer],
    watched: NDArray[np.integer] | None = None,
    neuron: LIF | None = None,
    backend: str = "auto",
    junctions: Junctions | None = None,
    slots: int = 0,
) -> Brain:
    """Build a spiking brain from a connectome.

    The `driven` neurons take input, and the `watched` ones (by default, all) report their spikes.
    Both are positions in the connectome, as `select` gives them. Each call of `advance` may drive
    up to `slots` further neurons. `backend` may also name any brain kernel.
    """
    size = connectome.size
    driven = _positions("driven", driven, size)
    watched = _positions("watched", np.arange(size) if watched is None else watched, size)
    neuron, junctions = neuron or LIF(), junctions or Junctions.none()
    if junctions.delay_steps.max(initial=0) > neuron.delay_steps:
        raise InputError(f"gap.delay_ms may not be over the synaptic delay, {neuron.delay_ms} ms.")
    require_range("slots", slots, 0, size)
    kernel = kernel_for(Plan(connectome, driven, watched, neuron, junctions, slots), backend)
    indices = indices_among(driven, size)[: size if slots else 0]
    arrays = jnp.asarray(driven), jnp.asarray(connectome.signs), jnp.asarray(indices)
    return Brain(kernel, *arrays, slots, len(junctions.senders), size)


def _positions(name: str, given: NDArray[np.integer], size: int) -> NDArray[np.int32]:
    """Check neurons' positions, because the native kernel indexes memory with them unchecked."""
    given = np.asarray(given)
    whole = given.ndim == 1 and (given.dtype.kind in "iu" or not given.size)
    if not whole or len(np.unique(given)) < given.size or ((given < 0) | (given >= size)).any():
        raise InputError(f"`{name}` must be distinct positions from 0 to {size - 1}, not ids.")
    return given.astype(np.int32)
