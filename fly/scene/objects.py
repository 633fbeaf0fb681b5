"""The objects that a fly can see."""

import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Float

from fly.body.solids import NO_SOLIDS, Solids
from fly.scene.backdrops import Backdrop

Point = Float[Array, "3"]


class RoundObject(struct.PyTreeNode):
    """A sphere, or a disc that is always seen face on. Only the compound eye sees its luminance."""

    centre_cm: Point
    radius_cm: Float[Array, ""] | float
    is_disc: bool = struct.field(pytree_node=False, default=False)
    luminance: Float[Array, ""] | float = struct.field(default=0.0, kw_only=True)  # 0 is black.

    def size_rad(self, from_cm: Point) -> Float[Array, ""]:
        """The angle that a disc of this radius covers, seen from a point, up to a right angle."""
        distance_cm = jnp.linalg.norm(self.centre_cm - from_cm)
        return 2 * jnp.arctan(self.radius_cm / jnp.maximum(distance_cm, self.radius_cm))


class Scene(struct.PyTreeNode):
    """What there is to see at one moment. A subclass can add fields for other senses.

    The number of objects is the same throughout a trial. To hide one, give it a tiny radius.
    Without a backdrop of its own, a scene is set in the room that the compound eye was built with.
    Its `solids` are only seen. A body hits those that it was made with.
    """

    objects: tuple[RoundObject, ...]
    backdrop: Backdrop | None = struct.field(default=None, kw_only=True)
    solids: Solids = struct.field(pytree_node=False, default=NO_SOLIDS, kw_only=True)
