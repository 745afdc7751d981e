"""What makes two scans of one patient differ, motion aside."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from adaptreg.geometry.filters import smooth
from adaptreg.geometry.grid import Grid
from adaptreg.geometry.sampling import as_float_tensor, resample
from adaptreg.geometry.volume import Volume
from adaptreg_train.synthetic.noise import log_uniform, smooth_noise

_AIR_HU = -1000.0
_CT_CONTRAST_HU = 250.0


@dataclass(frozen=True, eq=False)
class Picture:
    """Values [k, j, i] in Hounsfield units, or from 0 to about 1 as in an MR."""

    values: Tensor
    is_ct: bool

    @property
    def contrast(self) -> float:
        """About the range that soft tissues span."""
        return _CT_CONTRAST_HU if self.is_ct else 1.0

    @property
    def tissue(self) -> Tensor:
        """From 0 in air to 1 in soft tissue."""
        return ((self.values + 600) / 450 if self.is_ct else self.values / 0.25).clamp(0, 1)


def hidden_detail(rng: np.random.Generator, grid: Grid) -> Tensor:
    """Three patterns that move with the patient: grain, strands, and lumps. Each scan shows them in its own way."""
    grain = smooth_noise(rng, grid, rng.uniform(4, 9, 3))[0] * 0.4
    first, second = smooth_noise(rng, grid, rng.uniform(12, 30, 3), 2)
    strands = (1 - (first.square() + second.square()) * rng.uniform(2, 8)).clamp_(min=0) * 2
    lumps = (smooth_noise(rng, grid, rng.uniform(10, 30, 3))[0] * 5 - rng.uniform(2, 7)).clamp_(0, 1) * 1.3
    return torch.stack([grain, strands, lumps]) * as_float_tensor(rng.random((3, 1, 1, 1)) ** 1.5)


def with_detail(rng: np.random.Generator, picture: Picture, detail: Tensor) -> Picture:
    gains = as_float_tensor(rng.normal(0, 0.14, len(detail)) * picture.contrast)
    return replace(picture, values=picture.values + torch.tensordot(gains, detail, 1) * picture.tissue)


def acquire(rng: np.random.Generator, picture: Picture, grid: Grid) -> Volume:
    """With features of its own, shading, blur, thick slices, noise and a cut view."""
    values = _with_strangers(rng, picture, grid)
    if not picture.is_ct:
        values = (
            values.clamp_(min=0) * smooth_noise(rng, grid, rng.uniform(80, 200))[0].mul_(rng.uniform(0, 0.3)).exp_()
        )
    if rng.random() < 0.4:
        values = smooth(values, rng.uniform(0.8, 2.0) / grid.spacing_mm)
    taken = _cut_view(rng, grid)
    spacing_mm = grid.spacing_mm.copy()
    if rng.random() < 0.5:
        spacing_mm[2 if rng.random() < 0.9 else rng.integers(2)] = rng.uniform(3.5, 6 if picture.is_ct else 9)
    taken = taken.with_spacing(spacing_mm)
    values = resample(values, grid, taken, average=True)
    noise = as_float_tensor(rng.standard_normal(taken.shape, np.float32))
    values += noise * (log_uniform(rng, 0.003, 0.04) * picture.contrast)
    return Volume((values.clamp_(min=_AIR_HU - 24) if picture.is_ct else values.abs_()).numpy(), taken)


def _with_strangers(rng: np.random.Generator, picture: Picture, grid: Grid) -> Tensor:
    """Texture, gas and lumps that the other scan lacks, and a CT's couch."""
    tissue, values = picture.tissue, picture.values
    where = torch.sigmoid(3 * smooth_noise(rng, grid, 70)[0] - rng.uniform(0, 5)) * tissue
    texture = smooth_noise(rng, grid, rng.uniform(4, 16, 3))[0] * (
        tissue * rng.uniform(0, 0.04) + where * 0.12 * rng.random()
    )
    values = values + texture * picture.contrast
    if rng.random() < 0.6:
        lumps = (smooth_noise(rng, grid, rng.uniform(12, 28))[0] * 4 - rng.uniform(4, 8)).clamp_(0, 1) * where
        gas = _AIR_HU if picture.is_ct else 0.0
        values = torch.lerp(values, values.new_tensor(gas if rng.random() < 0.6 else picture.contrast), lumps)
    rows = torch.nonzero((tissue > 0.5).sum((0, 2)) > 20)
    if picture.is_ct and len(rows) and rng.random() < 0.5:
        couch = int(rows[-1]) + int(rng.integers(0, 5))
        values[:, couch : couch + 1].clamp_(min=rng.uniform(-700, 100))
    return values


def _cut_view(rng: np.random.Generator, grid: Grid) -> Grid:
    low, high = (rng.random((2, 3)) < (0.2, 0.1, 0.45)) * rng.random((2, 3)) * (0.17, 0.12, 0.25) * grid.size
    return grid.box(low.astype(int), grid.size - high.astype(int))
