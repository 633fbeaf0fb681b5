"""Compute the rig from flybody: `python -m fly.body.reduce fruitfly.xml rig.json`."""

import argparse
from pathlib import Path

import mujoco
import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.spatial.transform import Rotation

from fly.body.flybody import read_flybody
from fly.body.rig import JOINTS, LEGS, SIDES, Joint, Rig, Segment, Shape, Vector
from fly.errors import InputError

# The wing servo is that of flybody's flight task.
WING_GAIN = WING_MAX_TORQUE = 18.0
WING_DAMPING = 0.00776923
# flybody's leg damping caps a jump near 20 cm/s, so the middle legs get less, and a stiffer servo.
JUMP_DAMPING_SCALE = 0.1
JUMP_GAIN_SCALE = 5.0
# The jump muscle's peak: 101 uN (Zumstein et al. 2004) on a lever of 0.166 cm.
LEG_MAX_TORQUE = 1.7

TRUNK_GEOMS = ("thorax", "head", "abdomen_7")


def reduce_flybody(path: Path) -> Rig:
    """Fuse each body that has no joint of the rig into its parent, with every joint at 0."""
    model = read_flybody(path).compile()
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)

    kept = {model.body("thorax").id} | {int(model.joint(name).bodyid[0]) for name in JOINTS}
    owner = np.zeros(model.nbody, int)
    for body in range(1, model.nbody):
        owner[body] = body if body in kept else owner[model.body_parentid[body]]
    shapes = _shapes(model, data, owner)

    segments = []
    for body in sorted(kept):
        parent = owner[model.body_parentid[body]]
        pos, quat = _in_frame(data, parent, data.xpos[body], data.xmat[body])
        mass, com, moments, axes = _fused_inertia(model, data, np.flatnonzero(owner == body))
        com_cm, inertia_quat = _in_frame(data, body, com, axes)
        names = [model.joint(j).name for j in np.flatnonzero(model.jnt_bodyid == body)]
        segments.append(
            Segment(
                name=model.body(body).name,
                parent=model.body(parent).name,
                pos_cm=pos,
                quat=quat,
                mass_g=_figures([mass])[0],
                com_cm=com_cm,
                inertia=_figures(moments),
                inertia_quat=inertia_quat,
                joints=tuple(_joint(model, name) for name in names if name in JOINTS),
                shapes=tuple(shape for on, shape in shapes if on == body),
            )
        )
    return Rig(tuple(segments))


def _figures(values: ArrayLike) -> Vector:
    return tuple(float(f"{value:.10g}") for value in np.ravel(values))


def _in_frame(data: mujoco.MjData, body: int, pos: NDArray, axes: NDArray) -> tuple[Vector, Vector]:
    """A world pose as a position and quaternion in `body`'s frame."""
    to_body = data.xmat[body].reshape(3, 3).T
    turn = Rotation.from_matrix(to_body @ axes.reshape(3, 3))
    quat = turn.as_quat(canonical=True, scalar_first=True)
    return _figures((to_body @ (pos - data.xpos[body])).round(12)), _figures(quat.round(12))


def _fused_inertia(
    model: mujoco.MjModel, data: mujoco.MjData, bodies: NDArray
) -> tuple[float, NDArray, NDArray, NDArray]:
    """Mass, centre, principal moments and principal axes of `bodies` welded together."""
    mass = model.body_mass[bodies]
    com = np.average(data.xipos[bodies], axis=0, weights=mass)
    arm = data.xipos[bodies] - com
    frames = data.ximat[bodies].reshape(-1, 3, 3)
    tensor = np.einsum("bij,bj,bkj->ik", frames, model.body_inertia[bodies], frames)
    tensor += np.einsum("b,bi,bi", mass, arm, arm) * np.eye(3)
    tensor -= np.einsum("b,bi,bj->ij", mass, arm, arm)
    moments, axes = np.linalg.eigh(tensor)
    # An eigenvector's sign is arbitrary. Fix it, so that every machine writes the same table.
    axes *= np.sign(axes[np.abs(axes).argmax(axis=0), range(3)])
    axes[:, 2] = np.cross(axes[:, 0], axes[:, 1])
    return mass.sum(), com, moments, axes


def _joint(model: mujoco.MjModel, name: str) -> Joint:
    joint = model.joint(name)
    damping, gain = joint.damping[0], model.actuator(name).gainprm[0]
    max_torque = LEG_MAX_TORQUE
    if name.startswith("wing"):
        damping, gain, max_torque = WING_DAMPING, WING_GAIN, WING_MAX_TORQUE
    elif "_T2_" in name:
        damping, gain = damping * JUMP_DAMPING_SCALE, gain * JUMP_GAIN_SCALE
    rest, stiffness, damping, armature, gain = _figures(
        [joint.qpos_spring[0], joint.stiffness[0], damping, joint.armature[0], gain]
    )
    axis, range_rad = _figures(joint.axis), _figures(joint.range)
    return Joint(name, axis, range_rad, rest, stiffness, damping, armature, gain, max_torque)


def _shapes(model: mujoco.MjModel, data: mujoco.MjData, owner: NDArray) -> list[tuple[int, Shape]]:
    """The few of flybody's shapes that reach the floor first, each with its segment."""

    def take(name: str, role: str, source: str, tip_of: str | None = None) -> tuple[int, Shape]:
        geom, placed = model.geom(source), data.geom(source)
        radii, pos, axes = geom.size, placed.xpos, placed.xmat.reshape(3, 3)
        if geom.type[0] != mujoco.mjtGeom.mjGEOM_ELLIPSOID:
            radii = geom.size[:1]
        if tip_of:  # Take the end of the capsule that is further from that body's origin.
            ends = pos + np.outer([1, -1], axes[:, 2]) * geom.size[1]
            pos = ends[np.linalg.norm(ends - data.body(tip_of).xpos, axis=1).argmax()]
        segment = owner[geom.bodyid[0]]
        return segment, Shape(name, role, _figures(radii), *_in_frame(data, segment, pos, axes))

    shapes = [take(name, "solid", f"{name}_collision") for name in TRUNK_GEOMS]
    for side in SIDES:
        shapes.append(take(f"wing_{side}", "solid", f"wing_{side}_membrane_collision"))
        shapes.append(take(f"wing_{side}_fluid", "airfoil", f"wing_{side}_fluid"))
    for leg in LEGS:
        shapes.append(take(f"foot_{leg}", "foot", f"tarsal_claw_{leg}_collision", f"claw_{leg}"))
        shapes.append(take(f"shin_{leg}", "solid", f"tibia_{leg}_collision", f"tibia_{leg}"))
    return shapes


def main() -> None:
    parser = argparse.ArgumentParser(description="Reduce flybody to flyloop's rig.")
    parser.add_argument("flybody", type=Path, help="fruitfly.xml, or its folder")
    parser.add_argument("rig", type=Path, help="the JSON table to write")
    args = parser.parse_args()
    try:
        if args.rig.exists() and b'"segments"' not in args.rig.read_bytes()[:1000]:
            raise InputError(f"{args.rig} is in the way: it is not a rig, and would be replaced.")
        args.rig.write_text(reduce_flybody(args.flybody).to_json(), encoding="utf-8")
    except (InputError, OSError) as error:
        raise SystemExit(f"error: {error}") from None


if __name__ == "__main__":
    main()
