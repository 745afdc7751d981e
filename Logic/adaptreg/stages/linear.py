"""The whole-volume similarity fit, by Mattes mutual information in SimpleITK."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import SimpleITK as sitk

from adaptreg.geometry.grid import Grid, apply_matrix
from adaptreg.geometry.itk import to_itk
from adaptreg.geometry.transform import Transform
from adaptreg.geometry.volume import Volume
from adaptreg.stages.estimate import Estimate
from adaptreg.stages.mutual_information import BINS, fit_rigid_batch
from adaptreg.stages.samples import FIT_SPACING_MM, near_body, samples_in
from adaptreg.stages.scan import Pair
from adaptreg.stages.search import EDGE_SPACING_MM, edge_agreement, rough_starts

_LARGEST_SCALE_CHANGE = 0.02
_SAMPLES = 6000
_CLEARLY_BETTER = 1.05


def fit_linear(pair: Pair, estimate: Estimate) -> Estimate:
    """From the estimate's linear part, unless the anatomy matches clearly better somewhere else."""
    starts = np.concatenate([estimate.fixed_to_moving.linear[None], rough_starts(pair)])
    level = pair.fixed.at(EDGE_SPACING_MM)
    points = samples_in(near_body(level), level.grid, 3000).expand(len(starts), -1, -1)
    values = pair.fixed.sample(points, EDGE_SPACING_MM)
    fitted = fit_rigid_batch(points, values, pair.moving, EDGE_SPACING_MM, starts, steps=20).matrices
    distinct = _distinct(fitted, level.grid)
    scores = edge_agreement(pair, distinct) if len(distinct) > 1 else np.ones(1)
    best = distinct[scores.argmax() if scores.max() > _CLEARLY_BETTER * scores[0] else 0]
    try:
        return replace(estimate, fixed_to_moving=Transform(_fit_similarity(pair, best)))
    except RuntimeError:
        note = "The scans overlap too little for the similarity fit, so the rigid fit before it was kept."
        return replace(estimate, fixed_to_moving=Transform(best), notes=(*estimate.notes, note))


def _distinct(matrices: np.ndarray, grid: Grid) -> np.ndarray:
    corners = np.stack([apply_matrix(matrix, grid.corners_mm()) for matrix in matrices])
    apart_mm = np.linalg.norm(corners[:, None] - corners, axis=-1).mean(-1)
    return matrices[~np.tril(apart_mm < EDGE_SPACING_MM, -1).any(1)]


def _fit_similarity(pair: Pair, start: np.ndarray) -> np.ndarray:
    fixed, moving = pair.fixed.at(FIT_SPACING_MM), pair.moving.at(FIT_SPACING_MM)
    mask, centre = near_body(fixed), fixed.grid.centre_mm
    u, _, vt = np.linalg.svd(start[:3, :3])
    fit = sitk.Similarity3DTransform()
    fit.SetCenter(centre)
    fit.SetMatrix((u @ vt).ravel())
    fit.SetTranslation(apply_matrix(start, centre) - centre)

    method = sitk.ImageRegistrationMethod()
    # Threads would add their sums up in a different order in each run.
    method.SetNumberOfWorkUnits(1)
    method.SetMetricAsMattesMutualInformation(BINS)
    method.SetMetricFixedMask(to_itk(Volume(mask.cpu().numpy(), fixed.grid)))
    method.SetMetricSamplingStrategy(method.RANDOM)
    method.SetMetricSamplingPercentage(min(1.0, _SAMPLES / float(mask.sum())), seed=1)
    method.MetricUseFixedImageGradientFilterOff()
    method.MetricUseMovingImageGradientFilterOff()
    method.SetOptimizerAsRegularStepGradientDescent(1.0, 0.05, 15, gradientMagnitudeTolerance=1e-9)
    # Two scans of one patient have one size, and a partial view pulls the scale away: so it is made slow to move.
    method.SetOptimizerScales([200.0**2] * 3 + [1.0] * 3 + [500.0**2])
    method.SetInitialTransform(fit)
    method.Execute(*(to_itk(Volume(level.values.cpu().numpy(), level.grid)) for level in (fixed, moving)))

    fit.SetScale(float(np.clip(fit.GetScale(), 1 - _LARGEST_SCALE_CHANGE, 1 + _LARGEST_SCALE_CHANGE)))
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = np.reshape(fit.GetMatrix(), (3, 3)), fit.TransformPoint((0.0, 0.0, 0.0))
    return matrix
