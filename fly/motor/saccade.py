"""The saccade decoder turns a flying fly away from the side whose neurons fire more."""

import math
from dataclasses import dataclass
from typing import Annotated, Any

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from fly import clock
from fly.base.trees import choose
from fly.connectome import Connectome, required
from fly.errors import Checked, Range
from fly.motor.decoder import Decoder, Moved
from fly.motor.feedback import Feedback
from fly.motor.intent import Intent
from fly.motor.readout import Rates, Readout
from fly.motor.skills.flight import MAX_SPEED_CM_S


@dataclass(frozen=True)
class SaccadeConfig(Checked, group="saccade"):
    """The saccade decoder's parameters, all engineered."""

    neurons: Any = "role:saccade"  # a selector
    filter_ms: Annotated[float, Range(0.001, 1_000_000)] = 50.0
    # A saccade begins when the rates of the two sides differ by more than this.
    threshold_hz: Annotated[float, Range(0.001, 1_000_000)] = 15.0
    # The shortest time from one saccade to the next.
    pause_s: Annotated[float, Range(0.001, 1_000_000)] = 0.3
    turn_deg: Annotated[float, Range(-170, 170)] = 90.0
    speed_cm_s: Annotated[float, Range(0, MAX_SPEED_CM_S)] = 50.0  # after the turn
    rise_cm: Annotated[float, Range(0, 1000)] = 2.0


class Saccade(Decoder[Feedback, Intent, Array]):
    """A decoder of saccades, whose state counts down the ticks until it may turn the fly again."""

    threshold_hz: float
    pause_ticks: int
    turn_rad: float
    speed_cm_s: float
    rise_cm: float

    @classmethod
    def build(cls, connectome: Connectome, config: SaccadeConfig | None = None) -> "Saccade":
        """The decoder for the neurons that `config` selects in this connectome."""
        config = config or SaccadeConfig()
        neurons = required(connectome, config.neurons, "saccade.neurons")
        readout = Readout.of(connectome, {"saccade": neurons}, config.filter_ms)
        dodge = math.radians(config.turn_deg), config.speed_cm_s, config.rise_cm
        return cls(readout, config.threshold_hz, clock.ticks_covering(config.pause_s), *dodge)

    def init(self) -> Int[Array, ""]:
        return jnp.int32(0)

    def ready(self, state: Array, intent: Intent) -> Bool[Array, ""]:
        """Whether a saccade could begin now."""
        return (state == 0) & intent.airborne

    def choice(self, rates_hz: Rates) -> tuple[Bool[Array, ""], Float[Array, ""]]:
        """Whether the rates ask for a saccade, and its side, where 1 is left and -1 is right."""
        left, right = rates_hz[0]
        return jnp.abs(right - left) > self.threshold_hz, jnp.sign(right - left)

    def decode(
        self, state: Array, rates_hz: Rates, feedback: Feedback, intent: Intent
    ) -> tuple[Array, Intent, Moved]:
        return self.turned(state, intent, *self.choice(rates_hz))

    def turned(
        self, state: Array, intent: Intent, wanted: Array, side: Array
    ) -> tuple[Array, Intent, Moved]:
        """As `decode`, for a choice that has been made."""
        go = wanted & self.ready(state, intent)
        turn_rad = self.turn_rad * self.steering.turn(side)
        dodge = intent.replace(
            heading_rad=intent.heading_rad + turn_rad,
            speed_cm_s=self.speed_cm_s,
            height_cm=intent.height_cm + self.rise_cm,
        )
        wait = jnp.where(go, self.pause_ticks, state)
        return jnp.maximum(wait - 1, 0), choose(go, dodge, intent), go
