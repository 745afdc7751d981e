"""Parallel slices at their true positions, and the even grid that holds them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from adaptreg.geometry.grid import Grid

POSITION_TOLERANCE_MM = 0.06
"""Some scanners round positions to a tenth of a millimetre."""
_THICK_SLICE_MM = 2.4


@dataclass(frozen=True, eq=False)
class Stack:
    """The steps between the slices may differ, and a tilted gantry shifts each slice within its own plane."""

    origins_mm: np.ndarray
    """Each slice's first pixel, in rising order along the normal."""
    direction: np.ndarray
    """Columns: along a row, along a column, and the normal."""
    pixel_mm: np.ndarray
    columns: int
    rows: int

    @classmethod
    def of_grid(cls, grid: Grid) -> Stack:
        origins = grid.to_mm(np.outer(np.arange(max(grid.size[2], 2)), (0, 0, 1)))
        return cls(origins, grid.direction, grid.spacing_mm[:2], grid.size[0], grid.size[1])

    @cached_property
    def heights_mm(self) -> np.ndarray:
        """Along the normal, from the first slice."""
        return (self.origins_mm - self.origins_mm[0]) @ self.direction[:, 2]

    @cached_property
    def _shifts(self) -> np.ndarray:
        """Of each slice within its plane, in pixels."""
        shifts_mm = (self.origins_mm - self.origins_mm[0]) @ self.direction[:, :2]
        return shifts_mm / self.pixel_mm * (np.abs(shifts_mm).max() > 2 * POSITION_TOLERANCE_MM)

    @property
    def tilt_deg(self) -> float:
        return float(np.degrees(np.arctan2(np.linalg.norm(self._shifts[-1] * self.pixel_mm), self.heights_mm[-1])))

    @property
    def is_even(self) -> bool:
        return self._lies_on(self.heights_mm[-1] / (len(self.heights_mm) - 1))

    def _lies_on(self, step_mm: float) -> bool:
        nearest = np.round(self.heights_mm / step_mm)
        close = np.abs(self.heights_mm - nearest * step_mm).max() <= 2 * POSITION_TOLERANCE_MM
        return bool(close and np.diff(nearest).min() > 0)

    @cached_property
    def grid(self) -> Grid:
        """The slices' own voxels wherever they form a grid."""
        span, steps = self.heights_mm[-1], np.diff(self.heights_mm)
        step = span / len(steps)
        if not self.is_even:
            thin = np.quantile(steps, 0.2, method="lower")
            step = span / np.round(steps / thin).sum()
            if not self._lies_on(step):
                # Thirds keep a thick slice's centre on a voxel's centre, and its faces on voxels' faces.
                step = thin / 3 if thin >= _THICK_SLICE_MM else thin
        low, high = np.floor(self._shifts.min(0) + 1e-3), np.ceil(self._shifts.max(0) - 1e-3)
        # The end slices keep their whole thickness.
        before, after = np.ceil(np.array([steps[:2].min() / 2, span + steps[-2:].min() / 2]) / step - 0.6)
        size = (*(high - low + (self.columns, self.rows)), before + after + 1)
        spacing = np.append(self.pixel_mm, step)
        return Grid(size, spacing, self.origins_mm[0] + self.direction @ (spacing * (*low, -before)), self.direction)

    @cached_property
    def levels(self) -> np.ndarray:
        """Each slice's k index on the grid: a fraction where it lies between two of the grid's slices."""
        step = self.grid.spacing_mm[2]
        levels = self.heights_mm / step + round(self.grid.to_index(self.origins_mm[0])[2])
        return levels.round() if self._lies_on(step) else levels

    def on_grid(self, slices: np.ndarray, outside: float) -> np.ndarray:
        """Values [slice, row, column] on the grid, each at its true position, and linear in between."""
        if self._shifts.any():
            slices = self._unsheared(slices, outside)
        if self.is_even:
            return slices
        return between_slices(slices, np.interp(np.arange(self.grid.size[2]), self.levels, np.arange(len(slices))))

    def _unsheared(self, slices: np.ndarray, outside: float) -> np.ndarray:
        from scipy.ndimage import affine_transform

        shifted = np.empty((len(slices), *self.grid.shape[1:]), np.float32)
        for source, target, (i, j, _) in zip(slices, shifted, self.grid.to_index(self.origins_mm), strict=True):
            affine_transform(source, np.eye(2), (-j, -i), target.shape, target, 1, "grid-constant", outside)
        return shifted


def between_slices(slices: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Linear interpolation along the first axis. Past either end the values fade to zero over one slice."""
    found = np.zeros((len(positions), *slices.shape[1:]), np.float32)
    for target, position in zip(found, positions, strict=True):
        below = int(np.floor(position))
        for k in (below, below + 1):
            if 0 <= k < len(slices) and (weight := 1 - abs(position - k)) > 0:
                target += np.float32(weight) * slices[k]
    return found


def slice_axes(orientation: np.ndarray) -> np.ndarray:
    """Perpendicular unit axes, as columns, from the six rounded cosines of Image Orientation (Patient)."""
    along_row, along_column = orientation.reshape(2, 3)
    u, lengths, vt = np.linalg.svd(np.column_stack([along_row, along_column, np.cross(along_row, along_column)]))
    if np.abs(lengths - 1).max() > 0.02:
        raise ValueError("the orientation is not two perpendicular unit vectors")
    return u @ vt
