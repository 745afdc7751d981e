"""Nodes that exist only to show a result. They are made when their view is chosen, and are never saved."""

from __future__ import annotations

import numpy as np
import slicer
import vtk

from adaptreg.desktop.scene import nodes, space
from adaptreg.desktop.scene.from_files import beside
from adaptreg.desktop.scene.nodes import Node
from adaptreg.desktop.scene.result import Result
from adaptreg.desktop.scene.segments import discard_voxels
from adaptreg.geometry.grid import Grid

_OVERLAY = "overlay"
_SQUARE_MM = 30.0
_GRID_MM = 10.0

# Each band's lower limit and colour; None is transparent. Bands, because a caption can name them.
Bands = tuple[tuple[float, str | None], ...]
JACOBIAN_BANDS: Bands = ((0, "#d7301f"), (0.7, "#fdae61"), (0.9, None), (1.1, "#74c0ff"), (1.4, "#2250e0"))
UNCERTAINTY_BANDS: Bands = ((0, None), (2, "#ffe14d"), (3, "#fd8d3c"), (5, "#d7301f"))


def clear() -> None:
    every = (node for kind in ("vtkMRMLColorNode", "vtkMRMLDisplayableNode") for node in nodes.of_class(kind))
    shown = [node for node in every if node.GetAttribute(nodes.ROLE) == _OVERLAY]
    for node in shown:
        if node.IsA("vtkMRMLSegmentationNode"):
            discard_voxels(node)
    nodes.remove(shown)


def checkerboard(warped: Node) -> Node:
    """The warped image with every other cube made transparent."""
    grid, values = space.volume_grid(warped), slicer.util.arrayFromVolume(warped)
    # Offset by half a cube, so that the middle slices do not run along a border.
    i, j, k = (
        np.floor((np.arange(count) - count / 2) * spacing / _SQUARE_MM + 0.5) % 2 == 1
        for count, spacing in zip(grid.size, grid.spacing_mm, strict=True)
    )
    low, high = warped.GetImageData().GetScalarRange()
    hole = low - 1 - abs(low)
    board = _volume("Checkerboard", warped)
    slicer.util.updateVolumeFromArray(board, np.where(k[:, None, None] ^ (j[:, None] ^ i), values, np.float32(hole)))
    display = board.GetDisplayNode()
    display.SetInterpolate(False)  # Blending with the holes would draw dark lines over the very edges to be judged.
    display.SetThreshold((hole + low) / 2, high + 1)
    display.SetApplyThreshold(True)
    return board


def rigidly_placed(result: Result) -> Node:
    """The moving image, and its contours, as a couch shift alone would place them."""
    inputs = result.inputs
    rigid = beside(inputs.fixed, _add("vtkMRMLLinearTransformNode", "Rigid part"))
    rigid.SetMatrixTransformFromParent(space.ras_matrix(result.rigid_part))
    image = _volume("Before deformation", inputs.moving)
    image.SetAndObserveImageData(inputs.moving.GetImageData())
    image.SetAndObserveTransformNodeID(rigid.GetID())
    if inputs.contours and (offset := space.matrix_between(inputs.moving, inputs.contours)) is not None:
        placed = beside(inputs.fixed, _add("vtkMRMLLinearTransformNode", "Rigid part of the contours"))
        placed.SetMatrixTransformFromParent(space.ras_matrix(offset @ result.rigid_part))
        contours = _add("vtkMRMLSegmentationNode", "Contours before deformation")
        contours.GetSegmentation().DeepCopy(inputs.contours.GetSegmentation())
        contours.SetAndObserveTransformNodeID(placed.GetID())
        display = _display(contours, "vtkMRMLSegmentationDisplayNode")
        display.SetOpacity2DFill(0.0)
        display.SetSliceIntersectionThickness(2)
        display.SetVisibility3D(False)
    return image


def deformation_grid(result: Result) -> None:
    """Without the rigid part, which could carry the grid out of the view."""
    fixed = result.inputs.fixed
    unshift = vtk.vtkTransform()
    unshift.SetMatrix(space.ras_matrix(np.linalg.inv(result.rigid_part)))
    to_world, bending = space.between(fixed, None), vtk.vtkGeneralTransform()
    bending.PostMultiply()
    for step in (to_world.GetInverse(), result.part("transform").GetTransformFromParent(), unshift, to_world):
        bending.Concatenate(step)
    grid = _add("vtkMRMLTransformNode", "Deformation grid")
    grid.SetAndObserveTransformFromParent(bending)
    display = _display(grid, "vtkMRMLTransformDisplayNode")
    display.SetVisualizationMode(display.VIS_MODE_GRID)
    display.SetGridSpacingMm(_GRID_MM)
    display.SetGridResolutionMm(_GRID_MM / 2)
    display.SetGridLineDiameterMm(0.5)
    display.SetColor(1.0, 0.85, 0.3)
    display.SetScalarVisibility(False)
    display.SetVisibility3D(False)
    display.SetVisibility2D(True)
    display.SetVisibility(True)


def in_bands(measure: Node, bands: Bands, image: Node) -> Node:
    """In steps of 0.05. Only over the body: what the field does in the air around it would alarm for nothing."""
    colours = _add("vtkMRMLColorTableNode", "Bands")
    colours.SetTypeToUser()
    colours.SetNumberOfColors(256)
    for n in range(256):
        colour = [colour for limit, colour in bands if limit <= (n + 0.5) * 0.05][-1]
        colours.SetColor(n, *(part / 255 for part in bytes.fromhex((colour or "#000000")[1:])), float(bool(colour)))
    banded = _volume(f"{measure.GetName()} in bands", measure)
    neutral = next(limit for limit, colour in bands if colour is None) + 0.1
    inside = _roughly_in_body(space.volume_grid(measure), image)
    slicer.util.updateVolumeFromArray(
        banded, np.where(inside, slicer.util.arrayFromVolume(measure), np.float32(neutral))
    )
    display = banded.GetDisplayNode()
    display.SetAndObserveColorNodeID(colours.GetID())
    display.SetWindowLevelMinMax(0.0, 255 * 0.05)
    return banded


def _volume(name: str, original: Node) -> Node:
    """Placed and windowed as the original is, with no voxels yet."""
    volume = beside(original, _add("vtkMRMLScalarVolumeNode", name))
    volume.CopyOrientation(original)
    display = _display(volume, "vtkMRMLScalarVolumeDisplayNode")
    display.SetDefaultColorMap()
    copy_window(original, volume)
    return volume


def copy_window(source: Node, target: Node) -> None:
    if shown := source.GetDisplayNode():
        target.GetDisplayNode().SetAutoWindowLevel(False)
        target.GetDisplayNode().SetWindowLevel(shown.GetWindow(), shown.GetLevel())


def _roughly_in_body(grid: Grid, image: Node) -> np.ndarray:
    """The voxels that have tissue on all four sides in their slice, so that lungs and airways count."""
    own, values = space.volume_grid(image), slicer.util.arrayFromVolume(image)
    indices = own.to_index(grid.to_mm(np.moveaxis(np.indices(grid.shape)[::-1], 0, -1)))
    i, j, k = np.moveaxis(np.clip(indices.round().astype(int), 0, np.array(own.size) - 1), -1, 0)
    seen = np.maximum(values[k, j, i], -1000)
    air, bright = np.nanpercentile(seen, [1, 99])
    tissue, inside = seen > air + 0.12 * (bright - air), np.ones(grid.shape, bool)
    for axis in (1, 2):
        inside &= np.maximum.accumulate(tissue, axis) & np.flip(
            np.maximum.accumulate(np.flip(tissue, axis), axis), axis
        )
    return inside


def _display(node: Node, class_name: str) -> Node:
    display = _add(class_name, "Display")
    node.SetAndObserveDisplayNodeID(display.GetID())
    return display


def _add(class_name: str, name: str) -> Node:
    return nodes.add(class_name, name, _OVERLAY, saved=False)
