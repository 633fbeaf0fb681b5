"""Reading descending neurons, and what a reflex built on that must offer the loop."""

import math
from collections.abc import Mapping
from typing import Any, Protocol

import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Bool, Float, Int
from numpy.typing import NDArray

from fly import clock
from fly.connectome import Connectome
from fly.connectome.roles import sides_of
from fly.motor.feedback import Feedback
from fly.motor.intent import Intent
from fly.motor.state import Scalar

Rates = Float[Array, "group side=2"]


class Readout(struct.PyTreeNode):
    """The mean rate of each group of neurons on each side, filtered exponentially."""

    neurons: Int[Array, " watched"]
    shares: Float[Array, "group side watched"]  # each neuron's weight in its group's mean
    names: tuple[str, ...] = struct.field(pytree_node=False)  # of the groups
    filter_ms: float = struct.field(pytree_node=False)

    @classmethod
    def of(
        cls, connectome: Connectome, groups: Mapping[str, NDArray], filter_ms: float = 50.0
    ) -> "Readout":
        """`groups` are positions, as `select` gives them, by name. Each neuron needs a side."""
        neurons = np.unique(np.concatenate([*groups.values()]))
        sides = sides_of(connectome, neurons, f"the readout ({', '.join(groups)})")
        members = np.array([np.isin(neurons, group) for group in groups.values()])
        members = members[:, None] & (sides == np.arange(2)[:, None])
        shares = members / np.maximum(members.sum(axis=-1, keepdims=True), 1)
        return cls(jnp.asarray(neurons), jnp.asarray(shares), tuple(groups), filter_ms)

    def init(self) -> Rates:
        return jnp.zeros(self.shares.shape[:2])

    def update(self, rates_hz: Rates, spikes: Int[Array, " watched"]) -> Rates:
        now_hz = self.shares @ spikes / clock.TICK_S
        return now_hz + (rates_hz - now_hz) * math.exp(-clock.TICK_MS / self.filter_ms)


class Steering(struct.PyTreeNode):
    """How an arm of an experiment treats the readout's decisions."""

    sign: Scalar = np.float32(1)  # -1 turns the other way; 0 ignores the side
    bias: Scalar = np.float32(0)  # added to the turn: 1 is left and -1 right

    def turn(self, away: Array) -> Array:
        return self.sign * away + self.bias


class Reflex(Protocol):
    """A rule from rates to an intent. It knows the fly's own body, and nothing of the world."""

    readout: Readout

    def init(self) -> Any: ...

    def react(
        self, memory: Any, rates_hz: Rates, felt: Feedback, intent: Intent, steering: Steering
    ) -> tuple[Any, Intent, Bool[Array, ""]]:
        """The new memory and intent, and whether a move begins now."""
        ...
