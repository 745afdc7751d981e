"""Smooth random fields."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike
from torch import Tensor

from adaptreg.geometry.filters import along_axes
from adaptreg.geometry.grid import Grid
from adaptreg.geometry.sampling import as_float_tensor
from adaptreg.geometry.spline import basis_matrix

_SPLINE_SD = 0.33


def smooth_noise(rng: np.random.Generator, grid: Grid, scale_mm: ArrayLike, channels: int = 1) -> Tensor:
    """Random B-splines [channels, k, j, i] with control points `scale_mm` apart and a standard deviation of about 1."""
    steps = grid.spacing_mm / np.asarray(scale_mm)
    positions = [1 + rng.random() + step * np.arange(n) for step, n in zip(steps, grid.size, strict=True)]
    counts = [int(p[-1]) + 3 for p in positions]
    controls = as_float_tensor(rng.standard_normal((channels, *counts[::-1]), np.float32) / _SPLINE_SD)
    return along_axes(controls, [basis_matrix(p, n) for p, n in zip(positions, counts, strict=True)])


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))
