"""The pose in which a standing fly comes to rest, found without simulating how it gets there.

MuJoCo's soft contacts let a foot creep for as long as any force pushes it along the floor. So in
the end the floor only pushes upward, and the servos, the springs and gravity balance that.
"""

import copy
from typing import Any

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
import scipy.optimize
from jaxtyping import Array
from numpy.typing import NDArray

from fly.base.backend import fly_rows, host_call
from fly.body.model import loaded
from fly.body.rig import LEGS

ROUNDS = 7  # Each round leaves a third of the error, or less.
# The free joint has no stiffness, so it is given a little here, in dyn / cm and dyn cm / rad. That
# limits how far it moves in one round, and has no effect once it has stopped moving.
_ROOT_STIFFNESS = np.repeat([1.0, 0.005], 3)


class Statics:
    """Finds the resting poses of a batch, from inside `jit` and `vmap`."""

    def __init__(self, model: mujoco.MjModel) -> None:
        self._model = model
        self._feet = np.array([model.geom(f"foot_{leg}").id for leg in LEGS])
        self._softness = _softness(model, self._feet)
        self._stiffness = np.append(_ROOT_STIFFNESS, model.jnt_stiffness[1:])
        servo_dofs = model.jnt_dofadr[model.actuator_trnid[:, 0]]
        np.subtract.at(self._stiffness, servo_dofs, model.actuator_biasprm[:, 1])

    def __call__(self, qpos: Array, load: Array, ctrl: Array, active: Array) -> Array:
        """Return the resting pose for an upright `qpos`. An inactive fly keeps its `qpos`."""
        result = jax.ShapeDtypeStruct(qpos.shape, jnp.float32)
        return host_call(self._settle, result)(qpos, load, ctrl, active)

    def _settle(self, *buffers: Any) -> None:
        settled, qpos, load, ctrl, active = fly_rows(buffers[-1], buffers)
        model = copy.copy(self._model)
        model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_CONSTRAINT
        data, settled[:] = mujoco.MjData(model), qpos
        for fly in np.flatnonzero(active):
            for field, values in loaded(self._model, np.float64(load[fly])).items():
                getattr(model, field)[:] = values
            data.qpos, data.ctrl = qpos[fly], ctrl[fly]
            for _ in range(ROUNDS):
                mujoco.mj_integratePos(model, data.qpos, self._move(model, data), 1)
            settled[fly] = data.qpos

    def _move(self, model: mujoco.MjModel, data: mujoco.MjData) -> NDArray:
        """The move to the pose of least energy, linearised here, on a floor that only pushes."""
        mujoco.mj_forward(model, data)
        jacobians, feet_cm = np.zeros((len(LEGS), 3, model.nv)), data.geom_xpos[self._feet, 2]
        for jacobian, foot in zip(jacobians, self._feet, strict=True):
            mujoco.mj_jacGeom(model, data, jacobian, None, foot)
        rises, free_move = jacobians[:, 2], data.qfrc_smooth / self._stiffness
        gaps_cm = feet_cm - model.geom_size[self._feet, 0] + rises @ free_move
        # Finding it is a non-negative least-squares problem in the forces on the feet.
        yields = rises / self._stiffness
        root = np.linalg.cholesky(yields @ rises.T + np.diag(self._softness))
        forces = scipy.optimize.nnls(root.T, np.linalg.solve(root, -gaps_cm))[0]
        return free_move + forces @ yields


def _softness(model: mujoco.MjModel, feet: NDArray) -> NDArray:
    """How far each foot sinks per dyn, from MuJoCo's manual (Modeling, Solver parameters)."""
    (time_s, _), (impedance, greatest, *_) = model.pair_solref[0], model.pair_solimp[0]
    friction = model.pair_friction[0, 0]
    # The four edges of the friction pyramid share the force.
    edges = 2 * friction**2 * (1 + friction**2) / 4
    inverse_mass = edges * model.body_invweight0[model.geom_bodyid[feet], 0]
    return inverse_mass * (1 - impedance) * (greatest * time_s / impedance) ** 2
