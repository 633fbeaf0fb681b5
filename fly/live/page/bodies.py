"""The bodies in the 3D scene. All the flies share each mesh, and only poses are sent."""

import mujoco
import numpy as np
import viser
from numpy.typing import NDArray

from fly.body import Body
from fly.live.frames import Subject
from fly.live.page.meshes import POINT, Copies, meshes_of
from fly.live.poses import MAX_FLAPPING
from fly.viz.anatomy import WINGS, Anatomy, faint, part_names, segment_poses


class Bodies:
    def __init__(self, scene: viser.SceneApi, subject: Subject) -> None:
        self._anatomy, self._blurs = None, dict[int, Copies]()
        if isinstance(subject.body, Body):
            coarse = Anatomy("coarse")
            self._anatomy = anatomy = Anatomy() if len(subject.groups) <= MAX_FLAPPING else coarse
            meshes = [anatomy.mesh.of(anatomy.parts == x) for x in range(len(part_names()))]
            for part in map(part_names().index, WINGS):
                wing = faint(coarse.mesh.of(coarse.parts == part))
                self._blurs[part] = Copies(scene, f"/blur{part}", wing)
        else:
            self._model = subject.body or mujoco.MjModel.from_xml_string(POINT)
            self._data, meshes = mujoco.MjData(self._model), meshes_of(self._model)
        self._parts = [Copies(scene, f"/body{n}", mesh) for n, mesh in enumerate(meshes)]
        self._drawn = b""

    def draw(
        self, qpos: NDArray, blurs: dict[int, NDArray], extension: NDArray, size: float
    ) -> None:
        """Show the bodies in these poses, and this many times their size about their trunks.

        The wings of the flies in `blurs` are drawn faintly in each of their poses there.
        """
        flies, sharp = len(qpos), [x for x in range(len(qpos)) if x not in blurs]
        others = ([*qpos[fly, :7], *x[7:]] for fly, own in blurs.items() for x in own)
        qpos = np.vstack([qpos, *others])
        if self._drawn == (drawn := np.hstack([qpos.ravel(), extension.ravel(), size]).tobytes()):
            return
        if self._anatomy is None:
            places, attitudes = segment_poses(self._model, self._data, qpos)
        else:
            extension = np.resize(extension, (len(qpos), *extension.shape[1:]))
            places, attitudes = self._anatomy.poses(qpos, extension)
        places, self._drawn = qpos[:, None, :3] + size * (places - qpos[:, None, :3]), drawn
        for part, copies in enumerate(self._parts):
            rows = sharp if part in self._blurs else slice(flies)
            copies.show(places[rows, part], attitudes[rows, part], size)
        for part, copies in self._blurs.items():
            copies.show(places[flies:, part], attitudes[flies:, part], size)
