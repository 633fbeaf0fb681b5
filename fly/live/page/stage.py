"""The 3D scene: the bodies, the floor, and what a person has put there."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import trimesh
import viser
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from fly.body.proboscis import extensions_in
from fly.live.frames import Frame, Subject
from fly.live.page.bodies import Bodies
from fly.live.page.eye_picture import EyePicture
from fly.live.page.floor import Floor, rooms_of
from fly.live.page.meshes import UNSHADED, UPRIGHT, Copies
from fly.live.page.style import GROUP_COLOURS, linear, rgb
from fly.live.page.things import Things
from fly.live.poses import Poses, headings_of
from fly.viz import props
from fly.viz.eye_view import BLIND
from fly.viz.mesh import Mesh

CAMERAS = "follow", "fixed", "wide"
SPACING = 1.8  # Flies that are drawn side by side are so many body lengths apart.
MAX_COLUMNS = 8
MAX_SPREAD = 2.5  # They reach no further than this from the middle, unless they are life size.
SHADOW, STOPPED = "#808080", np.array([0.1, 0, 0])  # The second marks a fly that has been stopped.
REACH = 0.3  # A threat is drawn no further from its fly than this much of the camera's distance.
WEDGE = 3.0  # The blind zone is drawn for so many body lengths.
TRAIL_POINTS = 80


class Click(NamedTuple):
    """A click in the scene, as the fly in focus has it."""

    floor: NDArray | None  # the x and y of the point of the floor that was clicked, if any
    bearing_deg: float  # from the fly's heading, positive to its left
    on_the_fly: bool


class Stage:
    """Draws frames. The viewer's origin is the point that its camera orbits, so all else moves."""

    def __init__(self, server: viser.ViserServer, subject: Subject) -> None:
        self._server, self._scene, self._layout = server, server.scene, subject.layout
        self._poses, flies, length = Poses(subject), len(subject.groups), subject.layout.body_length
        self._offsets = _in_rows(subject.groups) * SPACING * length * self._layout.side_by_side
        self._groups = np.array(subject.groups)
        self._rooms = rooms_of(self._layout, self._groups.max() + 1)
        self._bodies, self.things = Bodies(self._scene, subject), Things(self._scene, self._layout)
        disc = trimesh.creation.cylinder(0.5 * length, 1e-3 * length, 24)
        looks: Any = UNSHADED | {"opacity": 0.7 if flies > 1 else 0.3}
        poses = np.tile(UPRIGHT, (flies, 1)), np.zeros((flies, 3))
        self._marks: Any = self._scene.add_batched_meshes_simple(
            "/marks", disc.vertices, disc.faces, *poses, **looks
        )
        ring = props.turned(length * np.array([[0.62, 0], [0.53, 0]]), (0, 0, 0))
        self._ring = Copies(self._scene, "/ring", ring)
        self._trail: Any = None
        self.eye = EyePicture()
        self._wedge = Copies(self._scene, "/wedge", _wedge(self.eye.blind_rad, WEDGE * length))
        colours = [GROUP_COLOURS[x] for x in subject.groups] if flies > 1 else [SHADOW]
        self._colours = linear(np.array([*map(rgb, colours)]) / 255)
        self._floor = Floor(self._scene, self._layout, self._rooms)
        self._scene.configure_default_lights(cast_shadow=False)
        self._scene.world_axes.visible = False
        self.aim_camera(self._layout.camera)

    def aim_camera(self, mode: str) -> None:
        """Put every page's camera where this mode begins. The mouse then orbits and zooms it."""
        self.camera, layout, wide = mode, self._layout, mode == "wide"
        # A fixed camera stays where the fly with these anchors first was.
        self._fixed: tuple[NDArray | None, int, NDArray] = None, 0, np.zeros(3)
        spread, self.things.waits = np.abs(self._offsets).max(), wide and layout.stays_put
        # A batch is enlarged less, so that it still fits under the swatter.
        enlarged = np.clip(MAX_SPREAD // max(spread, 1e-9), 1, layout.enlarged)
        self.enlarged = float(enlarged) if wide else 1.0
        far = layout.far * (0.5 + 0.5 * enlarged / layout.enlarged)
        far *= 1 + (self._rooms[:, :2] / (layout.floor or 1)).max()
        distance = float(far if wide else layout.near * (1 + (mode == "fixed")))
        self.distance, steep = distance, wide and (layout.floor is not None or spread > 0)
        azimuth, elevation = np.radians([layout.azimuth_deg if wide else -65, 42 if steep else 22])
        level = np.cos(elevation) * np.array([np.cos(azimuth), np.sin(azimuth)])
        cameras: list[Any] = [x.camera for x in self._server.get_clients().values()]
        for camera in (self._server.initial_camera, *cameras):
            camera.position = distance * np.append(level, np.sin(elevation))
            camera.look_at, camera.fov, camera.near = (0, 0, 0), math.radians(50), distance / 60
        self._marks.batched_scales = np.full(len(self._offsets), self.enlarged, np.float32)

    def draw(self, frame: Frame, fraction: float, focus: int, slowly: bool, span: int = 0) -> None:
        """Show a moment of a frame, in a picture that lasts for `span` steps of the physics."""
        (qpos, blurs), values = self._poses.at(frame, fraction, slowly, span), frame.values
        self._anchors, self._focus = frame.anchors * self._layout.side_by_side, focus
        self._fly, trunks = qpos[focus], self._placed(qpos[:, None, :3])[:, 0]
        self._origin = self._middle(trunks[focus], frame.anchors)
        # An enlarged body is raised, so that its feet stay on the floor.
        lift = (self.enlarged - 1) * self._layout.body_length / 2 * np.array([0, 0, 1])
        trunk_poses = trunks + lift - self._origin, _turned(qpos[:, 3:7], -self._anchors[:, 2])
        stopped = values.get("frozen", np.zeros(1, bool))[:, None]
        extension = np.zeros(len(qpos)) if (mouth := extensions_in(values)) is None else mouth
        # Each room shows the things of the fly that has the same random draws as the one in focus.
        first, rooms = focus - self._groups[focus], len(self._rooms) if self._layout.floor else 1
        flies = [x for x in range(first, first + rooms) if x < len(qpos)] if rooms > 1 else [focus]
        with self._server.atomic():
            self._bodies.draw(
                np.hstack([*trunk_poses, qpos[:, 7:]]), blurs, extension, self.enlarged
            )
            self._marks.batched_positions = self._on_floor(trunks).astype("f4")
            self._marks.batched_colors = np.where(stopped, STOPPED, self._colours)
            self._floor.draw(self._origin, self.distance)
            if self._trail is not None:
                self._trail.position = -self._origin
            reach = (
                REACH * self.distance if self._layout.disc or not self._layout.floor else math.inf
            )
            self.things.draw(frame, fraction, flies, self._in_view, reach, self.enlarged)
            self._mark_the_focus(frame, trunks[focus], trunk_poses[1][focus])

    def _mark_the_focus(self, frame: Frame, trunk: NDArray, attitude: NDArray) -> None:
        """A ring around the fly that is watched in a batch, and the blind zone of one afoot."""
        place = self._on_floor(trunk, 2)
        self._ring.show([place] * (len(self._groups) > 1), scales=self.enlarged)
        heading_rad = headings_of(np.hstack([trunk, attitude])[None])[0]
        turn = Rotation.from_euler("z", heading_rad).as_quat(scalar_first=True)
        afoot = frame.firing.light is not None and trunk[2] < self._layout.body_length
        self._wedge.show([place] * bool(afoot), turn, self.enlarged)

    def draw_trail(self, frames: Sequence[Frame]) -> None:
        """Draw the path of the fly in focus in these frames, back to where it was put down."""
        recent = frames[:: -(len(frames) // TRAIL_POINTS + 1)]
        path = [
            x.values["qpos"][self._focus, :3] for x in recent if x.anchors is frames[-1].anchors
        ]
        points = self._own_place(np.array([self._fly[:3], *path]))
        lines = np.stack([points[:-1], points[1:]], axis=1, dtype="f4")
        if self._trail is None:
            width: Any = {"thickness": 1.5, "thickness_units": "screen"}
            self._trail = self._scene.add_line_segments("/trail", lines, (150,) * 3, **width)
        self._trail.points, self._trail.position = lines, -self._origin

    def clicked(
        self, ray_origin: Sequence[float], ray_direction: Sequence[float], new_flies: bool
    ) -> Click:
        """With `new_flies` that wait in one place, it is as the watched fly's successor has it."""
        origin, way = self._origin + ray_origin, np.array(ray_direction)
        fly, (x, y, first_rad) = self._own_place(self._fly[:3]), self._anchors[self._focus]
        heading_rad = headings_of(self._fly[None])[0] - first_rad
        if new_flies and self._layout.stays_put and self.camera != "follow":
            fly, heading_rad = self._own_place(np.array([x, y, self._layout.body_length / 2])), 0
        lift = (self.enlarged - 1) * self._layout.body_length / 2
        aside = np.linalg.norm(np.cross(np.add(fly, [0, 0, lift]) - origin, way))
        below = None
        if way[2] < 0:
            in_each_room = (origin - way * origin[2] / way[2] - self._rooms)[:, :2]
            below = in_each_room[np.linalg.norm(in_each_room, axis=1).argmin()]
        # The bearing is that of the point at the fly's own height, or else of the ray itself.
        along = (fly[2] - origin[2]) / way[2] if way[2] else -1
        x, y = (origin + along * way - fly)[:2] if along > 0 else way[:2]
        bearing_deg = (math.degrees(math.atan2(y, x) - heading_rad) + 180) % 360 - 180
        return Click(below, bearing_deg, bool(aside < self.enlarged * self._layout.body_length / 2))

    def _placed(self, points: NDArray, flies: Any = slice(None)) -> NDArray:
        """Where points of the flies' own worlds are in the common one. Each fly has a row."""
        (x, y, heading_rad), offsets = self._anchors[flies].T[..., None], self._offsets[flies]
        level = (points[..., 0] - x + 1j * (points[..., 1] - y)) * np.exp(-1j * heading_rad)
        level += self.enlarged * (offsets[:, :1] + 1j * offsets[:, 1:])
        rooms = self._rooms[self._groups[flies], None]
        return rooms + np.stack([level.real, level.imag, points[..., 2]], axis=-1)

    def _in_view(self, point: NDArray, fly: int) -> NDArray:
        return self._placed(point.reshape(1, 1, 3), [fly])[0, 0] - self._origin

    def _own_place(self, points: NDArray) -> NDArray:
        """The same for points in the world of the fly in focus."""
        return self._placed(points.reshape(1, -1, 3), [self._focus]).reshape(points.shape)

    def _middle(self, trunk: NDArray, anchors: NDArray) -> NDArray:
        layout, wide = self._layout, self.camera == "wide"
        if self.camera == "fixed":
            if self._fixed[0] is not anchors or self._fixed[1] != self._focus:
                self._fixed = anchors, self._focus, trunk
            return self._fixed[2]
        if self.camera == "follow" or (wide and layout.floor is None and not layout.stays_put):
            return trunk
        # Above a single fly that waits, there is room to see the swatter come.
        looks_up = wide and layout.stays_put and len(self._offsets) == 1
        return np.array([0, 0, layout.body_length / 2 + 0.1 * self.distance * looks_up])

    def _on_floor(self, points: NDArray, layer: int = 1) -> NDArray:
        """The viewer's points just above the floor and below these, for drawing flat marks."""
        return points * [1, 1, 0] + [0, 0, layer * self.distance / 1500] - self._origin


def _wedge(half_rad: float, length: float) -> Mesh:
    rim = -length * np.exp(1j * np.linspace(-half_rad, half_rad, 9))
    vertices = np.column_stack([[0, *rim.real], [0, *rim.imag], np.zeros(10)])
    faces = np.array([[0, x, x + 1] for x in range(1, 9)])
    return Mesh(vertices, faces, np.tile([*np.divide(BLIND, 300), 0.7], (10, 1)))


def _in_rows(groups: Sequence[int]) -> NDArray:
    """A place on a grid of unit spacing for each fly, with each group's flies together."""
    largest = np.bincount(groups).max()
    columns = min(largest, MAX_COLUMNS)
    rows = math.ceil(largest / columns)
    member, group = np.divmod(np.arange(len(groups)), max(groups) + 1)
    places = np.column_stack([member % columns, -(group * rows + member // columns)])
    return places - (places.max(axis=0) + places.min(axis=0)) / 2


def _turned(quaternions: NDArray, angles_rad: NDArray) -> NDArray:
    """These attitudes after a turn about the vertical."""
    (w, x, y, z), c, s = quaternions.T, np.cos(angles_rad / 2), np.sin(angles_rad / 2)
    return np.stack([c * w - s * z, c * x - s * y, c * y + s * x, c * z + s * w], axis=-1)
