"""Where the bodies and the object are at any moment of a frame's tick."""

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from fly.body import Body, BodyState
from fly.body.replay import Replayer
from fly.live.frames import Frame, Subject

# At speed, the wings of a batch of up to this size are drawn in mid-beat. Those of a larger one
# are drawn as each beat begins, because replaying their physics would slow the flies down.
MAX_FLAPPING = 8


def headings_of(qpos: NDArray) -> NDArray:
    """Each body's heading in radians, as `heading_of` defines it."""
    left = Rotation.from_quat(qpos[:, 3:7], scalar_first=True).apply([0, 1, 0])
    return np.arctan2(-left[:, 0], left[:, 1])


def anchors_of(qpos: NDArray) -> NDArray:
    """The `anchors` of a frame, for bodies that began in these poses."""
    return np.column_stack([qpos[:, :2], headings_of(qpos)])


def between(frame: Frame, name: str, fraction: float) -> NDArray:
    """A value on the straight line from the tick's start to its end."""
    first, last = frame.values[name], frame.values[f"next_{name}"]
    return first + fraction * (last - first)


class Poses:
    """Gives the `qpos` of each body within a tick.

    A fly's tick is a whole wingbeat, so its physics is replayed. Other bodies are interpolated.
    """

    def __init__(self, subject: Subject) -> None:
        body, flies = subject.body, len(subject.groups)
        self._replay = Replayer(body, flies) if isinstance(body, Body) else None
        self._kept: tuple[tuple[int, bool], NDArray, NDArray] | None = None

    def at(self, frame: Frame, fraction: float, slowly: bool) -> NDArray:
        """Unless they are shown `slowly`, only the flies whose wings beat are replayed."""
        values = frame.values
        if "steps" in values:
            return values["steps"][:, int(fraction * values["steps"].shape[1])]
        qpos = between(frame, "qpos", fraction)
        if self._replay is None or not (slowly or len(qpos) <= MAX_FLAPPING):
            return qpos
        if self._kept is None or self._kept[0] != (frame.tick, slowly):
            chosen = values["stepped" if slowly else "flapping"] & ~values["diverged"]
            if not chosen.any():
                return qpos
            own = (values[name][chosen] for name in ("qpos", "qvel", "diverged", "load"))
            steps = self._replay(BodyState(*own), values["targets"][chosen])[0]  # type: ignore[arg-type]
            self._kept = (frame.tick, slowly), chosen, steps
        _, chosen, steps = self._kept
        qpos[chosen] = steps[:, int(fraction * steps.shape[1])]
        return qpos
