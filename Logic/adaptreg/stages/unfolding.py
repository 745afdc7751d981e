"""The guarantee that a delivered transform does not fold."""

from __future__ import annotations

import itertools

import numpy as np
import torch

from adaptreg.geometry.filters import smooth
from adaptreg.geometry.grid import Grid
from adaptreg.geometry.sampling import cut
from adaptreg.geometry.spline import Spline
from adaptreg.geometry.transform import Transform

LEAST_JACOBIAN = 0.15
_LEAST_BETWEEN, _WORTH_A_CLOSER_LOOK = 0.1, 0.4
_LOCAL_ROUNDS = 30


def unfolded(transform: Transform) -> Transform:
    """The transform, smoothed only where its Jacobian nears zero, until that holds nowhere."""
    if transform.spline is None:
        return transform
    grid, coefficients = transform.spline.grid, transform.spline.coefficients_mm.nan_to_num(0, 0, 0)
    rounds = 0
    while True:
        spline = Spline(coefficients, grid)
        tight = _tight_cells(spline)
        if not tight.any():
            return Transform(transform.linear, spline)
        rounds += 1
        if rounds > _LOCAL_ROUNDS:
            coefficients = 0.9 * coefficients
            continue
        share = (smooth(tight.float(), 1 + rounds / 8) * 20).clamp_(max=1)
        coefficients = torch.lerp(coefficients, smooth(coefficients, 1 + rounds / 8), share)


def _tight_cells(spline: Spline) -> torch.Tensor:
    """At the control points; and when those pass, half-way between them, where a rough field can still fold."""
    transform, grid, device = Transform(spline=spline), spline.grid, spline.coefficients_mm.device
    jacobian = transform.jacobian_on(grid, device)
    tight, near = jacobian < LEAST_JACOBIAN, torch.nonzero(jacobian < _WORTH_A_CLOSER_LOOK).flip(1).cpu().numpy()
    if tight.any() or not len(near):
        return tight
    low, high = (near.min(0) - 2).clip(0), np.minimum(near.max(0) + 2, grid.size)
    for half in list(itertools.product((0, 0.5), repeat=3))[1:]:
        between = Grid(high - low, grid.spacing_mm, grid.to_mm(low + half), grid.direction)
        cut(tight, low, high).logical_or_(transform.jacobian_on(between, device) < _LEAST_BETWEEN)
    return tight
