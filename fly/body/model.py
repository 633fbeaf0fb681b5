"""Building a MuJoCo model from the rig's table, with the floor, the air, servos and sensors."""

from collections.abc import Callable, Sequence
from typing import Any

import mujoco
import numpy as np

from fly import clock
from fly.body.rig import JOINTS, LEGS, Rig, Segment

GRAVITY_CM_S2 = 981.0
AIR_DENSITY = 0.00128  # g / cm^3; this and the next two are flybody's
AIR_VISCOSITY = 0.000185  # g / cm s
WING_FLUID_COEFFICIENTS = (1.0, 0.5, 1.5, 1.7, 1.0)
FLOOR_FRICTION = 1.0  # above flybody's 0.6, to make up for the adhesion that MJX lacks
JUMP_JOINTS = "femur_T2_left", "femur_T2_right"
CONTACT: dict[str, Any] = {
    "friction": (FLOOR_FRICTION, FLOOR_FRICTION, 0, 0, 0),
    "solref": (0.0002, 1),
    "solimp": (0.95, 0.99, 0.01, 0.5, 2),
    "margin": 0,
    "gap": 0,
}
# A sensor's field, reduction and slots, with which it counts contacts.
COUNT = 1 << int(mujoco.mjtConDataField.mjCONDATA_FOUND), 0, 1


def build_model(rig: Rig, edit: Callable[[mujoco.MjSpec], None] | None = None) -> mujoco.MjModel:
    """Build the rig on a floor, in still air. `edit` may change the spec as a last step."""
    spec = mujoco.MjSpec()
    spec.compiler.degree = False
    for segment in rig.segments:
        _add_segment(spec, segment)
    thorax = spec.body("thorax")
    thorax.add_freejoint(name="free")
    thorax.add_site(name="thorax")
    model = finish(spec, rig, [(mujoco.mjtObj.mjOBJ_GEOM, f"foot_{leg}") for leg in LEGS])
    if edit is None:
        return model
    edit(spec)
    return spec.compile()


def _add_segment(spec: mujoco.MjSpec, segment: Segment) -> None:
    body = spec.body(segment.parent).add_body(
        name=segment.name,
        pos=segment.pos_cm,
        quat=segment.quat,
        mass=segment.mass_g,
        ipos=segment.com_cm,
        iquat=segment.inertia_quat,
        inertia=segment.inertia,
        explicitinertial=True,
    )
    for joint in segment.joints:
        body.add_joint(
            name=joint.name,
            axis=joint.axis,
            range=joint.range_rad,
            springref=joint.spring_rest_rad,
            stiffness=joint.stiffness,
            damping=joint.damping,
            armature=joint.armature,
            solref_limit=(0.001, 1.0),
        )
    for shape in segment.shapes:
        round_ = len(shape.radii_cm) == 1
        geom = body.add_geom(
            name=shape.name,
            type=mujoco.mjtGeom.mjGEOM_SPHERE if round_ else mujoco.mjtGeom.mjGEOM_ELLIPSOID,
            size=shape.radii_cm * 3 if round_ else shape.radii_cm,
            pos=shape.pos_cm,
            quat=shape.quat,
        )
        if shape.role == "airfoil":
            make_airfoil(geom)
        else:
            meet_floor(spec, geom)


def meet_floor(spec: mujoco.MjSpec, geom: mujoco.MjsGeom) -> None:
    """Let `geom` collide with the floor alone. Naming the pair spares MuJoCo a search for it."""
    geom.contype = geom.conaffinity = 0
    spec.add_pair(geomname1="floor", geomname2=geom.name, condim=3, **CONTACT)


def make_airfoil(geom: mujoco.MjsGeom) -> None:
    """Let `geom` feel MuJoCo's ellipsoid fluid forces, and no contact."""
    geom.contype = geom.conaffinity = 0
    geom.fluid_ellipsoid = 1
    geom.fluid_coefs = WING_FLUID_COEFFICIENTS


def finish(
    spec: mujoco.MjSpec, rig: Rig, feet: Sequence[tuple[mujoco.mjtObj, str]]
) -> mujoco.MjModel:
    """Add what the rig and flybody share, and compile. The rig's servos are the last actuators."""
    option = spec.option
    option.timestep = clock.STEP_S
    option.gravity = (0, 0, -GRAVITY_CM_S2)
    option.density, option.viscosity = AIR_DENSITY, AIR_VISCOSITY
    # These options are ones that both C MuJoCo and MJX support.
    option.integrator = mujoco.mjtIntegrator.mjINT_EULER
    option.cone = mujoco.mjtCone.mjCONE_PYRAMIDAL
    option.iterations, option.ls_iterations, option.noslip_iterations = 4, 6, 0
    # One fly on one floor gains nothing from islands or bounding-volume trees.
    option.disableflags |= mujoco.mjtDisableBit.mjDSBL_ISLAND | mujoco.mjtDisableBit.mjDSBL_MIDPHASE

    plane = mujoco.mjtGeom.mjGEOM_PLANE
    spec.worldbody.add_geom(name="floor", type=plane, size=(0, 0, 1), contype=0, conaffinity=0)
    for name in JOINTS:
        joint = rig.joints[name]
        servo = spec.add_actuator(name=name, target=name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
        servo.set_to_position(kp=joint.gain)
        servo.ctrllimited, servo.ctrlrange = True, joint.range_rad
        servo.forcelimited, servo.forcerange = True, (-joint.max_torque, joint.max_torque)
    _add_sensors(spec, feet)
    return spec.compile()


def add_jump_muscles(spec: mujoco.MjSpec) -> None:
    """Add four commands after the servos' targets.

    They are the torque on each of the `JUMP_JOINTS` in dyn cm, and then for each a 1 if its servo
    lets go. That servo's target must then be 0.
    """
    for name in JUMP_JOINTS:
        spec.add_actuator(target=name, trntype=mujoco.mjtTrn.mjTRN_JOINT).set_to_motor()
    for servo in map(spec.actuator, JUMP_JOINTS):
        # Its torque is the opposite of that of the servo with a target of 0, limit and all.
        release = spec.add_actuator(target=servo.target, trntype=servo.trntype)
        release.gaintype, release.gainprm[:2] = mujoco.mjtGain.mjGAIN_AFFINE, (0, servo.gainprm[0])
        release.forcelimited, release.forcerange = True, servo.forcerange


def loaded(model: mujoco.MjModel, load: Any) -> dict[str, Any]:
    """The model's fields that a load changes, for NumPy or JAX. A load makes the thorax denser."""
    bodies = np.arange(model.nbody)
    thorax = model.body("thorax")
    extra_g = load * thorax.subtreemass[0]  # broadcasts against the bodies' axis
    scale = 1 + (bodies == thorax.id) * extra_g / thorax.mass[0]
    return {
        "body_mass": model.body_mass * scale,
        "body_inertia": model.body_inertia * scale[..., None],
        "body_subtreemass": model.body_subtreemass + (bodies <= thorax.id) * extra_g,
    }


def _add_sensors(spec: mujoco.MjSpec, feet: Sequence[tuple[mujoco.mjtObj, str]]) -> None:
    """Add the sensors, in the order in which `Motion.from_sensors` reads them."""
    sensor, obj = mujoco.mjtSensor, mujoco.mjtObj
    spec.add_sensor(type=sensor.mjSENS_SUBTREECOM, objtype=obj.mjOBJ_BODY, objname="thorax")
    spec.add_sensor(type=sensor.mjSENS_GYRO, objtype=obj.mjOBJ_SITE, objname="thorax")
    for kind, name in [(obj.mjOBJ_GEOM, "floor"), *feet]:
        spec.add_sensor(type=sensor.mjSENS_CONTACT, objtype=kind, objname=name, intprm=COUNT)
