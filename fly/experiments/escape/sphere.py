"""A sphere on a collision course with a cruising fly. A hit is counted; it exerts no force."""

import jax.numpy as jnp
from jaxtyping import Array, Float

from fly.loop import Time, World
from fly.scene import Point, RoundObject, Scene

RADIUS_CM = 1.0
START_CM = 12.0
FOLLOW_THROUGH_S = 0.4


class Sphere(World[Scene]):
    start_cm: Point
    velocity_cm_s: Point
    # At this time its centre meets the head of a fly that flies straight on.
    arrival_s: Float[Array, ""]

    @classmethod
    def aimed_at(
        cls, head_cm: Point, cruise_cm_s: Point, azimuth_rad: Array, speed_cm_s: Array
    ) -> "Sphere":
        """A sphere that starts at the head's height and approaches it at a constant bearing.

        The sphere must be faster than the fly.
        """
        outward = jnp.array([jnp.cos(azimuth_rad), jnp.sin(azimuth_rad), 0.0])
        toward_cm_s = cruise_cm_s @ outward
        spare = speed_cm_s**2 - cruise_cm_s @ cruise_cm_s + toward_cm_s**2
        closing_cm_s = toward_cm_s + jnp.sqrt(spare)
        velocity_cm_s = cruise_cm_s - closing_cm_s * outward
        return cls(head_cm + START_CM * outward, velocity_cm_s, START_CM / closing_cm_s)

    def centre_cm(self, time_s: Float[Array, ""]) -> Point:
        return self.start_cm + time_s * self.velocity_cm_s

    @property
    def duration_s(self) -> Time:
        return self.arrival_s + FOLLOW_THROUGH_S

    def scene(self, time_s: Time) -> Scene:
        return Scene((RoundObject(self.centre_cm(time_s), RADIUS_CM),))

    def clearance_cm(
        self, from_s: Float[Array, ""], from_cm: Point, to_s: Float[Array, ""], to_cm: Point
    ) -> Float[Array, ""]:
        """The least distance between the sphere's surface and a point over an interval of time.

        The point moves in a straight line. The distance is negative inside the sphere.
        """
        first = from_cm - self.centre_cm(from_s)
        change = to_cm - self.centre_cm(to_s) - first
        nearest = jnp.clip(-(first @ change) / jnp.maximum(change @ change, 1e-18), 0, 1)
        return jnp.linalg.norm(first + nearest * change) - RADIUS_CM
