"""Linear interpolation of tensors that lie on a grid. Points are (..., 3), in LPS millimetres."""

from __future__ import annotations

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from adaptreg.geometry.filters import along_axes, tent_matrix
from adaptreg.geometry.grid import Grid

Device = torch.device | str


def as_float_tensor(values: np.ndarray, device: Device = "cpu") -> Tensor:
    return torch.from_numpy(np.require(values, np.float32, ["C", "W"])).to(device)


def cut(values: Tensor, low: np.ndarray, high: np.ndarray) -> Tensor:
    """A view of the voxels from (i, j, k) index `low` up to `high`."""
    return values[..., low[2] : high[2], low[1] : high[1], low[0] : high[0]]


def through_matrix(matrix: np.ndarray | Tensor, points: Tensor) -> Tensor:
    matrix = torch.as_tensor(matrix, dtype=points.dtype, device=points.device)
    return F.linear(points, matrix[:3, :3], matrix[:3, 3])


def lattice(size: tuple[int, ...], matrix: np.ndarray, device: Device = "cpu") -> Tensor:
    """Every (i, j, k) index through a 4 x 4 matrix, as [k, j, i, 3]."""
    i, j, k = (as_float_tensor(np.outer(np.arange(n), matrix[:3, a]), device) for a, n in enumerate(size))
    return (k + as_float_tensor(matrix[:3, 3], device))[:, None, None] + (j[:, None] + i)


def grid_points(grid: Grid, device: Device = "cpu") -> Tensor:
    """The voxels' centres, as [k, j, i, 3]."""
    return lattice(grid.size, grid.index_to_mm, device)


def mm_to_unit(grid: Grid) -> np.ndarray:
    """The matrix that takes the grid's outer faces to -1 and 1, which is how torch addresses a volume."""
    size = np.array(grid.size)
    index_to_unit = np.diag([*(2 / size), 1])
    index_to_unit[:3, 3] = 1 / size - 1
    return index_to_unit @ grid.mm_to_index


def inside(grid: Grid, points_mm: Tensor) -> Tensor:
    """Whether each point lies within the grid's outer faces."""
    return through_matrix(mm_to_unit(grid), points_mm).abs_().amax(-1) <= 1 + 1e-5


def sample_unit(values: Tensor, unit_points: Tensor, extend_edge: bool = True) -> Tensor:
    """As `sample`, for points that went through `mm_to_unit` already."""
    flat = unit_points.reshape(-1, 3)
    # On a CPU grid_sample gives each item of a batch one thread, so the points are dealt into a batch.
    parts = 1 if values.requires_grad else torch.get_num_threads()
    dealt = F.pad(flat, (0, 0, 0, spare)) if (spare := -len(flat) % parts) else flat
    source = (values if values.ndim == 4 else values[None]).expand(parts, -1, -1, -1, -1)
    padding = "border" if extend_edge else "zeros"
    found = F.grid_sample(source, dealt.view(parts, 1, 1, len(dealt) // parts, 3), "bilinear", padding, False)
    return found.transpose(0, 1).flatten(1)[:, : len(flat)].reshape(values.shape[:-3] + unit_points.shape[:-1])


def sample(values: Tensor, grid: Grid, points_mm: Tensor, extend_edge: bool = True) -> Tensor:
    """Values [k, j, i] or [channel, k, j, i] at the points, channels first.

    Beyond the outermost voxel centres the edge is extended, or else fades to zero over one voxel.
    """
    return sample_unit(values, through_matrix(mm_to_unit(grid), points_mm), extend_edge)


def resample(values: Tensor, grid: Grid, onto: Grid, average: bool = False) -> Tensor:
    """Values on another grid, with the edge extended. With `average`, larger voxels take in all that they cover."""
    axes = onto.positions_along(grid)
    if axes is None:
        if average:
            coarse = grid.with_spacing(np.maximum(grid.spacing_mm, onto.spacing_mm.min()))
            values, grid = resample(values, grid, coarse, average=True), coarse
        return sample_unit(values, lattice(onto.size, mm_to_unit(grid) @ onto.index_to_mm, values.device))
    matrices = {}
    for axis, (partner, positions) in enumerate(axes):
        width = max(1.0, 0.75 * onto.spacing_mm[axis] / grid.spacing_mm[partner]) if average else 1.0
        unchanged = len(positions) == grid.size[partner] and np.allclose(positions, range(len(positions)), 0, 1e-6)
        matrices[partner] = None if unchanged else tent_matrix(positions, grid.size[partner], width)
    return in_axis_order(along_axes(values, [matrices[a] for a in range(3)]), [partner for partner, _ in axes])


def in_axis_order(values: Tensor, partners: list[int]) -> Tensor:
    """Swap the spatial axes so that the new i, j and k are the old axes that `partners` names."""
    last = values.ndim - 1
    return values.permute(*range(last - 2), *(last - p for p in reversed(partners))).contiguous()
