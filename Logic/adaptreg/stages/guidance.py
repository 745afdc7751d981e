"""Bending a transform to follow a user's corrected contours and point pairs."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from adaptreg.errors import InputError
from adaptreg.geometry.filters import smooth
from adaptreg.geometry.grid import Grid
from adaptreg.geometry.sampling import as_float_tensor, grid_points, inside, sample
from adaptreg.geometry.spline import Spline
from adaptreg.geometry.structure import Structure
from adaptreg.geometry.transform import Transform
from adaptreg.stages.estimate import Estimate, Guidance
from adaptreg.stages.scan import Pair

_REACH_MM = (22.0, 10.0)
_SURFACE_POINTS = 6000
_SPRINGS = 500
_ROUNDS = 6
_LONGEST_STEP_MM = 10.0
# A point pair is met exactly. A contour's many springs are each loose, or the field would follow its voxel steps.
_POINT_SLACK, _SURFACE_SLACK = 0.02, 1.0


@dataclass(frozen=True)
class _Surface:
    points_mm: Tensor
    normals: Tensor


def follow_guidance(pair: Pair, estimate: Estimate, guidance: Guidance) -> Estimate:
    """Add the smoothest local motion that meets the guidance. It fades out over some 60 mm."""
    transform = estimate.fixed_to_moving.to("cpu")
    surfaces = [(_surface(fixed), _surface(moving)) for fixed, moving in guidance.contours]
    fixed_points, moving_points = as_float_tensor(guidance.fixed_points_mm), as_float_tensor(guidance.moving_points_mm)
    if not surfaces and not len(fixed_points):
        return estimate
    # Each spring pulls a fixed point, along one direction, to the fixed point that now maps to its partner.
    places = fixed_points.repeat_interleave(3, 0)
    axes = torch.eye(3).repeat(len(fixed_points), 1)
    for round_number in range(_ROUNDS):
        springs = [(places, axes, transform.unmap_points(moving_points).repeat_interleave(3, 0))]
        for fixed, moving in surfaces:
            springs.append(_surface_springs(pair, fixed, moving, transform, align=round_number == 0))
        origins, directions, goals = (torch.cat(parts) for parts in zip(*springs, strict=True))
        gaps = ((goals - origins) * directions).sum(1)
        if not len(gaps) or gaps.abs().max() < 0.2:
            break
        gaps = gaps * (_LONGEST_STEP_MM / gaps.abs().quantile(0.98)).clamp(max=1)
        slack = torch.where(torch.arange(len(gaps)) < len(places), _POINT_SLACK, _SURFACE_SLACK)
        transform = _preceded_by_springs(transform, pair.controls, origins, directions, gaps, slack)
    # The patches' disagreement and the network's variance described the transform before this one.
    return replace(estimate, fixed_to_moving=transform, patch_disagreement_mm=None, predicted_sd_mm=None)


def _surface(structure: Structure) -> _Surface:
    if structure.occupancy is None or not structure.volume_cc:
        raise InputError(f"the contour '{structure.name}' is empty, so it cannot guide the registration")
    trimmed = structure.occupancy.trimmed()
    grid = trimmed.grid.padded(2)
    values = F.pad(as_float_tensor(trimmed.values), (2,) * 6)
    crossings = []
    for axis in range(3):
        near, far = (values.narrow(2 - axis, first, grid.size[axis] - 1) for first in (0, 1))
        crossed = (near >= 0.5) != (far >= 0.5)
        indices = torch.nonzero(crossed).flip(1).float()
        indices[:, axis] += (0.5 - near[crossed]) / (far[crossed] - near[crossed])
        crossings.append(indices)
    points = as_float_tensor(grid.to_mm(np.random.default_rng(0).permutation(torch.cat(crossings).numpy())))
    points = points[:_SURFACE_POINTS]
    slopes = torch.gradient(smooth(values, np.maximum(0.7, 2 / grid.spacing_mm)), spacing=list(grid.spacing_mm[::-1]))
    normals = -sample(torch.stack(slopes[::-1]), grid, points).T @ as_float_tensor(grid.direction.T)
    return _Surface(points, F.normalize(normals, dim=1))


def _surface_springs(
    pair: Pair, fixed: _Surface, moving: _Surface, transform: Transform, align: bool
) -> tuple[Tensor, Tensor, Tensor]:
    """Between nearest points that face the same way, looked for from both surfaces."""
    carried = transform.unmap_points(moving.points_mm)
    carried_normals = F.normalize(moving.normals @ as_float_tensor(transform.linear[:3, :3]), dim=1)
    # Where a field of view cuts a structure, its surface is no anatomy.
    fixed_view, moving_view = pair.fixed.image.grid.padded(-1), pair.moving.image.grid.padded(-1)
    real = inside(fixed_view, fixed.points_mm) & inside(moving_view, transform.map_points(fixed.points_mm))
    carried_real = inside(fixed_view, carried) & inside(moving_view, moving.points_mm)
    points, normals = fixed.points_mm[real], fixed.normals[real]
    carried, carried_normals = carried[carried_real], carried_normals[carried_real]
    if not len(points) or not len(carried):
        return points[:0], points[:0], points[:0]
    shift = carried.mean(0) - points.mean(0) if align else torch.zeros(3)
    ours, theirs = torch.cat([points + shift, 8 * normals], 1), torch.cat([carried, 8 * carried_normals], 1)
    half = _SPRINGS // 2
    forward, backward = torch.cdist(ours[:half], theirs).argmin(1), torch.cdist(theirs[:half], ours).argmin(1)
    mine, other = torch.cat([torch.arange(len(forward)), backward]), torch.cat([forward, torch.arange(len(backward))])
    return points[mine], F.normalize(normals[mine] + carried_normals[other], dim=1), carried[other]


def _kernel(a: Tensor, b: Tensor) -> Tensor:
    squared = torch.cdist(a, b).square_()
    wide, narrow = ((squared / (-2 * reach**2)).clamp_(min=-30).exp_() for reach in _REACH_MM)
    return wide.add_(narrow, alpha=0.05)


def _preceded_by_springs(
    transform: Transform, controls: Grid, origins: Tensor, directions: Tensor, gaps: Tensor, slack: Tensor
) -> Transform:
    """Gaussian-process regression of a displacement on the springs' gaps, composed into the transform."""
    covariance = _kernel(origins, origins) * (directions @ directions.T) + slack.diag()
    loads = torch.linalg.solve(covariance, gaps)[:, None] * directions
    indices, reach = controls.to_index(origins.numpy()), 3.5 * _REACH_MM[0] / controls.spacing_mm
    low = np.clip(indices.min(0) - reach, 0, np.array(controls.size) - 2).astype(int)
    high = np.clip(indices.max(0) + reach, low + 2, controls.size).astype(int)
    box = controls.box(low, high)
    coarse = box.with_spacing(8.0).padded(2)
    pushes = torch.cat([_kernel(part, origins) @ loads for part in grid_points(coarse).view(-1, 3).split(2048)])
    step = Spline.through(pushes.T.reshape(3, *coarse.shape), coarse).on_grid(box)
    vectors = transform.displacement_on(controls)
    moved = grid_points(box) + step.movedim(0, -1)
    carried = transform.spline.at(moved).movedim(-1, 0) if transform.spline else 0
    vectors[:, low[2] : high[2], low[1] : high[1], low[0] : high[0]] = step + carried
    return Transform(transform.linear, Spline.through(vectors, controls))
