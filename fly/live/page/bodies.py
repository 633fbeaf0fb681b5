"""The bodies in the 3D scene. All the flies share each mesh, and only poses are sent."""

from typing import Any

import mujoco
import numpy as np
import trimesh
import viser
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from fly.live.frames import Subject
from fly.live.page.meshes import meshes_of
from fly.live.page.style import linear

UNSHADED: dict[str, Any] = {"lod": "off", "cast_shadow": False, "receive_shadow": False}


def at_the_origin(count: int) -> tuple[NDArray, NDArray]:
    """The attitudes and the positions with which a batch of meshes begins."""
    return np.tile([1.0, 0, 0, 0], (count, 1)), np.zeros((count, 3))


class Bodies:
    def __init__(self, scene: viser.SceneApi, subject: Subject) -> None:
        (self._model, files, limbs), self._flies = meshes_of(subject.body), len(subject.groups)
        self._data, self._size = mujoco.MjData(self._model), 0.0
        self._meshes = [
            (
                segment,
                scene.add_batched_glb(f"/body{n}", glb, *at_the_origin(self._flies), **UNSHADED),
            )
            for n, (segment, glb) in enumerate(files)
        ]
        # The many parts of the legs are all one stretched sphere, which takes one message.
        self._segments = [segment for segment, _ in limbs]
        if limbs:
            self._centres = np.array([x.centre for _, x in limbs])
            axes = np.array([x.axes for _, x in limbs])
            self._radii = np.linalg.norm(axes, axis=1)
            turns = axes / self._radii[:, None]
            self._turns = Rotation.from_matrix(turns * np.linalg.det(turns)[:, None, None])
            ball, colour = trimesh.creation.icosphere(1), limbs[0][1].paint(np.zeros((1, 3)))[0, :3]
            poses = at_the_origin(self._flies * len(limbs))
            self._limbs = scene.add_batched_meshes_simple(
                "/limbs",
                ball.vertices,
                ball.faces,
                *poses,
                batched_colors=linear(colour),
                **UNSHADED,
            )

    def draw(self, qpos: NDArray, size: float) -> None:
        """Show the bodies in these poses, and this many times their size about their trunks."""
        places, attitudes = (np.empty((len(qpos), self._model.nbody, n), "f4") for n in (3, 4))
        for fly, own in enumerate(qpos):
            self._data.qpos[:] = own
            mujoco.mj_kinematics(self._model, self._data)
            places[fly] = own[:3] + size * (self._data.xpos - own[:3])
            attitudes[fly] = self._data.xquat
        for segment, node in self._meshes:
            node.batched_positions, node.batched_wxyzs = places[:, segment], attitudes[:, segment]
            if size != self._size:
                node.batched_scales = np.full(len(qpos), size, "f4")
        if self._segments:
            each = np.tile(np.arange(len(self._segments)), len(qpos))
            turns = Rotation.from_quat(
                attitudes[:, self._segments].reshape(-1, 4), scalar_first=True
            )
            offsets = turns.apply(size * self._centres[each])
            self._limbs.batched_positions = places[:, self._segments].reshape(-1, 3) + offsets
            self._limbs.batched_wxyzs = (turns * self._turns[each]).as_quat(scalar_first=True)
            self._limbs.batched_scales = (size * self._radii[each]).astype("f4")
        self._size = size
