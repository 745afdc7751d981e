"""The compact networks' front end: what the two images say of the motion in each cell. It has no weights.

Trained weights hold only for the numbers here, in `cells` and `searches`, and in the measure of `stages.matching`.
"""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from adaptreg.geometry.filters import smooth
from adaptreg.networks.cells import cell_means, laplacian, smoothness_on, without_rim
from adaptreg.networks.searches import best_shifts, shift_costs
from adaptreg.networks.views import BODY, DEPTH, FIXED, MOTION, MOVING, SCALE, SEEN
from adaptreg.stages.descriptors import mind
from adaptreg.stages.matching import Probes

PROPOSAL_COUNT = 8
FIT, CURVATURE, FORCE, TOTAL = slice(0, 3), slice(3, 9), slice(9, 12), slice(12, 15)
"""The evidence begins with a smooth step, the images' curvature and force after it, and all the motion with it."""
PROPOSALS = slice(15, 15 + 3 * PROPOSAL_COUNT)
"""Changes to that step, for the network to choose among."""
FEATURES = slice(PROPOSALS.stop, None)
"""The channels that the network reads."""
FEATURE_COUNT = 3 * PROPOSAL_COUNT + 9 + 3 + 3 + 2 + 3 + 2 + 2 + 3 + 2
_DESCRIPTOR: dict[str, Any] = {"dilation": 1, "patch_sigma": 0.4, "noise": 0.01}
_FIT_STEPS = 3
_SMOOTHING_CELLS = (1.0, 2.5)
_DAMPING = 0.03


@torch.no_grad()
def evidence(views: Tensor) -> Tensor:
    """Views [n, 9, k, j, i], of even size, to channels on cells. Displacements among them are in cells."""
    context = cell_means(views)
    # The skin's edge is good evidence; the couch and the air beyond it are not.
    trust = context[:, SEEN, None] * (4 * smooth(context[:, BODY, None], 0.8)).clamp_(max=1)
    counted = without_rim((trust > 0.8) & (smooth(context[:, SEEN, None], 0.6) > 0.9))
    fitted = torch.stack([_smooth_fit(view, cells[0]) for view, cells in zip(views, counted, strict=True)])
    fit, curvature, force = fitted.split((3, 6, 3), 1)
    total = context[:, MOTION] / 2 + fit

    fixed, moving = (cell_means(mind(views[:, image], **_DESCRIPTOR)) for image in (FIXED, MOVING))
    costs = shift_costs(fixed, moving).mul_(trust)
    # Organs slide along the body wall, so two of the searches keep them apart.
    inner = (10 * context[:, DEPTH, None] - 8.5).clamp_(0, 1)
    narrow, broad, organs, wall = best_shifts(costs, inner).unbind(1)
    searches = torch.stack([narrow, broad, wall.lerp(organs, inner)], 1)

    local = smooth(fitted[:, 3:], 1.0)
    proposals = torch.cat(
        [
            -fit,
            solve(local),
            (searches[:, :, :3] - fit[:, None]).flatten(1, 2),
            (organs - wall)[:, :3],
            *(smooth(total, window) - total for window in _SMOOTHING_CELLS),
        ],
        1,
    )
    features = [
        proposals.mul(6).asinh_() / 2,
        searches[:, :, 3:].flatten(1, 2) - 0.7,
        (curvature[:, :3] + 0.05).log_() / 2 + 0.5,
        force.mul(6).asinh_() / 2,
        *((_length(vectors) + 0.02).log_() / 2 + 1 for vectors in (fit, without_rim(laplacian(total)))),
        torch.stack([costs[:, costs.shape[1] // 2], costs.mean(1), costs.amin(1)], 1).clamp_(min=0).sqrt_() * 2 - 1,
        *(descriptors.mean(1, keepdim=True) * 4 - 2.5 for descriptors in (fixed, moving)),
        context[:, [FIXED, MOVING]] * 2 - 0.7,
        context[:, [SEEN, BODY, SCALE]],
        context[:, DEPTH, None].pow(4) * 2 - 1,
        counted,
    ]
    return torch.cat([fitted, total, proposals, *features], 1)


def solve(system: Tensor) -> Tensor:
    """The damped solutions [n, 3, ...] of symmetric 3 x 3 systems [n, 9, ...], by the adjugate."""
    ii, jj, kk, ij, ik, jk, i, j, k = system.unbind(1)
    damping = _DAMPING + 0.01 * (ii + jj + kk)
    ii, jj, kk = ii + damping, jj + damping, kk + damping
    a, b, c = jj * kk - jk * jk, ik * jk - ij * kk, ij * jk - ik * jj
    d, e, f = ii * kk - ik * ik, ij * ik - ii * jk, ii * jj - ij * ij
    products = torch.stack([a * i + b * j + c * k, b * i + d * j + e * k, c * i + e * j + f * k], 1)
    return products / (ii * a + ij * b + ik * c)[:, None]


def _smooth_fit(view: Tensor, counted: Tensor) -> Tensor:
    """A few Gauss-Newton steps on the refinement's measure, as the channels up to `FORCE`."""
    voxels = view.new_zeros(3, *counted.shape)
    if counted.sum() < 2:
        return view.new_zeros(FORCE.stop, *counted.shape)
    probes, smoothness = Probes(view[FIXED], view[MOVING], counted), smoothness_on(counted.shape, view.device)
    for _ in range(_FIT_STEPS):
        voxels += smoothness.step(voxels, *probes.pull(voxels).split(6))
    curvature, force = probes.pull(voxels).split(6)
    return torch.cat([voxels / 2, curvature, force / 2])


def _length(vectors: Tensor) -> Tensor:
    return vectors.square().sum(1, keepdim=True).sqrt_()
