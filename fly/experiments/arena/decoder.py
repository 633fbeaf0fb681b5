"""The arena's motor side: three populations' rates push a point."""

from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

import jax.numpy as jnp
from jaxtyping import PRNGKeyArray

from fly import clock
from fly.connectome import Connectome, required
from fly.errors import Checked, Range
from fly.experiments.arena.world import STEP_S, PointState, Thrust
from fly.motor import Active, Controller, Decoder, Moved, Rates, Readout


@dataclass(frozen=True)
class Motors(Checked, group="motors"):
    """The selectors of the three motor populations, and the activity at which each takes effect."""

    jump: Any = "role:jump"
    power: Any = "role:wing_power"
    turn: Any = "role:wing_turn"
    jump_at: Annotated[float, Range(1e-9, 1000)] = 0.008
    power_scale: Annotated[float, Range(1e-9, 1000)] = 0.018
    turn_scale: Annotated[float, Range(1e-9, 1000)] = 0.008

    def selectors(self) -> dict[str, Any]:
        return {"jump": self.jump, "power": self.power, "turn": self.turn}


class ThrustDecoder(Decoder[object, Thrust, tuple]):
    """Turns the rates of the jump, power and turn populations into a thrust.

    More activity on the right turns the point to the left. Each new command to jump counts as one
    of the decoder's moves.
    """

    scales: tuple[float, float, float]

    @classmethod
    def build(cls, circuit: Connectome, motors: Motors) -> "ThrustDecoder":
        groups = {k: required(circuit, x, f"motors.{k}") for k, x in motors.selectors().items()}
        scales = motors.jump_at, motors.power_scale, motors.turn_scale
        return cls(Readout.of(circuit, groups, filter_ms=0), scales)

    def decode(
        self, state: tuple, rates_hz: Rates, feedback: object, intent: Thrust
    ) -> tuple[tuple, Thrust, Moved]:
        gains = 1 / jnp.array(self.scales)
        jump, power, _ = self.readout.pooled(rates_hz) * gains
        left, right = rates_hz[2] * gains[2]
        thrust = Thrust(jnp.tanh(power), self.steering.turn(jnp.tanh(right - left)), jump >= 1)
        return state, thrust, (jump >= 1) & ~jnp.asarray(intent.jump)


class PointController(Controller[PointState, PointState, Thrust]):
    tick_steps: ClassVar[int] = round(STEP_S / clock.STEP_S)

    def step(
        self, state: PointState, intent: Thrust, key: PRNGKeyArray, active: Active
    ) -> tuple[PointState, None]:
        return state.after(intent), None
