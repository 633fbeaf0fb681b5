"""The unreduced flybody, fitted with the rig's servos. The rig is checked against it."""

from pathlib import Path

import mujoco

from fly.body import model as rig_model
from fly.body.mjcf import note_files
from fly.body.rig import JOINTS, LEGS, SIDES, Rig
from fly.errors import InputError


def read_flybody(path: Path) -> mujoco.MjSpec:
    """Open flybody's fruitfly.xml, given the file or its folder."""
    file = path / "fruitfly.xml" if path.is_dir() else path
    if not file.is_file():
        raise InputError(f"No flybody model at {file}. Give the path of flybody's fruitfly.xml.")
    try:
        spec = mujoco.MjSpec.from_file(str(file))
        spec.compile()
    except ValueError as error:
        raise InputError(f"MuJoCo can't read {file}: {error}") from None
    if missing := [name for name in JOINTS if spec.joint(name) is None]:
        raise InputError(f"{file} is not flybody: it has no joint {missing[0]}.")
    note_files(file)
    return spec


def build_flybody(path: Path, rig: Rig) -> mujoco.MjModel:
    """Build flybody with all its segments, joints and floor-contact shapes.

    The rig's 30 joints get the rig's servos and damping. The other 72 stay free, under flybody's
    own springs and servos, which aim at 0. As on the rig, parts don't collide with each other and
    claws don't adhere.
    """
    spec = read_flybody(path)
    for item in [*spec.sensors, *spec.keys]:
        spec.delete(item)
    for actuator in list(spec.actuators):
        if actuator.name in JOINTS or actuator.trntype == mujoco.mjtTrn.mjTRN_BODY:
            spec.delete(actuator)
    for geom in spec.geoms:
        if geom.contype:
            rig_model.meet_floor(spec, geom)
    for side in SIDES:
        rig_model.make_airfoil(spec.geom(f"wing_{side}_fluid"))
    for name, joint in rig.joints.items():
        spec.joint(name).damping[0] = joint.damping
    feet = [(mujoco.mjtObj.mjOBJ_XBODY, f"tarsus_{leg}") for leg in LEGS]
    return rig_model.finish(spec, rig, feet)
