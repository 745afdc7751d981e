"""Batches of vector fields [n, 3, k, j, i] whose i, j and k components are in voxels of their own grid."""

from __future__ import annotations

import numpy as np
import torch.nn.functional as F
from torch import Tensor

from adaptreg.geometry.grid import Grid
from adaptreg.geometry.sampling import as_float_tensor, lattice, mm_to_unit


def warp(values: Tensor, displacement: Tensor) -> Tensor:
    """Values [n, c, k, j, i] at x + displacement(x), with the edge extended."""
    size = tuple(displacement.shape[:1:-1])
    index_to_unit = mm_to_unit(Grid(size, np.ones(3), np.zeros(3)))
    scale = as_float_tensor(np.diag(index_to_unit)[:3], displacement.device)
    points = lattice(size, index_to_unit, displacement.device) + displacement.movedim(1, -1) * scale
    return F.grid_sample(values, points, "bilinear", "border", False)


def integrate(velocity: Tensor, squarings: int) -> Tensor:
    """The displacement after unit time in a stationary velocity field. That of `-velocity` is its inverse."""
    displacement = velocity / 2**squarings
    for _ in range(squarings):
        displacement = displacement + warp(displacement, displacement)
    return displacement
