"""Soft searches over whole-cell shifts, which reach motion that is too large for a gradient to follow."""

from __future__ import annotations

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from adaptreg.geometry.filters import along_axes, gaussian_matrix, smooth, tent_matrix

REACH_CELLS = 2
_SHARPNESS = 9.0
_POOLING_CELLS = 1.0
_BROAD_WINDOW, _SLIDING_WINDOW = 1.0, 1.4


def shift_costs(fixed: Tensor, moving: Tensor, reach: int = REACH_CELLS) -> Tensor:
    """The squared distance between descriptors [n, c, k, j, i] for each shift up to `reach`, with i running fastest."""
    padded = F.pad(moving, (reach,) * 6, mode="replicate")

    def shifted(values: Tensor) -> Tensor:
        return values.unfold(1, fixed.shape[2], 1).unfold(2, fixed.shape[3], 1).unfold(3, fixed.shape[4], 1)

    costs = shifted(padded.square().sum(1)).contiguous().add_(fixed.square().sum(1)[:, None, None, None])
    # One plane of shifts at a time stays in the processor's cache.
    for plane in range(2 * reach + 1):
        for channel in range(fixed.shape[1]):
            costs[:, plane].addcmul_(shifted(padded[:, channel])[:, plane], fixed[:, channel, None, None], value=-2)
    return costs.flatten(1, 3)


def best_shifts(costs: Tensor, inner: Tensor) -> Tensor:
    """Four searches [n, 4, 6, k, j, i]: narrow, broad, of the `inner` cells alone, and of the others alone.

    Each has the best shift and its spread. They are smooth, so they are made at every second cell.
    """
    lengths = costs.shape[:1:-1]
    to_blocks = [gaussian_matrix(n, _POOLING_CELLS)[::2] for n in lengths]
    narrow, within = along_axes(costs, to_blocks), along_axes(costs * inner, to_blocks)
    pooled = [
        narrow,
        smooth(narrow, _BROAD_WINDOW),
        smooth(within, _SLIDING_WINDOW),
        smooth(narrow - within, _SLIDING_WINDOW),
    ]
    found = torch.stack([_soft_best_shift(window) for window in pooled], 1)
    return along_axes(found, [tent_matrix(np.arange(n) / 2, (n + 1) // 2) for n in lengths])


def _soft_best_shift(costs: Tensor) -> Tensor:
    """The mean and the standard deviation of the shifts, each weighted by how near its cost is to the lowest."""
    costs = costs.sub_(costs.amin(1, keepdim=True))
    weights = costs.mul_(-_SHARPNESS / (costs.mean(1, keepdim=True) + 0.005)).clamp_(min=-30).exp_()
    steps = torch.arange(-REACH_CELLS, REACH_CELLS + 1, dtype=costs.dtype, device=costs.device)
    shifts = torch.cartesian_prod(steps, steps, steps).flip(1).T
    moments = torch.cat([shifts, shifts.square(), torch.ones_like(shifts[:1])]) @ weights.flatten(2)
    mean, square = (moments[:, :6] / moments[:, 6:]).unflatten(2, costs.shape[2:]).chunk(2, 1)
    return torch.cat([mean, (square - mean.square()).clamp_(min=0).sqrt_()], 1)
