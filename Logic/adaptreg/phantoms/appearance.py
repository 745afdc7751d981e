"""From tissues to a scan: contrast, texture, partial volume, the couch, coil shading and noise."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor

from adaptreg.geometry.grid import Grid
from adaptreg.geometry.sampling import grid_points, resample, sample
from adaptreg.geometry.volume import Volume
from adaptreg.phantoms.anatomy import BOXES, Anatomy
from adaptreg.phantoms.motion import Motion
from adaptreg.phantoms.noise import smooth_noise
from adaptreg.phantoms.tissues import CONTRASTS, TEXTURE_STRENGTH, brightness

_MR_FULL_SCALE = 1000.0


def tissue_image(anatomy: Anatomy, contrast: str, seed: int = 0) -> Tensor:
    """A scan with no noise and no shading, on the anatomy's grid: HU, or MR signal from 0 to about 1.

    `contrast` is one of CONTRASTS, or "random". Part of the texture is the patient's, and shows in every contrast;
    the rest belongs to the contrast.
    """
    kind = (*CONTRASTS, "random").index(contrast)
    rng = np.random.default_rng([anatomy.seed, seed, kind, 2])
    values = brightness(contrast, rng)
    shared, own = np.random.default_rng([anatomy.seed, 3]), np.random.default_rng([anatomy.seed, kind, 4])
    box, grid = BOXES[anatomy.site], anatomy.grid
    texture = smooth_noise(box, grid, 6.0, shared)[0].mul_(0.6)
    texture.add_(smooth_noise(box, grid, 5.0, rng if contrast == "random" else own)[0], alpha=0.8)
    depth = (
        5 + 0.05 * np.where(values > 150, values, 0) + 30 * (values < -500)
        if contrast == "ct"
        else 0.01 + 0.05 * values
    )
    return anatomy.lookup(values).addcmul_(texture, anatomy.lookup(depth * TEXTURE_STRENGTH))


def seen_on(values: Tensor, source: Grid, grid: Grid, motion: Motion | None = None) -> Tensor:
    """Values of the anatomy after a motion, on a scan's grid. A thick slice is the mean of thin ones."""
    if motion is None:
        return resample(values, source, grid, average=True)
    parts = np.maximum(np.round(grid.spacing_mm / source.spacing_mm), 1).astype(int)
    fine = Grid.centred(parts * grid.size, grid.spacing_mm / parts, grid.centre_mm, grid.direction)
    found = sample(values, source, motion.map_grid(fine))
    if parts.max() == 1:
        return found
    return found.view(grid.size[2], parts[2], grid.size[1], parts[1], grid.size[0], parts[0]).mean((1, 3, 5))


def acquire(values: Tensor, grid: Grid, contrast: str, rng: np.random.Generator, noise: float = 1.0) -> Tensor:
    """What the scanner adds, which does not move with the patient. `noise` scales the noise."""
    generator = torch.Generator().manual_seed(int(rng.integers(2**31)))
    grain = torch.randn(values.shape, generator=generator).mul_(noise * rng.uniform(0.7, 1.3))
    if contrast == "ct":
        return values.add(grain, alpha=9).clamp_(min=-1024)
    shading = smooth_noise(grid, grid, 130.0, rng)[0].mul_(rng.uniform(0.06, 0.18)).exp_()
    # A magnitude image: its noise leaves a floor in air.
    return shading.mul_(values).add_(grain, alpha=0.016).abs_().mul_(_MR_FULL_SCALE)


def scan(
    anatomy: Anatomy, contrast: str, grid: Grid, motion: Motion | None = None, seed: int = 0, noise: float = 1.0
) -> Volume:
    """The image that a scanner gives of this patient after this motion, in whole numbers."""
    values = seen_on(tissue_image(anatomy, contrast, seed), anatomy.grid, grid, motion)
    if contrast == "ct":
        values = torch.maximum(values, _couch(anatomy, grid, motion or Motion()))
    values = acquire(values, grid, contrast, np.random.default_rng([anatomy.seed, seed, 5]), noise)
    return Volume(values.round_().to(torch.int16).numpy(), grid)


def _couch(anatomy: Anatomy, grid: Grid, motion: Motion) -> Tensor:
    """A flat top of two carbon skins around foam, just behind the patient's back."""
    back = np.flatnonzero(anatomy.labels.any(axis=(0, 2)))[-1]
    back_mm = anatomy.grid.to_mm([(anatomy.grid.size[0] - 1) / 2, back, anatomy.grid.size[2] / 2])
    top_mm = (np.linalg.inv(motion.setup) @ [*back_mm, 1])[1] + 6
    depth = grid_points(grid)[..., 1] - top_mm
    skins = (1 - ((depth - 9).abs_() - 9).abs_() / max(2.5, grid.spacing_mm.min())).clamp_(min=0)
    return skins.mul_(800).add_((depth - 9).abs_() < 9, alpha=70).sub_(1000)
