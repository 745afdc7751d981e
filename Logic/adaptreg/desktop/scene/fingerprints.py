"""Enough of a registration's inputs to tell later, also in a reloaded scene, whether they are still the same."""

from __future__ import annotations

import zlib

import numpy as np
import slicer

from adaptreg.desktop.scene import space
from adaptreg.desktop.scene.inputs import Inputs
from adaptreg.desktop.scene.nodes import Node
from adaptreg.desktop.scene.segments import LABELMAP, shapes_of

_VOXELS_SAMPLED = 20_000


def of_inputs(inputs: Inputs) -> dict[str, list[float]]:
    return {"fixed": _of_image(inputs.fixed), "moving": _of_image(inputs.moving), "contours": _of_contours(inputs)}


def same(first: list[float], second: list[float]) -> bool:
    return len(first) == len(second) and np.allclose(first, second, 0, 0.01)


def _of_image(image: Node) -> list[float]:
    """Daily scans share one geometry, and a filter or a sequence browser puts new voxels into the same node."""
    if not (image and image.GetImageData() and image.GetImageData().GetPointData().GetScalars()):
        return []
    values = slicer.util.arrayFromVolume(image).ravel()
    sampled = values[:: values.size // _VOXELS_SAMPLED | 1].astype(np.float64)
    return [*space.volume_grid(image).corners_mm().ravel().tolist(), zlib.crc32(sampled.tobytes())]


def _of_contours(inputs: Inputs) -> list[float]:
    """Where voxels are only derived from surfaces, they come and go without any edit."""
    if not inputs.contours or inputs.contours.GetSegmentation().GetSourceRepresentationName() != LABELMAP:
        return []
    shapes = sorted(shapes_of(inputs.contours).items())
    return [number for _, shape in shapes for number in (shape.checksum, *(shape.inside_mm or ()))]
