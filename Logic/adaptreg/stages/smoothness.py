"""The smoothness penalty on a field of control points, and the linear solve that balances it against the images."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor

from adaptreg.geometry.filters import along_axes
from adaptreg.geometry.grid import Grid
from adaptreg.geometry.sampling import Device, as_float_tensor

# The six entries of a symmetric 3 x 3 matrix.
ROWS, COLUMNS = [0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2]
_ITERATIONS = 10


class Smoothness:
    """Bending and diffusion energy. Both are diagonal in the cosine basis, which makes the solve quick.

    A bend sharper than `give` costs in proportion and not by its square, which lets organs slide along a wall.
    """

    def __init__(self, grid: Grid, bending: float, diffusion: float, device: Device, give: float = np.inf) -> None:
        self._to_waves, curvatures = [], []
        for n, spacing in zip(grid.size, grid.spacing_mm, strict=True):
            waves = np.cos(np.pi * np.outer(np.arange(n), np.arange(n) + 0.5) / n)
            self._to_waves.append(as_float_tensor(waves / np.linalg.norm(waves, axis=1, keepdims=True), device))
            curvatures.append(as_float_tensor((2 - 2 * np.cos(np.pi * np.arange(n) / n)) / spacing**2, device))
        self._from_waves = [matrix.T for matrix in self._to_waves]
        self._laplacian = curvatures[2][:, None, None] + curvatures[1][:, None] + curvatures[0]
        self._stiffness = bending * self._laplacian**2 + diffusion * self._laplacian
        self._bending, self._give = bending, give

    def step(self, field: Tensor, curvature: Tensor, force: Tensor) -> Tensor:
        """The change d [3, k, j, i] that minimises d' curvature d / 2 - force' d + energy(field + d)."""
        resistance = self._resistance(along_axes(field, self._to_waves))
        return self._solve(curvature, along_axes(force, self._to_waves).sub_(resistance))

    def response(self, curvature: Tensor, force: Tensor) -> Tensor:
        """The step from a field of zeros."""
        return self._solve(curvature, along_axes(force, self._to_waves))

    def _solve(self, curvature: Tensor, residual: Tensor) -> Tensor:
        """Conjugate gradients, from the force in the cosine basis."""
        softness = 1 / (self._stiffness + 0.5 * curvature[:3].mean() + 1e-9)
        change, direction = torch.zeros_like(residual), softness * residual
        size = _dot(residual, direction)
        for _ in range(_ITERATIONS):
            pushed = symmetric_times(curvature, along_axes(direction, self._from_waves))
            pushed = along_axes(pushed, self._to_waves).addcmul_(self._stiffness, direction)
            length = size / (_dot(direction, pushed) + 1e-20)
            change.addcmul_(length, direction)
            eased = softness * residual.addcmul_(length, pushed, value=-1)
            size, previous = _dot(residual, eased), size
            direction = eased.addcmul_(size / (previous + 1e-20), direction)
        return along_axes(change, self._from_waves)

    def _resistance(self, waves: Tensor) -> Tensor:
        bend = along_axes(self._laplacian * waves, self._from_waves)
        forgiven = bend * (1 - (1 + bend.square().sum(0) / self._give**2).rsqrt())
        return self._stiffness * waves - self._bending * self._laplacian * along_axes(forgiven, self._to_waves)


def _dot(a: Tensor, b: Tensor) -> Tensor:
    return (a * b).sum()


def symmetric_times(symmetric: Tensor, vectors: Tensor) -> Tensor:
    """Matrices [6, ...] times vectors [3, ...]."""
    product = symmetric[:3] * vectors
    for entry, row, column in zip(symmetric[3:], ROWS[3:], COLUMNS[3:], strict=True):
        product[row].addcmul_(entry, vectors[column])
        product[column].addcmul_(entry, vectors[row])
    return product
