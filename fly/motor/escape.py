"""The escape reflex: whether, when and which way to take off."""

import math
from dataclasses import dataclass

import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Bool

from fly.connectome import Connectome, select
from fly.connectome.roles import has_role
from fly.errors import require_range
from fly.motor.feedback import Feedback
from fly.motor.intent import Intent
from fly.motor.readout import Rates, Readout, Steering
from fly.motor.takeoff import cruise_cm_s
from fly.trees import choose

FAST, SLOW = 0, 1


@dataclass(frozen=True)
class EscapeConfig:
    """The thresholds are those of "A Fly's Day", second version; the turn is our own."""

    filter_ms: float = 50.0
    fast_hz: float = 30.0  # either giant fiber above this: an urgent takeoff
    slow_hz: float = 60.0  # the mean of one side's other escape neurons above this: a calm one
    turn_deg: float = 90.0  # away from the side that fires, if only one does

    def __post_init__(self) -> None:
        for name in ("filter_ms", "fast_hz", "slow_hz"):
            require_range(f"escape.{name}", getattr(self, name), 0.001, 1_000_000)
        require_range("escape.turn_deg", self.turn_deg, -180, 180)


class Escape(struct.PyTreeNode):
    """Watches the role `escape`. Those of its cells that are `giant_fiber` are the fast pathway."""

    readout: Readout
    config: EscapeConfig = struct.field(pytree_node=False)

    @classmethod
    def build(cls, connectome: Connectome, config: EscapeConfig | None = None) -> "Escape":
        config, neurons = config or EscapeConfig(), select(connectome, "role:escape")
        fast = has_role(connectome, neurons, "giant_fiber")
        groups = {"giant fiber": neurons[fast], "other escape": neurons[~fast]}
        return cls(Readout.of(connectome, groups, config.filter_ms), config)

    def init(self) -> tuple[()]:
        return ()

    def react(
        self, memory: tuple[()], rates_hz: Rates, felt: Feedback, intent: Intent, steering: Steering
    ) -> tuple[tuple[()], Intent, Bool[Array, ""]]:
        """Only the first decision counts. When both sides fire alike, the way is straight ahead."""
        fast = rates_hz[FAST].max() > self.config.fast_hz
        slow = rates_hz[SLOW].max() > self.config.slow_hz
        go = (fast | slow) & ~jnp.asarray(intent.airborne)
        left, right = rates_hz.sum(axis=0)
        away = (right - left) / jnp.maximum(right + left, 1e-9)
        heading_rad = felt.heading_rad + math.radians(self.config.turn_deg) * steering.turn(away)
        leave = Intent(True, heading_rad, cruise_cm_s(fast * 1.0), urgency=fast * 1.0)
        return memory, choose(go, leave, intent), go
