"""The smoothness penalty on a field of control points, and the linear solve that balances it against the images."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor

from adaptreg.geometry.filters import along_axes
from adaptreg.geometry.grid import Grid
from adaptreg.geometry.sampling import Device, as_float_tensor

# The six entries of a symmetric 3 x 3 matrix, and where each of its nine is found among them.
ROWS, COLUMNS = [0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2]
_FULL = [0, 3, 4, 3, 1, 5, 4, 5, 2]


class Smoothness:
    """Bending and diffusion energy. Both are diagonal in the cosine basis, which makes the solve quick."""

    def __init__(self, grid: Grid, bending: float, diffusion: float, device: Device) -> None:
        self._to_waves, curvatures = [], []
        for n, spacing in zip(grid.size, grid.spacing_mm, strict=True):
            waves = np.cos(np.pi * np.outer(np.arange(n), np.arange(n) + 0.5) / n)
            self._to_waves.append(as_float_tensor(waves / np.linalg.norm(waves, axis=1, keepdims=True), device))
            curvatures.append(as_float_tensor((2 - 2 * np.cos(np.pi * np.arange(n) / n)) / spacing**2, device))
        self._from_waves = [matrix.T for matrix in self._to_waves]
        laplacian = curvatures[2][:, None, None] + curvatures[1][:, None] + curvatures[0]
        self._stiffness = bending * laplacian**2 + diffusion * laplacian

    def step(self, field: Tensor, curvature: Tensor, force: Tensor, iterations: int = 15) -> Tensor:
        """The change d [3, k, j, i] that minimises d' curvature d / 2 - force' d + energy(field + d)."""
        blocks = curvature[_FULL].unflatten(0, (3, 3))
        softness = 1 / (self._stiffness + 0.5 * curvature[:3].mean() + 1e-9)
        residual = along_axes(force, self._to_waves) - self._stiffness * along_axes(field, self._to_waves)
        change, direction = torch.zeros_like(field), softness * residual
        size = (residual * direction).sum()
        for _ in range(iterations):
            pushed = (blocks * along_axes(direction, self._from_waves)).sum(1)
            pushed = along_axes(pushed, self._to_waves).addcmul_(self._stiffness, direction)
            length = size / ((direction * pushed).sum() + 1e-20)
            change.addcmul_(length, direction)
            eased = softness * residual.addcmul_(length, pushed, value=-1)
            size, previous = (residual * eased).sum(), size
            direction = eased.addcmul_(size / (previous + 1e-20), direction)
        return along_axes(change, self._from_waves)
