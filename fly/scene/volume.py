"""Volumes are whole numbers of 0.1 pL, so that none is lost to rounding however long a day is."""

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Int

UNITS_PER_UL = 10_000_000
MAX_UL = 200  # Much more than this would overflow an int32.

Volume = Int[Array, "*food"]


def units(volume_ul: ArrayLike) -> Volume:
    return jnp.rint(jnp.asarray(volume_ul) * UNITS_PER_UL).astype(jnp.int32)


def microlitres(volume: Volume) -> Array:
    return volume / UNITS_PER_UL
