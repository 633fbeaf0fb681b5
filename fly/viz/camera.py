"""Pictures of ellipsoids above a floor, by casting parallel rays. It needs no display or OpenGL."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

# A paint gives the colour and the opacity, from 0 to 1, at points of the unit sphere that a shape
# is stretched from.
Paint = Callable[[NDArray], NDArray]

LIGHT = np.array([0.25, 0.2, 1.0]) / np.linalg.norm([0.25, 0.2, 1.0])  # It points to the light.
FLOOR = np.array([[0.93, 0.93, 0.91], [0.87, 0.88, 0.87]], np.float32)


class Ellipsoid(NamedTuple):
    centre: NDArray
    axes: NDArray  # its three half-axes, as columns
    paint: Paint
    opacity: float = 1.0  # This sets how dark its shadow is. A shape with an opacity of 1 is solid.

    def corners(self) -> NDArray:
        return self.centre + (2 * np.indices((2, 2, 2)).reshape(3, -1).T - 1) @ self.axes.T


def plain(*colour: float) -> Paint:
    return lambda points: np.tile([*colour, 1.0], (len(points), 1))


class Camera:
    """Looks at `target` from an azimuth and an elevation, in radians. The view is `span` wide."""

    def __init__(
        self, target: NDArray, azimuth: float, elevation: float, span: float, size: tuple[int, int]
    ) -> None:
        level = np.array([np.cos(azimuth), np.sin(azimuth), 0.0])
        self._back = np.cos(elevation) * level + [0, 0, np.sin(elevation)]
        right = np.array([-level[1], level[0], 0.0])
        self._target, self._size, self._pixel = target, np.array(size), span / size[0]
        self._screen = np.array([right, np.cross(right, self._back)])  # right and down

    def pixels(self, points: NDArray) -> NDArray:
        """The pixel coordinates of these points, across and down from the top left."""
        return (points - self._target) @ self._screen.T / self._pixel + self._size / 2

    def picture(self, shapes: Sequence[Ellipsoid], tile: float) -> NDArray[np.float32]:
        """Draw the shapes and their shadows over a chequered floor, whose tiles show motion.

        Solid shapes must come before translucent ones. `tile` is the width of a tile.
        """
        across, down = ((np.arange(n, dtype="f4") + 0.5 - n / 2) * self._pixel for n in self._size)
        right, downward = self._screen.astype("f4")
        middle_row = np.float32(self._target) + across[:, None] * right
        origins = middle_row + down[:, None, None] * downward
        nearness = -origins[..., 2] / np.float32(self._back[2])
        floor = origins + nearness[..., None] * np.float32(self._back)
        odd = (np.floor(floor[..., 0] / tile) + np.floor(floor[..., 1] / tile)).astype(int) % 2
        shade = np.zeros(nearness.shape, np.float32)
        for shape in shapes:
            corners = shape.corners()
            box = self._box(corners - corners[:, 2:] / LIGHT[2] * LIGHT)
            hit = _cast(shape, floor[box], LIGHT)[0]
            shade[box] = np.maximum(shade[box], hit * shape.opacity)
        image = FLOOR[odd] * (1 - 0.28 * shade[..., None])
        for shape in shapes:
            box = self._box(shape.corners())
            hit, distance, points = _cast(shape, origins[box], self._back)
            hit &= distance > nearness[box]
            colour = self._lit(shape, points[hit])
            image[box][hit] += colour[:, 3:] * (colour[:, :3] - image[box][hit])
            if shape.opacity == 1:
                nearness[box][hit] = distance[hit]
        return image.clip(0, 1)

    def _box(self, points: NDArray) -> tuple[slice, slice]:
        pixels = self.pixels(points)
        (left, top), (right, bottom) = np.clip([pixels.min(0), pixels.max(0) + 1], 0, self._size)
        return slice(int(top), int(bottom)), slice(int(left), int(right))

    def _lit(self, shape: Ellipsoid, points: NDArray) -> NDArray:
        normals = points @ np.linalg.inv(shape.axes)
        normals /= np.linalg.norm(normals, axis=1, keepdims=True)
        halfway = (LIGHT + self._back) / np.linalg.norm(LIGHT + self._back)
        colour = shape.paint(points)
        if shape.opacity == 1:
            light = 0.42 + 0.38 * (normals @ LIGHT).clip(0) + 0.34 * (normals @ self._back)
            colour[:, :3] *= light[:, None]
        colour[:, :3] += 0.22 * (normals @ halfway).clip(0)[:, None] ** 40
        return colour


def _cast(shape: Ellipsoid, origins: NDArray, way: NDArray) -> tuple[NDArray, NDArray, NDArray]:
    """Intersect parallel lines, which run from `origins` along `way`, with an ellipsoid.

    It returns whether each line hits, how far along `way` its last intersection lies, and that
    point on the shape's unit sphere.
    """
    inverse = np.linalg.inv(shape.axes)
    starts, step = (origins - shape.centre) @ inverse.T, inverse @ way
    nearest = -(starts @ step) / (step @ step)
    inside = 1 - np.square(starts + nearest[..., None] * step).sum(axis=-1)
    distance = nearest + np.sqrt(inside.clip(0) / (step @ step))
    return inside > 0, distance, starts + distance[..., None] * step
