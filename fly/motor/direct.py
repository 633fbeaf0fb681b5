"""A rig with no skills: the intent is a tick's targets."""

from typing import ClassVar

import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Float, PRNGKeyArray

from fly import clock
from fly.body import Body, BodyState, Motion
from fly.body.rig import LEG_JOINTS
from fly.body.variants import TETHER_HEIGHT_CM
from fly.motor.mover import PlainMover
from fly.motor.skill import Active, Targets, held
from fly.motor.wingbeat import FOLDED_RAD


class DirectState(struct.PyTreeNode):
    body: BodyState

    @property
    def felt(self) -> tuple[()]:
        return ()


def folded(legs_rad: Float[Array, "24"] | None = None) -> Targets:
    """With the wings folded, and the legs as given or else standing."""
    legs_rad = jnp.zeros(len(LEG_JOINTS)) if legs_rad is None else legs_rad
    return held(jnp.concatenate([FOLDED_RAD, legs_rad]))


class Direct(PlainMover):
    tick_steps: ClassVar[int] = clock.STEPS_PER_TICK

    body: Body = struct.field(pytree_node=False)

    @classmethod
    def of(cls, body: Body) -> "Direct":
        return cls(body.backend, None, body)

    @property
    def rig_body(self) -> Body:
        return self.body

    def digests(self) -> dict[str, str]:
        return {"rig": self.body.rig.digest()}

    def on_tether(self) -> DirectState:
        return DirectState(self.body.init(TETHER_HEIGHT_CM, folded()[0]))

    def step(
        self, state: DirectState, intent: Targets, key: PRNGKeyArray, active: Active
    ) -> tuple[DirectState, Motion]:
        if self.tap:
            self.tap("body", active, (state.body, intent))
        body, motion = self.body.advance(state.body, intent, active)
        return DirectState(body), motion
