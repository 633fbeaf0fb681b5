"""The neuron models that a closed loop can run."""

import abc
from typing import Any

from numpy.typing import NDArray

from fly.backend import resolve_backend
from fly.brain.lif import LIF
from fly.brain.treatments import Treatments


class OtherModel(abc.ABC):
    """A frozen config of a model other than `LIF`."""

    @abc.abstractmethod
    def brain(self, treatments: Treatments, watched: NDArray, backend: str, steps: int) -> Any:
        """A pytree with the `size`, `bytes_per_fly`, `init_as` and `advance` of a `Brain`.

        A tick has so many `steps`.
        """


Model = LIF | OtherModel


def brain_for(
    neuron: Model, treatments: Treatments, watched: NDArray | None, kernel: str, tick_steps: int
) -> Any:
    if isinstance(neuron, LIF):
        return treatments.make_brain(watched, neuron, kernel)
    if watched is None:
        raise ValueError("A census needs spiking neurons.")
    return neuron.brain(treatments, watched, resolve_backend(kernel), tick_steps)
