"""The rig's MuJoCo model as a table for `airborne`: eight limbs, each a chain of four links.

A link is a hinge with whatever mass it carries, and its frame is that mass's principal axes. A wing
has only three hinges, so its first link is locked. The left wing's locked link carries the mass of
the thorax.
"""

from typing import NamedTuple

import mujoco
import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from fly.body.aerodynamics import Ellipsoid, box_drag, box_radii
from fly.body.lanes import WIDTH

LINKS = 4
LOCKED = -1

# A link's rows of the table. Each name is the first row of a field, and the next name ends it.
_SIZES = 3, 4, 4, 3, 3, 1, 3, 2, 6, 2, 1, 1, 1, 1, 1, 1
(
    ANCHOR,  # in the frame of the link before
    COS_QUAT,  # the turn from that frame is cos(angle / 2) of this quaternion...
    SIN_QUAT,  # ...plus sin(angle / 2) of this one
    AXIS,
    COM,
    MASS,
    INERTIA,
    STOKES,  # viscous drag on moving and on turning
    BOX,  # quadratic drag on moving and on turning, for each axis
    RANGE,
    GAIN,
    MAX_TORQUE,
    STIFFNESS,
    SPRING_REST,
    DAMPING,
    ARMATURE,
    LINK_ROWS,
) = np.cumsum([0, *_SIZES]).tolist()

# The rows of the airfoils. Each is on its limb's last link, and has a pose in that link's frame
# followed by the fields of an `Ellipsoid`.
_STARTS = (LINKS * LINK_ROWS + np.cumsum([0, 3, 9, 2, 3, 3, 3, 3, 1, 3])).tolist()
FOIL_POS, FOIL_FRAME, FOIL_STOKES, ADDED_MASS, ADDED_INERTIA = _STARTS[:5]
FACES, PRESSURES, MAGNUS, RESISTANCE, _END = _STARTS[5:]


class Limbs(NamedTuple):
    table: NDArray[np.float64]  # [row, limb]
    # [link, limb, 2]: each hinge's index in `qvel` and in `ctrl`, or LOCKED.
    places: NDArray[np.int64]
    thorax_share: float  # the thorax's fraction of the fly's mass
    reach_cm: float  # No part that can touch the floor is ever further than this from the thorax.
    gravity_cm_s2: float
    step_s: float


def limbs_of(model: mujoco.MjModel) -> Limbs:
    """Make the table from a model that `build_model` made with no `edit`."""
    thorax, bodies = model.body("thorax").id, np.arange(model.nbody)
    table, index = np.zeros((WIDTH, _END)), np.full((LINKS, WIDTH, 2), LOCKED)
    for limb, body in zip(range(WIDTH), bodies[model.body_parentid == thorax], strict=True):
        segments = [body]
        while (children := bodies[model.body_parentid == segments[-1]]).size:
            segments.append(children.item())
        joints = np.flatnonzero(np.isin(model.jnt_bodyid, segments)).tolist()
        links, frame = table[limb, : LINKS * LINK_ROWS].reshape(LINKS, -1), Rotation.identity()
        if len(joints) < LINKS:
            frame = _rotation(model.body_iquat[thorax])
            links[0, COS_QUAT:SIN_QUAT] = links[0, SIN_QUAT:AXIS] = model.body_iquat[thorax]
            links[0, ARMATURE] = 1
            if limb == 0:
                _carry(links[0], model, thorax, frame)
        for link, joint in enumerate(joints, LINKS - len(joints)):
            frame = _hinge(links[link], model, joint, frame)
            index[link, limb] = model.jnt_dofadr[joint], model.actuator(model.joint(joint).name).id
        table[limb, FOIL_POS:] = _airfoil(model, segments[-1], frame)
    fraction = model.body_mass[thorax] / model.body_subtreemass[thorax]
    constants = fraction, _reach_cm(model), -model.opt.gravity[2], model.opt.timestep
    return Limbs(np.ascontiguousarray(table.T), index, *map(float, constants))


def _rotation(quat: NDArray) -> Rotation:
    return Rotation.from_quat(quat, scalar_first=True)


def _hinge(link: NDArray, model: mujoco.MjModel, number: int, before: Rotation) -> Rotation:
    """Fill a link's rows, and return the link's frame within that of its segment.

    `before` is the same frame for the previous link.
    """
    joint = model.joint(number)
    body, servo = model.body(joint.bodyid.item()), model.actuator(joint.name)
    frame, turn = _rotation(body.iquat), before.inv()
    if number == body.jntadr[0]:
        link[ANCHOR:COS_QUAT], turn = turn.apply(body.pos), turn * _rotation(body.quat)
    if number == body.jntadr[0] + body.jntnum[0] - 1:
        _carry(link, model, body.id, frame)
    link[AXIS:COM] = frame.inv().apply(joint.axis)
    link[COS_QUAT:SIN_QUAT] = (turn * frame).as_quat(scalar_first=True)
    mujoco.mju_mulQuatAxis(link[SIN_QUAT:AXIS], link[COS_QUAT:SIN_QUAT], link[AXIS:COM])
    drive = servo.gainprm[0], servo.forcerange[1], joint.stiffness, joint.qpos_spring
    link[RANGE:] = np.hstack([joint.range, *drive, joint.damping, joint.armature])
    return frame


def _carry(link: NDArray, model: mujoco.MjModel, number: int, frame: Rotation) -> None:
    body, option = model.body(number), model.opt
    link[COM:STOKES] = np.hstack([frame.inv().apply(body.ipos), body.mass, body.inertia])
    if not model.geom_fluid[model.geom_bodyid == number].any():
        (radii,) = box_radii(body.mass, body.inertia[None])
        link[STOKES:RANGE] = np.hstack(box_drag(radii, option.density, option.viscosity))


def _airfoil(model: mujoco.MjModel, body: int, frame: Rotation) -> NDArray:
    """The table's rows for a limb's airfoil. A leg has no airfoil, so its rows are zeros."""
    for geom in np.flatnonzero((model.geom_bodyid == body) & (model.geom_fluid[:, 0] > 0)):
        air = model.opt.density, model.opt.viscosity
        shape = Ellipsoid.of(model.geom_size[geom], model.geom_fluid[geom], *air)
        turn = (frame.inv() * _rotation(model.geom_quat[geom])).as_matrix()
        return np.hstack([frame.inv().apply(model.geom_pos[geom]), turn.ravel(), *shape])
    return np.zeros(_END - FOIL_POS)


def _reach_cm(model: mujoco.MjModel) -> float:
    lengths = np.linalg.norm(model.body_pos, axis=1)
    for body, parent in enumerate(model.body_parentid):
        lengths[body] += lengths[parent]
    beyond = np.linalg.norm(model.geom_pos, axis=1) + model.geom_rbound
    return (lengths[model.geom_bodyid] + beyond)[model.geom_bodyid > 0].max()
