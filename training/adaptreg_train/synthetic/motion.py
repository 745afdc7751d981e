"""Random motion for any anatomy: parts that turn, organs that slide, weight that is lost, and rough remainders."""

from __future__ import annotations

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor

from adaptreg.geometry.filters import smooth
from adaptreg.geometry.grid import Grid
from adaptreg.geometry.rigid import rigid_matrix
from adaptreg.geometry.sampling import as_float_tensor, grid_points, through_matrix
from adaptreg_train.synthetic.noise import log_uniform, smooth_noise


def rough_motion(rng: np.random.Generator, grid: Grid) -> Tensor:
    """Smooth fields of three sizes, the finest only in places. All motions are [3, k, j, i] in millimetres."""
    patchy = torch.sigmoid(2 * smooth_noise(rng, grid, 70) - 1)
    return (
        smooth_noise(rng, grid, 110, 3) * rng.uniform(0, 3.0)
        + smooth_noise(rng, grid, 50, 3) * rng.uniform(0, 1.6)
        + smooth_noise(rng, grid, 24, 3) * patchy * rng.uniform(0, 1.8)
    )


def posture(rng: np.random.Generator, body: np.ndarray, grid: Grid, sliding: bool) -> Tensor:
    points, inner = grid_points(grid), grid.to_mm(np.argwhere(body)[:, ::-1])
    parts = [_turning_part(rng, points, inner[rng.integers(len(inner))]) for _ in range(rng.integers(1, 5))]
    motion = torch.stack(parts).sum(0) * log_uniform(rng, 0.7, 1.8)
    edt = ndimage.distance_transform_edt
    depth_mm = smooth(as_float_tensor(edt(body, grid.spacing_mm[::-1]) - edt(~body, grid.spacing_mm[::-1])), 1.0)
    inward = torch.stack(torch.gradient(depth_mm, spacing=list(grid.spacing_mm[::-1]))[::-1])
    loss_mm = rng.normal(0, 2) + rng.uniform(0, 2.5) * smooth_noise(rng, grid, 80)
    motion = motion + inward * loss_mm * torch.exp(-depth_mm.clamp(min=0) / 20)
    if sliding:
        within = torch.sigmoid((depth_mm - rng.uniform(12, 35)) / log_uniform(rng, 1.5, 8))
        shift_mm = as_float_tensor(rng.uniform(-1, 1) * np.array([rng.normal(0, 3), rng.normal(0, 6), 28]))
        shift_mm = shift_mm[:, None, None, None] * (0.8 + 0.25 * smooth_noise(rng, grid, 130))
        motion = motion + within * (shift_mm - inward * (inward * shift_mm).sum(0) * torch.exp(-depth_mm.abs() / 60))
    return motion


def _turning_part(rng: np.random.Generator, points: Tensor, centre_mm: np.ndarray) -> Tensor:
    """What lies beyond a plane, or within a ball, moves rigidly: a head, a shoulder, a jaw."""
    offsets = points - as_float_tensor(centre_mm)
    if rng.random() < 0.55:
        normal = rng.normal(size=3) * (1, 0.5, 1.5)
        share = torch.sigmoid(offsets @ as_float_tensor(normal / np.linalg.norm(normal)) / rng.uniform(8, 25))
        matrix = rigid_matrix(rng.normal(0, 2.5, 3), rng.normal(0, 2.5, 3), centre_mm)
    else:
        distance = (offsets * as_float_tensor(rng.uniform(0.7, 1.4, 3))).norm(dim=-1)
        share = torch.sigmoid((rng.uniform(25, 70) - distance) / rng.uniform(5, 14))
        matrix = rigid_matrix(rng.normal(0, 4, 3), rng.normal(0, 4.5, 3), centre_mm)
    return (through_matrix(matrix, points) - points).movedim(-1, 0) * share
