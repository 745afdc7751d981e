"""Smooth random fields, for lumps, texture, shading and motion."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor

from adaptreg.geometry.grid import Grid
from adaptreg.geometry.spline import Spline

# What a cubic B-spline leaves of its control points' standard deviation.
_SPLINE_SD = 0.332


def smooth_noise(over: Grid, onto: Grid, scale_mm: float, rng: np.random.Generator, channels: int = 1) -> Tensor:
    """Noise [channel, k, j, i] of deviation 1, with bumps about twice `scale_mm` wide.

    The field depends on the box `over` and not on the grid `onto`, so a seed gives one patient at any voxel size.
    """
    controls = Grid.around(over.corners_mm(), scale_mm, over.direction).padded(2)
    values = rng.standard_normal((channels, *controls.shape), np.float32)
    return Spline(torch.from_numpy(values).div_(_SPLINE_SD), controls).on_grid(onto)


def ramp(values: Tensor, zero_at: float, one_at: float) -> Tensor:
    """A smooth step."""
    t = ((values - zero_at) / (one_at - zero_at)).clamp_(0, 1)
    return t * t * (3 - 2 * t)
