"""The mouth and the antennae. The proboscis has flybody's two joints, but no mass or contact."""

import math

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float

from fly import clock
from fly.body.state import BodyState

# Each point's distance ahead of the thorax and above it, with flybody's joints at 0.
_ROSTRUM_CM, _HAUSTELLUM_CM, _LABELLUM_CM = np.array(
    [[0.08665, -0.03482], [0.04932, -0.04008], [0.06906, -0.05853]]
)
RETRACTED_RAD, EXTENDED_RAD = np.array([[0.183, 0.7], [-1.24, -1.59]])  # the joints' limits
ANTENNAE_CM = np.array([[0.098, 0.015, -0.01], [0.098, -0.015, -0.01]])  # left, right
LAG_S = 0.05


def follow(extension: Float[Array, ""], activation: ArrayLike) -> Float[Array, ""]:
    """The extension one tick later, as it lags behind `activation`. Both run from 0 to 1."""
    return jnp.asarray(activation) + (extension - activation) * math.exp(-clock.TICK_S / LAG_S)


def angles_rad(extension: ArrayLike) -> Float[Array, "2"]:
    """The joint angles of the rostrum and the haustellum at this extension."""
    return RETRACTED_RAD + (EXTENDED_RAD - RETRACTED_RAD) * jnp.asarray(extension)


def mouth_cm(body: BodyState, extension: ArrayLike) -> Float[Array, "3"]:
    """The position of the labellum (the tip of the proboscis), in the world's frame."""
    rostrum_rad, haustellum_rad = angles_rad(extension)
    upper = _raised(_HAUSTELLUM_CM - _ROSTRUM_CM, -rostrum_rad)
    lower = _raised(_LABELLUM_CM - _HAUSTELLUM_CM, haustellum_rad - rostrum_rad)
    ahead, up = _ROSTRUM_CM + upper + lower
    return body.position_cm + body.rotation @ jnp.array([ahead, 0, up])


def antennae_cm(body: BodyState) -> Float[Array, "side=2 3"]:
    return body.position_cm[None] + ANTENNAE_CM @ body.rotation.T


def _raised(link_cm: np.ndarray, angle_rad: Array) -> Float[Array, "2"]:
    c, s = jnp.cos(angle_rad), jnp.sin(angle_rad)
    return jnp.array([[c, -s], [s, c]]) @ link_cm
