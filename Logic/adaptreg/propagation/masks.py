"""One structure's occupancy through a transform, on no more of the target than it needs."""

from __future__ import annotations

import itertools

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from adaptreg.geometry.grid import Grid
from adaptreg.geometry.transform import Transform
from adaptreg.geometry.volume import Volume
from adaptreg.propagation.boxes import solid, spread_indices, within
from adaptreg.propagation.volumes import pull, push

_BLOCKS_A_SIDE = 6
_PROBES_A_PART = 24
_PROBES_FOR_SHARE = 2000
_MOST_PARTS = 1000


def carry_mask(occupancy: Volume, target_to_source: Transform, onto: Grid, view: Grid) -> tuple[Volume | None, float]:
    """The occupancy on a box of `onto`, and the share of the structure that lands outside `view`."""
    mask = Volume(solid(occupancy), occupancy.grid)
    if not mask.values.any():
        return None, 0.0
    parts = _parts(mask)
    steps_mm = _steps_within_voxel(mask.grid, target_to_source, onto)
    hull_mm, *probes = _pushed([_hull(mask), *(_probes(part, steps_mm) for part in parts)], target_to_source)
    share = 0.0
    if not within(view, hull_mm).all():
        spread_mm = mask.grid.to_mm(spread_indices(mask.values, _PROBES_FOR_SHARE))
        share = float(np.mean(~within(view, push(spread_mm, target_to_source))))
    carried = _pull_whole(occupancy, target_to_source, onto, onto.to_index(np.concatenate([hull_mm, *probes])))
    if carried is None:
        return None, share
    lost_mm = []
    for part, landed_mm in zip(parts, probes, strict=True):
        found = carried.values[_voxels(carried.grid, landed_mm)]
        if len(found) and np.mean(found >= 0.5) < 0.5:
            centres_mm = part.grid.to_mm(np.argwhere(part.values)[:, ::-1])
            lost_mm.append((centres_mm[:, None] + steps_mm).reshape(-1, 3))
    for landed_mm in _pushed(lost_mm, target_to_source):
        _stamp(carried, landed_mm)
    return carried, share


def _pushed(groups_mm: list[np.ndarray], target_to_source: Transform) -> list[np.ndarray]:
    """All in one call, since each call costs as much as a thousand points."""
    if not groups_mm:
        return []
    return np.split(
        push(np.concatenate(groups_mm), target_to_source), np.cumsum([len(g) for g in groups_mm[:-1]], dtype=int)
    )


def _pull_whole(occupancy: Volume, target_to_source: Transform, onto: Grid, hull: np.ndarray) -> Volume | None:
    """On the box around the hull's indices, made larger for as long as the structure reaches its faces."""
    margin = 1.0 + 1.0 / onto.spacing_mm
    while True:
        start = np.floor(hull.min(0) - margin).clip(0, onto.size).astype(int)
        stop = np.ceil(hull.max(0) + margin + 1).clip(0, onto.size).astype(int)
        if (stop <= start).any():
            return None
        carried = pull(occupancy, target_to_source, onto.box(start, stop), None, np.dtype(np.float32))
        faces = [(axis, 0) for axis in range(3) if start[axis] > 0]
        faces += [(axis, -1) for axis in range(3) if stop[axis] < onto.size[axis]]
        if all(np.moveaxis(carried.values, 2 - axis, 0)[end].max() < 0.25 for axis, end in faces):
            return carried
        margin = margin * 3


def _hull(mask: Volume) -> np.ndarray:
    """The corners of the coarse blocks that hold any of the mask. They enclose it, specks and all."""
    blocks, edges = mask.values, []
    for axis, count in enumerate(mask.grid.shape):
        edges.append(np.unique(np.linspace(0, count, _BLOCKS_A_SIDE + 1).astype(int)))
        blocks = np.stack([part.any(axis) for part in np.split(blocks, edges[-1][1:-1], axis)], axis)
    corners = np.zeros(np.add(blocks.shape, 1), bool)
    for offsets in itertools.product((0, 1), repeat=3):
        corners[tuple(slice(at, at + n) for at, n in zip(offsets, blocks.shape, strict=True))] |= blocks
    indices = [along[picked] for along, picked in zip(edges, np.nonzero(corners), strict=True)]
    return mask.grid.to_mm(np.column_stack(indices[::-1]) - 0.5)


def _parts(mask: Volume) -> list[Volume]:
    """Its islands, each on its own box. Dust is taken as one part."""
    islands = sitk.ConnectedComponentImageFilter()  # It works on runs of voxels, and so is much faster than SciPy's.
    islands.FullyConnectedOn()
    numbered = islands.Execute(sitk.GetImageFromArray(mask.values.view(np.uint8)))
    if not 1 < islands.GetObjectCount() <= _MOST_PARTS:
        return [mask]
    numbers = sitk.GetArrayViewFromImage(numbered)
    return [
        Volume(numbers[box] == n, mask.grid.box([s.start for s in box[::-1]], [s.stop for s in box[::-1]]))
        for n, box in enumerate(ndimage.find_objects(numbers), 1)
    ]


def _steps_within_voxel(source: Grid, target_to_source: Transform, onto: Grid) -> np.ndarray:
    """Offsets from a source voxel's centre that between them hit as many target voxels as it fills."""
    edges_mm = source.index_to_mm[:3, :3]
    spans = np.abs((onto.mm_to_index @ np.linalg.inv(target_to_source.linear))[:3, :3] @ edges_mm).max(0).clip(1)
    steps = [np.linspace(1 / span - 1, 1 - 1 / span, int(np.ceil(span - 0.05))) / 2 for span in spans]
    return np.array(list(itertools.product(*steps))) @ edges_mm.T


def _probes(part: Volume, steps_mm: np.ndarray) -> np.ndarray:
    centres_mm = np.resize(part.grid.to_mm(spread_indices(part.values, _PROBES_A_PART)), (_PROBES_A_PART, 3))
    return centres_mm + np.random.default_rng(0).choice(steps_mm, _PROBES_A_PART)


def _stamp(carried: Volume, landed_mm: np.ndarray) -> None:
    """Interpolation loses what is thinner than a voxel. Such a part takes the voxels that most of it lands in."""
    voxels, counts = np.unique(
        np.ravel_multi_index(_voxels(carried.grid, landed_mm), carried.grid.shape), return_counts=True
    )
    if len(voxels):
        carried.values.flat[voxels[counts >= 0.5 * np.quantile(counts, 0.9)]] = 1


def _voxels(grid: Grid, points_mm: np.ndarray) -> tuple[np.ndarray, ...]:
    """The [k, j, i] of the points that lie on the grid."""
    return tuple(np.rint(grid.to_index(points_mm[within(grid, points_mm)])).astype(int).T[::-1])
