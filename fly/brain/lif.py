"""The leaky integrate-and-fire neuron of Shiu et al. 2024."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fly import clock
from fly.errors import InputError, require_range

MAX_DELAY_STEPS = 32  # the XLA kernel keeps two delays of a neuron's spikes in 64 bits


@dataclass(frozen=True)
class LIF:
    """dv/dt = (g - v) / membrane_ms and dg/dt = -g / synapse_ms, in mV above rest.

    Each step integrates exactly, tests the threshold, delivers input, then resets v and g to 0.
    A neuron that fired is frozen and drops all input for `refractory_ms`; a driven neuron, for
    the step of its spike only.
    """

    membrane_ms: float = 20.0
    synapse_ms: float = 5.0
    threshold_mv: float = 7.0
    synapse_mv: float = 0.275  # added to g for each synapse
    input_mv: float = 68.75  # added to a driven neuron's v for each input event
    delay_ms: float = 1.8
    refractory_ms: float = 2.2

    def __post_init__(self) -> None:
        for name in ("membrane_ms", "synapse_ms", "threshold_mv", "refractory_ms"):
            require_range(f"neuron.{name}", getattr(self, name), 0.1, 10_000)
        for name in ("synapse_mv", "input_mv"):
            require_range(f"neuron.{name}", getattr(self, name), 0, 10_000)
        require_range("neuron.delay_ms", self.delay_ms, 0.1, MAX_DELAY_STEPS * clock.STEP_MS)
        for name in ("delay_ms", "refractory_ms"):
            clock.whole_steps(f"neuron.{name}", getattr(self, name))
        if self.synapse_ms >= self.membrane_ms:
            raise InputError("neuron.synapse_ms must be less than neuron.membrane_ms.")

    @property
    def delay_steps(self) -> int:
        return round(self.delay_ms / clock.STEP_MS)

    @property
    def refractory_steps(self) -> int:
        """From a spike to the first step that takes input again."""
        return round(self.refractory_ms / clock.STEP_MS)

    def decay(self, steps: ArrayLike) -> NDArray[np.float64]:
        """(a, b, c) on the last axis: with no input, `steps` later v is a v + b g and g is c g."""
        time_ms = np.asarray(steps) * clock.STEP_MS
        a, c = np.exp(-time_ms / self.membrane_ms), np.exp(-time_ms / self.synapse_ms)
        return np.stack([a, (a - c) * self.coupling, c], -1)

    @property
    def coupling(self) -> float:
        """The k for which v + k g decays with `membrane_ms` alone."""
        return self.synapse_ms / (self.membrane_ms - self.synapse_ms)

    @property
    def peak_gain(self) -> float:
        """The largest b of `decay`: the most that a unit of g ever adds to v."""
        ratio = self.synapse_ms / self.membrane_ms
        return ratio ** (1 / (1 - ratio))
