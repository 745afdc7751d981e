"""Scores against a known answer: overlap, surface distances, landmark error and folding."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy import ndimage
from scipy.spatial import KDTree

from adaptreg.geometry.grid import Grid
from adaptreg.geometry.sampling import as_float_tensor, resample
from adaptreg.geometry.structure import Structure
from adaptreg.geometry.transform import Transform
from adaptreg.geometry.volume import Volume


@dataclass(frozen=True)
class Agreement:
    """Distances are between the voxels on the two surfaces, both ways, pooled. None where a mask is empty."""

    dice: float
    msd_mm: float | None = None
    hd95_mm: float | None = None


@dataclass(frozen=True)
class Folding:
    percent: float
    sd_log_jacobian: float


def compare_masks(got: Volume | None, want: Volume) -> Agreement:
    """Of two boolean masks on any boxes of one lattice. A lost structure scores a Dice of 0."""
    if got is None or not got.values.any() or not want.values.any():
        return Agreement(0.0)
    got, want = got.trimmed(), want.trimmed()
    start = np.rint(want.grid.to_index(got.grid.origin_mm)).astype(int)
    common = want.box(start, start + got.grid.size).values & got.box(-start, want.grid.size - start).values
    dice = 2 * np.count_nonzero(common) / (np.count_nonzero(got.values) + np.count_nonzero(want.values))
    a, b = _surface_mm(got), _surface_mm(want)
    distances = np.concatenate([KDTree(b, balanced_tree=False).query(a)[0], KDTree(a, balanced_tree=False).query(b)[0]])
    return Agreement(float(dice), float(distances.mean()), float(np.percentile(distances, 95)))


def compare_structures(got: Sequence[Structure], reference: Sequence[Structure]) -> dict[str, Agreement]:
    """For each reference structure that has a volume and a namesake, on the reference's voxels."""
    found, scores = by_name(got), {}
    for name, truth in by_name(reference).items():
        want = truth.mask
        if name in found and want is not None and want.values.any():
            occupancy = found[name].occupancy
            scores[name] = compare_masks(occupancy and _mask_on(occupancy, want.grid), want)
    return scores


def by_name(structures: Sequence[Structure]) -> dict[str, Structure]:
    """The second structure of a name is keyed `name (2)`, so that two lists pair up in order."""
    seen: Counter[str] = Counter()
    named: dict[str, Structure] = {}
    for structure in structures:
        key = structure.name
        while key in named:
            seen[structure.name] += 1
            key = f"{structure.name} ({seen[structure.name] + 1})"
        named[key] = structure
    return named


def landmark_errors_mm(fixed_to_moving: Transform, fixed_mm: np.ndarray, moving_mm: np.ndarray) -> np.ndarray:
    mapped = fixed_to_moving.map_points(torch.tensor(fixed_mm, dtype=torch.float64)).numpy()
    return np.linalg.norm(mapped - moving_mm, axis=-1)


def folding(fixed_to_moving: Transform, body: Volume) -> Folding:
    """Within a boolean mask in the fixed image."""
    jacobian = fixed_to_moving.jacobian_on(body.grid).numpy()[body.values]
    return Folding(float(100 * np.mean(jacobian <= 0)), float(np.log(jacobian.clip(1e-3)).std()))


def _surface_mm(mask: Volume) -> np.ndarray:
    return mask.grid.to_mm(np.argwhere(mask.values & ~ndimage.binary_erosion(mask.values))[:, ::-1])


def _mask_on(occupancy: Volume, lattice: Grid) -> Volume:
    """On the box of a lattice that holds it."""
    corners = lattice.to_index(occupancy.grid.corners_mm())
    box = lattice.box(np.floor(corners.min(0)).astype(int), np.ceil(corners.max(0)).astype(int) + 1)
    values = resample(as_float_tensor(np.pad(occupancy.values, 1)), occupancy.grid.padded(1), box)
    return Volume(values.numpy() >= 0.5, box)
