"""Self-similarity descriptors (MIND-SSC, Heinrich and others, 2013), which look alike in every contrast."""

from __future__ import annotations

import itertools
import math

import torch
import torch.nn.functional as F
from torch import Tensor

_NEIGHBOURS = [tuple(sign * (axis == a) for a in range(3)) for axis in range(3) for sign in (-1, 1)]
# The twelve edges of the octahedron that a voxel's six neighbours span.
_EDGES = [(a, b) for a, b in itertools.combinations(_NEIGHBOURS, 2) if any(p + q for p, q in zip(a, b, strict=True))]


def mind(images: Tensor, dilation: int = 1, patch_sigma: float = 0.6, noise: float = 0.01) -> Tensor:
    """Descriptors [..., 12, k, j, i], from 0 to 1, of images [..., k, j, i] whose values span about 0 to 1.

    Differences much smaller than `noise` count as flat, so that air and noise carry no structure.
    """
    return similarities(torch.stack(patch_distances(images, dilation, patch_sigma), -4), -4, noise)


def similarities(distances: Tensor, dim: int, noise: float) -> Tensor:
    distances = distances - distances.amin(dim, keepdim=True)
    return (distances * (-1 / (distances.mean(dim, keepdim=True) + noise**2))).exp_()


def patch_distances(images: Tensor, dilation: int = 1, patch_sigma: float = 0.6) -> list[Tensor]:
    """Along each of the twelve edges, the squared difference between the Gaussian patches at its ends.

    Opposite edges are parallel, so the twelve results are views of six volumes.
    """
    shape, radius = images.shape[-3:], round(2 * patch_sigma)
    padded = F.pad(images.reshape(-1, 1, *shape), (dilation + radius,) * 6, mode="replicate")
    padded = padded.view(*images.shape[:-3], *padded.shape[-3:])
    by_direction: dict[tuple[int, ...], Tensor] = {}
    distances = []
    for a, b in _EDGES:
        step = [dilation * (q - p) for p, q in zip(a, b, strict=True)]
        direction = max(tuple(step), tuple(-s for s in step))
        if direction not in by_direction:
            sizes = [n - abs(s) for n, s in zip(padded.shape[-3:], step, strict=True)]
            near, far = (_box(padded, [max(0, sign * s) for s in step], sizes) for sign in (-1, 1))
            by_direction[direction] = _patch_means((near - far).square_(), patch_sigma, radius)
        corner = [dilation * (1 + min(p, q)) for p, q in zip(a, b, strict=True)]
        distances.append(_box(by_direction[direction], corner, list(shape)))
    return distances


def _box(values: Tensor, start: list[int], size: list[int]) -> Tensor:
    k, j, i = (slice(first, first + n) for first, n in zip(start, size, strict=True))
    return values[..., k, j, i]


def _patch_means(values: Tensor, sigma: float, radius: int) -> Tensor:
    """For so few taps, adding shifted views beats a matrix product. The result is `radius` smaller on each side."""
    taps = [math.exp((radius**2 - offset**2) / (2 * sigma**2)) for offset in range(-radius, radius + 1)]
    for dim in (-3, -2, -1) if radius else ():
        views = [values.narrow(dim, first, values.shape[dim] - 2 * radius) for first in range(len(taps))]
        values = views[0] + views[-1]
        for view, tap in zip(views[1:-1], taps[1:-1], strict=True):
            values.add_(view, alpha=tap)
    return values.div_(sum(taps) ** 3)
