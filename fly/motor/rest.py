"""The rules for when a standing fly's physics can be skipped, and for what wakes the fly."""

import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Bool, Float

from fly.base.trees import choose
from fly.body import BodyState, Motion
from fly.motor.state import MotorState

# A fly is still when all its speeds, in rad/s and cm/s, are below this. Creeping dies away over
# about 0.3 s, so a joint at this speed has only 0.003 rad left to move.
REST_SPEED = 0.01
# A fraction of the fly's own mass. The gut changes the load by far less in one tick.
WAKE_LOAD = 0.001


class Rest(struct.PyTreeNode):
    """The body as the last tick of physics left it, and whether the next tick can skip physics."""

    body: BodyState
    com_cm: Float[Array, "3"]
    holds: Bool[Array, ""]

    @classmethod
    def none(cls, body: BodyState) -> "Rest":
        """The value for a body that has not been stepped. Its pose is NaN, so no pose equals it."""
        unknown = body.replace(qpos=jnp.full_like(body.qpos, jnp.nan))
        return cls(unknown, jnp.zeros(3), jnp.array(False))

    def judged(
        self, state: MotorState, targets: Float[Array, "step joint"], wake_load: float
    ) -> "Rest":
        """Decide whether the fly is at rest in the coming tick, and store that in `holds`.

        It is at rest while it stands still, its targets stay the same, and nothing moves it or
        changes its load.
        """
        body, feedback = state.body, state.in_transit
        stands = (feedback.feet_down.sum() >= 3) & ~feedback.body_contact
        still = jnp.abs(body.qvel).max() < REST_SPEED
        # Any muscles' commands follow the servos' targets, and are 0 at rest.
        last = jnp.pad(state.targets_rad, (0, targets.shape[1] - len(state.targets_rad)))
        held = jnp.abs(targets - last[None]).max() < 1e-6
        left_alone = (body.qpos == self.body.qpos).all() & (body.qvel == self.body.qvel).all()
        as_heavy = jnp.abs(body.load - self.body.load) <= wake_load
        return self.replace(holds=stands & still & held & left_alone & as_heavy)

    def continued(self, motion: Motion, state: MotorState) -> Motion:
        """The tick's motion. At rest, the centre of mass and the feet stay where they were."""
        return motion.replace(
            com_cm=jnp.where(self.holds, self.com_cm[None], motion.com_cm),
            feet_down=motion.feet_down | (self.holds & state.in_transit.feet_down)[None],
        )

    def after(self, body: BodyState, motion: Motion) -> "Rest":
        return choose(self.holds, self, Rest(body, motion.com_cm[-1], self.holds))
