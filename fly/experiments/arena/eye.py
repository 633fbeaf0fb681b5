"""The arena's eye. An object's rate of expansion drives LC4, and also LPLC2 once it is large."""

import jax.numpy as jnp

from fly.experiments.arena.world import TARGET_RADIUS, PointState, Target
from fly.senses import Channels, Input

SELECTORS = {"growth": "role:looming_speed", "size": "role:looming_size"}


class ArenaEye(Channels[Target, PointState, tuple]):
    def sense(self, state: tuple, scene: Target, body: PointState) -> tuple[tuple, Input]:
        offset = scene.position - body.position
        distance = jnp.maximum(jnp.linalg.norm(offset), 1e-9)
        receding = (scene.velocity - body.velocity) @ offset / distance
        expansion = -2 * TARGET_RADIUS * receding / (distance**2 + TARGET_RADIUS**2)
        bearing = jnp.arctan2(offset[1], offset[0]) - body.yaw_rad
        in_view = scene.visible & (jnp.abs(offset[2]) <= 0.92 * distance)
        strength = in_view * jnp.clip(8 * expansion, 0, 1.5) * jnp.maximum(jnp.cos(bearing), 0)
        sides = 1.5 * strength * jnp.clip(1 + jnp.array([1.7, -1.7]) * jnp.sin(bearing), 0, 1)
        size_rad = 2 * jnp.arctan2(TARGET_RADIUS, distance)
        return state, jnp.array([sides, sides * jnp.minimum(size_rad / 0.6, 1)])
