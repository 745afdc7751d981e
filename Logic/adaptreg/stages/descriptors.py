"""Self-similarity descriptors (MIND-SSC, Heinrich and others, 2013), which look alike in every contrast."""

from __future__ import annotations

import itertools

import torch
import torch.nn.functional as F
from torch import Tensor

from adaptreg.geometry.filters import smooth

_NEIGHBOURS = [tuple(sign * (axis == a) for a in range(3)) for axis in range(3) for sign in (-1, 1)]
# The twelve edges of the octahedron that a voxel's six neighbours span.
_EDGES = [(a, b) for a, b in itertools.combinations(_NEIGHBOURS, 2) if any(p + q for p, q in zip(a, b, strict=True))]


def mind(images: Tensor, dilation: int = 1, patch_sigma: float = 0.6, noise: float = 0.01) -> Tensor:
    """Descriptors [..., 12, k, j, i], from 0 to 1, of images [..., k, j, i] whose values span about 0 to 1.

    Differences much smaller than `noise` count as flat, so that air and noise carry no structure.
    """
    shape = images.shape[-3:]
    padded = F.pad(images.reshape(-1, 1, *shape), (dilation,) * 6, mode="replicate")[:, 0]

    def shifted(offset: tuple[int, ...]) -> Tensor:
        k, j, i = (slice(dilation * (1 + o), dilation * (1 + o) + n) for o, n in zip(offset, shape, strict=True))
        return padded[:, k, j, i]

    distances = torch.stack([smooth((shifted(a) - shifted(b)).square(), patch_sigma) for a, b in _EDGES], 1)
    distances = distances - distances.amin(1, keepdim=True)
    descriptors = (distances * (-1 / (distances.mean(1, keepdim=True) + noise**2))).exp_()
    return descriptors.view(*images.shape[:-3], 12, *shape)
