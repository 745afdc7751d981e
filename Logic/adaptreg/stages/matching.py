"""How the images pull on a displacement, at one probe in each small cell of the fixed image.

Two measures share the work. Self-similarity holds wherever edges coincide, whatever the contrasts. Local
correlation, after one image's values are translated into the other's, is sharper where such a translation exists.
"""

from __future__ import annotations

import torch
from torch import Tensor

from adaptreg.geometry.filters import smooth
from adaptreg.geometry.sampling import sample_unit
from adaptreg.stages.contrast import in_one_contrast
from adaptreg.stages.descriptors import patch_distances, similarities
from adaptreg.stages.smoothness import COLUMNS, ROWS

_DETAIL_SIGMA_VOXELS = 1.5
_WINDOW_SIGMA_CELLS = 1.0
_DESCRIPTOR_NOISE, _DETAIL_NOISE = 0.01, 0.005
_CORRELATION_WEIGHT = 0.7
# These keep a perfect match from taking all the weight.
_DESCRIPTOR_FLOOR, _CORRELATION_FLOOR = 0.1, 0.4
# Two contrasts share only a part of their descriptors' slopes, so full Gauss-Newton curvature would step too short.
_SHARED_SLOPE = 0.35


class Probes:
    """Displacements and forces are in voxels of the images, along their i, j and k axes."""

    def __init__(self, fixed: Tensor, moving: Tensor, counted: Tensor) -> None:
        """Two images on one grid, and which of its cells of 2 x 2 x 2 voxels count. The outermost must not."""
        self._cells, device = counted.shape, fixed.device
        self._chosen = torch.nonzero(counted.flatten())[:, 0]
        _, rows, columns = fixed.shape
        strides = [1, columns, columns * rows]
        k, j, i = torch.nonzero(counted).T
        corners = 2 * (i + j * strides[1] + k * strides[2])
        fixed_detail, moving_detail = (
            image - smooth(image, _DETAIL_SIGMA_VOXELS) for image in in_one_contrast(fixed, moving, corners)
        )
        voxels = _steepest(fixed, corners, strides)
        indices = torch.stack([voxels % columns, voxels // columns % rows, voxels // strides[2]], 1)
        self._per_voxel = 2 / torch.tensor(fixed.shape[::-1], device=device)
        self._places = (indices + 0.5) * self._per_voxel - 1

        table = torch.stack([*patch_distances(fixed), fixed_detail])

        def features(offset: int) -> Tensor:
            return _described(table.flatten(1).gather(1, (voxels + offset).expand(len(table), -1)))

        self._wanted = features(0)
        self._slopes = [features(stride).sub_(features(-stride)).div_(2) for stride in strides]
        self._moving = torch.stack([*patch_distances(moving), moving_detail], out=table)
        products = (self._slopes[r] * self._slopes[c] for r, c in zip(ROWS, COLUMNS, strict=True))
        self._products = torch.stack([torch.stack([p[:-1].sum(0), p[-1]]) for p in products], 1)
        self._density, variance = self._locally(torch.stack([torch.ones_like(k), self._wanted[-1].square()]))
        self._fixed_variance = variance / self._density + _DETAIL_NOISE**2

    def pull(self, displacement: Tensor) -> Tensor:
        """For a displacement [3, cells]: the six entries of each cell's curvature, then the three of its force."""
        moved = displacement.flatten(1).gather(1, self._chosen.expand(3, -1)).T
        misses = _described(sample_unit(self._moving, torch.addcmul(self._places, moved, self._per_voxel)))

        fixed, moving = self._wanted[-1], misses[-1]
        covariance, variance = self._locally(torch.stack([fixed * moving, moving * moving])) / self._density
        gain = covariance / self._fixed_variance
        unexplained = (variance + _DETAIL_NOISE**2) * (1 + _CORRELATION_FLOOR) - gain * covariance
        trust = _CORRELATION_WEIGHT * gain / unexplained
        misses[-1] = (moving - gain * fixed) * trust

        residual = misses[:-1].sub_(self._wanted[:-1])
        weight = 1 / (residual.square().sum(0) + _DESCRIPTOR_FLOOR)
        residual.mul_(weight)

        curvature = (self._products[0] * (_SHARED_SLOPE * weight)).addcmul_(self._products[1], trust * gain)
        force = -torch.stack([(slope * misses).sum(0) for slope in self._slopes])
        return self._on_cells(torch.cat([curvature, force]))

    def _on_cells(self, values: Tensor) -> Tensor:
        cells = values.new_zeros(len(values), self._cells.numel())
        return cells.scatter_(1, self._chosen.expand_as(values), values).unflatten(1, self._cells)

    def _locally(self, values: Tensor) -> Tensor:
        return smooth(self._on_cells(values), _WINDOW_SIGMA_CELLS).flatten(1).gather(1, self._chosen.expand_as(values))


def _described(features: Tensor) -> Tensor:
    """Turns the twelve patch distances, in place, into descriptors of zero mean and nearly unit length.

    At one length, a descriptor is square to its own slopes, so a poor match does not push it along them.
    """
    descriptors = similarities(features[:-1], 0, _DESCRIPTOR_NOISE)
    descriptors -= descriptors.mean(0)
    torch.mul(descriptors, (descriptors.square().sum(0) + 0.05).rsqrt_(), out=features[:-1])
    return features


def _steepest(image: Tensor, corners: Tensor, strides: list[int]) -> Tensor:
    """Of each cell's eight voxels, the one on the steepest edge."""
    flat, reach = image.flatten(), strides[2]
    steepness = torch.zeros_like(flat)
    for stride in strides:
        slope = flat[reach + stride : len(flat) - reach + stride] - flat[reach - stride : len(flat) - reach - stride]
        steepness[reach:-reach].addcmul_(slope, slope)
    offsets = torch.tensor([i + j + k for i in (0, 1) for j in (0, strides[1]) for k in (0, reach)], device=flat.device)
    return corners + offsets[steepness.take(corners[:, None] + offsets).argmax(1)]
