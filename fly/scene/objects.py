"""The objects that a fly can see."""

import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Float

Point = Float[Array, "3"]


class RoundObject(struct.PyTreeNode):
    """A sphere or a disc. The two differ only in how a video draws them."""

    centre_cm: Point
    radius_cm: Float[Array, ""] | float
    is_disc: bool = struct.field(pytree_node=False, default=False)

    def size_rad(self, from_cm: Point) -> Float[Array, ""]:
        """The angle that the object covers when it is seen from a point."""
        distance_cm = jnp.linalg.norm(self.centre_cm - from_cm)
        return 2 * jnp.arctan(self.radius_cm / jnp.maximum(distance_cm, self.radius_cm))


class Scene(struct.PyTreeNode):
    """What there is to see at one moment. A subclass can add fields for other senses.

    The number of objects is the same throughout a trial. To hide one, give it a tiny radius.
    """

    objects: tuple[RoundObject, ...]
