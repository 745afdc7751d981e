"""The synthetic patient through a module's logic, scored in the scene against its known motion."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import slicer
from scipy.ndimage import binary_erosion
from scipy.spatial import KDTree
from vtk.util.numpy_support import vtk_to_numpy

from adaptreg.desktop.scene import space
from adaptreg.desktop.scene.nodes import Node
from adaptreg.desktop.scene.segments import LABELMAP, segments_of
from adaptreg.desktop.tasks.loading import load_patient_and_truth
from adaptreg.geometry.volume import Volume

if TYPE_CHECKING:
    from adaptreg.desktop.module import Logic


@dataclass(frozen=True)
class Match:
    volume_cc: float
    dice: float
    surface_mm: float
    """The mean distance between the two surfaces, both ways."""


@dataclass(frozen=True)
class Scores:
    verdict: str
    error_before_mm: float
    error_mm: float
    """Both are means over all the landmarks."""
    contours: dict[str, Match]
    least_jacobian: float


def score(logic: Logic, spacing_mm: float) -> Scores:
    inputs, truth, landmarks_mm = logic.run(partial(load_patient_and_truth, logic.flavour.site, spacing_mm))
    result = logic.register(inputs.fixed, inputs.moving, inputs.contours)
    fixed_mm, moving_mm = np.hsplit(landmarks_mm, 2)
    found_mm = space.mapped(result.part("transform").GetTransformFromParent(), fixed_mm)
    before, after = (float(np.linalg.norm(points - moving_mm, axis=1).mean()) for points in (fixed_mm, found_mm))
    carried = _masks(result.part("contours"))
    contours = {name: _match(carried[name], true) for name, true in _masks(truth).items()}
    jacobian = slicer.util.arrayFromVolume(result.part("jacobian"))
    return Scores(result.report["verdict"], before, after, contours, float(jacobian.min()))


def _masks(contours: Node) -> dict[str, Volume]:
    found = {}
    for segment in segments_of(contours).values():
        layer = segment.GetRepresentation(LABELMAP)
        grid, labels = space.labelmap_grid(layer), vtk_to_numpy(layer.GetPointData().GetScalars())
        found[segment.GetName()] = Volume(labels.reshape(grid.shape) == segment.GetLabelValue(), grid)
    return found


def _match(carried: Volume, true: Volume) -> Match:
    """Apart from the package's own metrics, which need torch."""
    ours, theirs = (_centres_mm(mask.values, mask) for mask in (carried, true))
    shared = int(np.count_nonzero(KDTree(theirs).query(ours)[0] < 0.01))
    one, other = (_centres_mm(mask.values & ~binary_erosion(mask.values), mask) for mask in (carried, true))
    distances = np.concatenate([KDTree(one).query(other)[0], KDTree(other).query(one)[0]])
    return Match(len(theirs) * true.grid.voxel_cc, 2 * shared / (len(ours) + len(theirs)), float(distances.mean()))


def _centres_mm(chosen: np.ndarray, mask: Volume) -> np.ndarray:
    return mask.grid.to_mm(np.argwhere(chosen)[:, ::-1])
