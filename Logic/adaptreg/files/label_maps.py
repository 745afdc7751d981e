"""Structures as label maps."""

from __future__ import annotations

import colorsys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy import ndimage

from adaptreg.errors import InputError
from adaptreg.files import volumes
from adaptreg.geometry.grid import Grid
from adaptreg.geometry.structure import Colour, Structure
from adaptreg.geometry.volume import Volume

MAX_STRUCTURES = 2000


def default_colour(number: int) -> Colour:
    """Steps of the golden angle keep neighbours in the list far apart in hue."""
    return colorsys.hsv_to_rgb((number - 1) * 0.381966 % 1, 0.75, 0.95)


def split_labels(labels: Volume, path: Path) -> dict[int, Volume]:
    """A mask on its own box for each value but 0."""
    labels = labels.trimmed()
    values = np.unique(np.concatenate([np.unique(plane[plane != 0]) for plane in labels.values]))
    if not np.all((values > 0) & (values % 1 == 0)):
        raise InputError(f"{path}: not a label map: its values are not all whole numbers from 0 up")
    if len(values) > MAX_STRUCTURES:
        raise InputError(f"{path}: {len(values)} labels is more than the limit of {MAX_STRUCTURES}; is it a scan?")
    if not len(values):
        return {}
    ranks = np.empty(labels.grid.shape, np.uint16)
    for plane, ranked in zip(labels.values, ranks, strict=True):
        ranked[:] = np.searchsorted(values, plane, side="right")
    boxes = [labels.box([s.start for s in b[::-1]], [s.stop for s in b[::-1]]) for b in ndimage.find_objects(ranks)]
    if sum(box.grid.voxel_count for box in boxes) > 100 * labels.grid.voxel_count:
        raise InputError(f"{path}: not a label map: its {len(values)} values lie scattered, as in a scan")
    return {int(value): Volume(box.values == value, box.grid) for value, box in zip(values, boxes, strict=True)}


def read_label_map(path: Path) -> list[Structure]:
    masks = split_labels(volumes.read_volume(path), path)
    return [Structure(f"Label {value}", default_colour(value), mask, label=value) for value, mask in masks.items()]


def lies_on_lattice(box: Grid, grid: Grid) -> bool:
    start = np.rint(grid.to_index(box.origin_mm)).astype(int)
    return grid.box(start, start + box.size).same_as(box)


def window_on(grid: Grid, box: Grid) -> tuple[slice, ...]:
    """The [k, j, i] slices of `grid` that one of its boxes covers."""
    start = np.rint(grid.to_index(box.origin_mm)).astype(int)
    if start.min() < 0 or (start + box.size > grid.size).any() or not lies_on_lattice(box, grid):
        raise ValueError("expected a structure on a box of the grid that it is written on")
    return tuple(slice(first, first + count) for first, count in zip(start[::-1], box.shape, strict=True))


def label_map(structures: Sequence[Structure], grid: Grid) -> Volume:
    """Of the structures that have a label. Where they overlap, the smaller one shows."""
    masks = [(s.label, mask) for s in structures if s.label and (mask := s.mask)]
    labels = np.zeros(grid.shape, np.min_scalar_type(max((label for label, _ in masks), default=0)))
    for label, mask in sorted(masks, key=lambda pair: -np.count_nonzero(pair[1].values)):
        labels[window_on(grid, mask.grid)][mask.values] = label
    return Volume(labels, grid)


def enclosing_box(structures: Sequence[Structure], grid: Grid) -> Grid:
    """The box of the grid's lattice that holds all the structures, whether or not they reach past the grid."""
    corners = [grid.to_index(s.occupancy.grid.corners_mm()) for s in structures if s.occupancy]
    if not corners:
        return grid
    edges = np.rint(np.concatenate(corners) + 0.5).astype(int)
    # To Slicer, a segmentation of a single voxel means one with no voxels.
    return grid.box(edges.min(0), np.maximum(edges.max(0), edges.min(0) + 2))
