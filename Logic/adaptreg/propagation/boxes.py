"""Small questions about masks and the boxes that they lie on."""

from __future__ import annotations

import numpy as np

from adaptreg.geometry.grid import Grid
from adaptreg.geometry.volume import Volume


def solid(occupancy: Volume) -> np.ndarray:
    """Where the structure is. One that fills no voxel by half is where it is densest."""
    values = occupancy.values
    return values if values.dtype == bool else values >= (0.5 if (top := values.max()) >= 0.5 else top / 2 or 1)


def spread_indices(mask: np.ndarray, count: int) -> np.ndarray:
    """The (i, j, k) of up to `count` voxels, one from each equal share of the mask."""
    flat = np.flatnonzero(mask)
    if len(flat) > count:
        # The golden ratio keeps the picks from falling into step with the rows.
        flat = flat[((np.arange(count) + np.arange(count) * 0.618034 % 1) * len(flat) / count).astype(int)]
    return np.column_stack(np.unravel_index(flat, mask.shape)[::-1])


def within(grid: Grid, points_mm: np.ndarray) -> np.ndarray:
    """Whether each of the points (n, 3) lies in a voxel of the grid."""
    indices = np.rint(grid.to_index(points_mm))
    return ((indices >= 0) & (indices < grid.size)).all(1)
