"""Structures made from others, by Boolean operations and margins. All lie on boxes of one lattice."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from adaptreg.geometry.grid import Grid
from adaptreg.geometry.volume import Volume


def on_box(occupancy: Volume | None, box: Grid) -> Volume:
    """Cut to another box of its lattice, or padded with zeros to it."""
    result = Volume(np.zeros(box.shape, np.float32), box)
    if occupancy is not None:
        start = np.rint(box.to_index(occupancy.grid.origin_mm)).astype(int)
        result.box(start, start + occupancy.grid.size).values[:] = occupancy.box(-start, box.size - start).values
    return result


def combine(operation: str, sources: Sequence[Volume | None]) -> Volume | None:
    bounding = [source.grid for source in (sources if operation == "union" else sources[:1]) if source]
    if not bounding:
        return None
    corners = np.rint(bounding[0].to_index(np.concatenate([grid.corners_mm() for grid in bounding])) + 0.5).astype(int)
    result = on_box(sources[0], bounding[0].box(corners.min(0), corners.max(0)))
    for source in sources[1:]:
        other = on_box(source, result.grid).values
        join = np.maximum if operation == "union" else np.minimum
        join(result.values, 1 - other if operation == "difference" else other, out=result.values)
    return result


def with_margin(occupancy: Volume | None, margin_mm: float) -> Volume | None:
    """Grown, or shrunk if the margin is negative. It is measured from the surface, which lies between voxels."""
    if occupancy is None or margin_mm == 0 or occupancy.values.max() < 0.5:
        return occupancy
    from scipy.spatial import KDTree

    spacing_mm = occupancy.grid.spacing_mm[::-1]
    ramp_mm = spacing_mm.max()
    room = np.ceil(max(margin_mm, 0) / occupancy.grid.spacing_mm).astype(int) + 1
    grown = on_box(occupancy, occupancy.grid.padded(room))
    surface_mm = _surface(grown.values) * spacing_mm
    # The side that the surface moves into. Distances between voxel centres find the shell that needs exact ones.
    ahead = (grown.values < 0.5) == (margin_mm > 0)
    distance_mm = ndimage.distance_transform_edt(ahead, spacing_mm)
    shell = (distance_mm > abs(margin_mm) - ramp_mm) & (distance_mm < abs(margin_mm) + 2 * ramp_mm)
    shell &= ahead | ndimage.binary_dilation(ahead)
    distance_mm[~ahead] = -ramp_mm
    distance_mm[shell] = KDTree(surface_mm).query(np.argwhere(shell) * spacing_mm)[0] * np.where(ahead[shell], 1, -1)
    grown.values[:] = (0.5 + (margin_mm - np.sign(margin_mm) * distance_mm) / ramp_mm).clip(0, 1)
    return grown


def _surface(values: np.ndarray) -> np.ndarray:
    """The [k, j, i] positions where the occupancy crosses one half between two neighbours."""
    crossings = []
    for axis, step in enumerate(np.eye(3, dtype=int)):
        before = np.argwhere(np.diff(values >= 0.5, axis=axis))
        near, far = values[tuple(before.T)], values[tuple((before + step).T)]
        crossings.append(before + np.outer((0.5 - near) / (far - near), step))
    return np.concatenate(crossings)
