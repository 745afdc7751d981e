"""What the two images and the transform say about a registration, with no known answer."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from adaptreg.geometry.filters import smooth
from adaptreg.geometry.grid import Grid
from adaptreg.geometry.sampling import as_float_tensor, grid_points, resample, sample
from adaptreg.geometry.transform import Transform
from adaptreg.geometry.volume import Volume
from adaptreg.quality.matching import BLOCK_MM, Match, match_blocks, patterns
from adaptreg.stages.estimate import Estimate
from adaptreg.stages.scan import Pair, Scan

FINE_MM, COARSE_MM = 4.0, 8.0
_ROUND_TRIPS = 2000


@dataclass(frozen=True, eq=False)
class Evidence:
    """Local values are [k, j, i] on `blocks`, in the fixed image."""

    blocks: Grid
    common: Tensor
    """The share of each block that lies inside the patient in both scans."""
    fine: Match
    coarse: Match
    stretch: Tensor
    """The local mean of |log Jacobian|."""
    roughness: Tensor
    """The local standard deviation of the log Jacobian."""
    strain: Tensor
    """The local mean size of the strain tensor, which shear raises too."""
    edge: Tensor
    """The share of the surroundings that one of the scans did not see."""
    patch_disagreement_mm: Tensor | None
    predicted_sd_mm: Tensor | None
    jacobian: Volume
    seen: Volume
    """On the Jacobian's grid: inside the patient in the fixed scan, and within the moving scan's view."""
    overlap: float
    """The common volume, as a share of the smaller of the two bodies."""
    round_trip_mm: float
    """How far a point lands from where it began, after the transform and its inverse: the 95th percentile."""
    both_ct: bool

    def mean(self, local: Tensor) -> float:
        """Over the part of the patient that both scans show."""
        return float((local * self.common).sum() / self.common.sum().clamp(min=1e-6))


def gather(pair: Pair, estimate: Estimate) -> Evidence:
    transform = estimate.fixed_to_moving.to("cpu")
    view = pair.fixed.grid
    blocks = Grid.centred(np.ceil(view.extent_mm / BLOCK_MM).clip(2), BLOCK_MM, view.centre_mm, view.direction)
    fine, coarse = blocks.with_spacing(FINE_MM), blocks.with_spacing(COARSE_MM)
    here, there = grid_points(fine), transform.map_grid(fine)
    both_views = pair.fixed.sees(here) & pair.moving.sees(there)
    fixed, fixed_body = _values_and_body(pair.fixed, here)
    warped, moving_body = _values_and_body(pair.moving, there)
    seen = both_views & (fixed_body > 0.5)
    common = seen & (moving_body > 0.5)

    def match(grid: Grid, reach: int, pool_blocks: float) -> Match:
        images = resample(torch.stack([fixed, warped, seen.float(), both_views.float()]), fine, grid, average=True)
        masks = images[2:] > 0.5
        return match_blocks(
            patterns(images[0]) * masks[0], patterns(images[1]) * masks[1], grid.spacing_mm[0], reach, pool_blocks
        )

    def local_mean(values: Tensor) -> Tensor:
        sums = smooth(_per_block(torch.stack([values * seen, seen.float()])), 0.7)
        return sums[0] / (sums[1] + 1e-4)

    def on_blocks(volume: Volume | None) -> Tensor | None:
        return resample(as_float_tensor(volume.values), volume.grid, blocks, average=True) if volume else None

    jacobian = transform.jacobian_on(fine)
    logs = jacobian.clamp(min=0.05).log()
    smaller_body_cc = min(float(s.at(FINE_MM).body.sum()) * fine.voxel_cc for s in (pair.fixed, pair.moving))
    return Evidence(
        blocks,
        common=_per_block(common[None].float())[0],
        fine=match(fine, reach=2, pool_blocks=0.7),
        coarse=match(coarse, reach=3, pool_blocks=1.2),
        stretch=local_mean(logs.abs()),
        roughness=(local_mean(logs.square()) - local_mean(logs).square()).clamp(min=0).sqrt(),
        strain=local_mean(resample(_strain(transform, coarse), coarse, fine)),
        edge=1 - smooth(F.pad(_per_block(both_views[None].float())[0], (2,) * 6), 0.8)[2:-2, 2:-2, 2:-2],
        patch_disagreement_mm=on_blocks(estimate.patch_disagreement_mm),
        predicted_sd_mm=on_blocks(estimate.predicted_sd_mm),
        jacobian=Volume(jacobian.numpy(), fine),
        seen=Volume(seen.numpy(), fine),
        overlap=min(1.0, int(common.sum()) * fine.voxel_cc / max(smaller_body_cc, 1e-6)),
        round_trip_mm=_round_trip_mm(transform, here[seen]),
        both_ct=pair.fixed.is_ct and pair.moving.is_ct,
    )


def _values_and_body(scan: Scan, points_mm: Tensor) -> tuple[Tensor, Tensor]:
    level = scan.at(FINE_MM)
    values, body = sample(torch.stack([level.values, level.body]).cpu(), level.grid, points_mm)
    return values, body


def _per_block(values: Tensor) -> Tensor:
    return F.avg_pool3d(values, round(BLOCK_MM / FINE_MM))


def _strain(transform: Transform, grid: Grid) -> Tensor:
    along_axes = torch.einsum("c...,ca->a...", transform.displacement_on(grid), as_float_tensor(grid.direction))
    slopes = torch.stack(torch.gradient(along_axes, spacing=float(grid.spacing_mm[0]), dim=(3, 2, 1)))
    return (slopes + slopes.transpose(0, 1)).square().sum((0, 1)).sqrt() / 2


def _round_trip_mm(transform: Transform, points_mm: Tensor) -> float:
    if not len(points_mm):
        return 0.0
    some = points_mm[:: 1 + len(points_mm) // _ROUND_TRIPS]
    return float((transform.unmap_points(transform.map_points(some)) - some).norm(dim=1).quantile(0.95))
