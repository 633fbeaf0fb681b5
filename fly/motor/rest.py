"""When a standing fly needs no physics, and what wakes it."""

import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Bool, Float

from fly.body import BodyState, Motion
from fly.motor.state import MotorState
from fly.trees import choose

# In rad/s and cm/s. Creeping dies away over about 0.3 s, so a joint then has 0.003 rad to go.
REST_SPEED = 0.01
WAKE_LOAD = 0.001  # of the fly's own mass; a gut changes the load by far less than this in a tick


class Rest(struct.PyTreeNode):
    """How the last tick of physics left a body, and whether the coming tick can do without."""

    body: BodyState
    com_cm: Float[Array, "3"]
    holds: Bool[Array, ""]

    @classmethod
    def none(cls, body: BodyState) -> "Rest":
        """Of a body that has yet to be stepped. NaN equals no pose."""
        unknown = body.replace(qpos=jnp.full_like(body.qpos, jnp.nan))
        return cls(unknown, jnp.zeros(3), jnp.array(False))

    def judged(
        self, state: MotorState, targets: Float[Array, "step joint"], wake_load: float
    ) -> "Rest":
        """It holds while a fly stands still, its targets stay, and nothing moves or loads it."""
        body, feedback = state.body, state.in_transit
        stands = (feedback.feet_down.sum() >= 3) & ~feedback.body_contact
        still = jnp.abs(body.qvel).max() < REST_SPEED
        held = jnp.abs(targets - state.targets_rad[None]).max() < 1e-6
        left_alone = (body.qpos == self.body.qpos).all() & (body.qvel == self.body.qvel).all()
        as_heavy = jnp.abs(body.load - self.body.load) <= wake_load
        return self.replace(holds=stands & still & held & left_alone & as_heavy)

    def continued(self, motion: Motion, state: MotorState) -> Motion:
        """While it holds, the centre of mass and the feet stay where they were."""
        return motion.replace(
            com_cm=jnp.where(self.holds, self.com_cm[None], motion.com_cm),
            feet_down=motion.feet_down | (self.holds & state.in_transit.feet_down)[None],
        )

    def after(self, body: BodyState, motion: Motion) -> "Rest":
        return choose(self.holds, self, Rest(body, motion.com_cm[-1], self.holds))
