"""Input events at set times, from a user's table."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fly import clock
from fly.connectome import Connectome
from fly.connectome.selectors import positions_in
from fly.connectome.sheet import read_sheet
from fly.errors import InputError


class Schedule(NamedTuple):
    """Input events in order of time. A driven neuron at rest fires one step after its event."""

    steps: NDArray[np.int64]
    neurons: NDArray[np.intp]

    @classmethod
    def empty(cls) -> "Schedule":
        return cls(np.zeros(0, np.int64), np.zeros(0, np.intp))

    @classmethod
    def read(cls, path: Path, connectome: Connectome) -> "Schedule":
        """From a table with the columns `neuron_id` and `time_ms`."""
        sheet = read_sheet(path)
        sheet.require("neuron_id", "time_ms")
        if not len(sheet.rows):
            raise InputError(f"{path} lists no spikes.")
        neurons = positions_in(connectome, sheet, "neuron_id")
        steps = sheet.numbers("time_ms") / clock.STEP_MS
        sheet.refuse(np.isnan(steps), "time_ms", "is blank")
        sheet.refuse((steps < 0) | (steps > 2**31), "time_ms", "is not from 0 to 59 hours")
        off_step = np.abs(steps - steps.round()) > 0.01  # allows times that were float32
        sheet.refuse(off_step, "time_ms", f"is not a multiple of the {clock.STEP_MS} ms step")
        order = np.argsort(steps)
        return cls(steps.round().astype(np.int64)[order], neurons[order])

    def events(self, driven: NDArray, first_step: int, steps: int) -> NDArray[np.int32] | None:
        """The count for each step and each of `driven`, which is sorted."""
        if not len(self.steps):
            return None
        piece = slice(*np.searchsorted(self.steps, [first_step, first_step + steps]))
        counts = np.zeros((steps, len(driven)), np.int32)
        places = np.searchsorted(driven, self.neurons[piece])
        np.add.at(counts, (self.steps[piece] - first_step, places), 1)
        return counts
