"""Nodes as files for the worker. The nodes are left as they were."""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import slicer
import vtk
import vtkTeem

from adaptreg.desktop.scene import space
from adaptreg.desktop.scene.nodes import Node
from adaptreg.desktop.scene.segments import LABELMAP, copy_segment, discard_voxels
from adaptreg.errors import InputError
from adaptreg.geometry.grid import apply_matrix

_GEOMETRY = "Reference image geometry"


def write_volume(path: Path, volume: Node, frame: Node) -> Path:
    """This and the next two write a node as it lies in the frame of an image."""
    index_to_ras = space.ijk_to_ras(volume)
    vtk.vtkMatrix4x4.Multiply4x4(space.ras_matrix(_into(frame, volume)), index_to_ras, index_to_ras)
    writer = vtkTeem.vtkTeemNRRDWriter()
    writer.SetFileName(str(path))
    writer.SetInputData(volume.GetImageData())
    writer.SetIJKToRASMatrix(index_to_ras)
    writer.vtkSetSpaceToLPS()
    writer.SetMeasurementFrameMatrix(None)
    writer.SetUseCompression(False)
    writer.Write()
    return _written(path, not writer.GetWriteError())


def write_contours(path: Path, contours: Node, frame: Node, only: Mapping[str, str] | None = None) -> Path:
    """All the segments, or `only` those with these IDs, under these names."""
    copy = slicer.vtkMRMLSegmentationNode()
    segmentation = copy.GetSegmentation()
    if only is None:
        segmentation.DeepCopy(contours.GetSegmentation())
    for identifier, name in (only or {}).items():
        copy_segment(contours, identifier, copy).SetName(name)
    matrix = _into(frame, contours)
    if segmentation.GetSourceRepresentationName() != LABELMAP:
        _rasterise(segmentation, frame, np.linalg.inv(matrix))
    for other in ("Closed surface", "Planar contour"):
        segmentation.RemoveRepresentation(other)
    layers = [segmentation.GetLayerDataObject(n) for n in range(segmentation.GetNumberOfLayers())]
    for layer in layers:
        space.move_labelmap(layer, matrix)
    # Left to the reference geometry, the writer would resample the voxels onto where the image used to be.
    segmentation.SetConversionParameter(_GEOMETRY, "")
    storage = slicer.vtkMRMLSegmentationStorageNode()
    storage.SetCropToMinimumExtent(True)
    storage.SetUseCompression(False)
    _store(storage, path, copy)
    discard_voxels(copy)
    return path


def write_points(path: Path, points: Node, frame: Node) -> Path:
    matrix = _into(frame, points)
    controls = [{"label": name, "position": apply_matrix(matrix, at).tolist()} for name, at in placed_points(points)]
    return write_json(path, {"markups": [{"type": "Fiducial", "coordinateSystem": "LPS", "controlPoints": controls}]})


def placed_points(points: Node | None) -> list[tuple[str, np.ndarray]]:
    """Labels and positions, in the node's own frame, without the point that still follows the mouse."""
    if points is None:
        return []
    return [
        (points.GetNthControlPointLabel(n), space.flipped(tuple(points.GetNthControlPointPositionVector(n)))[0])
        for n in range(points.GetNumberOfControlPoints())
        if points.GetNthControlPointPositionStatus(n) == points.PositionDefined
    ]


def write_transform(path: Path, transform: Node) -> Path:
    copy = slicer.vtkMRMLTransformNode()
    copy.CopyContent(transform)
    return _store(slicer.vtkMRMLTransformStorageNode(), path, copy)


def write_matrix(path: Path, fixed_to_moving: np.ndarray) -> Path:
    transform = slicer.vtkMRMLTransformNode()
    transform.SetMatrixTransformFromParent(space.ras_matrix(fixed_to_moving))
    return write_transform(path, transform)


def write_json(path: Path, content: object) -> Path:
    path.write_text(json.dumps(content), encoding="utf-8")
    return path


def _into(frame: Node, node: Node) -> np.ndarray:
    matrix = space.matrix_between(node, frame)
    if matrix is None or not space.is_rigid(matrix):
        raise InputError(f"Put “{node.GetName()}” under the same transform as “{frame.GetName()}”.")
    return matrix


def _rasterise(segmentation: Node, image: Node, image_to_contours: np.ndarray) -> None:
    """Surfaces, or SlicerRT's planar contours, become voxels of the image's size."""
    index_to_ras = space.ijk_to_ras(image)
    vtk.vtkMatrix4x4.Multiply4x4(space.ras_matrix(image_to_contours), index_to_ras, index_to_ras)
    geometry = slicer.vtkSegmentationConverter.SerializeImageGeometry(index_to_ras, image.GetImageData())
    segmentation.SetConversionParameter(_GEOMETRY, geometry)
    if not segmentation.CreateRepresentation(LABELMAP, True):
        raise InputError("Slicer cannot turn these contours into voxels. Load them with “Load DICOM folder”.")
    segmentation.SetSourceRepresentationName(LABELMAP)


def _store(storage: Node, path: Path, node: Node) -> Path:
    storage.SetFileName(str(path))
    return _written(path, storage.WriteData(node))


def _written(path: Path, succeeded: bool) -> Path:
    if not succeeded:
        raise OSError(f"{path} could not be written; the disk may be full")
    return path
