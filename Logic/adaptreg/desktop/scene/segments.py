"""What a segmentation holds: its segments, their size and place, and whether someone has edited them."""

from __future__ import annotations

import zlib
from dataclasses import dataclass

import numpy as np
import slicer
import vtk
from vtk.util.numpy_support import vtk_to_numpy

from adaptreg.desktop.scene.nodes import Node
from adaptreg.desktop.scene.space import labelmap_grid
from adaptreg.geometry.grid import Grid

LABELMAP = "Binary labelmap"
KIND_TAG = "RTROIInterpretedType"
_LAYERS_REMEMBERED = 500


@dataclass(frozen=True)
class Shape:
    volume_cc: float = 0.0
    inside_mm: tuple[float, ...] | None = None
    """A point in it, near its middle, in the segmentation's own frame. A ring's centre would lie outside."""
    checksum: int = 0
    """The same for the same voxels, however they are stored."""

    def same_as(self, other: Shape) -> bool:
        return self.checksum == other.checksum and np.allclose(self.inside_mm or 0, other.inside_mm or 0, 0, 0.01)


_measured: dict[int, dict[int, Shape]] = {}
"""By the layer's time of change, which VTK never gives twice, and then by label."""


def segments_of(contours: Node | None) -> dict[str, Node]:
    """By segment ID, in order."""
    if contours is None:
        return {}
    segmentation = contours.GetSegmentation()
    return {identifier: segmentation.GetSegment(identifier) for identifier in segmentation.GetSegmentIDs()}


def kind_of(segment: Node) -> str:
    kind = vtk.reference("")
    segment.GetTag(KIND_TAG, kind)
    return str(kind)


def shapes_of(contours: Node | None) -> dict[str, Shape]:
    """By segment ID. Only a layer that has changed is measured again."""
    shapes = {}
    for identifier, segment in segments_of(contours).items():
        layer = segment.GetRepresentation(LABELMAP)
        filled = layer and not layer.IsEmpty() and layer.GetPointData().GetScalars()
        shapes[identifier] = _shapes_in(layer).get(segment.GetLabelValue(), Shape()) if filled else Shape()
    return shapes


def copy_segment(contours: Node, identifier: str, into: Node, as_identifier: str = "") -> Node:
    """Its own voxels only: Slicer's copy brings along those of the segments that share its layer."""
    segment, voxels = slicer.vtkSegment(), slicer.vtkOrientedImageData()
    segment.DeepCopyMetadata(contours.GetSegmentation().GetSegment(identifier))
    contours.GetBinaryLabelmapRepresentation(identifier, voxels)
    segment.SetLabelValue(1)
    segment.AddRepresentation(LABELMAP, voxels)
    into.GetSegmentation().AddSegment(segment, as_identifier or identifier)
    return segment


def discard_voxels(copy: Node) -> None:
    """Before a copy is dropped. Slicer would otherwise erase its segments one by one, each a pass over a layer."""
    for segment in segments_of(copy).values():
        if layer := segment.GetRepresentation(LABELMAP):
            layer.Initialize()


def _shapes_in(layer: Node) -> dict[int, Shape]:
    changed = layer.GetMTime()
    if changed not in _measured:
        if len(_measured) > _LAYERS_REMEMBERED:
            _measured.clear()
        (runs, labels), grid = _runs(layer), labelmap_grid(layer)
        _measured[changed] = {label: _shape(runs[labels == label], grid) for label in np.unique(labels).tolist()}
    return _measured[changed]


def _shape(runs: np.ndarray, grid: Grid) -> Shape:
    # Whole numbers, counted from the first run, so that the choice does not depend on how the layer is cropped.
    first, lengths = np.array([*runs[0, :3], 0]), runs[:, 3]
    runs = runs - first
    middles = runs[:, :3] + np.outer(lengths // 2, [1, 0, 0])
    distances = np.linalg.norm((middles - lengths @ middles // lengths.sum()) * grid.spacing_mm.round(3), axis=1)
    inside = grid.to_mm(middles[distances.argmin()] + first[:3])
    return Shape(float(lengths.sum() * grid.voxel_cc), tuple(inside.tolist()), zlib.crc32(runs.tobytes()))


def _runs(layer: Node) -> tuple[np.ndarray, np.ndarray]:
    """Each unbroken stretch of one label along a row, as (i, j, k, length), and its label: one pass for a layer."""
    values = vtk_to_numpy(layer.GetPointData().GetScalars())
    width, height, depth = layer.GetDimensions()
    begins = np.empty(len(values), bool)
    np.not_equal(values[1:], values[:-1], out=begins[1:])
    begins[::width] = True
    starts = np.flatnonzero(begins)
    lengths, labels = np.diff(starts, append=len(values)), values[starts]
    used = labels != 0
    k, j, i = np.unravel_index(starts[used], (depth, height, width))
    return np.column_stack([i, j, k, lengths[used]]).astype(np.int64), labels[used]
