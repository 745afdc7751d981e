"""Per-case refinement: Gauss-Newton steps on self-similarity descriptors, from coarse voxels to fine."""

from __future__ import annotations

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from adaptreg.geometry.filters import along_axes
from adaptreg.geometry.sampling import as_float_tensor, grid_points, resample, sample
from adaptreg.geometry.spline import Spline, basis_matrix, control_grid
from adaptreg.geometry.transform import Transform
from adaptreg.stages.descriptors import mind
from adaptreg.stages.estimate import Estimate
from adaptreg.stages.linear import near_body
from adaptreg.stages.scan import Pair
from adaptreg.stages.smoothness import COLUMNS, ROWS, Smoothness


@dataclass(frozen=True)
class Round:
    spacing_mm: float
    stride: int
    knots_mm: float
    bending: float
    steps: int


ROUNDS = (Round(6.0, 1, 18.0, 30.0, 8), Round(4.0, 1, 12.0, 20.0, 6), Round(2.0, 2, 8.0, 10.0, 5))


def refine(pair: Pair, estimate: Estimate) -> Estimate:
    transform = estimate.fixed_to_moving.to(pair.device)
    for plan in ROUNDS:
        transform = _improve(pair, transform, plan)
    vectors = transform.displacement_on(pair.controls, pair.device)
    transform = Transform(transform.linear, Spline.through(vectors, pair.controls))
    return replace(estimate, fixed_to_moving=transform)


def _improve(pair: Pair, transform: Transform, plan: Round) -> Transform:
    level, device = pair.fixed.at(plan.spacing_mm), pair.device
    grid, every = level.grid, slice(None, None, plan.stride)
    points = transform.map_grid(grid, device)
    fixed, moving = mind(level.values), mind(pair.moving.sample(points, plan.spacing_mm))
    counted = (near_body(level) & pair.moving.sees(points))[every, every, every]
    cells = replace(grid, size=counted.shape[::-1], spacing_mm=grid.spacing_mm * plan.stride)
    chosen = torch.nonzero(counted.flatten())[:, 0]

    def pick(values: Tensor) -> Tensor:
        return values[..., every, every, every].flatten(-3)[..., chosen]

    slopes = torch.stack([pick(torch.gradient(fixed, spacing=plan.spacing_mm, dim=3 - a)[0]) for a in range(3)])
    slopes = torch.einsum("pa,acn->pcn", as_float_tensor(grid.direction, device), slopes)
    products = torch.stack([(slopes[r] * slopes[c]).sum(0) for r, c in zip(ROWS, COLUMNS, strict=True)])
    wanted, origins = pick(fixed), grid_points(cells, device).view(-1, 3)[chosen]
    knots = control_grid(pair.fixed.grid, plan.knots_mm)
    bases = [basis_matrix(positions, knots.size[a]) for a, positions in cells.positions_along(knots) or []]
    gather = [basis.T * cells.spacing_mm[0] / plan.knots_mm for basis in bases]
    smoothness = Smoothness(knots, plan.bending, plan.bending / 1000, device)
    before = Spline.through(transform.displacement_on(knots, device), knots).coefficients_mm
    change = torch.zeros_like(before)
    for _ in range(plan.steps):
        residual = sample(moving, grid, origins + along_axes(change, bases).flatten(1)[:, chosen].T).sub_(wanted)
        weight = (residual.square().sum(0) + 0.1).rsqrt()
        terms = torch.zeros(9, cells.voxel_count, device=device)
        terms[:, chosen] = torch.cat([products, -(slopes * residual).sum(1)]) * weight
        terms = along_axes(terms.view(9, *cells.shape), gather)
        change += smoothness.step(before + change, terms[:6] * 0.6, terms[6:])
    step = Spline(change, knots).on_grid(knots)
    moved = grid_points(knots, device) + step.movedim(0, -1)
    total = step + (transform.spline.at(moved).movedim(-1, 0) if transform.spline else 0)
    return Transform(transform.linear, Spline.through(resample(total, knots, knots), knots))
