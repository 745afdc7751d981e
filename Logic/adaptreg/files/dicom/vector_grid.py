"""A transform as displacements on a grid along the patient's axes, which readers interpolate linearly."""

from __future__ import annotations

import numpy as np

from adaptreg.geometry.grid import Grid
from adaptreg.geometry.sampling import grid_points
from adaptreg.geometry.transform import Transform
from adaptreg.geometry.volume import Volume

_TOLERANCE_MM = 0.17
_FINEST_MM, _COARSEST_MM = 1.0, 4.0
_MOST_VECTORS = 40_000_000


def displacements_mm(fixed_to_moving: Transform, covering: Grid) -> Volume:
    """From each point of the grid to its moving point, as [k, j, i, 3]."""
    corners_mm = covering.corners_mm()
    finest_mm = max(_FINEST_MM, np.cbrt(np.ptp(corners_mm, axis=0).prod() / _MOST_VECTORS))
    # Linear interpolation in steps of h misses by up to h ** 2 / 8 times the second derivative.
    needed_mm = np.sqrt(8 * _TOLERANCE_MM / max(_sharpest_bend_per_mm(fixed_to_moving), 1e-9))
    grid = Grid.around(corners_mm, np.clip(np.floor(4 * needed_mm) / 4, finest_mm, _COARSEST_MM).round(2))
    return Volume(fixed_to_moving.map_grid(grid).sub_(grid_points(grid)).numpy(), grid)


def _sharpest_bend_per_mm(transform: Transform) -> float:
    """A bound on the sum of the three second derivatives: a B-spline bends no more than its coefficients do."""
    if transform.spline is None:
        return 0.0
    values, spacing_mm = transform.spline.coefficients_mm.detach().cpu().numpy(), transform.spline.grid.spacing_mm
    inner, bend = values[:, 1:-1, 1:-1, 1:-1], np.zeros(1, np.float32)
    for axis in range(3):
        around = np.roll(values, 1, 3 - axis) + np.roll(values, -1, 3 - axis)
        bend = bend + np.abs(around[:, 1:-1, 1:-1, 1:-1] - 2 * inner) / float(spacing_mm[axis]) ** 2
    return float(np.linalg.norm(bend, axis=0).max() * np.linalg.norm(transform.linear[:3, :3], 2))
