"""Images, dose and points through a transform. A transform here maps the target's points to the source's."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import torch

from adaptreg.geometry.grid import Grid, apply_matrix
from adaptreg.geometry.sampling import as_float_tensor, cut, grid_points, mm_to_unit, sample_unit, through_matrix
from adaptreg.geometry.spline import Spline, control_grid
from adaptreg.geometry.transform import Transform
from adaptreg.geometry.volume import Volume

_SLAB_VOXELS = 500_000
_AIR_HU = -1024


def pull(source: Volume, target_to_source: Transform, onto: Grid, outside: float | None, dtype: np.dtype) -> Volume:
    """Sampled once, linearly. Past the source's faces it is `outside`; with None it fades to zero across them."""
    source = _reachable(source, target_to_source, onto)
    values = as_float_tensor(source.values)
    if source.values.dtype.kind == "f" and outside is not None:
        values = values.nan_to_num(outside, outside, outside)
    map_grid = _mapper(Transform(mm_to_unit(source.grid) @ target_to_source.linear, target_to_source.spline), onto)
    result = np.empty(onto.shape, dtype)
    for first, slab in onto.slabs(_SLAB_VOXELS):
        points = map_grid(slab)
        found = sample_unit(values, points, extend_edge=outside is not None)
        if outside is not None:
            x, y, z = points.abs_().unbind(-1)
            found.masked_fill_(x.maximum(y).maximum(z) > 1 + 1e-5, outside)
        result[first : first + slab.size[2]] = (found if dtype.kind == "f" else found.round_()).numpy()
    return Volume(result, onto)


def warp_image(image: Volume, target_to_source: Transform, onto: Grid) -> Volume:
    """In the image's own pixel type. What the image did not see is as dark as air."""
    values = image.values[::2, ::4, ::4]
    darkest = float(values.min(where=np.isfinite(values), initial=np.nanmax(values)))
    dtype = np.dtype(np.float32) if values.dtype.itemsize > 4 else values.dtype
    return pull(image, target_to_source, onto, max(darkest, _AIR_HU), dtype)


def warp_dose(dose: Volume, target_to_source: Transform, onto: Grid) -> Volume:
    return pull(dose, target_to_source, onto, 0.0, np.dtype(np.float32))


def push(source_mm: np.ndarray, target_to_source: Transform) -> np.ndarray:
    """Where points (n, 3) of the source land in the target."""
    if not len(source_mm):
        return np.zeros((0, 3))
    return target_to_source.unmap_points(as_float_tensor(source_mm)).double().numpy()


def inverted(fixed_to_moving: Transform) -> Transform:
    """The moving-to-fixed transform, solved once at control points over all that the given one covers."""
    linear = np.linalg.inv(fixed_to_moving.linear)
    if fixed_to_moving.spline is None:
        return Transform(linear)
    covered = fixed_to_moving.spline.grid
    reached = fixed_to_moving.map_grid(covered.with_spacing(4 * covered.spacing_mm).padded(1)).view(-1, 3).numpy()
    controls = control_grid(Grid.around(reached, covered.spacing_mm, covered.direction), covered.spacing_mm.min())
    nodes = grid_points(controls)
    fixed_mm = torch.cat([fixed_to_moving.unmap_points(slab) for slab in nodes.split(8)])
    vectors = through_matrix(fixed_to_moving.linear, fixed_mm) - nodes
    return Transform(linear, Spline.through(vectors.movedim(-1, 0).contiguous(), controls))


def _reachable(source: Volume, target_to_source: Transform, onto: Grid) -> Volume:
    """All of the source that `onto` can map to: a spline moves no point further than its largest coefficient."""
    to_index, spline = source.grid.mm_to_index @ target_to_source.linear, target_to_source.spline
    longest_mm = spline.coefficients_mm.abs().amax((1, 2, 3)).numpy() if spline else np.zeros(3)
    corners, reach = apply_matrix(to_index, onto.corners_mm()), np.abs(to_index[:3, :3]) @ longest_mm + 1
    start = np.floor(corners.min(0) - reach).clip(0, np.subtract(source.grid.size, 1)).astype(int)
    return source.box(start, np.maximum(np.ceil(corners.max(0) + reach).astype(int), start) + 1)


def _mapper(transform: Transform, onto: Grid) -> Callable[[Grid], torch.Tensor]:
    """`map_grid` for parts of `onto`. Inside its domain a spline can hold the linear part too, which is faster."""
    if (spline := transform.spline) is None:
        return transform.map_grid
    corners = spline.grid.to_index(onto.corners_mm())
    start, stop = np.floor(corners.min(0)).astype(int) - 1, np.floor(corners.max(0)).astype(int) + 3
    if start.min() < 0 or (stop > spline.grid.size).any():
        return transform.map_grid
    controls = spline.grid.box(start, stop)
    vectors = cut(spline.coefficients_mm, start, stop)
    moved = through_matrix(transform.linear, grid_points(controls) + vectors.movedim(0, -1))
    whole = Spline(moved.movedim(-1, 0).contiguous(), controls)
    return lambda part: whole.on_grid(part).movedim(0, -1)
