"""A tripod gait, which turns a wanted motion and a phase into the legs' servo targets."""

import mujoco
import numpy as np
from jax import numpy as jnp
from jaxtyping import Array, Float

from fly import clock
from fly.body import LEG_JOINTS, LEGS, Rig
from fly.body.model import build_model

STRIDE_HZ = 16.0
PHASE_PER_TICK = 2 * np.pi * STRIDE_HZ * clock.TICK_S

# These have a value for the front, middle and hind leg of each side.
_TRIPODS = np.pi * np.array([0, 1, 0, 1, 0, 1])
_STRIDE_GAINS = np.tile([0.97, 1.07, 0.94], 2)
_LIFTS_CM = np.tile([0.003, 0.048, 0.024], 2)
_STANCES_CM = np.tile([0.003, -0.020, -0.012], 2)
_TURN_GAIN, _LIFT_LAG_RAD = 1.1, 0.11
_INVERSE_DAMPING_CM = 0.01


class Gait:
    """A gait that moves the feet about the standing pose, by each leg's inverse Jacobian there."""

    def __init__(self, rig: Rig) -> None:
        model = build_model(rig)
        data = mujoco.MjData(model)
        mujoco.mj_forward(model, data)
        dofs = np.reshape([model.joint(name).dofadr[0] for name in LEG_JOINTS], (len(LEGS), -1))
        inverses, arms = [], []
        for leg, columns in zip(LEGS, dofs, strict=True):
            foot, jacobian = data.geom(f"foot_{leg}"), np.zeros((3, model.nv))
            mujoco.mj_jacGeom(model, data, jacobian, None, foot.id)
            own = jacobian[:, columns]
            inverses.append(own.T @ np.linalg.inv(own @ own.T + _INVERSE_DAMPING_CM**2 * np.eye(3)))
            arms.append(foot.xpos - data.subtree_com[1])
        self._inverses, self._arms_cm = np.array(inverses), np.array(arms)
        joints = [rig.joints[name] for name in LEG_JOINTS]
        self._lags_s = np.array([[joint.damping / joint.gain for joint in joints]])

    def targets(
        self, phase: Float[Array, ""], before: Float[Array, "10"], after: Float[Array, "10"]
    ) -> Float[Array, "step 24"]:
        """The legs' targets for a tick over which the drive goes from `before` to `after`.

        A drive holds the speeds ahead and to the left in cm/s, the turn in rad/s, the vigour from 0
        to 1 with which the feet are lifted, and an extra height in cm for each foot.
        """
        progress = np.linspace(0, 1, clock.STEPS_PER_TICK + 1)[:, None]
        drive = (1 - progress) * before[None] + progress * after[None]
        ahead, left, turn, vigour, extra_cm = jnp.split(drive, [1, 2, 3, 4], axis=1)
        phases = phase + (PHASE_PER_TICK * progress + _TRIPODS)
        swing = -jnp.cos(phases) / (4 * STRIDE_HZ)
        gains, (x_cm, y_cm, _) = _STRIDE_GAINS[None], self._arms_cm.T[:, None]
        lift_cm = _LIFTS_CM[None] * jnp.maximum(jnp.sin(phases - _LIFT_LAG_RAD), 0)
        ahead_cm = swing * (gains * ahead - _TURN_GAIN * turn * y_cm)
        left_cm = swing * (gains * left + _TURN_GAIN * turn * x_cm)
        up_cm = vigour * (lift_cm + _STANCES_CM[None]) + extra_cm
        feet_cm = jnp.stack([ahead_cm, left_cm, up_cm], axis=-1)
        angles = jnp.einsum("ljx,slx->slj", self._inverses, feet_cm).reshape(len(progress), -1)
        # A damped joint lags its servo, so the targets lead by that lag. Otherwise the feet drag.
        return angles[:-1] + self._lags_s * jnp.diff(angles, axis=0) / clock.STEP_S
