"""Helpers for pytrees and batches of them."""

from collections.abc import Callable
from typing import TypeVar

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool

from fly.backend import BATCH_AXIS

T = TypeVar("T")


def choose(condition: Bool[Array, ""], if_true: T, if_false: T) -> T:
    """`jnp.where` over two pytrees. Never pass it a brain's state, which it would copy."""
    return jax.tree.map(lambda a, b: jnp.where(condition, a, b), if_true, if_false)


def while_any(step: Callable[[T, Array], tuple[T, Array]], carry: T, active: Array) -> T:
    """Repeat `step(carry, active)`, which also says if this fly is done, until the batch is.

    Call it under `vmap(axis_name=BATCH_AXIS)`. The batch shares one stopping test, because a test
    for each fly would make `vmap` copy every brain at every tick.
    """

    def advance(state: tuple[T, Array]) -> tuple[T, Array]:
        carry, over = step(*state)
        return carry, state[1] & ~over

    def any_active(state: tuple[T, Array]) -> Array:
        return jax.lax.psum(state[1].astype(jnp.int32), BATCH_AXIS) > 0

    return jax.lax.while_loop(any_active, advance, (carry, active))[0]
