"""A transform as displacements on a grid along the patient's axes, which readers interpolate linearly."""

from __future__ import annotations

import numpy as np

from adaptreg.geometry.grid import Grid
from adaptreg.geometry.sampling import grid_points
from adaptreg.geometry.transform import Transform
from adaptreg.geometry.volume import Volume


def displacements_mm(fixed_to_moving: Transform, covering: Grid) -> Volume:
    """From each point of the grid to its moving point, as [k, j, i, 3]."""
    grid = Grid.around(covering.corners_mm(), 2.0)
    return Volume((fixed_to_moving.map_grid(grid) - grid_points(grid)).numpy(), grid)
