"""Translating one image's values into the other's, from how they occur together."""

from __future__ import annotations

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

_LEVELS = 32
_TABLE_LENGTH = 1024
_PRIOR_COUNT = 5


def in_one_contrast(fixed: Tensor, moving: Tensor, voxels: Tensor) -> tuple[Tensor, Tensor]:
    """Two nearly aligned images from 0 to 1; the one that better predicts the other is replaced by its prediction."""
    ours, theirs = fixed.flatten()[voxels], moving.flatten()[voxels]
    (forward, forward_miss), (backward, backward_miss) = _means_by_value(ours, theirs), _means_by_value(theirs, ours)
    if forward_miss < backward_miss:
        return _looked_up(forward, fixed), moving
    return fixed, _looked_up(backward, moving)


def _means_by_value(values: Tensor, others: Tensor) -> tuple[Tensor, float]:
    """The others' mean at each level of the values, and the share of their variance that this leaves."""
    levels = (values * (_LEVELS - 1)).round().long().clamp_(0, _LEVELS - 1)
    # Counted on the CPU, where sums are always added in one order.
    counts, sums = (np.bincount(levels.cpu(), weights, _LEVELS) for weights in (None, others.cpu()))
    means = torch.from_numpy((sums + _PRIOR_COUNT * sums.sum() / counts.sum()) / (counts + _PRIOR_COUNT)).to(values)
    return means, float((means[levels] - others).var() / (others.var() + 1e-9))


def _looked_up(means: Tensor, image: Tensor) -> Tensor:
    table = F.interpolate(means[None, None], size=_TABLE_LENGTH, mode="linear", align_corners=True)[0, 0]
    places = (image.flatten() * (_TABLE_LENGTH - 1)).clamp_(0, _TABLE_LENGTH - 1)
    return table.index_select(0, places.int()).view(image.shape)
