"""The fly as it is drawn: flybody's meshes, decimated, and fixed to the rig's segments."""

import functools
from pathlib import Path

import mujoco
import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.spatial.transform import Rotation

from fly import clock
from fly.body import JOINTS, proboscis
from fly.body.model import build_model
from fly.body.rig import WING_JOINTS, load_rig
from fly.viz.mesh import Mesh, joined

FORMAT_VERSION = 1
SHIPPED = Path(__file__).with_name("anatomy.npz")
UNIT_CM = 1e-5  # of the stored vertices
# These parts are drawn moving, but the rig has no joint for them. The last two are the labellum.
MOUTH = "rostrum", "haustellum", "labrum_left", "labrum_right"
WINGS = "wing_left", "wing_right"
# Wings that move by more than so many steps between pictures are drawn in several faint poses.
SHARP_STEPS, BLUR_POSES, BLUR_OPACITY = 5, 8, 0.2
STILL_RAD = 0.2


@functools.cache
def part_names() -> list[str]:
    return [*(x.name for x in load_rig().segments), *MOUTH]


class Anatomy:
    """The fly's `mesh`, at a level of detail. Each vertex is in the frame of one of the `parts`."""

    def __init__(self, level: str = "fine") -> None:
        with np.load(SHIPPED) as file:
            vertices, faces, colours, self.parts = (
                file[f"{level}_{x}"] for x in ("vertices", "faces", "colours", "parts")
            )
        self.mesh = Mesh(UNIT_CM * vertices, faces.astype(int), colours / 255)
        self.on_wings = np.isin(self.parts, [*map(part_names().index, WINGS)])
        self.model = build_model(load_rig())
        self._data = mujoco.MjData(self.model)
        self._angles = [self.model.joint(name).qposadr[0] for name in JOINTS]

    def poses(self, qpos: NDArray, extension: NDArray) -> tuple[NDArray, NDArray]:
        """The position and the attitude of every part, for each row of `qpos` and `extension`."""
        places, attitudes = segment_poses(self.model, self._data, qpos)
        thorax = Rotation.from_quat(attitudes[:, 0], scalar_first=True)
        for shift_cm, turn in proboscis.links(extension):
            places = np.hstack([places, (places[:, 0] + thorax.apply(shift_cm))[:, None]])
            attitudes = np.hstack([attitudes, (thorax * turn).as_quat(scalar_first=True)[:, None]])
        return places, attitudes

    def posed(
        self, position_cm: NDArray, attitude: NDArray, angles_rad: NDArray, extension: ArrayLike = 0
    ) -> Mesh:
        """The whole fly in the world's frame. Several rows of `angles_rad` blur its wings."""
        angles_rad = np.atleast_2d(angles_rad)
        angles_rad = angles_rad if is_blurred(angles_rad) else angles_rad[:1]
        qpos = np.zeros((len(angles_rad), self.model.nq))
        qpos[:, :7], qpos[:, self._angles] = [*position_cm, *attitude], angles_rad
        flies, extensions = [], np.tile(extension, (len(qpos), 1))
        for places, attitudes in zip(*self.poses(qpos, extensions), strict=True):
            turns = Rotation.from_quat(attitudes, scalar_first=True).as_matrix()[self.parts]
            vertices = np.einsum("vij,vj->vi", turns, self.mesh.vertices) + places[self.parts]
            flies.append(self.mesh._replace(vertices=vertices))
        if len(flies) == 1:
            return flies[0]
        return joined(flies[0].of(~self.on_wings), *(faint(x.of(self.on_wings)) for x in flies))


def faint(wing: Mesh) -> Mesh:
    return wing._replace(colours=wing.colours * [1, 1, 1, BLUR_OPACITY])


def is_blurred(angles_rad: NDArray) -> NDArray:
    """Whether the wings move among these poses, whose last two axes are the pose and the joint."""
    return np.ptp(angles_rad[..., : len(WING_JOINTS)], axis=-2).max(axis=-1) > STILL_RAD


def blur_steps(span: int) -> NDArray:
    """The steps whose poses stand for a picture that lasts for `span` steps, counted from it."""
    if span <= SHARP_STEPS:
        return np.zeros(1, int)
    return np.linspace(0, min(span, clock.STEPS_PER_TICK), BLUR_POSES, endpoint=False, dtype=int)


def segment_poses(
    model: mujoco.MjModel, data: mujoco.MjData, qpos: NDArray
) -> tuple[NDArray, NDArray]:
    """For each row of `qpos`, the position and the attitude of every body but the world."""
    places, attitudes = (np.empty((len(qpos), model.nbody - 1, n)) for n in (3, 4))
    for row, own in enumerate(qpos):
        data.qpos[:] = own
        mujoco.mj_kinematics(model, data)
        places[row], attitudes[row] = data.xpos[1:], data.xquat[1:]
    return places, attitudes
