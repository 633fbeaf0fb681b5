"""The state that every skill reads, and leaves behind for the next skill."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from fly.body import BodyState
from fly.motor.feedback import Feedback
from fly.motor.wingbeat import wing_targets

Scalar = Any  # a Python or NumPy number, or an array with no axes
_ZERO = np.float32(0)


class Goal(struct.PyTreeNode):
    """What a skill is asked to do. Each skill reads only the fields that it needs."""

    heading_rad: Scalar = _ZERO  # in the world's frame
    speed_cm_s: Scalar = _ZERO  # along that heading in the air, and straight ahead on foot
    climb_cm_s: Scalar = _ZERO
    turn_rad_s: Scalar = _ZERO  # the rate of turn on foot, positive to the left
    urgency: Scalar = _ZERO  # the urgency of a takeoff, from 0 to 1

    @property
    def course(self) -> Float[Array, "3"]:
        """The horizontal unit vector along the heading, in the world's frame."""
        x, y = jnp.cos(self.heading_rad), jnp.sin(self.heading_rad)
        return jnp.stack([x, y, jnp.zeros_like(x)], axis=-1)

    @property
    def velocity_cm_s(self) -> Float[Array, "3"]:
        """The wanted velocity, in the world's frame."""
        return (
            (jnp.asarray(self.speed_cm_s)[..., None] * self.course).at[..., 2].set(self.climb_cm_s)
        )


class MotorState(struct.PyTreeNode):
    """A body under the control of one skill."""

    body: BodyState
    goal: Goal
    beat: Int[Array, ""]  # ticks since the skill began
    memory: Any  # whatever the skill keeps from tick to tick
    targets_rad: Float[Array, " joint"]  # the last targets that the servos were given
    wings_open: Bool[Array, ""]  # whether the wings were beating at the end of the last tick
    stroke: Float[Array, "8"]  # the parameters of the last wing stroke that was asked for
    stroke_error: Float[Array, "8"]  # an error added to each stroke, unknown to the skill
    sensed: Feedback  # what the skill senses now, which is one tick old
    in_transit: Feedback  # what it will sense in the next tick

    def flap(
        self, stroke: Float[Array, "8"], beating: Bool[ArrayLike, ""] = True
    ) -> tuple["MotorState", Float[Array, "step 6"]]:
        """The new state and the wings' targets for a tick. Opening or folding takes one tick."""
        beating = jnp.asarray(beating)
        made = (stroke + self.stroke_error) * beating
        targets = wing_targets(made, self.wings_open * 1.0, beating * 1.0)
        return self.replace(wings_open=beating, stroke=stroke * beating), targets
