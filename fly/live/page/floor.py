"""The floor of the 3D scene."""

from typing import Any

import viser
from numpy.typing import NDArray

from fly.live.frames import Layout

COLOUR, LINES = (205, 200, 188), (178, 175, 168)
ENDLESS_CELLS = 400  # A floor with no end is drawn this many cells wide, and fades into fog.
SECTION_CELLS = 4


class Floor:
    """A solid slab under a grid. The grid's own plane would be drawn over translucent wings."""

    def __init__(self, scene: viser.SceneApi, layout: Layout) -> None:
        self._scene, self._layout, self._distance = scene, layout, 0.0
        width, depth = (2 * x for x in layout.floor or [ENDLESS_CELLS * layout.cell / 2] * 2)
        shadeless: Any = {"cast_shadow": False, "receive_shadow": False}
        self._slab = scene.add_box("/floor", COLOUR, (width, depth, layout.cell), **shadeless)
        lines: Any = {"cell_color": LINES, "section_color": LINES, "cell_thickness": 0.6}
        lines |= {"cell_size": layout.cell, "section_size": SECTION_CELLS * layout.cell}
        self._grid = scene.add_grid("/grid", width, depth, shadow_opacity=0, **lines)

    def draw(self, origin: NDArray, distance: float) -> None:
        """Place it for a camera that is at this distance from this point of the scene."""
        (x, y, z), layout = -origin, self._layout
        if layout.floor is None:
            x, y = x % (SECTION_CELLS * layout.cell), y % (SECTION_CELLS * layout.cell)
        self._grid.position = x, y, z
        self._slab.position = x, y, z - layout.cell / 2 - distance / 1500
        if distance != self._distance:
            self._distance, endless = distance, layout.floor is None
            self._grid.fade_distance = (8 if endless else 100) * distance
            self._scene.configure_fog(2 * distance, max(6 * distance, 20), enabled=endless)
