"""Replaying recorded ticks in C MuJoCo, to recover what happened at each of their steps."""

import numpy as np
from numpy.typing import NDArray

from fly import clock
from fly.backend import core_count
from fly.body.body import Body
from fly.body.native import Rows
from fly.body.state import BodyState

_TICKS_AT_ONCE = 64


def steps_of(body: Body, starts: BodyState, targets_rad: NDArray) -> tuple[NDArray, NDArray]:
    """Return `qpos` at the start of every step, and the air's force on the fly in the world frame.

    `starts` and `targets_rad` have a row for each tick.
    """
    rows = Rows(body.model, _TICKS_AT_ONCE, core_count())
    poses, forces = [], []
    for first in range(0, len(targets_rad), _TICKS_AT_ONCE):
        ticks = slice(first, first + _TICKS_AT_ONCE)
        qpos, qvel, load = (np.asarray(x[ticks]) for x in (starts.qpos, starts.qvel, starts.load))
        rows.place(qpos, qvel, load)
        ctrl = np.pad(targets_rad[ticks], ((0, 0), (0, 0), (body.spare_actuators, 0)))
        record = rows.batch.rollout(
            clock.STEPS_PER_TICK * body.substeps,
            ctrl.repeat(body.substeps, axis=1),
            record=["qpos", "qfrc_fluid"],
            ids=np.arange(len(qpos)),
        )
        poses.append(np.hstack([qpos[:, None], record["qpos"][:, :-1]])[:, :: body.substeps])
        forces.append(record["qfrc_fluid"][:, :: body.substeps, :3])
    return np.vstack(poses, dtype="f4").reshape(-1, body.model.nq), np.vstack(forces).reshape(-1, 3)
