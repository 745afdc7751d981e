"""The guarantee that a delivered transform does not fold."""

from __future__ import annotations

import torch

from adaptreg.geometry.filters import smooth
from adaptreg.geometry.spline import Spline
from adaptreg.geometry.transform import Transform

LEAST_JACOBIAN = 0.15
_LOCAL_ROUNDS = 30


def unfolded(transform: Transform) -> Transform:
    """The transform, smoothed only where its Jacobian nears zero, until that holds nowhere on the spline's grid."""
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
    return Transform(spline=spline).jacobian_on(spline.grid, spline.coefficients_mm.device) < LEAST_JACOBIAN
