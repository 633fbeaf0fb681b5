"""Replaying recorded ticks in C MuJoCo, to recover what happened at each of their steps."""

import operator
from typing import NamedTuple

import jax
import numpy as np
from numpy.typing import NDArray

from fly import clock
from fly.base.backend import core_count
from fly.body.body import Body
from fly.body.native import Rows
from fly.body.state import BodyState

_TICKS_AT_ONCE = 64


class Steps(NamedTuple):
    """What a replay found at each step."""

    qpos: NDArray  # as the step begins
    air_force: NDArray  # on the fly, in the world's frame
    sensors: NDArray  # for `Motion.from_sensors`


class Replayer:
    """Replays up to `size` ticks at once, which may be one fly's or those of several."""

    def __init__(self, body: Body, size: int) -> None:
        self._body, self._rows = body, Rows(body.model, size, min(size, core_count()))

    def __call__(self, starts: BodyState, targets_rad: NDArray) -> Steps:
        """The steps of each tick."""
        body, qpos = self._body, np.asarray(starts.qpos)
        self._rows.place(qpos, np.asarray(starts.qvel), np.asarray(starts.load))
        record = self._rows.batch.rollout(
            clock.STEPS_PER_TICK * body.substeps,
            body.ctrl(np.asarray(targets_rad)).repeat(body.substeps, axis=1),
            record=["qpos", "qfrc_fluid", "sensordata"],
            ids=np.arange(len(qpos)),
        )
        poses = np.hstack([qpos[:, None], record["qpos"][:, :-1]])
        found = poses, record["qfrc_fluid"][..., :3], record["sensordata"]
        return Steps(*(x[:, :: body.substeps] for x in found))


def steps_of(body: Body, starts: BodyState, targets_rad: NDArray) -> Steps:
    """All the steps in order. `starts` and `targets_rad` have a row for each tick."""
    replay, found = Replayer(body, _TICKS_AT_ONCE), []
    for first in range(0, len(targets_rad), _TICKS_AT_ONCE):
        ticks = operator.itemgetter(slice(first, first + _TICKS_AT_ONCE))
        found.append(replay(*jax.tree.map(ticks, (starts, targets_rad))))
    qpos, *others = (np.vstack(x).reshape(-1, x[0].shape[-1]) for x in zip(*found, strict=True))
    return Steps(qpos.astype("f4"), *others)
