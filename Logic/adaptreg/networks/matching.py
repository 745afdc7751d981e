"""The compact networks' front end: how well the two images match under small shifts. It has no weights.

Descriptors are compared voxel by voxel, and the results are averaged over cells of 2 x 2 x 2 voxels.
"""

from __future__ import annotations

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from adaptreg.geometry.filters import smooth
from adaptreg.networks.views import BODY, DEPTH, FIXED, MOVING, SCALE, SEEN
from adaptreg.stages.descriptors import mind

SYSTEM = slice(0, 9)
"""The channels that hold each cell's least-squares system: the matrix's diagonal, its ij, ik and jk, the right side."""
FEATURES = slice(9, None)
"""The channels that the network reads. They begin with the proposals."""
PROPOSALS = 6
FEATURE_COUNT = 3 * PROPOSALS + 9 + 3 + 27 + 3 + 6
# Trained weights hold only for the numbers here.
_DESCRIPTOR: dict[str, Any] = {"dilation": 1, "patch_sigma": 0.4, "noise": 0.01}
_STEP_WINDOWS_CELLS = (0.8, 1.6, 3.5)
_SEARCH_WINDOWS_CELLS = (1.0, 2.2)
_SLIDING_WINDOW_CELLS = 3.0
_SEARCH_CELLS = 2
_SEARCH_SHARPNESS = 9.0
_DAMPING = 0.01
_PRODUCTS = ((0, 0), (1, 1), (2, 2), (0, 1), (0, 2), (1, 2), (0, 3), (1, 3), (2, 3))


@torch.no_grad()
def evidence(views: Tensor) -> Tensor:
    """Views [n, 6, k, j, i], of even size, to channels on cells. Displacements among them are in cells."""
    fixed, moving = (mind(views[:, image], **_DESCRIPTOR) for image in (FIXED, MOVING))
    context = _cells(views)
    # The skin's edge is good evidence; the couch and the air beyond it are not.
    trust = context[:, SEEN, None] * (4 * smooth(context[:, BODY, None], 0.8)).clamp_(max=1)
    system = _cells(_least_squares(fixed, moving)) * trust
    near = _cells(shift_costs(fixed, moving, 1)) * trust
    typical = near.mean(1, keepdim=True)
    fixed, moving = _cells(fixed), _cells(moving)
    far = shift_costs(fixed, moving, _SEARCH_CELLS).mul_(trust)
    searches = [_soft_best_shift(smooth(far, window)) for window in _SEARCH_WINDOWS_CELLS]
    # Organs slide along the body wall, so one search keeps the two apart.
    inner = (10 * context[:, DEPTH, None] - 8.5).clamp_(0, 1)
    within = smooth(far * inner, _SLIDING_WINDOW_CELLS)
    searches.append(_soft_best_shift(smooth(far, _SLIDING_WINDOW_CELLS).sub_(within).lerp_(within, inner)))
    local = [smooth(system, window) for window in _STEP_WINDOWS_CELLS]
    features = [
        *(solve(sums) for sums in local),
        *(shift for shift, _ in searches),
        *(spread - 0.7 for _, spread in searches),
        (local[0][:, :3] + 0.02).log_() / 2,
        (near - typical).mul_(4 / (typical + 0.2)),
        typical,
        fixed.mean(1, keepdim=True) * 4 - 2.5,
        moving.mean(1, keepdim=True) * 4 - 2.5,
        context[:, [FIXED, MOVING]] * 2 - 0.7,
        context[:, [SEEN, BODY, SCALE]],
        context[:, DEPTH, None].pow(4) * 2 - 1,
    ]
    return torch.cat([system, *features], 1)


def shift_costs(fixed: Tensor, moving: Tensor, reach: int) -> Tensor:
    """The squared distance between descriptors [n, c, k, j, i] for each shift up to `reach`, with i running fastest."""
    padded = F.pad(moving, (reach,) * 6, mode="replicate")

    def shifted(values: Tensor) -> Tensor:
        return values.unfold(1, fixed.shape[2], 1).unfold(2, fixed.shape[3], 1).unfold(3, fixed.shape[4], 1)

    fixed_length, moving_length = _dot(fixed, fixed), _dot(padded, padded)
    costs = shifted(moving_length).contiguous().add_(fixed_length[:, None, None, None])
    # One plane of shifts at a time stays in the processor's cache.
    for plane in range(2 * reach + 1):
        for channel in range(fixed.shape[1]):
            costs[:, plane].addcmul_(shifted(padded[:, channel])[:, plane], fixed[:, channel, None, None], value=-2)
    return costs.flatten(1, 3)


def solve(system: Tensor) -> Tensor:
    """The damped solutions [n, 3, ...] of symmetric 3 x 3 systems [n, 9, ...], by the adjugate."""
    ii, jj, kk, ij, ik, jk, i, j, k = system.unbind(1)
    damping = _DAMPING + 0.01 * (ii + jj + kk)
    ii, jj, kk = ii + damping, jj + damping, kk + damping
    a, b, c = jj * kk - jk * jk, ik * jk - ij * kk, ij * jk - ik * jj
    d, e, f = ii * kk - ik * ik, ij * ik - ii * jk, ii * jj - ij * ij
    products = torch.stack([a * i + b * j + c * k, b * i + d * j + e * k, c * i + e * j + f * k], 1)
    return products / (ii * a + ij * b + ik * c)[:, None]


def _dot(first: Tensor, second: Tensor) -> Tensor:
    total = first[:, 0] * second[:, 0]
    for channel in range(1, first.shape[1]):
        total.addcmul_(first[:, channel], second[:, channel])
    return total


def _cells(values: Tensor) -> Tensor:
    values = values[:, :, ::2] + values[:, :, 1::2]
    values = values[:, :, :, ::2] + values[:, :, :, 1::2]
    return (values[..., ::2] + values[..., 1::2]).div_(8)


def _least_squares(fixed: Tensor, moving: Tensor) -> Tensor:
    """The Lucas-Kanade system of each voxel, with the slope per cell taken from both images."""
    both = F.pad(torch.lerp(fixed, moving, 0.5), (1,) * 6, mode="replicate")
    terms = [
        both[..., 1:-1, 1:-1, 2:] - both[..., 1:-1, 1:-1, :-2],
        both[..., 1:-1, 2:, 1:-1] - both[..., 1:-1, :-2, 1:-1],
        both[..., 2:, 1:-1, 1:-1] - both[..., :-2, 1:-1, 1:-1],
        fixed - moving,
    ]
    return torch.stack([_dot(terms[a], terms[b]) for a, b in _PRODUCTS], 1)


def _soft_best_shift(costs: Tensor) -> tuple[Tensor, Tensor]:
    """The mean and the standard deviation of the shifts, each weighted by how near its cost is to the lowest."""
    costs = costs.sub_(costs.amin(1, keepdim=True))
    weights = costs.mul_(-_SEARCH_SHARPNESS / (costs.mean(1, keepdim=True) + 0.005)).clamp_(min=-30).exp_()
    steps = torch.arange(-_SEARCH_CELLS, _SEARCH_CELLS + 1, dtype=costs.dtype, device=costs.device)
    shifts = torch.cartesian_prod(steps, steps, steps).flip(1).T
    moments = torch.cat([shifts, shifts.square(), torch.ones_like(shifts[:1])]) @ weights.flatten(2)
    mean, square = (moments[:, :6] / moments[:, 6:]).unflatten(2, costs.shape[2:]).chunk(2, 1)
    return mean, (square - mean.square()).clamp_(min=0).sqrt_()
