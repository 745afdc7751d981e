"""Anchoring the linear fit of a trunk on its wall and spine.

After a deep breath a whole-volume fit follows the organs. Ribs and vertebrae then start a whole level off, where
they match well enough to stay.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import torch
from scipy import ndimage

from adaptreg.geometry.grid import apply_matrix
from adaptreg.geometry.rigid import rigid_matrix
from adaptreg.geometry.sampling import through_matrix
from adaptreg.geometry.transform import Transform
from adaptreg.stages.estimate import Estimate
from adaptreg.stages.mutual_information import fit_rigid_batch
from adaptreg.stages.samples import FIT_SPACING_MM, near_body, samples_in
from adaptreg.stages.scan import Level, Pair

_WALL_DEPTH_MM = 32.0
_SPINE_DEPTH_MM, _SPINE_HALF_WIDTH_MM = 90.0, 28.0
_SHIFTS_MM = (0.0, -14.0, 14.0, -28.0, 28.0)
_FARTHEST_MM = 45.0
_LEAST_INFORMATION = 0.2
_SAMPLES = 5000


def fit_wall(pair: Pair, estimate: Estimate) -> Estimate:
    """The linear fit stays as it is where the scans share too little wall, or where the two walls do not match."""
    level, linear = pair.fixed.at(FIT_SPACING_MM), estimate.fixed_to_moving.linear
    starts = np.stack([rigid_matrix((0, 0, 0), (0, 0, shift)) @ linear for shift in _SHIFTS_MM])
    points = samples_in(_wall(level), level.grid, 3 * _SAMPLES)
    # All starts are judged on the same tissue.
    points = points[torch.stack([pair.moving.sees(through_matrix(start, points)) for start in starts]).all(0)]
    if len(points) < _SAMPLES / 4:
        return estimate
    batch = points[:_SAMPLES].expand(len(starts), -1, -1)
    fits = fit_rigid_batch(batch, pair.fixed.sample(batch, FIT_SPACING_MM), pair.moving, FIT_SPACING_MM, starts, 16)
    best = fits.matrices[(fits.information * fits.share_seen).argmax()]
    moved_mm = np.linalg.norm(apply_matrix(best - linear, points.cpu().numpy()), axis=1).mean()
    if moved_mm > _FARTHEST_MM or fits.information.max() < _LEAST_INFORMATION:
        return estimate
    return replace(estimate, fixed_to_moving=Transform(best))


def _wall(level: Level) -> torch.Tensor:
    body = level.body.cpu().numpy() > 0.5
    # Depth is taken within each slice: the ends of the view are no skin.
    depth_mm = ndimage.distance_transform_edt(body, sampling=(1e3, FIT_SPACING_MM, FIT_SPACING_MM))
    columns = np.arange(body.shape[2])
    off_midline_mm = np.abs(columns - np.average(columns, weights=body.sum((0, 1)) + 1e-6)) * FIT_SPACING_MM
    from_back_mm = np.cumsum(body[:, ::-1], axis=1)[:, ::-1] * FIT_SPACING_MM
    spine = (off_midline_mm < _SPINE_HALF_WIDTH_MM) & (from_back_mm < _SPINE_DEPTH_MM)
    return near_body(level) & torch.from_numpy((depth_mm < _WALL_DEPTH_MM) | spine).to(level.body.device)
