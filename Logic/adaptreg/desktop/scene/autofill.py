"""The likeliest inputs in the scene, for those that the user has not chosen."""

from __future__ import annotations

from collections.abc import Mapping

from adaptreg.desktop.scene.inputs import DRAWN_ON, Inputs, on_voxels_of
from adaptreg.desktop.scene.nodes import ROLE, Node, of_class
from adaptreg.desktop.scene.scans import scan_of
from adaptreg.desktop.scene.segments import segments_of

_LOWEST_MR_VALUE = -500


def images() -> list[Node]:
    """The scans in the scene, oldest first. One without a date counts as no older than those loaded before it."""
    found = [
        volume
        for volume in of_class("vtkMRMLScalarVolumeNode")
        if volume.GetClassName() == "vtkMRMLScalarVolumeNode" and volume.GetImageData()
        if not (volume.GetAttribute(ROLE) or volume.GetHideFromEditors() or _is_dose(volume))
    ]
    dates = [scan_of(volume).date for volume in found]
    return [found[n] for n in sorted(range(len(found)), key=lambda n: dates[n] or max(dates[: n + 1]))]


def fill(chosen: Mapping[str, Node], usual_moving: str) -> Inputs:
    """`chosen` holds the user's choices by role, None among them. `usual_moving` is a modality."""
    scans = images()
    drawn = [node for node in of_class("vtkMRMLSegmentationNode") if segments_of(node) and not node.GetAttribute(ROLE)]
    homes = {node: _image_of(node, scans) for node in (*drawn, chosen.get("contours")) if node}

    likely = [homes.get(chosen.get("contours")), *(scan for scan in scans if scan in homes.values())]
    likely += [scan for scan in scans if _modality(scan) == usual_moving] + scans
    moving = chosen.get("moving", next((scan for scan in likely if scan and scan is not chosen.get("fixed")), None))
    fixed = chosen.get("fixed", next((scan for scan in reversed(scans) if scan is not moving), None))

    likely = [node for node in drawn if homes[node] is None] + [node for node in drawn if homes[node] is moving]
    return Inputs(
        fixed,
        moving,
        chosen.get("contours", likely[-1] if likely else None),
        chosen.get("points", _loaded_with(moving, "vtkMRMLMarkupsFiducialNode")),
        chosen.get("dose", _loaded_with(moving, "vtkMRMLScalarVolumeNode")),
    )


def _image_of(contours: Node, scans: list[Node]) -> Node:
    fitting = [scan for scan in scans if on_voxels_of(contours, scan)]
    return contours.GetNodeReference(DRAWN_ON) or (fitting[0] if len(fitting) == 1 else None)


def _loaded_with(image: Node, class_name: str) -> Node:
    return next((node for node in of_class(class_name) if image and node.GetNodeReference(DRAWN_ON) is image), None)


def _modality(volume: Node) -> str:
    return scan_of(volume).modality or ("CT" if volume.GetImageData().GetScalarRange()[0] < _LOWEST_MR_VALUE else "MR")


def _is_dose(volume: Node) -> bool:
    marked = volume.GetAttribute("DicomRtImport.DoseVolume") or volume.GetNodeReference(DRAWN_ON)
    return bool(marked) or scan_of(volume).modality == "RTDOSE" or "dose" in volume.GetName().casefold().split()
