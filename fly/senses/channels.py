"""Named groups of neurons, each driven at one strength on the left and another on the right."""

from collections.abc import Collection, Mapping
from typing import Any, Self

import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Float, Int
from numpy.typing import NDArray

from fly.connectome import Connectome
from fly.parts import Input, World


class Channels(struct.PyTreeNode):
    """A neuron of neither side gets the mean of the two, and one in two groups gets their sum."""

    neurons: Int[Array, " driven"]
    sensory: Int[Array, " sensory"]
    shares: Float[Array, "tuning side=2 driven"]
    tunings: tuple[str, ...] = struct.field(pytree_node=False)

    @classmethod
    def of(
        cls, connectome: Connectome, groups: Mapping[str, NDArray], central: Collection[str] = ()
    ) -> Self:
        """`groups` are positions, as `select` gives them. The `central` are no sense cells."""
        neurons = _union(groups.values())
        sensory = _union([x for name, x in groups.items() if name not in central])
        sides = connectome.annotation("side")[neurons]
        left = np.select([sides == "left", sides == "right"], [1.0, 0.0], 0.5)
        members = np.array([np.isin(neurons, x) for x in groups.values()])
        shares = members.reshape(len(groups), 1, len(neurons)) * np.array([left, 1 - left])
        return cls(jnp.asarray(neurons), jnp.asarray(sensory), jnp.float32(shares), tuple(groups))

    def spread(self, given: Input) -> Float[Array, " driven"]:
        return (given[..., None] * self.shares).sum(axis=(0, 1))


class Steady(World):
    """Input that never changes. By default there is none."""

    def __init__(self, given: Input | None = None) -> None:
        self._given = jnp.zeros((0, 2)) if given is None else given

    def sense(self, state: Any, body: Any, felt: Any, tick: Array) -> tuple[Any, Input]:
        return state, self._given


def _union(groups: Collection[NDArray]) -> NDArray[np.intp]:
    return np.unique(np.concatenate([np.zeros(0, np.intp), *groups]))
