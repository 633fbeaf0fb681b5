"""The decoder of a fly that goes straight on until its neurons make it escape or turn."""

from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Int, PRNGKeyArray

from fly import clock
from fly.base.trees import choose
from fly.motor import AnyEscape, Decoder, Intent, Moved, Rates, Readout, Saccade, Scalar
from fly.motor.feedback import Proprioception
from fly.motor.skills import walking

DODGE_TICKS = clock.ticks_covering(0.15)  # After this the fly resumes its speed and its height.
# A walker turns left on the spot for this long after a touch.
TOUCH_TICKS = clock.ticks_covering(0.2)


class Roaming(struct.PyTreeNode):
    ticks: Int[Array, ""]
    saccade: Int[Array, ""]  # the state of the saccade decoder
    dodging: Int[Array, ""]  # the ticks that are left of a dodge,
    turning: Int[Array, ""]  # and of a walker's turn


class Roamer(Decoder[Proprioception, Intent, Roaming]):
    """It knows when its body touches something, but not where anything is.

    A walker that escapes flies on. A flier that has fallen takes off the way that it then faces.
    """

    escape: AnyEscape
    saccade: Saccade
    flying_cm_s: Scalar
    walking_cm_s: Scalar
    height_cm: Scalar
    # Above 0, saccades come at this mean rate and to random sides, and from no neuron.
    random_per_s: Scalar = np.float32(0)
    key: PRNGKeyArray | None = None

    @classmethod
    def of(cls, escape: AnyEscape, saccade: Saccade, *course: Any) -> Self:
        return cls(Readout.joined(escape.readout, saccade.readout), escape, saccade, *course)

    def init(self) -> Roaming:
        return Roaming(*[jnp.int32(0)] * 4)

    def decode(
        self, state: Roaming, rates_hz: Rates, feedback: Proprioception, intent: Intent
    ) -> tuple[Roaming, Intent, Moved]:
        escape_hz, saccade_hz = jnp.split(rates_hz, [len(self.escape.readout.names)])
        _, away, jumps = self.escape.decode((), escape_hz, feedback, intent)
        wanted, side = self.saccade.choice(saccade_hz)
        if self.key is not None:
            when, which = jax.random.uniform(jax.random.fold_in(self.key, state.ticks), (2,))
            drawn = when < self.random_per_s * clock.TICK_S, jnp.sign(which - 0.5)
            wanted, side = choose(self.random_per_s > 0, drawn, (wanted, side))
        beating = feedback.strokes.any()
        wait, aside, dodges = self.saccade.turned(state.saccade, intent, wanted & beating, side)
        dodging = jnp.where(jumps | dodges, DODGE_TICKS, jnp.maximum(state.dodging - 1, 0))
        turning = jnp.where(feedback.body_contact, TOUCH_TICKS, jnp.maximum(state.turning - 1, 0))
        onward = Intent(
            airborne=intent.airborne,
            heading_rad=jnp.where(beating, intent.heading_rad, feedback.heading_rad),
            speed_cm_s=jnp.where(
                intent.airborne, self.flying_cm_s, self.walking_cm_s * (turning == 0)
            ),
            turn_rad_s=(turning > 0) * walking.MAX_TURN_RAD_S,
            height_cm=self.height_cm,
        )
        intent = choose(dodging > 0, choose(dodges, aside, away), onward)
        return Roaming(state.ticks + 1, wait, dodging, turning), intent, jumps | dodges
