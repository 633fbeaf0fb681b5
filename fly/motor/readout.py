"""Reading descending neurons, and what a reflex built on that must offer the loop."""

import math
from collections.abc import Mapping
from typing import Any, ClassVar, Protocol

import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Bool, Float, Int
from numpy.typing import NDArray

from fly import clock
from fly.connectome import Connectome
from fly.connectome.roles import sided, sides_of, warn_of_unlike_twins
from fly.motor.state import Scalar

Rates = Float[Array, "group side=2"]


class Readout(struct.PyTreeNode):
    """The mean rate of each group of neurons on each side, filtered exponentially."""

    # `update` takes a tick's spikes as a count, so the body can act on them in the next tick only.
    by_step: ClassVar[bool] = False

    neurons: Int[Array, " watched"]
    shares: Float[Array, "group side watched"]  # each neuron's weight in its group's mean
    names: tuple[str, ...] = struct.field(pytree_node=False)  # of the groups
    filters_ms: tuple[float, ...] = struct.field(pytree_node=False)  # likewise; 0 is no filter

    @classmethod
    def of(
        cls, connectome: Connectome, groups: Mapping[str, NDArray], filter_ms: float = 50.0
    ) -> "Readout":
        """`groups` are positions, as `select` gives them, by name. Only cells with a side count."""
        groups = {x: sided(connectome, own, f"the readout `{x}`") for x, own in groups.items()}
        neurons = np.unique(np.concatenate([*groups.values()]))
        sides = sides_of(connectome, neurons, "a readout")
        warn_of_unlike_twins(connectome, neurons)
        members = np.array([np.isin(neurons, group) for group in groups.values()])
        members = members[:, None] & (sides == np.arange(2)[:, None])
        shares = members / np.maximum(members.sum(axis=-1, keepdims=True), 1)
        filters_ms = (filter_ms,) * len(groups)
        return cls(jnp.asarray(neurons), jnp.asarray(shares), tuple(groups), filters_ms)

    @classmethod
    def joined(cls, *parts: "Readout") -> "Readout":
        """All their groups, in order."""
        neurons = np.unique(np.concatenate([part.neurons for part in parts]))
        shares = [np.zeros((*part.shares.shape[:2], len(neurons))) for part in parts]
        for part, own in zip(parts, shares, strict=True):
            own[..., np.searchsorted(neurons, part.neurons)] = part.shares
        names = tuple(name for part in parts for name in part.names)
        filters_ms = tuple(each for part in parts for each in part.filters_ms)
        return cls(jnp.asarray(neurons), jnp.asarray(np.concatenate(shares)), names, filters_ms)

    def init(self) -> Rates:
        return jnp.zeros(self.shares.shape[:2])

    def update(self, rates_hz: Rates, spikes: Array, tick_s: float = clock.TICK_S) -> Rates:
        now_hz = self.shares @ spikes / tick_s
        kept = [[math.exp(-1000 * tick_s / x) if x else 0] for x in self.filters_ms]
        return now_hz + (rates_hz - now_hz) * np.array(kept, np.float32)

    def pooled(self, rates_hz: Rates) -> Float[Array, " group"]:
        """The mean over each group's neurons, whichever side they are on."""
        sizes = (self.shares > 0).sum(axis=2)
        return (rates_hz * sizes).sum(axis=1) / jnp.maximum(sizes.sum(axis=1), 1)

    def shown(self, rates_hz: Rates) -> Rates:
        """What a trace keeps of its state."""
        return rates_hz


class Steering(struct.PyTreeNode):
    """How an arm of an experiment treats the readout's decisions."""

    sign: Scalar = np.float32(1)  # -1 turns the other way; 0 ignores the side
    bias: Scalar = np.float32(0)  # added to the turn: 1 is left and -1 right

    def turn(self, away: Array) -> Array:
        return self.sign * away + self.bias


class Reflex(Protocol):
    """A rule from rates to an intent. It knows the fly's own body, and nothing of the world."""

    @property
    def readout(self) -> Any:
        """A `Readout`, or the like."""
        ...

    def init(self) -> Any: ...

    def react(
        self, memory: Any, rates_hz: Any, felt: Any, intent: Any, steering: Steering
    ) -> tuple[Any, Any, Bool[Array, ""]]:
        """The new memory and intent, and whether a move begins now."""
        ...
