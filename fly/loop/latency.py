"""The time that signals take from the senses to the brain, and from the brain to the decoder."""

from dataclasses import dataclass
from typing import Annotated

import jax.numpy as jnp
from jaxtyping import Array, Float

from fly import clock
from fly.errors import Checked, InputError, Range

MAX_LATENCY_US = 1_000_000


@dataclass(frozen=True)
class Latency(Checked, group="latency"):
    """The delays from the senses to their neurons, and from a spike to the readout."""

    sensory_us: Annotated[int, Range(0, MAX_LATENCY_US)] = 0
    motor_us: Annotated[int, Range(0, MAX_LATENCY_US)] = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, us in vars(self).items():
            if not isinstance(us, int) or us % clock.STEP_US:
                step = f"the {clock.STEP_US} us step"
                raise InputError(f"latency.{name} must be a multiple of {step}, not {us}.")

    @property
    def sensory_steps(self) -> int:
        return self.sensory_us // clock.STEP_US

    def no_input(
        self, shape: tuple[int, ...], tick_steps: int = clock.STEPS_PER_TICK
    ) -> Float[Array, "tick *input"]:
        """An empty sensory delay line, with a row for each tick whose input can be on its way."""
        return jnp.zeros((-(-self.sensory_steps // tick_steps), *shape))

    def no_spikes(self, neurons: int) -> Float[Array, "step neuron"]:
        """An empty motor delay line, with a row for each step of the delay."""
        return jnp.zeros((self.motor_us // clock.STEP_US, neurons))
