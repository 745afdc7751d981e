"""Solids as approximate signed distances (negative inside), each with its bounding box."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

Distance = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]
_FAR = 1000.0


@dataclass(frozen=True, eq=False)
class Shape:
    distance: Distance
    """Of x, y and z arrays that broadcast against each other, which keeps most of the work two-dimensional."""
    low: np.ndarray
    high: np.ndarray

    def __and__(self, other: Shape) -> Shape:
        low, high = np.maximum(self.low, other.low), np.minimum(self.high, other.high)
        return Shape(lambda *p: np.maximum(self.distance(*p), other.distance(*p)), low, high)

    def __sub__(self, other: Shape) -> Shape:
        return Shape(lambda *p: np.maximum(self.distance(*p), -other.distance(*p)), self.low, self.high)

    def grown(self, mm: float) -> Shape:
        return Shape(lambda *p: self.distance(*p) - float(mm), self.low - mm, self.high + mm)

    def blended(self, other: Shape, mm: float) -> Shape:
        """The union, with the crease between the two filled over this distance."""

        def distance(*point: np.ndarray) -> np.ndarray:
            a, b = self.distance(*point), other.distance(*point)
            return np.minimum(a, b) - np.maximum(mm - np.abs(a - b), 0) ** 2 / (4 * mm)

        return Shape(distance, np.minimum(self.low, other.low) - mm / 4, np.maximum(self.high, other.high) + mm / 4)


def anywhere(distance: Distance) -> Shape:
    """A shape with no bounds, to cut others with."""
    return Shape(distance, np.full(3, -_FAR), np.full(3, _FAR))


def ellipsoid(centre: ArrayLike, radii: ArrayLike) -> Shape:
    middle, half = np.asarray(centre, np.float32), np.broadcast_to(np.asarray(radii, np.float32), 3)

    def distance(*point: np.ndarray) -> np.ndarray:
        x, y, z = (((p - c) / r) ** 2 + 1e-9 for p, c, r in zip(point, middle, half, strict=True))
        level = np.sqrt(x + z + y)
        return level * (level - 1) / np.sqrt(x / half[0] ** 2 + z / half[2] ** 2 + y / half[1] ** 2)

    return Shape(distance, middle - half, middle + half)


def rod(start: ArrayLike, end: ArrayLike, radius: float, tall: float = 1.0) -> Shape:
    """A cylinder with round ends, `tall` times as high as it is wide."""
    a, b = np.asarray(start, np.float32), np.asarray(end, np.float32)
    squash = np.array([1, 1, 1 / tall], np.float32)
    axis = (b - a) * squash

    def distance(*point: np.ndarray) -> np.ndarray:
        x, y, z = ((p - c) * s for p, c, s in zip(point, a, squash, strict=True))
        along = x * axis[0] + z * axis[2] + y * axis[1]
        t = (along / (axis @ axis)).clip(0, 1)
        return np.sqrt(np.maximum(x * x + z * z + y * y - t * (2 * along - t * (axis @ axis)), 0)) - float(radius)

    return Shape(distance, np.minimum(a, b) - radius / squash, np.maximum(a, b) + radius / squash)


def column(sections: ArrayLike, boxiness: float = 2.0) -> Shape:
    """A solid along the body through elliptical sections, each (z, x, y, half width, half depth), with z rising."""
    rows = np.asarray(sections, np.float32)
    bottom, top = rows[0, 0], rows[-1, 0]

    def distance(x: np.ndarray, y: np.ndarray, z: np.ndarray) -> np.ndarray:
        # The mean over three heights rounds the corners between sections.
        cx, cy, rx, ry = (np.interp([z - 4, z, z + 4], rows[:, 0], v).mean(0, np.float32) for v in rows.T[1:])
        u, v = np.abs(x - cx) / rx + 1e-4, np.abs(y - cy) / ry + 1e-4
        level = (u**boxiness + v**boxiness) ** (1 / boxiness)
        radius = np.sqrt((u * rx) ** 2 + (v * ry) ** 2) / level
        return np.maximum((level - 1) * radius, np.maximum(bottom - z, z - top))

    low, high = (rows[:, 1:3] - rows[:, 3:]).min(0), (rows[:, 1:3] + rows[:, 3:]).max(0)
    return Shape(distance, np.append(low, bottom), np.append(high, top))


def mirrored(shape: Shape, side: int) -> Shape:
    """A shape drawn on the patient's left (side 1), or its mirror image on the right (side -1)."""
    corners = np.stack([shape.low, shape.high]) * (side, 1, 1)
    return Shape(lambda x, y, z: shape.distance(side * x, y, z), corners.min(0), corners.max(0))
