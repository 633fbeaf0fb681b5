"""What the movers other than the pilot have in common."""

from typing import Self

from flax import struct

from fly.body import Body
from fly.tap import Tap


class PlainMover(struct.PyTreeNode):
    """A subclass has `tick_steps` and `step`. See `fly.parts.Mover`."""

    backend: str = struct.field(pytree_node=False)
    tap: Tap | None = struct.field(pytree_node=False)

    @property
    def rig_body(self) -> Body | None:
        return None

    def tapped(self, tap: Tap) -> Self:
        return self.replace(tap=tap)

    def digests(self) -> dict[str, str]:
        return {}
