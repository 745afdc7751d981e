"""The mapping from points of the fixed image to points of the moving image."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from adaptreg.geometry.grid import Grid
from adaptreg.geometry.sampling import Device, as_float_tensor, grid_points, lattice, resample, through_matrix
from adaptreg.geometry.spline import Spline

_INVERSE_TOLERANCE_MM = 0.002
_INVERSE_STEPS = 40


def determinant(rows: Tensor) -> Tensor:
    """Of matrices [3, 3, ...], written out: torch's batched determinant is many times slower."""
    (a, b, c), (d, e, f), (g, h, i) = rows
    return a * (e * i - f * h) - b * (d * i - f * g) + c * (d * h - e * g)


@dataclass(frozen=True, eq=False)
class Transform:
    """moving point = linear(fixed point + spline(fixed point)).

    The field is a cubic B-spline because ITK and Slicer evaluate that alike, while they interpolate a sampled
    field differently. Results lie on the device of the points that came in.
    """

    linear: np.ndarray = field(default_factory=lambda: np.eye(4))
    spline: Spline | None = None

    @classmethod
    def from_displacement(cls, linear: np.ndarray, vectors_mm: Tensor, grid: Grid, controls: Grid) -> Transform:
        """From a sampled field [3, k, j, i] that comes before the linear part; its edge is extended."""
        return cls(linear, Spline.through(resample(vectors_mm, grid, controls), controls))

    def to(self, device: Device) -> Transform:
        return Transform(self.linear, self.spline and Spline(self.spline.coefficients_mm.to(device), self.spline.grid))

    def displacement_on(self, grid: Grid, device: Device = "cpu") -> Tensor:
        """The spline's part alone, as [3, k, j, i]."""
        if self.spline is None:
            return torch.zeros(3, *grid.shape, device=device)
        return self.spline.on_grid(grid).to(device)

    def displacement_after(self, step_mm: Tensor, grid: Grid) -> Tensor:
        """The field [3, k, j, i] on a grid that takes this step, and then the spline."""
        if self.spline is None:
            return step_mm
        return step_mm + self.spline.at(grid_points(grid, step_mm.device) + step_mm.movedim(0, -1)).movedim(-1, 0)

    def map_grid(self, grid: Grid, device: Device = "cpu") -> Tensor:
        """The moving point of each voxel, as [k, j, i, 3]. Fastest on grids parallel to the fixed image's."""
        points = lattice(grid.size, self.linear @ grid.index_to_mm, device)
        if self.spline is not None:
            turn = as_float_tensor(self.linear[:3, :3].T, device)
            points.view(-1, 3).addmm_(self.displacement_on(grid, device).flatten(1).T, turn)
        return points

    def map_points(self, fixed_mm: Tensor) -> Tensor:
        displaced = fixed_mm if self.spline is None else fixed_mm + self.spline.at(fixed_mm).to(fixed_mm)
        return through_matrix(self.linear, displaced)

    def unmap_points(self, moving_mm: Tensor) -> Tensor:
        """The fixed points that map to these moving points, by Newton's method."""
        unturned = through_matrix(np.linalg.inv(self.linear), moving_mm)
        if self.spline is None:
            return unturned
        targets = unturned.reshape(-1, 3).to(self.spline.coefficients_mm)
        return _solve(self.spline, targets).view(moving_mm.shape).to(moving_mm)

    def unmap_grid(self, grid: Grid, device: Device = "cpu") -> Tensor:
        """The fixed point of each voxel of a grid in the moving image: solved every 2 mm, interpolated between."""
        if self.spline is None or grid.spacing_mm.min() >= 2:
            return self.unmap_points(grid_points(grid, device))
        coarse = grid.with_spacing(np.maximum(grid.spacing_mm, 2.0)).padded(1)
        return resample(self.unmap_grid(coarse, device).movedim(-1, 0), coarse, grid).movedim(0, -1).contiguous()

    def jacobian_on(self, grid: Grid, device: Device = "cpu") -> Tensor:
        """The exact Jacobian determinant [k, j, i]: moving volume over fixed volume."""
        scale = float(np.linalg.det(self.linear[:3, :3]))
        if self.spline is None:
            return torch.full(grid.shape, scale, device=device)
        slabs = []
        axes = as_float_tensor(self.spline.grid.direction, self.spline.coefficients_mm.device)
        for _, slab in grid.slabs(400_000):
            columns = torch.stack([self.spline.on_grid(slab, along) for along in range(3)])
            slabs.append(determinant(columns.add_(axes.T[..., None, None, None])))
        return torch.cat(slabs).mul_(scale * float(np.linalg.det(self.spline.grid.direction))).to(device)


def _solve(spline: Spline, targets: Tensor) -> Tensor:
    """The x with x + spline(x) = target. A step that makes a point worse is halved."""
    axes = as_float_tensor(spline.grid.direction, targets.device)
    found = targets - spline.at(targets)
    miss = found + spline.at(found) - targets
    stride = torch.ones_like(targets[:, :1])
    for _ in range(_INVERSE_STEPS):
        (unsolved,) = torch.nonzero(miss.norm(dim=1) > _INVERSE_TOLERANCE_MM, as_tuple=True)
        if not len(unsolved):
            break
        points, off = found[unsolved], miss[unsolved]
        a, b, c = (spline.at(points, along) + axes[:, along] for along in range(3))
        adjugate = torch.stack([torch.linalg.cross(*pair) for pair in ((b, c), (c, a), (a, b))], 1)
        volume = (adjugate[:, 0] * a).sum(1, keepdim=True).clamp(min=0.02)
        trial = points - stride[unsolved] * ((adjugate * off[:, None]).sum(2) / volume) @ axes.T
        trial_off = trial + spline.at(trial) - targets[unsolved]
        better = (trial_off.norm(dim=1) < off.norm(dim=1))[:, None]
        found[unsolved], miss[unsolved] = trial.where(better, points), trial_off.where(better, off)
        stride[unsolved] = torch.where(better, (2 * stride[unsolved]).clamp(max=1), stride[unsolved] / 2)
    return found
