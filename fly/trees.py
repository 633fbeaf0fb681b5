"""Helpers for pytrees and batches of them."""

from collections.abc import Callable
from typing import TypeVar

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool

from fly import pulse
from fly.backend import BATCH_AXIS

T = TypeVar("T")


def choose(condition: Bool[Array, ""], if_true: T, if_false: T) -> T:
    """`jnp.where` over two pytrees. Never pass it a brain's state, which it would copy."""
    return jax.tree.map(lambda a, b: jnp.where(condition, a, b), if_true, if_false)


def while_any(
    step: Callable[[T, Array], tuple[T, Array]], carry: T, active: Array, beat_every: int = 0
) -> T:
    """Repeat `step(carry, active)`, which also says if this fly is done, until the batch is.

    Call it under `vmap(axis_name=BATCH_AXIS)`. The batch shares one stopping test, because a test
    for each fly would make `vmap` copy every brain at every tick. `beat_every` steps, it gives
    a `pulse`.
    """

    def count(active: Array) -> Array:
        return jax.lax.psum(active.astype(jnp.int32), BATCH_AXIS)

    def advance(state: tuple[T, Array, Array]) -> tuple[T, Array, Array]:
        carry, active, steps = state
        carry, over = step(carry, active)
        if beat_every:
            over |= ~pulse.beat((steps + 1) % beat_every == 0, count(active))
        return carry, active & ~over, steps + 1

    return jax.lax.while_loop(lambda x: count(x[1]) > 0, advance, (carry, active, jnp.int32(0)))[0]
