"""What every skill knows and leaves behind for the next."""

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
    """What a skill is asked for. Each reads the fields that it needs."""

    heading_rad: Scalar = _ZERO  # in the world
    speed_cm_s: Scalar = _ZERO  # along that heading; on foot, straight ahead
    climb_cm_s: Scalar = _ZERO
    turn_rad_s: Scalar = _ZERO  # on foot, to the left
    urgency: Scalar = _ZERO  # of a takeoff, from 0 to 1

    @property
    def course(self) -> Float[Array, "3"]:
        return jnp.array([jnp.cos(self.heading_rad), jnp.sin(self.heading_rad), 0.0])

    @property
    def velocity_cm_s(self) -> Float[Array, "3"]:
        """In the world's frame."""
        return (self.speed_cm_s * self.course).at[2].set(self.climb_cm_s)


class MotorState(struct.PyTreeNode):
    """A body under the control of one skill."""

    body: BodyState
    goal: Goal
    beat: Int[Array, ""]  # ticks since the skill began
    memory: Any  # the skill's own
    targets_rad: Float[Array, " joint"]  # the servos' last
    wings_open: Bool[Array, ""]  # beating at the end of the last tick
    stroke: Float[Array, "8"]  # the last one asked for
    stroke_error: Float[Array, "8"]  # what the wings add to it, unknown to the skill
    sensed: Feedback  # what the skill sees now: a tick old
    in_transit: Feedback  # what it will see next

    def flap(
        self, stroke: Float[Array, "8"], beating: Bool[ArrayLike, ""] = True
    ) -> tuple["MotorState", Float[Array, "step 6"]]:
        """The wings' targets for a tick. They take one tick to open or to fold."""
        beating = jnp.asarray(beating)
        made = (stroke + self.stroke_error) * beating
        targets = wing_targets(made, self.wings_open * 1.0, beating * 1.0)
        return self.replace(wings_open=beating, stroke=stroke * beating), targets
