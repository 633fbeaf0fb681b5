"""What the three physics kernels have in common."""

from typing import Protocol

import jax
import mujoco
from jaxtyping import Array, Bool, Float

from fly.body.limbs import Limbs
from fly.body.native import NativePhysics
from fly.body.solids import NO_SOLIDS, Solids


class Physics(Protocol):
    """Steps one body through one tick, from a cold start of the constraint solver."""

    def __call__(
        self,
        qpos: Float[Array, " nq"],
        qvel: Float[Array, " nv"],
        load: Float[Array, ""],
        ctrl: Float[Array, "step actuator"],
        active: Bool[Array, ""],
        /,
    ) -> tuple[Array, Array, Array]:
        """Return the new positions and velocities, and each step's sensor values.

        The results for an inactive body mean nothing.
        """
        ...


def kernel_for(
    model: mujoco.MjModel,
    physics: str,
    is_fly: bool = False,
    limbs: Limbs | None = None,
    solids: Solids = NO_SOLIDS,
) -> Physics:
    """Make the kernel for this physics. Only a fly's kernel takes a load.

    MJX and Warp are imported on demand, because importing them takes seconds.
    """
    if physics == "mujoco":
        return NativePhysics(model, limbs, solids)
    # Bodies are cached, even those made inside `jit`, so they must hold no tracers.
    with jax.ensure_compile_time_eval():
        if physics == "warp":
            from fly.body.warp import WarpPhysics

            return WarpPhysics(model, is_fly)
        from fly.body.xla import PlainPhysics, XlaPhysics

        return XlaPhysics(model) if is_fly else PlainPhysics(model)
