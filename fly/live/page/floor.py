"""The floor of the 3D scene, and the walls and obstacles on it."""

import math
from typing import Any

import numpy as np
import trimesh
import viser
from numpy.typing import NDArray

from fly.live.frames import Layout
from fly.live.page.meshes import Copies, coloured
from fly.viz import props
from fly.viz.mesh import Mesh, joined

COLOUR, LINES, WALL = (205, 200, 188), (178, 175, 168), (0.55, 0.65, 0.75)
ENDLESS_CELLS = 400  # A floor with no end is drawn this many cells wide, and fades into fog.
SECTION_CELLS = 4
ROOM_SPACING = 2.25  # in half-widths of a room


def rooms_of(layout: Layout, groups: int) -> NDArray:
    """The middle of each group's floor. If floors end, they are drawn side by side."""
    if layout.floor is None:
        return np.zeros((groups, 3))
    rows, columns = np.divmod(np.arange(groups), math.ceil(math.sqrt(groups)))
    places = np.column_stack([columns - columns.max() / 2, rows.max() / 2 - rows, 0 * rows])
    return ROOM_SPACING * places * [*layout.floor, 0]


class Floor:
    """A solid slab under a grid. The grid's own plane would be drawn over translucent wings."""

    def __init__(self, scene: viser.SceneApi, layout: Layout, rooms: NDArray) -> None:
        self._scene, self._layout, self._distance = scene, layout, 0.0
        width, depth = (2 * x for x in layout.floor or [ENDLESS_CELLS * layout.cell / 2] * 2)
        shadeless: Any = {"cast_shadow": False, "receive_shadow": False}
        lines: Any = {"cell_color": LINES, "section_color": LINES, "cell_thickness": 0.6}
        lines |= {"cell_size": layout.cell, "section_size": SECTION_CELLS * layout.cell}
        self._frame, self._slabs = (
            scene.add_frame(x, show_axes=False) for x in ("/floor", "/floor/slabs")
        )
        self._grids, size = [], (width, depth, layout.cell / 4)
        for n, room in enumerate(rooms := np.unique(rooms, axis=0)):
            middle = room - [0, 0, size[2] / 2]
            scene.add_box(f"/floor/slabs/{n}", COLOUR, size, position=middle, **shadeless)
            grid = scene.add_grid(f"/floor/{n}", width, depth, shadow_opacity=0, **lines)
            grid.position = room
            self._grids.append(grid)
        if layout.wall_height:
            Copies(scene, "/floor/walls", _walls(width, depth, layout.wall_height)).show(rooms)
        if layout.solids.obstacles:
            Copies(scene, "/floor/things", joined(*props.obstacles(layout.solids))).show(rooms)

    def draw(self, origin: NDArray, distance: float) -> None:
        """Place it for a camera that is at this distance from this point of the scene."""
        (x, y, z), layout = -origin, self._layout
        if layout.floor is None:
            x, y = x % (SECTION_CELLS * layout.cell), y % (SECTION_CELLS * layout.cell)
        self._frame.position = x, y, z
        if distance != self._distance:
            self._distance, endless = distance, layout.floor is None
            self._slabs.position = 0, 0, -distance / 1500
            for grid in self._grids:
                grid.fade_distance = (8 if endless else 100) * distance
            self._scene.configure_fog(2 * distance, max(6 * distance, 20), enabled=endless)


def _walls(width: float, depth: float, height: float) -> Mesh:
    """Four walls that one can see through, each on a solid strip."""
    parts, thickness = [], width / 100
    for x, y in [(1, 0), (-1, 0), (0, 1), (0, -1)]:
        level = np.where([x, y], thickness, np.add([width, depth], 2 * thickness))
        middle = np.multiply([x, y], np.add([width, depth], thickness)) / 2
        for high, opacity in [(2 * thickness, 1), (height, 0.13)]:
            box = trimesh.creation.box([*level, high]).apply_translation([*middle, high / 2])
            box.unmerge_vertices()
            parts.append(coloured(box, [*WALL, opacity]))
    return joined(*parts)
