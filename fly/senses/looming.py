"""The eye: a nearing object drives the looming neurons of the side that sees it.

No spike rates have been measured for these cells, so every gain is engineered.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Bool, Float, Int

from fly import clock
from fly.body import BodyState
from fly.brain.poisson import MAX_RATE_HZ
from fly.connectome import Connectome, select
from fly.connectome.roles import has_role, sided, sides_of
from fly.errors import require_range
from fly.parts import Input, World


@dataclass(frozen=True)
class EyeConfig:
    """The defaults are those of "A Fly's Day", second version (elichen.github.io/fly-brain)."""

    max_rate_hz: float = 100.0
    full_growth_rad_s: float = 2.0  # where growth-tuned cells reach the top rate
    size_gain: float = 1.0  # the top rate of size-tuned cells, as a share of that
    best_size_deg: float = 60.0  # size-tuned cells follow a Gaussian of the size...
    size_sd_deg: float = 15.0
    min_growth_rad_s: float = 0.2  # ...while it grows faster than this
    overlap_rad: float = 0.25  # how far each eye sees past straight ahead
    rear_limit_rad: float = 2.5
    overhead_ratio: float = 0.6  # both eyes see where horizontal distance / height is less

    def __post_init__(self) -> None:
        require_range("eye.max_rate_hz", self.max_rate_hz, 0, MAX_RATE_HZ)
        require_range("eye.size_gain", self.size_gain, 0, 1)
        for name in ("full_growth_rad_s", "best_size_deg", "size_sd_deg"):
            require_range(f"eye.{name}", getattr(self, name), 0.001, 1000)
        for name in ("min_growth_rad_s", "overlap_rad", "rear_limit_rad", "overhead_ratio"):
            require_range(f"eye.{name}", getattr(self, name), 0, 1000)


class Sight(struct.PyTreeNode):
    """A round object in the world."""

    centre_cm: Float[Array, "3"]
    radius_cm: Float[Array, ""] | float
    is_disc: bool = struct.field(pytree_node=False, default=False)  # for pictures; else a sphere

    def size_rad(self, from_cm: Float[Array, "3"]) -> Float[Array, ""]:
        distance_cm = jnp.linalg.norm(self.centre_cm - from_cm)
        return 2 * jnp.arctan(self.radius_cm / jnp.maximum(distance_cm, self.radius_cm))


class Eye(struct.PyTreeNode):
    """Drives the role `looming`. Those of its cells that are also `looming_size` follow size."""

    tunings: ClassVar = "growth", "size"

    neurons: Int[Array, " driven"]
    sides: Int[Array, " driven"]  # 0 left, 1 right
    size_tuned: Bool[Array, " driven"]
    config: EyeConfig = struct.field(pytree_node=False)

    @classmethod
    def build(cls, connectome: Connectome, config: EyeConfig) -> "Eye":
        neurons = sided(connectome, select(connectome, "role:looming"), "the role looming")
        sides = sides_of(connectome, neurons, "the role looming")
        size_tuned = has_role(connectome, neurons, "looming_size")
        return cls(jnp.asarray(neurons), jnp.asarray(sides), jnp.asarray(size_tuned), config)

    @property
    def sensory(self) -> Int[Array, " driven"]:
        return self.neurons

    def look(
        self, last_size_rad: Float[Array, ""], sight: Sight, body: BodyState
    ) -> tuple[Float[Array, ""], Input]:
        """The object's size now, and from its growth since the last look, the neurons' rates."""
        config = self.config
        size_rad = sight.size_rad(body.position_cm)
        growth_rad_s = (size_rad - last_size_rad) / clock.TICK_S
        by_growth = jnp.clip(growth_rad_s / config.full_growth_rad_s, 0, 1)
        off_best = (jnp.degrees(size_rad) - config.best_size_deg) / config.size_sd_deg
        by_size = (
            config.size_gain
            * jnp.exp(-(off_best**2) / 2)
            * (growth_rad_s > config.min_growth_rad_s)
        )
        seen = self._in_view(sight.centre_cm - body.position_cm, body.heading_rad)
        return size_rad, config.max_rate_hz * jnp.outer(jnp.array([by_growth, by_size]), seen)

    def spread(self, input_hz: Input) -> Float[Array, " driven"]:
        return input_hz[self.size_tuned.astype(int), self.sides]

    def _in_view(self, offset_cm: Float[Array, "3"], heading_rad: Array) -> Bool[Array, "2"]:
        x, y, z = offset_cm
        azimuth = (jnp.arctan2(y, x) - heading_rad + jnp.pi) % (2 * jnp.pi) - jnp.pi
        outward = jnp.array([azimuth, -azimuth])
        beside = (outward > -self.config.overlap_rad) & (outward <= self.config.rear_limit_rad)
        return beside | (jnp.hypot(x, y) < self.config.overhead_ratio * z)


class Looming(World):
    """One object on a set path. The state is its size when the eye last looked."""

    def __init__(self, eye: Eye, sight_at: Callable[[Float[Array, ""]], Sight]) -> None:
        self._eye, self._sight_at = eye, sight_at

    def begin(self, body: BodyState) -> Float[Array, ""]:
        return self._sight_at(jnp.float32(0)).size_rad(body.position_cm)

    def sense(self, state: Array, body: BodyState, felt: Any, tick: Array) -> tuple[Array, Input]:
        return self._eye.look(state, self.shown(state, tick), body)

    def shown(self, state: Array, tick: Array) -> Sight:
        return self._sight_at(tick * clock.TICK_S)
