"""Reading descending neurons: whether, when and which way to take off."""

import math
from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Bool, Float, Int

from fly import clock
from fly.connectome import Connectome, select
from fly.connectome.roles import has_role, sides_of
from fly.errors import require_range
from fly.motor.takeoff import Command

FAST, SLOW = 0, 1
Rates = Float[Array, "pathway=2 side=2"]


@dataclass(frozen=True)
class EscapeConfig:
    """The thresholds are those of "A Fly's Day", second version; the turn is our own."""

    filter_ms: float = 50.0
    fast_hz: float = 30.0  # either giant fiber above this: an urgent takeoff
    slow_hz: float = 60.0  # the mean of one side's other escape neurons above this: a calm one
    turn_deg: float = 90.0  # away from the side that fires, if only one does

    def __post_init__(self) -> None:
        for name in ("filter_ms", "fast_hz", "slow_hz"):
            require_range(f"readout.{name}", getattr(self, name), 0.001, 1_000_000)
        require_range("readout.turn_deg", self.turn_deg, -180, 180)


class EscapeReadout(struct.PyTreeNode):
    """Watches the role `escape`. Those of its cells that are `giant_fiber` are the fast pathway."""

    neurons: Int[Array, " watched"]
    shares: Float[Array, "pathway side watched"]  # each neuron's weight in its group's mean
    config: EscapeConfig = struct.field(pytree_node=False)

    @classmethod
    def build(cls, connectome: Connectome, config: EscapeConfig) -> "EscapeReadout":
        neurons = select(connectome, "role:escape")
        pathways = np.where(has_role(connectome, neurons, "giant_fiber"), FAST, SLOW)
        members = np.zeros((2, 2, len(neurons)))
        members[pathways, sides_of(connectome, neurons, "escape"), range(len(neurons))] = 1
        shares = members / np.maximum(members.sum(axis=-1, keepdims=True), 1)
        return cls(jnp.asarray(neurons), jnp.asarray(shares), config)

    def init(self) -> Rates:
        return jnp.zeros((2, 2))

    def update(self, rates_hz: Rates, spikes: Int[Array, " watched"]) -> Rates:
        """Each group's mean rate, filtered exponentially."""
        now_hz = self.shares @ spikes / clock.TICK_S
        return now_hz + (rates_hz - now_hz) * math.exp(-clock.TICK_MS / self.config.filter_ms)

    def decide(self, rates_hz: Rates) -> tuple[Bool[Array, ""], Command]:
        """Whether to go, and how. When both sides fire alike, the way is straight ahead."""
        fast = rates_hz[FAST].max() > self.config.fast_hz
        slow = rates_hz[SLOW].max() > self.config.slow_hz
        left, right = rates_hz.sum(axis=0)
        away = (right - left) / jnp.maximum(right + left, 1e-9)
        return fast | slow, Command(math.radians(self.config.turn_deg) * away, fast * 1.0)
