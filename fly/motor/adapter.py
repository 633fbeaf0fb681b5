"""The arena's motor side: three populations' rates push a point."""

from dataclasses import dataclass
from typing import Any, ClassVar

import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Bool, PRNGKeyArray

from fly import clock
from fly.connectome import Connectome
from fly.connectome.selectors import required
from fly.errors import require_range
from fly.motor.mover import PlainMover
from fly.motor.readout import Rates, Readout, Steering
from fly.motor.skill import Active
from fly.world.arena import STEP_S, Point, Thrust


@dataclass(frozen=True)
class Motors:
    """Selectors, and the activity at which each takes effect."""

    jump: Any = "role:jump"
    power: Any = "role:wing_power"
    turn: Any = "role:wing_turn"
    jump_at: float = 0.008
    power_scale: float = 0.018
    turn_scale: float = 0.008

    def __post_init__(self) -> None:
        for name in ("jump_at", "power_scale", "turn_scale"):
            require_range(f"motors.{name}", getattr(self, name), 1e-9, 1000)

    def selectors(self) -> dict[str, Any]:
        return {"jump": self.jump, "power": self.power, "turn": self.turn}


class Adapter(struct.PyTreeNode):
    """More activity on the right turns the point to the left. Its moves are commands to jump."""

    readout: Readout
    scales: tuple[float, float, float] = struct.field(pytree_node=False)

    @classmethod
    def build(cls, circuit: Connectome, motors: Motors) -> "Adapter":
        groups = {k: required(circuit, x, f"motors.{k}") for k, x in motors.selectors().items()}
        scales = motors.jump_at, motors.power_scale, motors.turn_scale
        return cls(Readout.of(circuit, groups, filter_ms=0), scales)

    def init(self) -> tuple[()]:
        return ()

    def react(
        self, memory: tuple[()], rates: Rates, felt: Any, intent: Thrust, steering: Steering
    ) -> tuple[tuple[()], Thrust, Bool[Array, ""]]:
        jump, power, _ = self.readout.pooled(rates) / jnp.array(self.scales)
        left, right = rates[2] / self.scales[2]
        thrust = Thrust(jnp.tanh(power), steering.turn(jnp.tanh(right - left)), jump >= 1)
        return memory, thrust, (jump >= 1) & ~jnp.asarray(intent.jump)


class PointMover(PlainMover):
    tick_steps: ClassVar[int] = round(STEP_S / clock.STEP_S)

    def step(
        self, state: Point, intent: Thrust, key: PRNGKeyArray, active: Active
    ) -> tuple[Point, None]:
        return state.after(intent), None
