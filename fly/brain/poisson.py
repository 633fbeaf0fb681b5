"""Random input events, as a pure function of (key, neuron, step) that every kernel computes.

A neuron gets an event in a step when `mix(step_word ^ neuron_word) < chance`. No state is carried
and all of it is integer, so neither the kernel nor the length of an `advance` can change a draw.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray, UInt32

from fly import clock

MAX_RATE_HZ = 1 / clock.STEP_S
MAX_CHANCE = 2**32 - 1

# The finaliser of MurmurHash3 (Appleby, public domain): a bijection on 32-bit words.
_FIRST, _SECOND, _WORD = np.uint32(0x85EBCA6B), np.uint32(0xC2B2AE35), np.uint32(0xFFFFFFFF)
_HALF, _MIDDLE = np.uint32(16), np.uint32(13)


def mix(word: Any) -> Any:
    """Hash 32-bit words, given as JAX arrays or as Numba scalars.

    The masks are needed because Numba widens integers to 64 bits.
    """
    word = ((word ^ (word >> _HALF)) * _FIRST) & _WORD
    word = ((word ^ (word >> _MIDDLE)) * _SECOND) & _WORD
    return word ^ (word >> _HALF)


def neuron_words(key: PRNGKeyArray, neurons: Int[Array, " driven"]) -> UInt32[Array, " driven"]:
    """A distinct random word for each neuron, which doesn't depend on which others are driven."""
    return salted(neuron_salt(key), neurons)


def neuron_salt(key: PRNGKeyArray) -> UInt32[Array, ""]:
    return jax.random.bits(jax.random.fold_in(key, 0), dtype=jnp.uint32)


def salted(salt: UInt32[Array, ""], neurons: Int[Array, " driven"]) -> UInt32[Array, " driven"]:
    return mix(mix(neurons.astype(jnp.uint32)) + salt)


def step_salt(key: PRNGKeyArray) -> UInt32[Array, ""]:
    return jax.random.bits(jax.random.fold_in(key, 1), dtype=jnp.uint32)


def step_words(salt: UInt32[Array, ""], steps: Int[Array, " step"]) -> UInt32[Array, " step"]:
    return mix(mix(steps.astype(jnp.uint32)) ^ salt)


def chances(rates_hz: Float[Array, "*shape"]) -> UInt32[Array, "*shape"]:
    """The chance of an event in one step, out of 2^32."""
    below_one = 1 - 2.0**-24
    return (jnp.clip(rates_hz * clock.STEP_S, 0, below_one) * 2.0**32).astype(jnp.uint32)
