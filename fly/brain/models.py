"""The neuron models that a closed loop can run."""

import abc
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fly.backend import resolve_backend
from fly.brain.compiled_interventions import CompiledInterventions
from fly.brain.lif import LIF


class OtherModel(abc.ABC):
    """The base class for the frozen config of any neuron model other than `LIF`."""

    @abc.abstractmethod
    def brain(
        self, compiled: CompiledInterventions, watched: NDArray, backend: str, steps: int
    ) -> Any:
        """Build a pytree with the `size`, `bytes_per_fly`, `init_as` and `advance` of a `Brain`.

        `steps` is the number of clock steps in one tick.
        """


Model = LIF | OtherModel


def brain_for(
    neuron: Model,
    compiled: CompiledInterventions,
    watched: NDArray | None,
    kernel: str,
    tick_steps: int,
    slots: int = 0,
) -> Any:
    if isinstance(neuron, LIF):
        return compiled.make_brain(watched, neuron, kernel, slots)
    watched = np.arange(compiled.connectome.size) if watched is None else watched
    return neuron.brain(compiled, watched, resolve_backend(kernel), tick_steps)
