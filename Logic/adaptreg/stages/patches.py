"""Overlapping patches of the fixed image, each with a linear fit of its own."""

from __future__ import annotations

import itertools
from dataclasses import replace

import numpy as np
import torch

from adaptreg.geometry.grid import Grid, apply_matrix
from adaptreg.geometry.sampling import through_matrix
from adaptreg.stages.estimate import Estimate, Patch
from adaptreg.stages.fusion import BORDER_MM, fuse, patch_displacement
from adaptreg.stages.mutual_information import fit_rigid_batch
from adaptreg.stages.samples import FIT_SPACING_MM, near_body, samples_in
from adaptreg.stages.scan import Pair

SIZE_MM = np.array([160, 160, 128])
STRIDE_MM = np.array([96, 96, 80])
_SAMPLES = 2500
_POOL = 100_000
_LEAST_TISSUE_CC = 60.0
_RUNAWAY_MM = 35.0
# Trimmed patches overlap by only 16 mm: too little to blend fits that differ by 10 mm without a band in the Jacobian.
_BLUR_MM = 14.0


def fit_patches(pair: Pair, estimate: Estimate) -> Estimate:
    """The blend of the patches' fits. A patch that sees too little, or runs away, keeps the whole volume's."""
    linear, level = estimate.fixed_to_moving.linear, pair.fixed.at(FIT_SPACING_MM)
    pool = samples_in(near_body(level), level.grid, _POOL)
    pool = pool[pair.moving.sees(through_matrix(linear, pool))]
    if not len(pool):
        return replace(estimate, notes=(*estimate.notes, "No patches were fitted: the scans do not overlap."))
    along_mm = pool.cpu().numpy() @ level.grid.direction
    cc_per_sample = float(level.body.sum()) * level.grid.voxel_cc / _POOL
    boxes, members = [], []
    for centre in _centres(along_mm):
        offsets = np.abs(along_mm - centre)
        if (offsets < STRIDE_MM / 2).all(1).any():
            boxes.append(Grid.centred(SIZE_MM, 1.0, level.grid.direction @ centre, level.grid.direction))
            members.append(np.flatnonzero((offsets < SIZE_MM / 2).all(1)))
    points = pool[torch.as_tensor(np.stack([np.resize(m, _SAMPLES) for m in members]), device=pair.device)]
    values = pair.fixed.sample(points, FIT_SPACING_MM)
    fits, _, seen = fit_rigid_batch(points, values, pair.moving, FIT_SPACING_MM, np.stack([linear] * len(boxes)), 16)

    patches = []
    for box, member, sample, fit, share in zip(boxes, members, points.cpu().numpy(), fits, seen, strict=True):
        moved_mm = np.linalg.norm(apply_matrix(fit - linear, sample), axis=1).mean()
        fitted = bool(len(member) * cc_per_sample > _LEAST_TISSUE_CC and share > 0.6 and moved_mm < _RUNAWAY_MM)
        patches.append(Patch(box, fit if fitted else linear, fitted))
    # A linear field needs no more than its corners.
    corners = [Grid.centred((2, 2, 2), SIZE_MM, box.centre_mm, box.direction) for box in boxes]
    fields = [
        (patch_displacement(linear, patch.fixed_to_moving, grid, pair.device), grid)
        for patch, grid in zip(patches, corners, strict=True)
    ]
    return fuse(pair, replace(estimate, patches=tuple(patches)), fields, _BLUR_MM)


def _centres(along_mm: np.ndarray) -> np.ndarray:
    """A lattice of centres, as few as keep all the points well inside the part of a patch that is used."""
    low, high = along_mm.min(0), along_mm.max(0)
    reach = SIZE_MM / 2 - BORDER_MM - 12
    counts = np.ceil((high - low - 2 * reach).clip(0) / STRIDE_MM).astype(int) + 1
    rows = [(np.arange(n) - (n - 1) / 2) * stride for n, stride in zip(counts, STRIDE_MM, strict=True)]
    return (low + high) / 2 + np.array(list(itertools.product(*rows)))
