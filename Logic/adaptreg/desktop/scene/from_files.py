"""The worker's files as nodes. No node keeps a file's name, because the files are temporary."""

from __future__ import annotations

import json
from pathlib import Path

import slicer

from adaptreg.desktop.scene import space
from adaptreg.desktop.scene.nodes import Node


def read_volume(path: Path, volume: Node) -> Node:
    storage = slicer.vtkMRMLVolumeArchetypeStorageNode()
    storage.SetSingleFile(True)
    _read(storage, path, volume)
    volume.CreateDefaultDisplayNodes()
    return volume


def read_contours(path: Path, contours: Node) -> Node:
    """As outlines, which leave the image under them readable."""
    contours.CreateDefaultDisplayNodes()
    display = contours.GetDisplayNode()
    display.SetVisibility(False)
    display.SetOpacity2DOutline(1.0)
    display.SetSliceIntersectionThickness(2)
    display.SetOpacity2DFill(0.0)
    _read(slicer.vtkMRMLSegmentationStorageNode(), path, contours)
    return contours


def read_points(path: Path, points: Node) -> Node:
    for control in json.loads(path.read_text(encoding="utf-8"))["markups"][0]["controlPoints"]:
        points.AddControlPoint(space.flipped(control["position"])[0].tolist(), control["label"])
    points.SetLocked(True)  # A stray drag must not move an isocentre.
    points.CreateDefaultDisplayNodes()
    return points


def read_transform(path: Path, transform: Node) -> Node:
    _read(slicer.vtkMRMLTransformStorageNode(), path, transform)
    return transform


def read_text(path: Path, text: Node) -> Node:
    text.SetText(path.read_text(encoding="utf-8"))
    text.SetForceCreateStorageNode(text.CreateStorageNodeAlways)
    return text


def beside(image: Node, node: Node) -> Node:
    """Puts a node in an image's own frame, so that it follows wherever the image's parent transform goes."""
    node.SetAndObserveTransformNodeID(image.GetTransformNodeID())
    return node


def _read(storage: Node, path: Path, node: Node) -> None:
    storage.SetFileName(str(path))
    if not storage.ReadData(node, True):
        raise OSError(f"Slicer could not read {path.name}")
