"""The arena's eye: an object's rate of expansion drives LC4, and LPLC2 too once it is large."""

from typing import Any

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool

from fly.connectome import Connectome, select
from fly.parts import Input, World
from fly.senses.channels import Channels
from fly.world.arena import TARGET_RADIUS, Point, Target

SELECTORS = {"growth": "role:looming_speed", "size": "role:looming_size"}


def arena_eye(circuit: Connectome) -> Channels:
    return Channels.of(circuit, {name: select(circuit, x) for name, x in SELECTORS.items()})


class Approach(World):
    def __init__(self, target: Target, seen: Bool[ArrayLike, ""] = True) -> None:
        self._target, self._seen = target, seen

    def sense(self, state: Any, body: Point, felt: Any, tick: Array) -> tuple[Any, Input]:
        offset = self._target.position(tick) - body.position
        distance = jnp.maximum(jnp.linalg.norm(offset), 1e-9)
        receding = (self._target.velocity - body.velocity) @ offset / distance
        expansion = -2 * TARGET_RADIUS * receding / (distance**2 + TARGET_RADIUS**2)
        bearing = jnp.arctan2(offset[1], offset[0]) - body.yaw_rad
        in_view = self._seen & (jnp.abs(offset[2]) <= 0.92 * distance)
        strength = in_view * jnp.clip(8 * expansion, 0, 1.5) * jnp.maximum(jnp.cos(bearing), 0)
        sides = 1.5 * strength * jnp.clip(1 + jnp.array([1.7, -1.7]) * jnp.sin(bearing), 0, 1)
        size_rad = 2 * jnp.arctan2(TARGET_RADIUS, distance)
        return state, jnp.array([sides, sides * jnp.minimum(size_rad / 0.6, 1)])
