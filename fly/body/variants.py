"""The rig on a tether, and the rig with jump muscles. Each adds probes to its `Motion`."""

import functools

import mujoco
import numpy as np

from fly import clock
from fly.body.body import Body
from fly.body.model import JUMP_JOINTS, build_model
from fly.body.rig import LEG_AXES, LEGS, SIDES, load_rig

TETHER_HEIGHT_CM = 1.0
RIG_DAMPING_SHARE = 0.1  # the middle legs' damping in the rig, as a fraction of flybody's
_SENSOR, _OBJECT = mujoco.mjtSensor, mujoco.mjtObj


@functools.cache
def tethered_body(backend: str) -> Body:
    """The rig, held level by the thorax.

    Its probes are the two wing stroke angles, followed by each foot's position.
    """

    def edit(spec: mujoco.MjSpec) -> None:
        spec.body("thorax").pos = 0, 0, TETHER_HEIGHT_CM
        tether = spec.add_equality(type=mujoco.mjtEq.mjEQ_WELD, objtype=_OBJECT.mjOBJ_BODY)
        # Zeros make MuJoCo take the relative pose from the model.
        tether.name1, tether.data[:10] = "thorax", 0
        tether.solref, tether.solimp = (0.0002, 1), (0.999, 0.999, 0.001, 0.5, 2)
        for side in SIDES:
            wing = f"wing_yaw_{side}"
            spec.add_sensor(type=_SENSOR.mjSENS_JOINTPOS, objtype=_OBJECT.mjOBJ_JOINT, objname=wing)
        for leg in LEGS:
            foot = f"foot_{leg}"
            spec.add_sensor(type=_SENSOR.mjSENS_FRAMEPOS, objtype=_OBJECT.mjOBJ_GEOM, objname=foot)

    return Body(load_rig(), build_model(load_rig(), edit), backend)


@functools.lru_cache(4)
def jumping_body(backend: str, damping_share: float = RIG_DAMPING_SHARE, step_us: int = 10) -> Body:
    """The rig with jump muscles: the targets of `JUMP_JOINTS` are torques in dyn cm.

    Its probes are the contact forces on the two middle feet.
    """

    def edit(spec: mujoco.MjSpec) -> None:
        spec.option.timestep = clock.STEP_S / clock.substeps(step_us)
        for joint in spec.joints:
            if "_T2_" in joint.name:
                joint.damping = joint.damping * damping_share / RIG_DAMPING_SHARE
        for name in JUMP_JOINTS:
            muscle = spec.actuator(name)
            muscle.set_to_motor()
            muscle.ctrllimited = muscle.forcelimited = False
        # The sensor reports the strongest contact. MJX can't give the net force, and if the
        # contacts are not sorted it may report that of any geom.
        force = 1 << int(mujoco.mjtConDataField.mjCONDATA_FORCE), 2, 1
        for side in SIDES:
            foot = {"objtype": _OBJECT.mjOBJ_GEOM, "objname": f"foot_T2_{side}"}
            spec.add_sensor(type=_SENSOR.mjSENS_CONTACT, intprm=force, **foot)

    return Body(load_rig(), build_model(load_rig(), edit), backend)


def foot_jacobians(body: Body) -> dict[str, dict[str, list[float]]]:
    """How each foot moves for a turn of each of its leg's joints, in cm/rad, when standing."""
    model, data = body.model, mujoco.MjData(body.model)
    mujoco.mj_forward(model, data)

    def motion(leg: str, name: str) -> list[float]:
        joint = data.joint(f"{name}_{leg}")
        return np.cross(joint.xaxis, data.geom(f"foot_{leg}").xpos - joint.xanchor).tolist()

    return {leg: {name: motion(leg, name) for name in LEG_AXES} for leg in LEGS}
