"""The part of the patient that two scans can be compared on, and the two images there."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from adaptreg.geometry.filters import smooth
from adaptreg.geometry.grid import Grid
from adaptreg.geometry.sampling import cut, grid_points, inside, resample
from adaptreg.geometry.transform import Transform
from adaptreg.geometry.volume import Volume
from adaptreg.stages.scan import Pair

_RIM_MM = 4.0
# Nearer to a view's edge than this, the descriptors see the edge itself.
_EDGE_VOXELS = 1.5
_WARP_BLUR_VOXELS = 0.45
_BLUR_PER_VOXEL = 0.3


@dataclass(frozen=True, eq=False)
class Overlap:
    fixed: Tensor
    moving: Tensor
    """Warped onto the fixed image's voxels."""
    cells: Grid
    """Of 2 x 2 x 2 voxels each."""
    counted: Tensor
    """The cells in and around the body that both scans saw well."""


def overlap(pair: Pair, transform: Transform, spacing_mm: float) -> Overlap | None:
    level = pair.fixed.at(spacing_mm)
    whole = Grid(
        np.array(level.grid.size) // 2, 2 * level.grid.spacing_mm, level.grid.to_mm([0.5] * 3), level.grid.direction
    )
    counted = smooth(resample(level.body, level.grid, whole), _RIM_MM / whole.spacing_mm) > 0.2
    counted &= inside(_well_seen(pair.fixed.image.grid, spacing_mm), grid_points(whole, pair.device))
    counted &= inside(_well_seen(pair.moving.image.grid, spacing_mm), transform.map_grid(whole, pair.device))
    inner = counted[1:-1, 1:-1, 1:-1].cpu().numpy()
    if inner.sum() < 2:
        return None
    used = Volume(inner, whole.padded(-1)).trimmed()
    cells = used.grid.padded(1)
    low = 2 * np.rint(whole.to_index(cells.origin_mm)).astype(int)
    high = low + 2 * np.array(cells.size)
    fixed = cut(level.values, low, high)
    points = transform.map_grid(level.grid.box(low, high), pair.device)
    moving = pair.moving.sample(points, spacing_mm)
    # A blurred edge seems thicker, and would pull: so the sharper image is blurred to match, along each axis.
    fixed_mm, moving_mm = (scan.image.grid.upright().spacing_mm for scan in (pair.fixed, pair.moving))
    excess = (moving_mm**2 - fixed_mm**2) * (_BLUR_PER_VOXEL / spacing_mm) ** 2
    excess += _warp_blur(points, pair.moving.at(spacing_mm).grid) ** 2
    fixed, moving = smooth(fixed, np.sqrt(excess.clip(0))), smooth(moving, np.sqrt((-excess).clip(0)))
    return Overlap(fixed.contiguous(), moving, cells, torch.from_numpy(np.pad(used.values, 1)).to(pair.device))


def _warp_blur(points_mm: Tensor, grid: Grid) -> np.ndarray:
    """Interpolation blurs most midway between voxels, and not at all on them, as when a scan meets itself."""
    between = grid.to_index(points_mm[::5, ::5, ::5].cpu().numpy()).reshape(-1, 3) % 1
    return _WARP_BLUR_VOXELS * np.sqrt(6 * (between * (1 - between)).mean(0))


def _well_seen(view: Grid, spacing_mm: float) -> Grid:
    extent_mm = np.maximum(view.extent_mm - view.spacing_mm - 2 * _EDGE_VOXELS * spacing_mm, view.spacing_mm)
    return Grid.centred((1, 1, 1), extent_mm, view.centre_mm, view.direction)
