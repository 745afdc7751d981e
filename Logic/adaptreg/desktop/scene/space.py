"""Slicer's RAS space and parent transforms, as the LPS matrices and grids of the rest of the package.

Each image is registered in its own frame, as its DICOM files have it. Parent transforms only say where to start.
"""

from __future__ import annotations

import numpy as np
import slicer
import vtk
from numpy.typing import ArrayLike

from adaptreg.desktop.scene.nodes import Node
from adaptreg.geometry.grid import Grid

_FLIP = np.diag([-1.0, -1.0, 1.0, 1.0])


def flipped(points_mm: ArrayLike) -> np.ndarray:
    """LPS to RAS, or back."""
    return np.reshape(points_mm, (-1, 3)) @ _FLIP[:3, :3]


def ras_matrix(lps_matrix: np.ndarray) -> vtk.vtkMatrix4x4:
    return slicer.util.vtkMatrixFromArray(_FLIP @ lps_matrix @ _FLIP)


def ijk_to_ras(volume: Node) -> vtk.vtkMatrix4x4:
    matrix = vtk.vtkMatrix4x4()
    volume.GetIJKToRASMatrix(matrix)
    return matrix


def volume_grid(volume: Node) -> Grid:
    return _grid(volume.GetImageData(), ijk_to_ras(volume))


def labelmap_grid(labelmap: Node) -> Grid:
    matrix = vtk.vtkMatrix4x4()
    labelmap.GetImageToWorldMatrix(matrix)
    return _grid(labelmap, matrix)


def move_labelmap(labelmap: Node, lps_matrix: np.ndarray) -> None:
    """Changes where the voxels lie and not the voxels, whereas hardening a transform resamples and crops them."""
    matrix = vtk.vtkMatrix4x4()
    labelmap.GetImageToWorldMatrix(matrix)
    vtk.vtkMatrix4x4.Multiply4x4(ras_matrix(lps_matrix), matrix, matrix)
    labelmap.SetImageToWorldMatrix(matrix)


def between(source: Node, target: Node | None) -> vtk.vtkGeneralTransform:
    """From one node's own frame to another's, or to the world, in RAS, through all their parents."""
    transform = vtk.vtkGeneralTransform()
    parents = (node and node.GetParentTransformNode() for node in (source, target))
    slicer.vtkMRMLTransformNode.GetTransformBetweenNodes(*parents, transform)
    return transform


def matrix_between(source: Node, target: Node) -> np.ndarray | None:
    """None if a warp lies between them."""
    linear = vtk.vtkTransform()
    if not slicer.vtkMRMLTransformNode.IsGeneralTransformLinear(between(source, target), linear):
        return None
    return _FLIP @ slicer.util.arrayFromVTKMatrix(linear.GetMatrix()) @ _FLIP


def is_identity(matrix: np.ndarray | None) -> bool:
    return matrix is not None and np.allclose(matrix, np.eye(4), 0, 1e-6)


def is_rigid(matrix: np.ndarray | None) -> bool:
    return matrix is not None and np.allclose(matrix[:3, :3].T @ matrix[:3, :3], np.eye(3), 0, 1e-3)


def mapped(transform: vtk.vtkAbstractTransform, points_mm: ArrayLike) -> np.ndarray:
    """LPS points through one of Slicer's transforms."""
    return flipped([transform.TransformDoublePoint(point) for point in flipped(points_mm).tolist()])


def _grid(image: vtk.vtkImageData, index_to_ras: vtk.vtkMatrix4x4) -> Grid:
    matrix = _FLIP @ slicer.util.arrayFromVTKMatrix(index_to_ras)
    spacing, extent = np.linalg.norm(matrix[:3, :3], axis=0), np.array(image.GetExtent())
    return Grid((1, 1, 1), spacing, matrix[:3, 3], matrix[:3, :3] / spacing).box(extent[::2], extent[1::2] + 1)
