"""Cubic B-spline displacement fields, with ITK's placement of the control points."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from adaptreg.geometry.filters import along_axes
from adaptreg.geometry.grid import Grid
from adaptreg.geometry.sampling import Device, as_float_tensor, grid_points, in_axis_order, through_matrix

CONTROL_SPACING_MM = 4.0
_POINTS_AT_ONCE = 16384
# Row p holds the four neighbours' coefficients of t ** p.
_CUBIC = np.array([[1, 4, 1, 0], [-3, 0, 3, 0], [3, -6, 3, 0], [-1, 3, -3, 1]]) / 6


def control_grid(covering: Grid, spacing_mm: float = CONTROL_SPACING_MM) -> Grid:
    """Control points whose spline is defined on all of a grid, with one spacing to spare."""
    return Grid.around(covering.corners_mm(), spacing_mm, covering.upright().direction).padded(2)


def basis_matrix(positions: np.ndarray, length: int, derivative: int = 0) -> np.ndarray:
    """Each control point's weight at each position. Past the spline's domain its edge value holds."""
    held = positions.clip(1, length - 2)
    first = np.minimum(held.astype(int), length - 3)
    weights = np.polynomial.polynomial.polyval(held - first, np.polynomial.polynomial.polyder(_CUBIC, derivative)).T
    matrix = np.zeros((len(positions), length))
    np.put_along_axis(matrix, first[:, None] + np.arange(-1, 3), weights, axis=1)
    return matrix * (held == positions)[:, None] if derivative else matrix


@dataclass(frozen=True, eq=False)
class Spline:
    coefficients_mm: Tensor
    """[3, k, j, i]: the L, P and S components at each control point."""
    grid: Grid

    @classmethod
    def zero(cls, grid: Grid, device: Device = "cpu") -> Spline:
        return cls(torch.zeros(3, *grid.shape, device=device), grid)

    @classmethod
    def through(cls, vectors_mm: Tensor, grid: Grid) -> Spline:
        """The spline that takes these values [3, k, j, i] at the control points."""
        inverses = []
        for n in grid.size:
            at_nodes = (4 * np.eye(n) + np.eye(n, k=1) + np.eye(n, k=-1)) / 6
            at_nodes[[0, -1]] = np.eye(n)[[0, -1]]
            inverses.append(np.linalg.inv(at_nodes).round(9))
        return cls(along_axes(vectors_mm, inverses), grid)

    def on_grid(self, grid: Grid, along: int | None = None) -> Tensor:
        """The vectors [3, k, j, i] on a grid, or their change per millimetre `along` one of the spline's axes."""
        axes = grid.positions_along(self.grid)
        if axes is None:
            return self.at(grid_points(grid, self.coefficients_mm.device), along).movedim(-1, 0)
        coefficients, matrices = self.coefficients_mm, {}
        for axis, positions in axes:
            matrix = basis_matrix(positions, self.grid.size[axis])
            used = np.flatnonzero(matrix.any(0))
            if axis == along:
                matrix = basis_matrix(positions, self.grid.size[axis], 1) / self.grid.spacing_mm[axis]
            coefficients = coefficients.narrow(3 - axis, int(used[0]), int(used[-1] - used[0] + 1))
            matrices[axis] = matrix[:, used[0] : used[-1] + 1]
        return in_axis_order(along_axes(coefficients, [matrices[a] for a in range(3)]), [a for a, _ in axes])

    def at(self, points_mm: Tensor, along: int | None = None) -> Tensor:
        """As `on_grid`, at any points (..., 3), giving (..., 3)."""
        indices = through_matrix(self.grid.mm_to_index, points_mm.reshape(-1, 3).to(self.coefficients_mm))
        parts = [self._at_indices(part.T, along) for part in indices.split(_POINTS_AT_ONCE)]
        return torch.cat(parts).view(points_mm.shape)

    @cached_property
    def _table(self) -> Tensor:
        return self.coefficients_mm.flatten(1).T.contiguous()

    def _at_indices(self, indices: Tensor, along: int | None) -> Tensor:
        device, (columns, rows, _) = indices.device, self.grid.size
        last = torch.tensor(self.grid.size, device=device)[:, None] - 2
        held = indices.clamp(min=1).minimum(last)
        first = held.floor().minimum(last - 1)
        t = held - first
        polynomials = np.stack([_CUBIC] * 3)
        if along is not None:
            slope = np.polynomial.polynomial.polyder(_CUBIC) / self.grid.spacing_mm[along]
            polynomials[along] = np.vstack([slope, np.zeros(4)])
        i, j, k = torch.stack([torch.ones_like(t), t, t * t, t * t * t], -1) @ as_float_tensor(polynomials, device)
        weights = (k[:, :, None] * j[:, None]).flatten(1)[:, :, None] * i[:, None]
        cell, near = first.int(), torch.arange(-1, 3, dtype=torch.int32, device=device)
        offsets = ((near[:, None, None] * rows + near[:, None]) * columns + near).flatten()
        taps = ((cell[2] * rows + cell[1]) * columns + cell[0])[:, None] + offsets
        found = F.embedding_bag(taps, self._table, per_sample_weights=weights.flatten(1), mode="sum")
        return found if along is None else found * (held == indices)[along, :, None]
