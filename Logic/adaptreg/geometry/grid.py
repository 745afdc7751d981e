"""Where an array's voxels lie in the patient."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike


def apply_matrix(matrix: np.ndarray, points: ArrayLike) -> np.ndarray:
    """Points (..., 3) through a 4 x 4 matrix."""
    return np.asarray(points, dtype=np.float64) @ matrix[:3, :3].T + matrix[:3, 3]


@dataclass(frozen=True, eq=False)
class Grid:
    """A box of voxels with perpendicular axes, as in ITK.

    Sizes, spacings and indices run (i, j, k); arrays are indexed [k, j, i]. The origin is the centre of the
    first voxel, and the columns of `direction` are the axes' unit vectors in LPS.
    """

    size: tuple[int, ...]
    spacing_mm: np.ndarray
    origin_mm: np.ndarray
    direction: np.ndarray = field(default_factory=lambda: np.eye(3))

    def __post_init__(self) -> None:
        object.__setattr__(self, "size", tuple(int(n) for n in self.size))
        for name, shape in (("spacing_mm", 3), ("origin_mm", 3), ("direction", (3, 3))):
            object.__setattr__(self, name, np.array(getattr(self, name), dtype=np.float64).reshape(shape))

    @classmethod
    def centred(
        cls, size: Any, spacing_mm: ArrayLike, centre_mm: ArrayLike = (0, 0, 0), direction: ArrayLike | None = None
    ) -> Grid:
        axes = np.eye(3) if direction is None else np.reshape(direction, (3, 3))
        spacing = np.broadcast_to(np.asarray(spacing_mm, dtype=np.float64), 3)
        return cls(size, spacing, np.asarray(centre_mm) - axes @ ((np.asarray(size) - 1) / 2 * spacing), axes)

    @classmethod
    def around(cls, points_mm: np.ndarray, spacing_mm: ArrayLike, direction: ArrayLike | None = None) -> Grid:
        """The smallest grid with these axes whose voxel centres span all the points."""
        axes = np.eye(3) if direction is None else np.reshape(direction, (3, 3))
        along = np.reshape(points_mm, (-1, 3)) @ axes
        low, high = along.min(0), along.max(0)
        size = np.ceil((high - low) / spacing_mm - 1e-4).astype(int) + 1
        return cls.centred(size, spacing_mm, axes @ (low + high) / 2, axes)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.size[::-1]

    @property
    def voxel_count(self) -> int:
        return self.size[0] * self.size[1] * self.size[2]

    @property
    def voxel_cc(self) -> float:
        return float(self.spacing_mm.prod() / 1000)

    @property
    def extent_mm(self) -> np.ndarray:
        return self.spacing_mm * self.size

    @property
    def centre_mm(self) -> np.ndarray:
        return self.to_mm((np.array(self.size) - 1) / 2)

    @property
    def index_to_mm(self) -> np.ndarray:
        matrix = np.eye(4)
        matrix[:3, :3], matrix[:3, 3] = self.direction * self.spacing_mm, self.origin_mm
        return matrix

    @cached_property
    def mm_to_index(self) -> np.ndarray:
        return np.linalg.inv(self.index_to_mm)

    def to_mm(self, indices: ArrayLike) -> np.ndarray:
        return apply_matrix(self.index_to_mm, indices)

    def to_index(self, points_mm: ArrayLike) -> np.ndarray:
        return apply_matrix(self.mm_to_index, points_mm)

    def corners_mm(self) -> np.ndarray:
        """The eight outer corners, half a voxel past the outermost centres."""
        return self.to_mm(list(itertools.product(*[(-0.5, n - 0.5) for n in self.size])))

    def box(self, start: ArrayLike, stop: ArrayLike) -> Grid:
        """The voxels from index `start` up to `stop`, which may lie outside this grid."""
        return replace(self, size=tuple(np.subtract(stop, start)), origin_mm=self.to_mm(start))

    def slabs(self, voxels: int) -> Iterator[tuple[int, Grid]]:
        """Runs of whole slices with about this many voxels, each with the index of its first slice."""
        depth = max(1, voxels // (self.size[0] * self.size[1]))
        for first in range(0, self.size[2], depth):
            yield first, self.box((0, 0, first), (*self.size[:2], min(first + depth, self.size[2])))

    def padded(self, voxels: ArrayLike) -> Grid:
        margin = np.broadcast_to(voxels, 3)
        return self.box(-margin, margin + self.size)

    def with_spacing(self, spacing_mm: ArrayLike) -> Grid:
        """The same box, about the same centre, in voxels of another size."""
        size = np.maximum(np.floor(self.extent_mm / spacing_mm + 0.501), 2)
        return Grid.centred(size, spacing_mm, self.centre_mm, self.direction)

    def upright(self) -> Grid:
        """The same voxels, with the axes swapped and flipped to lie as near to L, P and S as they can."""
        order = list(max(itertools.permutations(range(3)), key=lambda o: np.abs(self.direction[range(3), o]).sum()))
        axes = self.direction[:, order]
        axes = axes * np.where(np.diag(axes) < 0, -1, 1)
        return Grid.centred(np.array(self.size)[order], self.spacing_mm[order], self.centre_mm, axes)

    def same_as(self, other: Grid, tolerance_mm: float = 1e-3) -> bool:
        return self.size == other.size and np.allclose(self.corners_mm(), other.corners_mm(), 0, tolerance_mm)

    def positions_along(self, other: Grid) -> list[tuple[int, np.ndarray]] | None:
        """For each of this grid's axes: the parallel axis of `other`, and this grid's positions as indices on it.

        None when the two grids are turned against each other. Parallel grids allow work axis by axis.
        """
        matrix = other.mm_to_index @ self.index_to_mm
        partners = np.abs(matrix[:3, :3]).argmax(0)
        stray = matrix[:3, :3].copy()
        stray[partners, range(3)] = 0
        if len(set(partners)) < 3 or (np.abs(stray) @ self.size).max() > 1e-3:
            return None
        return [(int(p), matrix[p, a] * np.arange(self.size[a]) + matrix[p, 3]) for a, p in enumerate(partners)]
