"""The 3D scene: the bodies, the floor, and what a person has put there."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import trimesh
import viser
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from fly.live.frames import Frame, Subject
from fly.live.page.bodies import UNSHADED, Bodies, at_the_origin
from fly.live.page.floor import Floor
from fly.live.page.style import GROUP_COLOURS, linear, rgb
from fly.live.poses import Poses, between, headings_of

CAMERAS = "follow", "fixed", "wide"
SPACING = 1.8  # Flies that are drawn side by side are so many body lengths apart.
MAX_COLUMNS = 8
MAX_SPREAD = 2.5  # They reach no further than this from the middle, unless they are life size.
SHADOW, STOPPED = "#808080", np.array([0.1, 0, 0])  # The second marks a fly that has been stopped.
THREAT, SWEET, BITTER, BANANA, AIR = "#b3261e", "#f2a900", "#5b3f9e", "#f5d000", "#4aa8e8"
OUT_OF_SIGHT = 1000  # An object that is further away than this is not drawn.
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
        self._bodies, self._nodes = Bodies(self._scene, subject), dict[str, Any]()
        disc = trimesh.creation.cylinder(0.5 * length, 1e-3 * length, 24)
        looks: Any = UNSHADED | {"opacity": 0.7 if flies > 1 else 0.3}
        self._marks: Any = self._scene.add_batched_meshes_simple(
            "/marks", disc.vertices, disc.faces, *at_the_origin(flies), **looks
        )
        colours = [GROUP_COLOURS[x] for x in subject.groups] if flies > 1 else [SHADOW]
        self._colours = linear(np.array([*map(rgb, colours)]) / 255)
        self._floor = Floor(self._scene, self._layout)
        self._scene.configure_default_lights(cast_shadow=False)
        self._scene.world_axes.visible = False
        self.aim_camera(self._layout.camera)

    def aim_camera(self, mode: str) -> None:
        """Put every page's camera where this mode begins. The mouse then orbits and zooms it."""
        self.camera, layout, wide = mode, self._layout, mode == "wide"
        spread = np.abs(self._offsets).max()
        # A batch is enlarged less, so that it still fits under the swatter.
        enlarged = np.clip(MAX_SPREAD // max(spread, 1e-9), 1, layout.enlarged)
        self.enlarged = float(enlarged) if wide else 1.0
        far = layout.far * (0.5 + 0.5 * enlarged / layout.enlarged)
        distance = float(far if wide else layout.near + 2.5 * spread * (mode == "fixed"))
        self.distance, steep = distance, layout.floor is not None or spread > 0
        azimuth, elevation = np.radians([layout.azimuth_deg if wide else -65, 42 if steep else 18])
        level = np.cos(elevation) * np.array([np.cos(azimuth), np.sin(azimuth)])
        cameras: list[Any] = [x.camera for x in self._server.get_clients().values()]
        for camera in (self._server.initial_camera, *cameras):
            camera.position = distance * np.append(level, np.sin(elevation))
            camera.look_at, camera.fov, camera.near = (0, 0, 0), math.radians(50), distance / 60
        self._marks.batched_scales = np.full(len(self._offsets), self.enlarged, np.float32)

    def draw(self, frame: Frame, fraction: float, focus: int, slowly: bool) -> None:
        qpos = self._poses.at(frame, fraction, slowly)
        self._anchors, self._focus = frame.anchors * self._layout.side_by_side, focus
        self._fly, trunks = qpos[focus], self._placed(qpos[:, None, :3])[:, 0]
        self._origin = self._middle(trunks[focus])
        # An enlarged body is raised, so that its feet stay on the floor.
        lift = (self.enlarged - 1) * self._layout.body_length / 2 * np.array([0, 0, 1])
        trunk_poses = trunks + lift - self._origin, _turned(qpos[:, 3:7], -self._anchors[:, 2])
        stopped = frame.values.get("frozen", np.zeros(1, bool))[:, None]
        with self._server.atomic():
            self._bodies.draw(np.hstack([*trunk_poses, qpos[:, 7:]]), self.enlarged)
            self._marks.batched_positions = self._on_floor(trunks).astype("f4")
            self._marks.batched_colors = np.where(stopped, STOPPED, self._colours)
            self._floor.draw(self._origin, self.distance)
            if "trail" in self._nodes:
                self._nodes["trail"].position = -self._origin
            self._draw_things(frame, fraction)

    def draw_trail(self, frames: Sequence[Frame]) -> None:
        """Draw the path of the fly in focus in these frames, back to where it was put down."""
        recent = frames[:: -(len(frames) // TRAIL_POINTS + 1)]
        path = [
            x.values["qpos"][self._focus, :3] for x in recent if x.anchors is frames[-1].anchors
        ]
        points = self._own_place(np.array([self._fly[:3], *path]))
        lines = np.stack([points[:-1], points[1:]], axis=1, dtype="f4")
        if "trail" not in self._nodes:
            width: Any = {"thickness": 1.5, "thickness_units": "screen"}
            self._nodes["trail"] = self._scene.add_line_segments(
                "/trail", lines, (150,) * 3, **width
            )
        self._nodes["trail"].points, self._nodes["trail"].position = lines, -self._origin

    def clicked(self, ray_origin: Sequence[float], ray_direction: Sequence[float]) -> Click:
        origin, way = self._origin + ray_origin, np.array(ray_direction)
        fly = self._own_place(self._fly[:3])
        aside = np.linalg.norm(np.cross(fly - origin, way))
        below = origin[:2] - way[:2] * origin[2] / way[2] if way[2] < 0 else None
        # The bearing is that of the point at the fly's own height, or else of the ray itself.
        along = (fly[2] - origin[2]) / way[2] if way[2] else -1
        x, y = (origin + along * way - fly)[:2] if along > 0 else way[:2]
        heading_rad = headings_of(self._fly[None])[0] - self._anchors[self._focus, 2]
        bearing_deg = (math.degrees(math.atan2(y, x) - heading_rad) + 180) % 360 - 180
        return Click(below, bearing_deg, bool(aside < self.enlarged * self._layout.body_length / 2))

    def _placed(self, points: NDArray, flies: Any = slice(None)) -> NDArray:
        """Where points of the flies' own worlds are in the common one. Each fly has a row."""
        (x, y, heading_rad), offsets = self._anchors[flies].T[..., None], self._offsets[flies]
        level = (points[..., 0] - x + 1j * (points[..., 1] - y)) * np.exp(-1j * heading_rad)
        level += self.enlarged * (offsets[:, :1] + 1j * offsets[:, 1:])
        return np.stack([level.real, level.imag, points[..., 2]], axis=-1)

    def _own_place(self, points: NDArray) -> NDArray:
        """The same for points in the world of the fly in focus."""
        return self._placed(points.reshape(1, -1, 3), [self._focus]).reshape(points.shape)

    def _middle(self, trunk: NDArray) -> NDArray:
        layout, wide = self._layout, self.camera == "wide"
        if self.camera == "follow" or (wide and layout.floor is None and not layout.stays_put):
            return trunk
        # Above a single fly that waits, there is room to see the swatter come.
        looks_up = wide and layout.stays_put and len(self._offsets) == 1
        return np.array([0, 0, layout.body_length / 2 + 0.1 * self.distance * looks_up])

    def _on_floor(self, points: NDArray, layer: int = 1) -> NDArray:
        """The viewer's points just above the floor and below these, for drawing flat marks."""
        return points * [1, 1, 0] + [0, 0, layer * self.distance / 1500] - self._origin

    def _draw_things(self, frame: Frame, fraction: float) -> None:
        values, focus, layout = frame.values, self._focus, self._layout
        if "object" in values:
            sight = between(frame, "object", fraction)[focus]
            centre, ends = self._own_place(sight[:3]), [between(frame, "object", x) for x in (0, 1)]
            way = np.diff(self._own_place(np.array(ends)[:, focus, :3]), axis=0)[0]
            size = sight[3] * (sight[3] > 1e-3 and abs(sight[2]) < OUT_OF_SIGHT)
            squash = (1, 1, 0.015) if layout.disc else (1, 1, 1)
            node = self._blob("object", THREAT, centre - self._origin, size, squash, 0.55)
            if layout.disc and way.any():
                node.wxyz = Rotation.align_vectors(way, [0, 0, 1])[0].as_quat(scalar_first=True)
            node.visible &= bool(centre[2] > -size)
            flat = self._on_floor(centre, 2), size * (centre[2] > 0), (1, 1, 1e-4)
            self._blob("object's shadow", "#000000", *flat, 0.1)
        foods = values["foods"][focus] if "foods" in values else ()
        for index, (x, y, bitter, fullness) in enumerate(foods):
            size = layout.food_radius * min(self.enlarged, 2.5) * (fullness > 0)
            place, squash = (x, y, 0) - self._origin, (1, 1, 0.05 + 0.12 * round(fullness, 1))
            for name, colour, own in [("sweet", SWEET, not bitter), ("bitter", BITTER, bitter)]:
                self._blob(f"{name}{index}", colour, place, size * own, squash, 0.75)
        if "banana" in values:
            x, y, there = values["banana"][focus]
            self._blob("banana", BANANA, (x, y, 0.04) - self._origin, 0.12 * there, (1, 0.35, 0.35))
            blown = self._fly[:3] - self._origin, layout.body_length * values["puff"][focus]
            self._blob("puff", AIR, *blown, (1, 1, 1), 0.3)

    def _blob(
        self, name: str, colour: str, place: NDArray, size: float, shape: tuple, opacity: float = 1
    ) -> Any:
        """Show an ellipsoid, or hide it if its size is 0. Reusing a node keeps the memory flat."""
        if (node := self._nodes.get(name)) is None:
            looks: Any = {"cast_shadow": False, "receive_shadow": False, "visible": False}
            looks |= {"color": rgb(colour), "opacity": opacity if opacity < 1 else None}
            node = self._nodes[name] = self._scene.add_icosphere(
                f"/{name}", subdivisions=4, **looks
            )
        node.visible = bool(size)
        if size:
            node.position, node.scale = place, tuple(float(size * x) for x in shape)
        return node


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
