"""Occupancy to contours on an image's own slices."""

from __future__ import annotations

import numpy as np

from adaptreg.files.dicom.outlines import trace
from adaptreg.files.dicom.stack import Stack, between_slices
from adaptreg.geometry.grid import Grid, apply_matrix
from adaptreg.geometry.volume import Volume


def contours_on(occupancy: Volume, stack: Stack) -> tuple[list[tuple[int, np.ndarray]], float]:
    """Each contour's slice and its points in the patient; and the share that lies beyond the end slices."""
    values, start = _on_lattice(occupancy, stack.grid)
    positions = stack.levels - start[2]
    first, stop = np.clip([-start[2], stack.grid.size[2] - start[2]], 0, len(values))
    beyond = float(values[:first].sum() + values[stop:].sum())
    share_beyond = beyond and beyond / float(values.sum())
    if stack.is_even:
        slices, planes = np.arange(first, stop) + start[2], values[first:stop]
    else:
        slices = np.flatnonzero((positions > -1) & (positions < len(values)))
        is_mask = values.dtype == bool
        planes = between_slices(values, positions[slices].round() if is_mask else positions[slices])
    outlines = trace(planes)
    if not outlines and (in_view := values[first:stop]).any():
        # Smaller than a voxel, or between two slices: it goes on the nearest slice, at half its own peak.
        k = first + int(in_view.max(axis=(1, 2)).argmax())
        slices = np.abs(positions - k).argmin(keepdims=True)
        outlines = trace(values[k : k + 1] / float(values[k].max()))

    to_mm, heights = stack.grid.index_to_mm, stack.grid.to_index(stack.origins_mm)[:, 2]
    contours = []
    for plane, points in outlines:
        indices = np.column_stack([points + start[:2], np.full(len(points), heights[slices[plane]])])
        contours.append((int(slices[plane]), apply_matrix(to_mm, indices)))
    return contours, share_beyond


def _on_lattice(occupancy: Volume, grid: Grid) -> tuple[np.ndarray, np.ndarray]:
    """The values on a box of the grid, and the box's first (i, j, k) index."""
    start = np.round(grid.to_index(occupancy.grid.origin_mm)).astype(int)
    if occupancy.grid.same_as(grid.box(start, start + occupancy.grid.size), tolerance_mm=0.01):
        return occupancy.values, start
    from scipy.ndimage import affine_transform

    occupancy = occupancy.trimmed()
    corners = grid.to_index(occupancy.grid.padded(1).corners_mm())
    start = np.floor(corners.min(0)).astype(int)
    box = grid.box(start, np.ceil(corners.max(0)).astype(int) + 1)
    matrix = (occupancy.grid.mm_to_index @ box.index_to_mm)[np.ix_([2, 1, 0, 3], [2, 1, 0, 3])]
    source = occupancy.values.astype(np.float32, copy=False)
    values = affine_transform(source, matrix, output_shape=box.shape, order=1, mode="grid-constant")
    if values.max() < 0.5 <= source.max():  # It slipped between the voxels' centres.
        landed = box.to_index(occupancy.grid.to_mm(np.argwhere(source >= 0.5)[:, ::-1]))
        values[tuple(landed.round().astype(int).T[::-1])] = 1
    return values, start
