"""The loss terms. Images are [n, k, j, i], fields [n, 3, k, j, i], and each result is a mean."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor

from adaptreg.geometry.filters import along_axes
from adaptreg.stages.descriptors import mind

_SPACE = (-3, -2, -1)


def weighted_mean(values: Tensor, weight: Tensor) -> Tensor:
    """Over each item's voxels, and then over the items."""
    return ((values * weight).sum(_SPACE) / weight.sum(_SPACE).clamp(min=1e-3)).mean()


def mind_loss(fixed: Tensor, warped: Tensor, weight: Tensor) -> Tensor:
    return weighted_mean((mind(fixed, 2) - mind(warped, 2)).square().mean(1), weight)


def mse_loss(fixed: Tensor, warped: Tensor, weight: Tensor) -> Tensor:
    return weighted_mean((fixed - warped).square(), weight)


def ncc_loss(fixed: Tensor, warped: Tensor, weight: Tensor, window: int = 9) -> Tensor:
    """One minus the squared correlation in a cube about each voxel."""
    boxes = [np.abs(np.subtract.outer(np.arange(n), np.arange(n))) <= window // 2 for n in fixed.shape[:0:-1]]
    terms = torch.stack([fixed, warped, fixed * fixed, warped * warped, fixed * warped])
    f, w, ff, ww, fw = along_axes(terms, [box / box.sum(1, keepdims=True) for box in boxes])
    variances = (ff - f * f).clamp(min=0) * (ww - w * w).clamp(min=0)
    return weighted_mean(1 - (fw - f * w).square() / (variances + 1e-8), weight)


SIMILARITY_LOSSES = {"mind": mind_loss, "ncc": ncc_loss, "mse": mse_loss}


def diffusion_loss(field: Tensor) -> Tensor:
    """The squared difference between neighbours, over components and axes."""
    return torch.stack([field.diff(dim=axis).square().mean() for axis in _SPACE]).mean()


def kl_loss(mean: Tensor, log_variance: Tensor, precision: float) -> Tensor:
    """KL(N(mean, variance) | N(0, (precision L)^-1)) for each voxel, less its constant. L is the grid's Laplacian."""
    degree = torch.full(mean.shape[2:], 6.0, device=mean.device)
    for axis in range(3):
        degree.select(axis, 0).sub_(1)
        degree.select(axis, -1).sub_(1)
    trace = (precision * degree * log_variance.exp() - log_variance).sum()
    roughness = precision * torch.stack([mean.diff(dim=axis).square().sum() for axis in _SPACE]).sum()
    return (trace + roughness) / (2 * mean[:, 0].numel())


def surface_loss(own_distance_mm: Tensor, other_distance_mm: Tensor, weight: Tensor, band_mm: float) -> Tensor:
    """The squared distance from one surface to another, given signed distances to both at the same voxels.

    The voxels within `band_mm` of the first surface stand for its points, less their own distance from it.
    """
    on_surface = (1 - own_distance_mm.abs() / band_mm).clamp(min=0)
    return weighted_mean((other_distance_mm - own_distance_mm).square(), on_surface * weight)


def variance_loss(error: Tensor, log_variance: Tensor, weight: Tensor) -> Tensor:
    """The negative log likelihood of the errors. A Laplace law keeps a few large ones from ruling it."""
    return weighted_mean((error.abs() * 2**0.5 * torch.exp(-log_variance / 2) + log_variance / 2).mean(1), weight)
