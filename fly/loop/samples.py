"""Time series of a fixed size, however long the trial."""

from collections.abc import Sequence

import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Float, Int


class Samples(struct.PyTreeNode):
    """Named time series that keep the last value of each span of `every` ticks.

    Samples after the end of the trial stay NaN.
    """

    values: Float[Array, "sample name"]
    names: tuple[str, ...] = struct.field(pytree_node=False)
    every: int = struct.field(pytree_node=False)

    @classmethod
    def blank(cls, names: Sequence[str], ticks: int, most: int | None = None) -> "Samples":
        """Empty series for a trial of `ticks` ticks, with no more than `most` samples each."""
        every = -(-ticks // (most or ticks))
        return cls(jnp.full((-(-ticks // every), len(names)), jnp.nan), tuple(names), every)

    def note(self, tick: Int[Array, ""], values: Sequence[Array]) -> "Samples":
        """Store a tick's values, in the order of `names`. `tick` counts from 0."""
        row = jnp.hstack(values, dtype=jnp.float32)
        return self.replace(values=self.values.at[tick // self.every].set(row))

    def columns(self) -> dict[str, Array]:
        """Each series by its name, ready to be put into a trial's result."""
        return dict(zip(self.names, self.values.T, strict=True))
