"""Many rigid fits at once by Mattes mutual information, which one by one in SimpleITK would take seconds."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from adaptreg.geometry.sampling import as_float_tensor, mm_to_unit, sample_unit, through_matrix
from adaptreg.stages.scan import Scan

BINS = 24
_SPARE_BINS = 2


class RigidFits(NamedTuple):
    matrices: np.ndarray
    information: np.ndarray
    share_seen: np.ndarray
    """Of each fit's samples, by the moving scan."""


def mutual_information(fixed: Tensor, moving: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
    """For each row of samples from 0 to 1: the measure, and each sample's pull on it per unit of moving value.

    As Mattes and others define it: fixed values fall in one bin, moving values spread over four by a cubic B-spline.
    """
    span = BINS - 2 * _SPARE_BINS
    rows = (fixed * span).floor().clamp_(0, span - 1) + _SPARE_BINS
    position = (moving * span).clamp_(0, span - 1e-3) + _SPARE_BINS
    t = position.frac()
    s = 1 - t
    cells = (rows * BINS + position.floor() - 1).long()
    shares = (s**3 / 6, 2 / 3 - t * t * (1 - t / 2), 2 / 3 - s * s * (1 - s / 2), t**3 / 6)
    slopes = (-s * s / 2, t * (1.5 * t - 2), s * (2 - 1.5 * s), t * t / 2)
    joint = fixed.new_zeros(len(fixed), BINS * BINS)
    for offset, share in enumerate(shares):
        joint.scatter_add_(1, cells + offset, share * weights)
    joint = (joint / weights.sum(1, keepdim=True).clamp(min=1)).view(-1, BINS, BINS) + 1e-7
    gain = (joint / (joint.sum(1, keepdim=True) * joint.sum(2, keepdim=True))).log().flatten(1)
    pull = torch.stack([gain.gather(1, cells + offset) * slope for offset, slope in enumerate(slopes)]).sum(0)
    return (joint.flatten(1) * gain).sum(1), pull * weights * span


def fit_rigid_batch(
    points_mm: Tensor, values: Tensor, moving: Scan, spacing_mm: float, starts: np.ndarray, steps: int
) -> RigidFits:
    """Improve matrices [fit, 4, 4] on fixed points [fit, sample, 3] and their values [fit, sample]."""
    level, device = moving.at(spacing_mm), points_mm.device
    slopes = torch.stack(torch.gradient(level.values, spacing=spacing_mm)[::-1])
    slopes = torch.einsum("pa,akji->pkji", as_float_tensor(level.grid.direction, device), slopes)
    table = torch.cat([level.values[None], slopes])
    matrices = best = as_float_tensor(starts, device)
    best_measure = torch.full((len(starts),), -1.0, device=device)
    best_seen = torch.zeros_like(best_measure)
    stride_mm = torch.full((len(starts), 1), spacing_mm / 2, device=device)
    heading = torch.zeros(len(starts), 6, device=device)
    for _ in range(steps):
        points = torch.baddbmm(matrices[:, None, :3, 3], points_mm, matrices[:, :3, :3].mT)
        seen = moving.sees(points).float()
        found = sample_unit(table, through_matrix(mm_to_unit(level.grid), points))
        measure, pull = mutual_information(values, found[0], seen)
        better = measure > best_measure
        best, best_seen = matrices.where(better[:, None, None], best), seen.mean(1).where(better, best_seen)
        best_measure = measure.maximum(best_measure)

        centre = points.mean(1, keepdim=True)
        arms = points - centre
        radius = arms.square().mean((1, 2)).sqrt()[:, None] + 1
        (x, y, z), (u, v, w) = arms.movedim(-1, 0) / radius, found[1:] * pull
        forces = torch.stack([u, v, w, y * w - z * v, z * u - x * w, x * v - y * u], 1)
        # The forces' own spread stands in for the curvature, so weakly held directions are not left behind.
        curvature = forces @ forces.mT
        damping = 0.02 * curvature.diagonal(dim1=1, dim2=2).mean(1) + 1e-9
        curvature = curvature + damping[:, None, None] * torch.eye(6, device=device)
        direction = F.normalize((torch.linalg.inv_ex(curvature)[0] @ forces.sum(2, keepdim=True))[..., 0], dim=1)
        stride_mm = stride_mm * 1.6 ** ((direction * heading).sum(1, keepdim=True) - 0.3)
        heading = direction
        step = direction * stride_mm.clamp_(max=spacing_mm)
        matrices = _rigid_steps(step[:, 3:] / radius, step[:, :3], centre[:, 0]) @ matrices
    return RigidFits(*(values.cpu().numpy().astype(np.float64) for values in (best, best_measure, best_seen)))


def _rigid_steps(turns: Tensor, shifts: Tensor, centres: Tensor) -> Tensor:
    identity = torch.eye(4, device=turns.device).repeat(len(turns), 1, 1)
    cross = torch.linalg.cross(identity[:, :3, :3], turns[:, None] / 2)
    # Cayley's formula gives an exact rotation without trigonometry.
    rotation = identity[:, :3, :3] + 2 * (cross + cross @ cross) / (1 + turns.square().sum(1) / 4)[:, None, None]
    offsets = (centres + shifts)[..., None] - rotation @ centres[..., None]
    return torch.cat([torch.cat([rotation, offsets], 2), identity[:, 3:]], 1)
