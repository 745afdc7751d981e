"""Images as the stages see them: upright, on cubic voxels, windowed to 0..1, and cropped to the patient."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from adaptreg.geometry.filters import smooth
from adaptreg.geometry.grid import Grid
from adaptreg.geometry.sampling import Device, as_float_tensor, cut, inside, resample, sample
from adaptreg.geometry.spline import control_grid
from adaptreg.geometry.volume import Volume
from adaptreg.stages.body import body_mask

WORK_SPACING_MM = 2.0
_MASK_SPACING_MM = 4.0
_MARGIN_MM = 12.0
_CT_WINDOW_HU = (-1000.0, 1200.0)


@dataclass(frozen=True, eq=False)
class Level:
    """A scan at one voxel size. Tensors are [k, j, i]."""

    values: Tensor
    body: Tensor
    """1 inside the skin and 0 outside, with a soft edge."""
    grid: Grid


class Scan:
    def __init__(self, image: Volume, device: Device = "cpu") -> None:
        self.image, self.device = image, torch.device(device)
        self.is_ct, self.window = _window(image.values)
        whole = image.grid.upright().with_spacing(WORK_SPACING_MM)
        values = self._windowed(whole)
        coarse = whole.with_spacing(_MASK_SPACING_MM)
        tissue = _tissue(resample(values, whole, coarse, average=True), self.is_ct)
        self._body = Volume(body_mask(tissue.cpu().numpy(), _MASK_SPACING_MM), coarse)
        corners = whole.to_index(self._body.trimmed().grid.corners_mm())
        margin = _MARGIN_MM / WORK_SPACING_MM
        low = np.floor(corners.min(0) - margin + 0.01).clip(0).astype(int)
        high = np.minimum(np.ceil(corners.max(0) + margin - 0.01).astype(int) + 1, whole.size)
        self.grid = whole.box(low, high)
        """The patient and a margin, at the working voxel size, parallel to the image."""
        cropped = cut(values, low, high)
        self._levels: dict[tuple[float, ...], Level] = {
            (WORK_SPACING_MM,) * 3: self._level(self._toned(cropped), self.grid)
        }

    def at(self, spacing_mm: ArrayLike = WORK_SPACING_MM) -> Level:
        spacing = tuple(float(s) for s in np.broadcast_to(spacing_mm, 3))
        if spacing not in self._levels:
            grid = self.grid.with_spacing(spacing)
            if min(spacing) < WORK_SPACING_MM:
                values = self._toned(self._windowed(grid))
            else:
                values = resample(self.at().values, self.grid, grid, average=True)
            self._levels[spacing] = self._level(values, grid)
        return self._levels[spacing]

    def sample(self, points_mm: Tensor, spacing_mm: ArrayLike = WORK_SPACING_MM) -> Tensor:
        level = self.at(spacing_mm)
        return sample(level.values, level.grid, points_mm)

    def sees(self, points_mm: Tensor) -> Tensor:
        """Whether each point lies in the field of view."""
        return inside(self.image.grid, points_mm)

    def _level(self, values: Tensor, grid: Grid) -> Level:
        body = resample(as_float_tensor(self._body.values, self.device), self._body.grid, grid, average=True)
        return Level(values, body, grid)

    def _windowed(self, onto: Grid) -> Tensor:
        """Resampled in slabs, so that a large image is never held as floats all at once."""
        (low, high), grid = self.window, self.image.grid
        spacing = np.maximum(grid.spacing_mm, onto.spacing_mm.min())
        axes = onto.positions_along(grid)
        assert axes is not None
        size = list(grid.size)
        for axis, (partner, _) in enumerate(axes):
            if partner < 2:
                size[partner], spacing[partner] = onto.size[axis], onto.spacing_mm[axis]
        spacing[2] = grid.spacing_mm[2]
        centre = grid.to_index(onto.centre_mm)
        centre[2] = (grid.size[2] - 1) / 2
        thin = Grid.centred(size, spacing, grid.to_mm(centre), grid.direction)
        slabs = []
        for k, part in grid.slabs(1_000_000):
            values = (
                as_float_tensor(self.image.values[k : k + part.size[2]], self.device).nan_to_num(low).clamp_(low, high)
            )
            target = thin.box((0, 0, k), (*thin.size[:2], k + part.size[2]))
            slabs.append(resample(values, part, target, average=True))
        return resample(torch.cat(slabs), thin, onto, average=True).sub_(low).div_(high - low)

    def _toned(self, values: Tensor) -> Tensor:
        """A CT's soft tissues get half of the range, as they have in an MR."""
        if not self.is_ct:
            return values.contiguous()
        low, high = _CT_WINDOW_HU
        soft = ((values * (high - low) + low + 160) / 400).clamp_(0, 1)
        return soft.add_(values).mul_(0.5)


@dataclass(frozen=True, eq=False)
class Pair:
    fixed: Scan
    moving: Scan

    @property
    def device(self) -> torch.device:
        return self.fixed.device

    @cached_property
    def controls(self) -> Grid:
        """The control points of every transform of this pair. They cover the whole fixed image."""
        return control_grid(self.fixed.image.grid)


def _window(values: np.ndarray) -> tuple[bool, tuple[float, float]]:
    """Whether these are Hounsfield units, and the range of values that matters."""
    steps = [slice(None, None, 1 + n // 100) for n in values.shape]
    some = values[tuple(steps)].astype(np.float32).ravel()
    some = some[np.isfinite(some)]
    low, high = np.percentile(some, [0.5, 99.5])
    water = np.mean(np.abs(some) < 150)
    air = np.mean((some < -700) & (some > -1100))
    if low < -700 and 0 < high < 4000 and water > 0.005 and air + water + np.mean(some <= -1100) > 0.6:
        return True, _CT_WINDOW_HU
    bright = some[some > low + 0.1 * (high - low)]
    high = np.percentile(bright, 99.5) if high > low else some.max()
    return False, (float(low), float(high if high > low else low + 1))


def _tissue(values: Tensor, is_ct: bool) -> Tensor:
    if is_ct:
        return values > (-400 - _CT_WINDOW_HU[0]) / (_CT_WINDOW_HU[1] - _CT_WINDOW_HU[0])
    air = values.flatten()[::7].quantile(0.05)
    return smooth(values, 0.5) > air + 0.04
