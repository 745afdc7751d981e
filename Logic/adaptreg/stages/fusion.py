"""Blending the patches' mappings into one, with weights that leave no seam."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from adaptreg.geometry.filters import smooth
from adaptreg.geometry.grid import Grid
from adaptreg.geometry.sampling import as_float_tensor, cut, lattice, resample
from adaptreg.geometry.transform import Transform
from adaptreg.geometry.volume import Volume
from adaptreg.stages.estimate import Estimate
from adaptreg.stages.scan import Pair

BORDER_MM = np.array([20.0, 20.0, 16.0])


def patch_displacement(linear: np.ndarray, patch_linear: np.ndarray, grid: Grid, device: torch.device) -> Tensor:
    """A patch's linear fit as a field [3, k, j, i] that comes before the whole volume's."""
    matrix = (np.linalg.inv(linear) @ patch_linear - np.eye(4)) @ grid.index_to_mm
    return lattice(grid.size, matrix, device).movedim(-1, 0)


def fuse(pair: Pair, estimate: Estimate, fields: Sequence[tuple[Tensor, Grid]], blur_mm: float = 0.0) -> Estimate:
    """One transform from a field [3, k, j, i] for each patch, each of which comes before the whole volume's fit.

    Each field lies on a grid that is parallel to its patch's box and covers it.
    """
    controls = pair.controls
    # The three components, their squared length, and the weight.
    sums = torch.zeros(5, *controls.shape, device=pair.device)
    for patch, (vectors, grid) in zip(estimate.patches, fields, strict=True):
        centre, reach = controls.to_index(patch.box.centre_mm), patch.box.extent_mm / 2 - BORDER_MM
        reach = reach / controls.spacing_mm
        low = np.ceil(centre - reach).clip(0).astype(int)
        high = np.minimum(np.floor(centre + reach).astype(int) + 1, controls.size)
        i, j, k = (
            as_float_tensor(np.cos((np.arange(low[a], high[a]) - centre[a]) / reach[a] * np.pi / 2), pair.device)
            for a in range(3)
        )
        weight = (k[:, None, None] * j[:, None] * i).square()
        vectors = resample(vectors, grid, controls.box(low, high))
        terms = torch.cat([vectors, vectors.square().sum(0, keepdim=True), torch.ones_like(weight)[None]])
        cut(sums, low, high).add_(terms * weight)
    # A faint blurred copy carries the field on smoothly where the patches end.
    sums += 0.05 * smooth(sums, 4.0)
    means = sums[:4] / (sums[4] + 1e-3)
    spread = (means[3] - means[:3].square().sum(0)).clamp_(min=0).sqrt_()
    vectors = smooth(means[:3], blur_mm / controls.spacing_mm) if blur_mm else means[:3]
    return replace(
        estimate,
        fixed_to_moving=Transform.from_displacement(estimate.fixed_to_moving.linear, vectors, controls, controls),
        patch_disagreement_mm=Volume(spread.cpu().numpy(), controls),
    )
