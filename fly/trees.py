"""Helpers for pytrees."""

from typing import TypeVar

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool

T = TypeVar("T")


def choose(condition: Bool[Array, ""], if_true: T, if_false: T) -> T:
    """`jnp.where` over two pytrees. Never pass it a brain's state, which it would copy."""
    return jax.tree.map(lambda a, b: jnp.where(condition, a, b), if_true, if_false)
