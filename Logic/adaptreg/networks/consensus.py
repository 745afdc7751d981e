"""The compact networks' last layer: a smooth fit to the evidence, whose terms the network sets cell by cell.

A few convolutions cannot carry sparse evidence across flat tissue. So the network says what it believes and how
firmly, how far to trust the images, and where the field may bend; and this layer finds the field that balances them.
"""

from __future__ import annotations

import math
from typing import Any

import torch
from torch import Tensor

from adaptreg.networks.cells import BENDING, DIFFUSION, laplacian, smoothness_on, without_rim
from adaptreg.networks.matching import CURVATURE, FIT, FORCE, PROPOSAL_COUNT, PROPOSALS, TOTAL
from adaptreg.stages.smoothness import COLUMNS, ROWS, symmetric_times

_PARTS = (3 * PROPOSAL_COUNT, 3, 3, 1, 1, 1, 1)
OPINION_CHANNELS = sum(_PARTS)


def consensus(opinion: Tensor, evidence: Tensor) -> Tensor:
    """The field [n, 3, k, j, i], in cells. An opinion of zeros gives a plain Gauss-Newton step on all the motion."""
    gains, own_change, firmness, trust, eagerness, straightening, evening = opinion.split(_PARTS, 1)
    change = (gains / 2 * evidence[:, PROPOSALS]).unflatten(1, (PROPOSAL_COUNT, 3)).sum(1) + own_change / 4
    curvature, trust = evidence[:, CURVATURE], _factor(trust, 5)
    yielded = symmetric_times(curvature.transpose(0, 1), change.transpose(0, 1)).transpose(0, 1)
    bend = without_rim(laplacian(evidence[:, TOTAL] + change))
    force = trust * (_factor(eagerness, 3) * evidence[:, FORCE] - yielded)
    force = force - BENDING * laplacian(_factor(straightening, 2) * bend) + DIFFUSION * _factor(evening, 4) * bend
    firmness = 0.02 * _factor(firmness, 200)
    curvature = trust * curvature + torch.cat([firmness, torch.zeros_like(firmness)], 1)
    return evidence[:, FIT] + change + _Response.apply(curvature, force)


def _factor(opinion: Tensor, most: float) -> Tensor:
    """From 0 to `most`, and 1 for an opinion of zero."""
    return most * torch.sigmoid(2 * opinion - math.log(most - 1))


class _Response(torch.autograd.Function):
    """The solver's system is symmetric, so its gradient is one more solve, and no iteration need be remembered."""

    @staticmethod
    def forward(ctx: Any, curvature: Tensor, force: Tensor) -> Tensor:
        response = _responses(curvature, force)
        ctx.save_for_backward(curvature, response)
        return response

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        curvature, response = ctx.saved_tensors
        pull = _responses(curvature, gradient)
        entries = pull[:, ROWS] * response[:, COLUMNS]
        entries[:, 3:] += pull[:, COLUMNS[3:]] * response[:, ROWS[3:]]
        return -entries, pull


def _responses(curvatures: Tensor, forces: Tensor) -> Tensor:
    smoothness = smoothness_on(forces.shape[2:], forces.device)
    return torch.stack([smoothness.response(*item) for item in zip(curvatures, forces, strict=True)])
