"""Closed contours to occupancy. Each contour stands for a slab that reaches halfway to the next slice."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from adaptreg.errors import InputError
from adaptreg.files.dicom.filling import fill
from adaptreg.files.dicom.stack import Stack
from adaptreg.files.limits import check_size
from adaptreg.geometry.grid import Grid, apply_matrix
from adaptreg.geometry.volume import Volume

_ON_PLANE = 0.15
"""In slice steps: planning systems round the contours' positions."""
_FLAT_MM = 0.5
_SAME_PLANE_MM = 0.05
_LONGEST_SKIP_MM = 10.0
_PIXEL_WITHOUT_IMAGE_MM = 1.0


def on_slices(path: Path, contours: Sequence[np.ndarray], stack: Stack) -> Volume | None:
    """On a box of the stack's grid, which may reach past it. None if they were drawn on other planes."""
    to_index = stack.grid.mm_to_index
    indexed = [apply_matrix(to_index, contour) for contour in contours]
    _box_around(path, indexed)
    low, high = np.array([(points[:, 2].min(), points[:, 2].max()) for points in indexed]).T
    middle = (low + high) / 2
    levels = _continued(stack.levels, low.min(), high.max())
    reach = _ON_PLANE * np.quantile(np.diff(stack.levels), 0.2)
    if (high - low).max() > 2 * reach:
        return None
    stray = np.abs(levels[_nearest(levels, middle)] - middle) > reach
    if np.array_equal(levels, levels.round()):  # A slice that is missing here may have been there to draw on.
        levels = np.union1d(levels, middle[stray].round())
    planes = _nearest(levels, middle)
    if np.abs(levels[planes] - middle).max() > reach or _skips_slices(planes, levels * stack.grid.spacing_mm[2]):
        return None
    return _filled(path, indexed, planes, levels, stack.grid)


def on_own_planes(path: Path, name: str, contours: Sequence[np.ndarray], near: Stack | None, step_mm: float) -> Volume:
    """On a grid that follows the contours. `step_mm` serves where they lie on too few planes to show their own."""
    axes = _axes_of(contours)
    heights = [contour @ axes[:, 2] for contour in contours]
    if max(np.ptp(height) for height in heights) > _FLAT_MM:
        raise InputError(f"{path}: the closed contours of {name!r} do not lie on parallel planes")
    middle = np.array([height.mean() for height in heights])
    drawn = _distinct(middle)
    steps = np.diff(drawn) if len(drawn) > 2 else np.append(np.diff(drawn), step_mm)
    step = float(np.quantile(steps, 0.5, method="lower"))
    check_size(path, (1, 1, int((drawn[-1] - drawn[0]) / step) * 1000))
    levels = [drawn[0] - step]
    for height in [*drawn, drawn[-1] + step]:  # Empty planes go between parts that lie apart.
        levels += list(np.linspace(levels[-1], height, max(round((height - levels[-1]) / step), 1) + 1)[1:])
    pixel = np.full(2, near.pixel_mm.min() if near else _PIXEL_WITHOUT_IMAGE_MM)
    stack = Stack(np.outer(levels, axes[:, 2]), axes, pixel, 1, 1)
    to_index = stack.grid.mm_to_index
    indexed = [apply_matrix(to_index, contour) for contour in contours]
    return _filled(path, indexed, _nearest(np.array(levels), middle), stack.levels, stack.grid)


def usual_step_mm(structures: Sequence[Sequence[np.ndarray]], default: float) -> float:
    """Between neighbouring contours, over a whole structure set."""
    steps = [np.diff(_distinct(np.array([c[0] for c in s]) @ _axes_of(s)[:, 2])) for s in structures if s]
    return float(np.median(pooled)) if len(pooled := np.concatenate([[], *steps])) > 2 else default


def _filled(path: Path, indexed: list[np.ndarray], planes: np.ndarray, levels: np.ndarray, grid: Grid) -> Volume:
    start, stop = _box_around(path, indexed)
    first, last = planes.min(), planes.max()
    shape = (last - first + 1, stop[1] - start[1], stop[0] - start[0])
    slabs = fill([points[:, :2] - start[:2] for points in indexed], planes - first, shape)
    faces = (levels[first - 1 : last + 1] + levels[first : last + 2]) / 2
    start[2], stop[2] = np.floor(faces[0] + 0.501), np.ceil(faces[-1] + 0.499)
    if not np.array_equal(faces, np.arange(start[2], stop[2] + 1) - 0.5):
        # The nudge gives a voxel that a face cuts in half to one slab, not to both.
        k, faces = np.arange(start[2], stop[2]), faces + 1e-3
        overlap = np.minimum(faces[1:], k[:, None] + 0.5) - np.maximum(faces[:-1], k[:, None] - 0.5)
        slabs = np.tensordot(overlap.clip(min=0).astype(np.float32), slabs, 1).clip(max=1)
    return Volume(slabs, grid.box(start, stop))


def _box_around(path: Path, indexed: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    along = np.concatenate(indexed).T.copy().clip(-1e9, 1e9)
    start, stop = np.floor(along.min(1)).astype(int) - 1, np.ceil(along.max(1)).astype(int) + 2
    check_size(path, tuple((stop - start).tolist()))
    return start, stop


def _continued(levels: np.ndarray, low: float, high: float) -> np.ndarray:
    """With more slices at either end, to two past this range."""
    first, last = np.diff(levels[:3]).min(), np.diff(levels[-3:]).min()
    before = levels[0] - first * np.arange(max(levels[0] - low, 0) // first + 3, 0, -1)
    return np.concatenate([before, levels, levels[-1] + last * np.arange(1, max(high - levels[-1], 0) // last + 4)])


def _nearest(levels: np.ndarray, positions: np.ndarray) -> np.ndarray:
    return np.searchsorted((levels[1:] + levels[:-1]) / 2, positions)


def _skips_slices(planes: np.ndarray, heights_mm: np.ndarray) -> bool:
    """Contours on every second or third slice were drawn on thicker slices, and are not a pile of discs."""
    used = np.unique(planes)
    skips = np.diff(used)
    return len(used) > 3 and skips.min() == skips.max() > 1 and np.diff(heights_mm[used]).max() <= _LONGEST_SKIP_MM


def _distinct(heights: np.ndarray) -> np.ndarray:
    ordered = np.sort(heights)
    return ordered[np.diff(ordered, prepend=-np.inf) > _SAME_PLANE_MM]


def _axes_of(contours: Sequence[np.ndarray]) -> np.ndarray:
    """Two axes in the contours' plane, and its normal."""
    centred = np.concatenate([contour - contour.mean(0) for contour in contours])
    # The small term settles contours that are mere lines or dots in favour of axial planes.
    normal = np.linalg.eigh(centred.T @ centred + np.diag([1e-6, 1e-6, 0]))[1][:, 0]
    normal *= np.sign(normal[np.abs(normal).argmax()])
    second = np.cross(normal, np.eye(3)[int(abs(normal[0]) > 0.7)])
    second /= np.linalg.norm(second)
    return np.column_stack([np.cross(second, normal), second, normal])
