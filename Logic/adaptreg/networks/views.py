"""What a network is shown of a pair, and the field that its answers add up to."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from adaptreg.geometry.filters import smooth
from adaptreg.geometry.grid import Grid
from adaptreg.geometry.sampling import as_float_tensor, grid_points, resample, sample, through_matrix
from adaptreg.geometry.transform import Transform
from adaptreg.stages.scan import WORK_SPACING_MM, Pair

FIXED, MOVING, SEEN, BODY, DEPTH, SCALE = range(6)
"""A view's channels: both images, where both scans looked, the fixed body, how deep in it, the voxel size's log."""
MOTION = slice(6, 9)
"""The last channels of a view: the field so far, in voxels."""
_DEPTH_SPACING_MM = 8.0
_DEPTH_BLUR_MM = np.array([18.0, 18.0, 0.0])


@dataclass(frozen=True, eq=False)
class Field:
    """A sampled displacement [3, k, j, i] in LPS millimetres that comes before a linear fit."""

    vectors_mm: Tensor
    grid: Grid

    @classmethod
    def from_voxels(cls, displacement: Tensor, grid: Grid) -> Field:
        index_to_mm = as_float_tensor(grid.index_to_mm[:3, :3], displacement.device)
        return cls(torch.tensordot(index_to_mm, displacement, 1), grid)

    def on(self, grid: Grid) -> Tensor:
        return resample(self.vectors_mm, self.grid, grid)

    def moved(self, grid: Grid) -> Tensor:
        """Each voxel's displaced position, as [k, j, i, 3]."""
        return grid_points(grid, self.vectors_mm.device) + self.on(grid).movedim(0, -1)

    def after(self, step: Field) -> Field:
        """The field that takes the step and then this field, on the step's grid."""
        stepped = grid_points(step.grid, step.vectors_mm.device) + step.vectors_mm.movedim(0, -1)
        return Field(step.vectors_mm + sample(self.vectors_mm, self.grid, stepped), step.grid)

    def as_transform(self, linear: np.ndarray, controls: Grid) -> Transform:
        kept = self.grid.with_spacing(np.maximum(self.grid.spacing_mm, controls.spacing_mm))
        vectors_mm = resample(self.vectors_mm, self.grid, kept, average=True)
        return Transform.from_displacement(linear, vectors_mm, kept, controls)


def source_spacing(pass_mm: tuple[float, ...]) -> np.ndarray:
    """The voxel size of the copies that a pass reads. It is finer than the pass's own, since interpolation blurs."""
    return np.maximum(np.multiply(pass_mm, 0.7), np.minimum(pass_mm, WORK_SPACING_MM))


def view(pair: Pair, linear: np.ndarray, field: Field, grid: Grid, pass_mm: tuple[float, ...]) -> Tensor:
    """Both scans on a grid as [9, k, j, i], the moving one through the field and the linear fit."""
    source_mm = source_spacing(pass_mm)
    fixed = pair.fixed.at(source_mm)
    values, body = (resample(channel, fixed.grid, grid) for channel in (fixed.values, fixed.body))
    fixed_mm, motion_mm = grid_points(grid, pair.device), field.on(grid)
    moving_mm = through_matrix(linear, fixed_mm + motion_mm.movedim(0, -1))
    seen = pair.fixed.sees(fixed_mm) & pair.moving.sees(moving_mm)
    coarse = pair.fixed.at(_DEPTH_SPACING_MM)
    # Air beyond the body's own box must count in the blur, or the skin would seem deep where it nears that box.
    around = coarse.grid.padded((4, 4, 0))
    depth = resample(smooth(F.pad(coarse.body, (4,) * 4), _DEPTH_BLUR_MM / _DEPTH_SPACING_MM), around, grid)
    scale = torch.full_like(body, float(np.log2(grid.spacing_mm / 6).mean()))
    motion = torch.tensordot(as_float_tensor(grid.mm_to_index[:3, :3], pair.device), motion_mm, 1)
    return torch.stack([values, pair.moving.sample(moving_mm, source_mm), seen.to(body), body, depth, scale, *motion])
