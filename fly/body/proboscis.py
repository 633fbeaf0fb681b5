"""The mouth and the antennae. The proboscis has flybody's joints, but no mass or contact.

An `extension` runs from 0 to 1. It has a value for each of the `SEGMENTS`, or one for them all.
"""

import math
from collections.abc import Mapping
from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from fly import clock
from fly.body.state import BodyState

SEGMENTS = "rostrum", "haustellum", "labellum"
# Each point's distance ahead of the thorax and above it, with flybody's joints at 0.
_ROSTRUM_CM, _HAUSTELLUM_CM, _LABELLUM_CM = np.array(
    [[0.08665, -0.03482], [0.04932, -0.04008], [0.06906, -0.05853]]
)
# The hinges of the labellum's left and right lobes, and their axes.
_LOBES_CM = np.array([[0.06465, 0.00263, -0.04988], [0.06465, -0.00263, -0.04988]])
_LOBE_AXES = np.array([[0.879, -0.0982, 0.4666], [-0.853, 0.0234, -0.5214]])
RETRACTED_RAD, EXTENDED_RAD = np.array([[0.183, 0.7, 0], [-1.24, -1.59, 1.05]])  # joints' limits
ANTENNAE_CM = np.array([[0.098, 0.015, -0.01], [0.098, -0.015, -0.01]])  # left, right
LAG_S = 0.05


def follow(extension: Array, activation: ArrayLike) -> Array:
    """The extension one tick later, as it lags behind `activation`. Both run from 0 to 1."""
    return jnp.asarray(activation) + (extension - activation) * math.exp(-clock.TICK_S / LAG_S)


def angles_rad(extension: ArrayLike) -> Float[Array, "segment=3"]:
    return RETRACTED_RAD + (EXTENDED_RAD - RETRACTED_RAD) * jnp.asarray(extension)


def extensions_in(values: Mapping[Any, Any]) -> Any:
    """The extensions in a trace or a frame, if any. Earlier traces have one for all joints."""
    return values.get("proboscis_segments", values.get("proboscis"))


def mouth_cm(body: BodyState, extension: ArrayLike) -> Float[Array, "3"]:
    """The position of the labellum (the tip of the proboscis), in the world's frame."""
    rostrum_rad, haustellum_rad, _ = angles_rad(extension)
    upper = _raised(_HAUSTELLUM_CM - _ROSTRUM_CM, -rostrum_rad)
    lower = _raised(_LABELLUM_CM - _HAUSTELLUM_CM, haustellum_rad - rostrum_rad)
    ahead, up = _ROSTRUM_CM + upper + lower
    return body.position_cm + body.rotation @ jnp.array([ahead, 0, up])


def links(extension: NDArray) -> list[tuple[NDArray, Rotation]]:
    """For drawing, the shift and the turn of the rostrum, haustellum and lobes at each extension.

    They take a point of the thorax's frame from where it is with flybody's joints at 0.
    """
    angles = RETRACTED_RAD + (EXTENDED_RAD - RETRACTED_RAD) * extension.reshape(len(extension), -1)
    hinges_cm = np.insert([_ROSTRUM_CM, _HAUSTELLUM_CM], 1, 0, axis=1)
    upper, lower = (Rotation.from_euler("y", x) for x in (angles[:, :1], -np.diff(angles[:, :2])))
    shift_cm = hinges_cm[0] - upper.apply(hinges_cm[0])
    elbow_cm = shift_cm + upper.apply(hinges_cm[1])
    lower_cm = elbow_cm - lower.apply(hinges_cm[1])
    found = [(shift_cm, upper), (lower_cm, lower)]
    for hinge_cm, axis in zip(_LOBES_CM, _LOBE_AXES, strict=True):
        lobe = lower * Rotation.from_rotvec(angles[:, 2:] * axis)
        found.append((lower_cm + lower.apply(hinge_cm) - lobe.apply(hinge_cm), lobe))
    return found


def antennae_cm(body: BodyState) -> Float[Array, "side=2 3"]:
    return body.position_cm[None] + ANTENNAE_CM @ body.rotation.T


def _raised(link_cm: np.ndarray, angle_rad: Array) -> Float[Array, "2"]:
    c, s = jnp.cos(angle_rad), jnp.sin(angle_rad)
    return jnp.array([[c, -s], [s, c]]) @ link_cm
