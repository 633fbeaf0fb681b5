"""The XLA physics kernel: MJX, with the air's forces computed by `aerodynamics`."""

import contextlib
import copy
import io
from collections.abc import Iterator

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
from jaxtyping import Array, Float

from fly.body.aerodynamics import Ellipsoid, box_radii, box_wrench
from fly.body.model import loaded

with contextlib.redirect_stdout(io.StringIO()):  # MJX reports a missing Warp, which is an extra
    from mujoco import mjx

Carry = tuple[Array, Array, Array]


@contextlib.contextmanager
def _mjx_settings() -> Iterator[None]:
    """Set the JAX options that MJX needs.

    A GPU's default matrix products keep 10 bits, which is too few for contacts. MJX also relies on
    implicit rank promotion.
    """
    with jax.default_matmul_precision("highest"), jax.numpy_rank_promotion("allow"):
        yield


def _euler_step(model: mjx.Model, data: mjx.Data) -> mjx.Data:
    data = mjx.forward(model, data)
    # On a CPU, a batched Cholesky factorisation blocks a pool thread until other threads have done
    # its work, so two at once can deadlock two cores. Adding 0 * qacc makes the Euler step's
    # factorisation wait for the one in `forward`.
    return mjx.euler(model.replace(dof_damping=model.dof_damping + 0 * data.qacc), data)


class PlainPhysics:
    """Steps any model with plain MJX. It is called like `XlaPhysics`, but ignores the load."""

    def __init__(self, model: mujoco.MjModel) -> None:
        self._model = mjx.put_model(model, impl="jax")
        self._blank = mjx.make_data(model, impl="jax")
        is_euler = model.opt.integrator == mujoco.mjtIntegrator.mjINT_EULER
        self._step = _euler_step if is_euler else mjx.step

    def __call__(
        self, qpos: Array, qvel: Array, _load: Array, ctrl: Array, _active: Array
    ) -> tuple[Array, Array, Array]:
        def step(carry: Carry, ctrl: Array) -> tuple[Carry, Array]:
            data = self._blank.replace(qpos=carry[0], qvel=carry[1], qacc_warmstart=carry[2])
            data = self._step(self._model, data.replace(ctrl=ctrl))
            return (data.qpos, data.qvel, data.qacc_warmstart), data.sensordata

        with _mjx_settings():
            (qpos, qvel, _), sensors = jax.lax.scan(step, (qpos, qvel, jnp.zeros_like(qvel)), ctrl)
        return qpos, qvel, sensors


class XlaPhysics:
    """Steps one fly through one tick."""

    def __init__(self, model: mujoco.MjModel) -> None:
        self._model = model
        vacuum = copy.copy(model)
        vacuum.opt.density = vacuum.opt.viscosity = 0
        self._vacuum = mjx.put_model(vacuum, impl="jax")
        self._blank = mjx.make_data(vacuum, impl="jax")

    def __call__(
        self, qpos: Array, qvel: Array, load: Array, ctrl: Array, _active: Array
    ) -> tuple[Array, Array, Array]:
        """Return the new positions and velocities, and each step's sensor values."""

        def step(carry: Carry, ctrl: Array) -> tuple[Carry, Array]:
            qpos, qvel, warm = carry
            data = self._blank.replace(qpos=qpos, qvel=qvel, qacc_warmstart=warm, ctrl=ctrl)
            data = _euler_step(vacuum, self._in_air(vacuum, data))
            return (data.qpos, data.qvel, data.qacc_warmstart), data.sensordata

        with _mjx_settings():
            vacuum = self._vacuum.replace(**loaded(self._model, load))
            (qpos, qvel, _), sensors = jax.lax.scan(step, (qpos, qvel, jnp.zeros_like(qvel)), ctrl)
        return qpos, qvel, sensors

    def fluid_forces(self, qpos: Array, qvel: Array) -> Float[Array, " nv"]:
        """The air's generalised forces: what C MuJoCo calls `qfrc_fluid`."""
        with _mjx_settings():
            data = self._in_air(self._vacuum, self._blank.replace(qpos=qpos, qvel=qvel))
            return mjx.xfrc_accumulate(self._vacuum, data)

    def _in_air(self, vacuum: mjx.Model, data: mjx.Data) -> mjx.Data:
        """Apply the fluid forces of this step.

        The kinematics are computed first, because with the last step's the forces are 4 % off.
        """
        model, air = self._model, (self._model.opt.density, self._model.opt.viscosity)
        for stage in (mjx.kinematics, mjx.com_pos, mjx.com_vel):
            data = stage(vacuum, data)

        def local_velocity(body: Array | int, pos: Array, frame: Array) -> tuple[Array, Array]:
            w, v = jnp.split(data.cvel[body], 2)  # about the whole fly's centre of mass
            return (v + jnp.cross(w, pos - data.subtree_com[1])) @ frame, w @ frame

        def on_box(body: Array, radii: Array) -> Array:
            frame = data.ximat[body]
            force, torque = box_wrench(radii, *air, *local_velocity(body, data.xipos[body], frame))
            return jnp.concatenate([frame @ force, frame @ torque])

        airfoils = np.flatnonzero(model.geom_fluid[:, 0])
        boxes = np.setdiff1d(np.arange(1, model.nbody), model.geom_bodyid[airfoils])
        radii = box_radii(model.body_mass[boxes], model.body_inertia[boxes])
        on_boxes = jax.vmap(on_box)(jnp.asarray(boxes), jnp.asarray(radii))
        wrenches = jnp.zeros((model.nbody, 6)).at[boxes].set(on_boxes)
        for geom in airfoils:
            body, pos, frame = model.geom_bodyid[geom], data.geom_xpos[geom], data.geom_xmat[geom]
            shape = Ellipsoid.of(model.geom_size[geom], model.geom_fluid[geom], *air)
            force, torque = shape.wrench(*local_velocity(body, pos, frame))
            force = frame @ force
            torque = frame @ torque + jnp.cross(pos - data.xipos[body], force)
            wrenches = wrenches.at[body].add(jnp.concatenate([force, torque]))
        return data.replace(xfrc_applied=wrenches)
