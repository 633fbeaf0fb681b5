"""A fly's body, which takes servo targets and runs one tick of physics."""

from typing import Any

import jax.numpy as jnp
import mujoco
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float

from fly import clock
from fly.base.backend import Backend, backend_of
from fly.body.limbs import limbs_of
from fly.body.physics import kernel_for
from fly.body.rig import JOINTS, Rig
from fly.body.solids import NO_SOLIDS, Solids
from fly.body.state import SENSORS, BodyState, Motion
from fly.body.statics import Statics

# A body that reaches this speed, in rad/s or cm/s, has diverged. No joint or thorax of a healthy
# simulation comes near it: wings peak near 2,000 rad/s.
DIVERGED_SPEED = 1e5


def _padded(values: Any, before: int, after: int) -> Any:
    """With zeros at the ends of the last axis, in NumPy or JAX."""
    widths = [*[(0, 0)] * (values.ndim - 1), (before, after)]
    return values.__array_namespace__().pad(values, widths)


class Body:
    """A model and the kernel that steps it. Methods take one fly; `jax.vmap` makes the batch."""

    def __init__(
        self,
        rig: Rig,
        model: mujoco.MjModel,
        physics: str,
        shortcuts: bool = False,
        solids: Solids = NO_SOLIDS,
        alone: "Body | None" = None,
    ) -> None:
        """`physics` is one of `PHYSICS`.

        With `shortcuts`, a fly that touches nothing is stepped by the faster code in `airborne`.
        That works only for the rig in C MuJoCo, with no edit but `solids` and jump muscles.
        """
        self.rig, self.model, self.physics = rig, model, physics
        self.shortcuts, self.solids = shortcuts, solids
        self.alone = alone or self  # The same body with no solids, in which a trial is set up.
        self.angle_places = np.array([model.joint(name).qposadr[0] for name in JOINTS])
        # flybody's own actuators come before the rig's servos, and any muscles after them.
        self._spare_actuators = model.actuator(JOINTS[0]).id
        self.substeps = round(clock.STEP_S / model.opt.timestep)
        limbs = limbs_of(model) if shortcuts else None
        self._kernel = kernel_for(model, self.physics, is_fly=True, limbs=limbs, solids=solids)

    @property
    def backend(self) -> Backend:
        return backend_of(self.physics)

    def init(
        self, height_cm: ArrayLike, angles_rad: Float[Array, " joint"], load: ArrayLike = 0.0
    ) -> BodyState:
        """A body level and at rest above the origin, with `rig.JOINTS` at `angles_rad`."""
        qpos = jnp.asarray(self.model.qpos0, jnp.float32)
        qpos = qpos.at[2].set(height_cm).at[self.angle_places].set(angles_rad)
        qvel = jnp.zeros(self.model.nv, jnp.float32)
        return BodyState(qpos, qvel, jnp.array(False), jnp.float32(load))

    def angles_rad(self, state: BodyState) -> Float[Array, " joint"]:
        return state.qpos[self.angle_places]

    def with_muscles(self, targets: Any) -> Any:
        """The servos' targets and then any muscles' commands, which are 0 if they are not given."""
        return _padded(targets, 0, self.model.nu - self._spare_actuators - targets.shape[-1])

    def ctrl(self, targets: Any) -> Any:
        """MuJoCo's controls for these targets."""
        return _padded(self.with_muscles(targets), self._spare_actuators, 0)

    def settled(
        self, state: BodyState, targets_rad: Float[Array, " joint"], active: Bool[ArrayLike, ""]
    ) -> BodyState:
        """The pose in which an upright body comes to stand under these targets.

        This is for setting up a trial.
        """
        ctrl = self.ctrl(targets_rad)
        qpos = Statics(self.model)(state.qpos, state.load, ctrl, jnp.asarray(active))
        return state.replace(qpos=qpos, qvel=jnp.zeros_like(state.qvel))

    def advance(
        self,
        state: BodyState,
        targets_rad: Float[Array, "step joint"],
        active: Bool[ArrayLike, ""] = True,
    ) -> tuple[BodyState, Motion]:
        """Run one tick. A body that is inactive or diverges stays put and reports no contact."""
        active = jnp.asarray(active) & ~state.diverged
        ctrl = self.ctrl(jnp.asarray(targets_rad)).repeat(self.substeps, axis=0)
        qpos, qvel, sensors = self._kernel(state.qpos, state.qvel, state.load, ctrl, active)
        fine, sensors = sensors, sensors[:: self.substeps]
        # Probes are averaged over the substeps, because single samples of a force would alias.
        if self.substeps > 1 and sensors.shape[1] > SENSORS + len(self.solids):
            means = fine.reshape(len(sensors), self.substeps, -1).mean(axis=1)
            sensors = sensors.at[:, SENSORS:].set(means[:, SENSORS:])
        finite = jnp.isfinite(qpos).all() & jnp.isfinite(sensors).all()
        sound = finite & (jnp.abs(qvel) < DIVERGED_SPEED).all()
        moved = active & sound
        still = jnp.zeros(sensors.shape[1], sensors.dtype).at[:3].set(state.position_cm)
        qpos, qvel = jnp.where(moved, qpos, state.qpos), jnp.where(moved, qvel, state.qvel)
        state = BodyState(qpos, qvel, state.diverged | (active & ~sound), state.load)
        return state, Motion.from_sensors(jnp.where(moved, sensors, still[None]), len(self.solids))
