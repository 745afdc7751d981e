"""A block match of the fixed image with the warped moving image, which the registration had no part in."""

from __future__ import annotations

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from adaptreg.geometry.filters import smooth
from adaptreg.stages.descriptors import mind

BLOCK_MM = 16.0
_BLOCKS_AT_ONCE = 512
# How much worse than the best a shift's score may be while it still counts as a candidate.
_TOLERANCE = 0.03


@dataclass(frozen=True, eq=False)
class Match:
    """One value a block, as [k, j, i]. Scores run from about 0 (unrelated) to 1 (the same pattern)."""

    score: Tensor
    """With the images as they lie."""
    gain: Tensor
    """How much better the best shift scores."""
    shift_mm: Tensor
    """The length of the shift that the images ask for."""
    spread_mm: Tensor
    """How widely the shifts that fit about as well are spread: the match's bluntness."""
    sharpness: Tensor
    """How much better the images match as they lie than at the shifts around."""


def patterns(image: Tensor) -> Tensor:
    """Descriptors [12, k, j, i] of about unit length where the image has structure, and zero where it is flat."""
    descriptors = mind(image)
    descriptors -= descriptors.mean(0)
    return descriptors.mul_(descriptors.square().sum(0).add_(0.1).rsqrt_())


def match_blocks(fixed: Tensor, warped: Tensor, spacing_mm: float, reach: int, pool_blocks: float) -> Match:
    """Try every shift of up to `reach` voxels on masked patterns. Each block is pooled with its neighbours."""
    side = round(BLOCK_MM / spacing_mm)
    energy = F.avg_pool3d((fixed.square().sum(0) + warped.square().sum(0) * fixed.any(0))[None], side)[0] / 2
    scores = smooth(_correlate(fixed, warped, side, reach, energy > 0), pool_blocks)
    scores /= smooth(energy, pool_blocks) + 1e-3
    steps = torch.arange(-reach, reach + 1) * spacing_mm
    shifts = torch.cartesian_prod(steps, steps, steps)
    here, best = scores[len(shifts) // 2], scores.amax(0)
    # Among shifts that fit alike, as along a straight edge, the shortest is the likeliest.
    prior = shifts.square().sum(1) / (2 * (reach * spacing_mm / 1.5) ** 2)
    odds = (scores.flatten(1) / _TOLERANCE - prior[:, None]).softmax(0)
    mean = shifts.T @ odds
    spread = (shifts.square().sum(1) @ odds - mean.square().sum(0)).clamp_(min=0).sqrt_()
    # Shifts that noise asks for point every way and cancel; a true one is shared by the blocks around.
    trust = energy / (1 + (spread.view_as(here) / spacing_mm) ** 4)
    shift = smooth(mean.view(3, *here.shape) * trust, 0.8) / (smooth(trust, 0.8) + 1e-4)
    return Match(here, best - here, shift.norm(dim=0), spread.view_as(here), here - scores.mean(0))


def _correlate(fixed: Tensor, warped: Tensor, side: int, reach: int, used: Tensor) -> Tensor:
    """The mean product of the two over each used block, for each shift, as [shift, k, j, i]."""
    count = 2 * reach + 1
    blocks, windows = fixed, F.pad(warped, (reach,) * 6)
    for axis in (1, 2, 3):
        blocks, windows = blocks.unfold(axis, side, side), windows.unfold(axis, side + 2 * reach, side)
    products = torch.zeros(count**3, *used.shape)
    for places in used.nonzero().split(_BLOCKS_AT_ONCE):
        k, j, i = places.T
        if len(k):
            block, window = (part.movedim(0, 3)[k, j, i] for part in (blocks, windows))
            # One group for each channel of each block is the form of convolution that a CPU runs fastest.
            sums = F.conv3d(window.flatten(0, 1)[None], block.flatten(0, 1)[:, None], groups=len(k) * len(fixed))
            products[:, k, j, i] = sums.view(len(k), len(fixed), -1).sum(1).T
    return products / side**3
