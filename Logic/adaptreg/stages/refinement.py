"""Per-case refinement: Gauss-Newton steps on a B-spline, from coarse voxels to fine."""

from __future__ import annotations

from dataclasses import dataclass, replace

import torch

from adaptreg.geometry.filters import along_axes
from adaptreg.geometry.sampling import as_float_tensor
from adaptreg.geometry.spline import Spline, basis_matrix, control_grid
from adaptreg.geometry.transform import Transform
from adaptreg.stages.estimate import Estimate
from adaptreg.stages.matching import Probes
from adaptreg.stages.overlap import overlap
from adaptreg.stages.scan import Pair
from adaptreg.stages.smoothness import Smoothness

_DIFFUSION_PER_BENDING = 0.0007


@dataclass(frozen=True)
class Round:
    spacing_mm: float
    knots_mm: float
    bending: float
    give_per_mm: float
    """The bend past which the penalty eases. Lower lets tissue slide."""
    steps: int = 5


FIRM = (
    Round(4.0, 16.0, 210.0, 0.04),
    Round(3.0, 10.0, 140.0, 0.04),
    Round(2.0, 8.0, 200.0, 0.04),
    Round(2.0, 6.0, 160.0, 0.04),
)
# No coarse round: its wide knots would smooth away the sliding that the network found.
SLIDING = (Round(3.0, 8.0, 140.0, 0.01), Round(2.0, 6.0, 110.0, 0.01, steps=6))


def refine(pair: Pair, estimate: Estimate, rounds: tuple[Round, ...] = FIRM) -> Estimate:
    start = transform = estimate.fixed_to_moving.to(pair.device)
    for plan in rounds:
        transform = _improve(pair, transform, plan)
    if transform is start:
        return replace(estimate, notes=(*estimate.notes, "The refinement did nothing: the scans overlap too little."))
    vectors = transform.displacement_on(pair.controls, pair.device)
    return replace(estimate, fixed_to_moving=Transform(transform.linear, Spline.through(vectors, pair.controls)))


def _improve(pair: Pair, transform: Transform, plan: Round) -> Transform:
    """Finds a small step that comes before the transform. The smoothness is that of their sum."""
    shared, device, voxel_mm = overlap(pair, transform, plan.spacing_mm), pair.device, plan.spacing_mm
    if shared is None:
        return transform
    probes = Probes(shared.fixed, shared.moving, shared.counted)
    knots = control_grid(pair.fixed.grid, plan.knots_mm)
    axes = shared.cells.positions_along(knots)
    assert axes is not None
    to_cells = [as_float_tensor(basis_matrix(positions, knots.size[axis]), device) for axis, positions in axes]
    to_knots = [basis.T * (2 * voxel_mm / plan.knots_mm) for basis in to_cells]

    # From here on vectors are in voxels, along the grid's axes.
    voxels_to_mm = as_float_tensor(knots.direction * voxel_mm, device)
    bending = plan.bending * voxel_mm**2
    smoothness = Smoothness(knots, bending, bending * _DIFFUSION_PER_BENDING, device, plan.give_per_mm / voxel_mm)
    before_mm = Spline.through(transform.displacement_on(knots, device), knots).coefficients_mm
    before = torch.tensordot(voxels_to_mm.T / voxel_mm**2, before_mm, 1)
    change = torch.zeros_like(before)
    for _ in range(plan.steps):
        curvature, force = along_axes(probes.pull(along_axes(change, to_cells)), to_knots).split(6)
        change += smoothness.step(before + change, curvature, force)

    step_mm = Spline(torch.tensordot(voxels_to_mm, change, 1), knots).on_grid(knots)
    return Transform(transform.linear, Spline.through(transform.displacement_after(step_mm, knots), knots))
