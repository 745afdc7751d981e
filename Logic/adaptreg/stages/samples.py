"""Where the linear fits look. Training uses this on machines that have no SimpleITK."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor

from adaptreg.geometry.filters import smooth
from adaptreg.geometry.grid import Grid
from adaptreg.geometry.sampling import as_float_tensor
from adaptreg.stages.scan import Level

FIT_SPACING_MM = 4.0


def near_body(level: Level) -> Tensor:
    """The body and a rim of air, since the skin is an edge worth matching."""
    return smooth(level.body, 4.0 / level.grid.spacing_mm) > 0.1


def samples_in(mask: Tensor, grid: Grid, count: int) -> Tensor:
    """Points [count, 3] spread at random over a mask, or its grid if it is empty, the same ones in every run."""
    voxels = torch.nonzero(mask if mask.any() else ~mask).flip(1).cpu().numpy()
    rng = np.random.default_rng(0)
    indices = voxels[rng.integers(len(voxels), size=count)] + rng.uniform(-0.5, 0.5, (count, 3))
    return as_float_tensor(grid.to_mm(indices), mask.device)
