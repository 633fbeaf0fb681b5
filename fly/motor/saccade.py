"""The saccade reflex: in the air, a turn away from the side whose descending neurons fire more."""

import dataclasses
import math
from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Bool, Int

from fly import clock
from fly.connectome import Connectome
from fly.connectome.selectors import required
from fly.errors import require_range
from fly.motor.feedback import Feedback
from fly.motor.flight import MAX_SPEED_CM_S
from fly.motor.intent import Intent
from fly.motor.readout import Rates, Readout, Steering
from fly.trees import choose


@dataclass(frozen=True)
class SaccadeConfig:
    """The trigger is that of "A Fly's Day"; the burst of speed and the climb are our own."""

    neurons: Any = "role:saccade"  # a selector
    filter_ms: float = 50.0
    threshold_hz: float = 60.0  # of the difference between the sides
    pause_s: float = 0.3  # at least, from one saccade to the next
    turn_deg: float = 90.0
    speed_cm_s: float = 50.0  # after the turn
    rise_cm: float = 2.0

    def __post_init__(self) -> None:
        for name in ("filter_ms", "threshold_hz", "pause_s"):
            require_range(f"saccade.{name}", getattr(self, name), 0.001, 1_000_000)
        require_range("saccade.turn_deg", self.turn_deg, -170, 170)
        require_range("saccade.speed_cm_s", self.speed_cm_s, 0, MAX_SPEED_CM_S)
        require_range("saccade.rise_cm", self.rise_cm, 0, 1000)


class Saccade(struct.PyTreeNode):
    """Remembers the ticks until it may fire again."""

    readout: Readout
    config: SaccadeConfig = struct.field(pytree_node=False)

    @classmethod
    def build(cls, connectome: Connectome, config: SaccadeConfig | None = None) -> "Saccade":
        config = config or SaccadeConfig()
        neurons = required(connectome, config.neurons, "saccade.neurons")
        readout = Readout.of(connectome, {"saccade": neurons}, config.filter_ms)
        # `jit` hashes the config, and a selector may be a list.
        return cls(readout, dataclasses.replace(config, neurons=None))

    def init(self) -> Int[Array, ""]:
        return jnp.int32(0)

    def react(
        self, wait: Array, rates_hz: Rates, felt: Feedback, intent: Intent, steering: Steering
    ) -> tuple[Array, Intent, Bool[Array, ""]]:
        config, (left, right) = self.config, rates_hz[0]
        go = (jnp.abs(right - left) > config.threshold_hz) & (wait == 0) & intent.airborne
        turn_rad = math.radians(config.turn_deg) * steering.turn(jnp.sign(right - left))
        dodge = intent.replace(
            heading_rad=intent.heading_rad + turn_rad,
            speed_cm_s=config.speed_cm_s,
            height_cm=intent.height_cm + config.rise_cm,
        )
        wait = jnp.where(go, clock.ticks_covering(config.pause_s), wait)
        return jnp.maximum(wait - 1, 0), choose(go, dodge, intent), go
