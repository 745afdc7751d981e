"""The synthetic patient through a module's logic, scored in the scene against its known motion."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import slicer
from vtk.util.numpy_support import vtk_to_numpy

from adaptreg.desktop.scene import space
from adaptreg.desktop.scene.nodes import Node
from adaptreg.desktop.scene.segments import LABELMAP, segments_of
from adaptreg.desktop.tasks.loading import load_patient_and_truth

if TYPE_CHECKING:
    from adaptreg.desktop.module import Logic


@dataclass(frozen=True)
class Scores:
    verdict: str
    error_before_mm: float
    error_mm: float
    """Both are means over all the landmarks."""
    dice: dict[str, float]
    least_jacobian: float


def score(logic: Logic, spacing_mm: float) -> Scores:
    inputs, truth, landmarks_mm = logic.run(partial(load_patient_and_truth, logic.flavour.site, spacing_mm))
    result = logic.register(inputs.fixed, inputs.moving, inputs.contours)
    fixed_mm, moving_mm = np.hsplit(landmarks_mm, 2)
    found_mm = space.mapped(result.part("transform").GetTransformFromParent(), fixed_mm)
    before, after = (float(np.linalg.norm(points - moving_mm, axis=1).mean()) for points in (fixed_mm, found_mm))
    carried, true = (_voxels(contours, inputs.fixed) for contours in (result.part("contours"), truth))
    dice = {name: 2 * len(true[name] & carried[name]) / (len(true[name]) + len(carried[name])) for name in true}
    jacobian = slicer.util.arrayFromVolume(result.part("jacobian"))
    return Scores(result.report["verdict"], before, after, dice, float(jacobian.min()))


def _voxels(contours: Node, image: Node) -> dict[str, set[tuple[int, ...]]]:
    """Each segment's voxels, as indices of the image."""
    found = {}
    for segment in segments_of(contours).values():
        layer = segment.GetRepresentation(LABELMAP)
        grid = space.labelmap_grid(layer)
        inside = vtk_to_numpy(layer.GetPointData().GetScalars()).reshape(grid.shape) == segment.GetLabelValue()
        indices = space.volume_grid(image).to_index(grid.to_mm(np.argwhere(inside)[:, ::-1]))
        found[segment.GetName()] = set(map(tuple, indices.round().astype(int).tolist()))
    return found
