"""The nodes that go into a registration, and what stands in its way."""

from __future__ import annotations

from dataclasses import dataclass, fields

import numpy as np

from adaptreg.desktop.scene import space
from adaptreg.desktop.scene.nodes import ROLE, Node
from adaptreg.desktop.scene.scans import scan_of
from adaptreg.desktop.scene.segments import LABELMAP, segments_of
from adaptreg.desktop.scene.to_files import placed_points

DRAWN_ON = "referenceImageGeometryRef"
"""Slicer's reference from a segmentation to its image. The panel gives one to points and dose too."""


@dataclass(frozen=True)
class Inputs:
    fixed: Node = None
    moving: Node = None
    contours: Node = None
    points: Node = None
    dose: Node = None

    def nodes(self) -> dict[str, Node]:
        return {role: getattr(self, role) for role in ROLES}

    def carried(self) -> list[Node]:
        return [node for node in (self.contours, self.points, self.dose) if node]

    def patient_ids(self) -> list[str]:
        known = (scan_of(node).patient_id for node in self.nodes().values() if node)
        return list(dict.fromkeys(filter(None, known)))

    def obstacle(self, different_patients: bool = False) -> str:
        """Why these cannot be registered, and what to do about it; empty if they can."""
        if not (self.fixed and self.moving):
            return "Load and choose both scans."
        if self.fixed is self.moving:
            return "The same scan is chosen twice."
        for volume in filter(None, (self.fixed, self.moving, self.dose)):
            image = volume.GetImageData()
            if not image or min(image.GetDimensions()) < 2 or image.GetNumberOfScalarComponents() != 1:
                return f"“{volume.GetName()}” is not a 3-D grey-scale image."
        if len(ids := self.patient_ids()) > 1 and not different_patients:
            return f"These are different patients: IDs {' and '.join(ids)}."
        if space.matrix_between(self.fixed, self.moving) is None:
            return (
                "One scan is under a warping transform. Take it out in the Data module; "
                "if Slicer added that for uneven slices, use “Load DICOM folder” instead."
            )
        if self.contours and not segments_of(self.contours):
            return f"“{self.contours.GetName()}” holds no structures."
        if self.points and not placed_points(self.points):
            return f"“{self.points.GetName()}” holds no points."
        return next(filter(None, map(self._misplaced, self.carried())), "")

    def _misplaced(self, node: Node) -> str:
        """Contours that do not belong where they lie would come out wrong, and the images could not tell."""
        name, image = node.GetName(), self.moving.GetName()
        own, matrix = node.GetNodeReference(DRAWN_ON), space.matrix_between(node, self.moving)
        frames = {scan_of(part).frame_uid for part in (own or node, self.moving)}
        on_its_voxels = on_voxels_of(node, self.moving)
        left_behind = on_its_voxels or (own is self.moving and not node.IsA("vtkMRMLSegmentationNode"))
        if not space.is_rigid(matrix) or (left_behind and not space.is_identity(matrix)):
            return f"Put “{name}” under the same transform as “{image}”."
        other_frame = len(frames - {""}) > 1 and space.is_identity(matrix)
        if own is None and not on_its_voxels and on_voxels_of(node, self.fixed):
            own = self.fixed
        elsewhere = node.GetAttribute(ROLE) or (own is self.fixed and not on_its_voxels)
        if own is not self.moving and (other_frame or elsewhere):
            return f"“{name}” belongs to {f'“{own.GetName()}”' if own else 'another scan'}, not to “{image}”."
        return ""


ROLES = tuple(field.name for field in fields(Inputs))


def on_voxels_of(contours: Node, image: Node) -> bool:
    """Whether a segmentation's voxels are those of an image, parent transforms aside."""
    if not contours.IsA("vtkMRMLSegmentationNode") or not image.GetImageData():
        return False
    layers = (segment.GetRepresentation(LABELMAP) for segment in segments_of(contours).values())
    layer = next((layer for layer in layers if layer and not layer.IsEmpty()), None)
    if layer is None:
        return False
    steps = space.volume_grid(image).mm_to_index @ space.labelmap_grid(layer).index_to_mm
    return np.allclose(steps, steps.round(), 0, 1e-3) and np.abs(steps[:3, :3].round()).sum() == 3
