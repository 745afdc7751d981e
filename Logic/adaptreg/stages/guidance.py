"""Bending a transform to follow a user's corrected contours and point pairs."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from adaptreg.errors import InputError
from adaptreg.geometry.filters import smooth
from adaptreg.geometry.grid import Grid
from adaptreg.geometry.sampling import as_float_tensor, cut, grid_points, inside, sample
from adaptreg.geometry.spline import Spline
from adaptreg.geometry.structure import Structure
from adaptreg.geometry.transform import Transform
from adaptreg.stages.estimate import Estimate, Guidance
from adaptreg.stages.scan import Pair

_REACH_MM = (22.0, 10.0)
_SURFACE_POINTS = 4000
_SPRINGS, _PINS = 500, 60
_ROUNDS = 6
_LEAST_FACING = 0.1
_LONGEST_STEP_MM = 14.0
# A point pair is met exactly. A contour's many springs are each loose, or the field would follow its voxel steps.
_POINT_SLACK, _SURFACE_SLACK = 0.02, 1.0


@dataclass(frozen=True)
class _Surface:
    points_mm: Tensor
    normals: Tensor


class _Springs(NamedTuple):
    """Each pulls a fixed point, along one direction, to the fixed point that now maps to its partner."""

    origins_mm: Tensor
    directions: Tensor
    gaps_mm: Tensor
    slack: Tensor


def follow_guidance(pair: Pair, estimate: Estimate, guidance: Guidance) -> Estimate:
    """Add the smoothest local motion that meets the guidance. It fades out over some 60 mm."""
    transform = estimate.fixed_to_moving.to("cpu")
    surfaces = [(_surface(fixed), _surface(moving)) for fixed, moving in guidance.contours]
    fixed_points, moving_points = as_float_tensor(guidance.fixed_points_mm), as_float_tensor(guidance.moving_points_mm)
    if not surfaces and not len(fixed_points):
        return estimate
    misfit_before = np.inf
    for round_number in range(_ROUNDS):
        springs = [_pinned(fixed_points, transform.unmap_points(moving_points), _POINT_SLACK)]
        for fixed, moving in surfaces:
            springs += _surface_springs(pair, fixed, moving, transform, first=round_number == 0)
        joined = _Springs(*(torch.cat(parts) for parts in zip(*springs, strict=True)))
        misfit = float((joined.gaps_mm.square() / joined.slack).mean().sqrt())
        # Once the gaps stop closing, what is left of them is the contour's own roughness.
        if (round_number > 1 and misfit > 0.85 * misfit_before) or not misfit > 0.1:
            break
        transform, misfit_before = _preceded_by(joined, transform, pair.controls), misfit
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


def _pinned(points_mm: Tensor, goals_mm: Tensor, slack: float) -> _Springs:
    gaps = (goals_mm - points_mm).flatten()
    axes = torch.eye(3).repeat(len(points_mm), 1)
    return _Springs(points_mm.repeat_interleave(3, 0), axes, gaps, torch.full_like(gaps, slack))


def _surface_springs(
    pair: Pair, fixed: _Surface, moving: _Surface, transform: Transform, first: bool
) -> list[_Springs]:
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
        return []
    # The first round only brings the two surfaces' centres together; then nearest points are partners.
    if first:
        shift = carried.mean(0) - points.mean(0)
        # Along a tube, such as the cord, the centre says only where the contour was ended.
        facing, axes = torch.linalg.eigh(normals.T @ normals / len(normals))
        shift = axes @ ((facing > _LEAST_FACING) * (shift @ axes))
        return [_pinned(points[:_PINS], points[:_PINS] + shift, 0.1 * _SURFACE_SLACK)]
    ours, theirs = torch.cat([points, 8 * normals], 1), torch.cat([carried, 8 * carried_normals], 1)
    half = _SPRINGS // 2
    forward, backward = torch.cdist(ours[:half], theirs).argmin(1), torch.cdist(theirs[:half], ours).argmin(1)
    mine, other = torch.cat([torch.arange(len(forward)), backward]), torch.cat([forward, torch.arange(len(backward))])
    directions = F.normalize(normals[mine] + carried_normals[other], dim=1)
    gaps = ((carried[other] - points[mine]) * directions).sum(1)
    # Springs along the normals alone would let a round organ spin.
    brakes = _pinned(points[:_PINS], points[:_PINS], 4 * _SURFACE_SLACK)
    return [_Springs(points[mine], directions, gaps, torch.full_like(gaps, _SURFACE_SLACK)), brakes]


def _kernel(a: Tensor, b: Tensor) -> Tensor:
    squared = torch.cdist(a, b).square_()
    wide, narrow = ((squared / (-2 * reach**2)).clamp_(min=-30).exp_() for reach in _REACH_MM)
    return wide.add_(narrow, alpha=0.05)


def _preceded_by(springs: _Springs, transform: Transform, controls: Grid) -> Transform:
    """Gaussian-process regression of a displacement on the springs' gaps, composed into the transform."""
    origins, directions, gaps, slack = springs
    gaps = gaps * (_LONGEST_STEP_MM / gaps.abs().quantile(0.98)).clamp(max=1)
    covariance = _kernel(origins, origins) * (directions @ directions.T) + slack.diag()
    loads = torch.linalg.solve(covariance, gaps)[:, None] * directions
    indices, reach = controls.to_index(origins.numpy()), 3.5 * _REACH_MM[0] / controls.spacing_mm
    low = np.clip(indices.min(0) - reach, 0, np.array(controls.size) - 2).astype(int)
    high = np.clip(indices.max(0) + reach, low + 2, controls.size).astype(int)
    box = controls.box(low, high)
    coarse = box.with_spacing(10.0).padded(2)
    pushes = torch.cat([_kernel(part, origins) @ loads for part in grid_points(coarse).view(-1, 3).split(2048)])
    step = Spline.through(pushes.T.reshape(3, *coarse.shape), coarse).on_grid(box)
    vectors = transform.displacement_on(controls)
    cut(vectors, low, high).copy_(transform.displacement_after(step, box))
    return Transform(transform.linear, Spline.through(vectors, controls))
