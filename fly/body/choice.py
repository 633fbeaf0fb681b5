"""Building a body, on the physics that suits this machine."""

import functools
import importlib.util
from pathlib import Path

import mujoco

from fly import clock
from fly.base.backend import PHYSICS, on_nvidia, platform, require_32_bits, resolve_backend
from fly.body import parity
from fly.body.body import Body
from fly.body.flybody import build_flybody
from fly.body.model import add_jump_muscles, build_model
from fly.body.rig import load_rig
from fly.body.solids import NO_SOLIDS, Solids
from fly.errors import InputError, require_choice


def resolve_physics(name: str) -> str:
    """Turn `auto` or a backend's name into one of `PHYSICS`, and check that it can run here."""
    if name in ("native", "xla"):
        return "mujoco" if resolve_backend(name) == "native" else "mjx"
    require_choice("physics", name, ("auto", *PHYSICS))
    has_warp = importlib.util.find_spec("warp") is not None
    if name == "auto" and has_warp and on_nvidia():
        return "warp" if parity.warp_passes() else "mjx"
    if name == "auto":
        return "mujoco" if platform() == "cpu" else "mjx"
    if name == "warp" and not has_warp:
        raise InputError("physics=warp needs Warp: install flyloop's extra `warp`.")
    return name


def make_body(
    backend: str = "auto",
    flybody: str | Path | None = None,
    step_us: int = clock.STEP_US,
    shortcuts: bool = False,
    solids: Solids = NO_SOLIDS,
    jump_muscles: bool = False,
) -> Body:
    """Make the body of the shipped rig or, given the path of its XML, of the unreduced flybody.

    `backend` may also name the physics. `shortcuts` (see `Body`) affect only the rig in C MuJoCo.
    The rig may also stand among `solids`, and have `jump_muscles` beside its servos.
    """
    require_32_bits()
    physics, step_s = resolve_physics(backend), clock.STEP_S / clock.substeps(step_us)
    if flybody is None:
        return _shipped_body(
            physics, step_s, shortcuts and physics == "mujoco", solids, jump_muscles
        )
    if solids or jump_muscles:
        raise InputError("The unreduced flybody has no jump muscles, and meets only the floor.")
    if physics != "mujoco":
        raise InputError("The unreduced flybody runs on physics=mujoco or backend=native only.")
    model = build_flybody(Path(flybody).expanduser(), load_rig())
    model.opt.timestep = step_s
    return Body(load_rig(), model, physics)


@functools.cache
def _shipped_body(
    physics: str, step_s: float, shortcuts: bool, solids: Solids, jump_muscles: bool
) -> Body:
    """The shipped body. It is cached, because `jit` would compile again for a new object."""

    def edit(spec: mujoco.MjSpec) -> None:
        spec.option.timestep = step_s
        if solids:
            solids.add_to(spec)
        if jump_muscles:
            add_jump_muscles(spec)

    alone = _shipped_body(physics, step_s, shortcuts, NO_SOLIDS, jump_muscles) if solids else None
    return Body(load_rig(), build_model(load_rig(), edit), physics, shortcuts, solids, alone)
