"""How walls, a ceiling and obstacles look to the compound eye."""

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, ArrayLike, Float

from fly.body import Obstacle, Solids
from fly.scene.backdrops import GREY, Backdrop, Luminance, Rays


class Furnished(Backdrop):
    """A room with solids. Obstacles are plain, and walls and ceiling have the floor's texture."""

    room: Backdrop
    solids: Solids = struct.field(pytree_node=False)

    def luminance(self, from_cm: Float[Array, "3"], rays: Rays, blur_rad: float) -> Luminance:
        look = self._enclosed if self.solids.planes else self.room.luminance
        light = look(from_cm, rays, blur_rad)
        if not self.solids.obstacles:
            return light
        covered = jnp.stack([_covered(x, from_cm, rays, blur_rad) for x in self.solids.obstacles])
        shades = jnp.array([each.luminance for each in self.solids.obstacles])
        for index in self._farthest_first(from_cm):
            light += (shades[index] - light) * covered[index]
        return light

    def rows(self, from_cm: Array) -> Float[Array, "obstacle 6"]:
        """Each one's centre as seen from here, radius, half its height or 0, and luminance."""
        rows = jnp.float32(
            [
                [*x.centre_cm, x.radius_cm, (x.height_cm or 0) / 2, x.luminance]
                for x in self.solids.obstacles
            ]
        )
        return rows.at[:, :3].subtract(from_cm[None])[self._farthest_first(from_cm)]

    def _farthest_first(self, from_cm: Array) -> Array:
        return jnp.argsort(
            -jnp.stack([each.distance_cm(from_cm) for each in self.solids.obstacles])
        )

    def _enclosed(self, from_cm: Array, rays: Rays, blur_rad: float) -> Luminance:
        # Each ray's view of the plane that it meets, turned so that the plane is a floor.
        reach_cm = jnp.where(rays[2] < 0, from_cm[2] / jnp.maximum(-rays[2], 1e-6), jnp.inf)
        wall_cm, eyes, ways = jnp.full_like(reach_cm, 1e6), from_cm[:, None], rays
        for axis, at in self.solids.planes:
            towards, gap_cm = np.sign(at) * rays[axis], jnp.abs(at - from_cm[axis])
            own_cm = jnp.where(towards > 1e-6, gap_cm / jnp.maximum(towards, 1e-6), jnp.inf)
            along, nearer = np.delete(np.arange(3), axis), (own_cm < reach_cm)[None]
            eyes = jnp.where(nearer, jnp.append(from_cm[along], gap_cm)[:, None], eyes)
            ways = jnp.where(nearer, jnp.vstack([rays[along], -towards]), ways)
            reach_cm = jnp.minimum(reach_cm, own_cm)
            wall_cm = wall_cm if axis == 2 else jnp.minimum(wall_cm, own_cm)
        light = self.room.luminance(eyes, ways, blur_rad)
        if self.solids.half_size_cm is None:
            return light
        level = jnp.hypot(rays[0], rays[1]) + 1e-6
        top_cm = jnp.inf if self.solids.ceiling_cm is None else self.solids.ceiling_cm - from_cm[2]
        slopes = rays[2] / level, top_cm / (wall_cm * level), -from_cm[2] / (wall_cm * level)
        return light * (1 + (self.solids.wall_luminance / GREY - 1) * _between(*slopes, blur_rad))


def _edge(inside: Array) -> Array:
    """The fraction of a Gaussian field that is covered, this many deviations inside an edge."""
    return (1 + jax.lax.erf(inside * 0.5**0.5)) / 2


def _covered(obstacle: Obstacle, from_cm: Array, rays: Rays, blur_rad: float) -> Array:
    """The fraction of each ray's field that an obstacle covers."""
    x, y, z = jnp.array(obstacle.centre_cm) - from_cm
    radius_cm = obstacle.radius_cm
    if obstacle.height_cm is None:
        distance_cm = jnp.maximum(jnp.sqrt(x * x + y * y + z * z), radius_cm)
        cosines = (x * rays[0] + y * rays[1] + z * rays[2]) / distance_cm
        return _stripe(
            jnp.arcsin(radius_cm / distance_cm), jnp.arccos(cosines.clip(-1, 1)), blur_rad
        )
    # Seen from above, the ray passes the axis at `aside_cm`, after going `along_cm`.
    level, distance_cm = jnp.hypot(rays[0], rays[1]) + 1e-6, jnp.hypot(x, y) + 1e-6
    along_cm, aside_cm = (x * rays[0] + y * rays[1]) / level, (x * rays[1] - y * rays[0]) / level
    half_rad = jnp.arcsin(jnp.minimum(radius_cm / distance_cm, 1))
    between = _stripe(half_rad, jnp.abs(jnp.arctan2(aside_cm, along_cm)), blur_rad / level)
    chord_cm = jnp.sqrt(jnp.maximum(radius_cm**2 - aside_cm**2, 0))
    gap_cm = jnp.maximum(distance_cm - radius_cm, 1e-6)
    near_cm, far_cm = (jnp.maximum(along_cm + x, gap_cm) for x in (-chord_cm, chord_cm))
    top_cm, slope = z + obstacle.height_cm / 2, rays[2] / level
    top = top_cm / jnp.where(top_cm > 0, near_cm, far_cm)
    over = distance_cm < radius_cm  # From there it lies all round, and straight down too.
    below = _edge((jnp.arctan(top) - jnp.arctan(slope)) / blur_rad)
    return jnp.where(over, below, between * _between(slope, top, -from_cm[2] / near_cm, blur_rad))


def _between(slope: Array, top: Array, foot: Array, blur_rad: float) -> Array:
    """The fraction of the field of a ray of this slope that lies between two other slopes."""
    top, foot = (_edge((jnp.arctan(x) - jnp.arctan(slope)) / blur_rad) for x in (top, foot))
    return top - foot


def _stripe(half_rad: Array, apart_rad: Array, blur_rad: ArrayLike) -> Array:
    return _edge((half_rad - apart_rad) / blur_rad) - _edge((-half_rad - apart_rad) / blur_rad)
