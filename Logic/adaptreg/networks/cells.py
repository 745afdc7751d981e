"""The grid that the compact networks work on, whose cells are 2 x 2 x 2 voxels, and smooth fields upon it."""

from __future__ import annotations

from functools import lru_cache

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from adaptreg.geometry.grid import Grid
from adaptreg.stages.smoothness import Smoothness

BENDING, DIFFUSION = 1.5, 0.04


def cell_means(values: Tensor) -> Tensor:
    values = values[:, :, ::2] + values[:, :, 1::2]
    values = values[:, :, :, ::2] + values[:, :, :, 1::2]
    return (values[..., ::2] + values[..., 1::2]).div_(8)


@lru_cache(4)
def smoothness_on(shape: tuple[int, ...], device: torch.device) -> Smoothness:
    return Smoothness(Grid(shape[::-1], np.ones(3), np.zeros(3)), BENDING, DIFFUSION, device)


def without_rim(values: Tensor) -> Tensor:
    """With zeros in the outermost cells."""
    inner = torch.zeros(values.shape[-3:], dtype=values.dtype, device=values.device)
    inner[1:-1, 1:-1, 1:-1] = 1
    return values * inner


def laplacian(field: Tensor) -> Tensor:
    """Of fields [n, c, k, j, i], with the edge extended."""
    around = F.pad(field, (1,) * 6, mode="replicate")
    neighbours = around[..., 1:-1, 1:-1, 2:] + around[..., 1:-1, 1:-1, :-2]
    neighbours = neighbours + around[..., 1:-1, 2:, 1:-1] + around[..., 1:-1, :-2, 1:-1]
    return neighbours + around[..., 2:, 1:-1, 1:-1] + around[..., :-2, 1:-1, 1:-1] - 6 * field
