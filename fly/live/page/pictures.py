"""Pictures of what a fly sees, and of where its neurons fire."""

import numpy as np
from matplotlib import colormaps
from numpy.typing import NDArray

from fly.live.frames import Frame
from fly.live.poses import headings_of
from fly.senses.retina import DIRECTIONS
from fly.viz.eye_view import Panorama

MAP_WIDTH, MAX_MAP_HEIGHT = 360, 190


class EyePicture:
    """The whole sphere of view, with straight ahead in the middle and the left on the left."""

    def __init__(self) -> None:
        self._panorama = Panorama(DIRECTIONS, pixel_deg=1.5)

    def of(self, frame: Frame, fly: int) -> NDArray[np.uint8]:
        """What the ommatidia got or, for an eye that has none, the outline of the object."""
        if (light := frame.firing.light) is not None:
            return self._panorama.of(np.rint(255 * light.clip(0, 1)).astype("u1"))
        sight, qpos = frame.values["object"][fly], frame.values["qpos"][fly]
        x, y, z = sight[:3] - qpos[:3]
        level = (x + 1j * y) * np.exp(-1j * headings_of(qpos[None])[0])
        distance = max(np.hypot(abs(level), z), 1e-9)
        towards = self._panorama.directions @ np.array([level.real, level.imag, z]) / distance
        covered = towards > np.cos(np.arctan(sight[3] / max(distance, sight[3]))) + 1e-6
        backdrop = np.where(self._panorama.directions[..., 2] > 0, 238, 214)
        return np.repeat(np.where(covered, 30, backdrop).astype("u1")[..., None], 3, axis=2)


class BrainMap:
    """The neurons' positions from the front and from above, coloured by how fast they fire."""

    def __init__(self, positions: NDArray) -> None:
        known = np.isfinite(positions).all(axis=1)
        points = positions[known] - positions[known].min(axis=0)
        pixels, heights = [], [0]
        for upward in (1, 2):
            room = np.array([MAP_WIDTH, MAX_MAP_HEIGHT]) - 3
            own = points[:, [0, upward]]
            x, y = (own / max((own.max(axis=0) / room).max(), 1e-30)).astype(int).T
            pixels.append((y + heights[-1]) * MAP_WIDTH + x + (MAP_WIDTH - 2 - x.max()) // 2)
            heights.append(heights[-1] + y.max() + 8)
        self._pixels = np.full((len(positions), 2), -1)
        self._pixels[known] = np.transpose(pixels)
        crowding = np.log1p(np.bincount(np.ravel(pixels), minlength=heights[-1] * MAP_WIDTH))
        grey = np.where(crowding, 232 - 70 * crowding / crowding.max(), 255)
        self._background = np.repeat(grey.astype("u1")[:, None], 3, axis=1)

    def of(self, rates: NDArray) -> NDArray[np.uint8]:
        firing = np.flatnonzero(rates > 0)
        firing = firing[self._pixels[firing, 0] >= 0]
        firing = firing[np.argsort(rates[firing])]
        colours = colormaps["plasma"](0.85 * rates[firing] / rates.max(initial=1e-30), bytes=True)
        picture = self._background.copy()
        for shift in (0, 1, MAP_WIDTH, MAP_WIDTH + 1):
            picture[self._pixels[firing] + shift] = colours[:, None, :3]
        return picture.reshape(-1, MAP_WIDTH, 3)
