"""Separable filters as three matrix products, which is the fastest way that torch has on a CPU.

Tensors here end in three spatial axes [k, j, i]; anything before them is a batch or a channel.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

Matrix = np.ndarray | Tensor
_BLOCK_COLUMNS = 32


def along_axes(values: Tensor, matrices: Sequence[Matrix | None]) -> Tensor:
    """Multiply the i, j and k axes by one (new length, old length) matrix each. None leaves an axis as it is."""
    given = {axis: matrix for axis, matrix in enumerate(matrices) if matrix is not None}
    if not given:
        return values.clone()
    # Shrinking first and growing last keeps the intermediate results small.
    for axis in sorted(given, key=lambda a: given[a].shape[0] / given[a].shape[1]):
        parts = [
            _times(values.narrow(-1 - axis, first, block.shape[1]), block, axis)
            for first, block in _blocks(given[axis])
        ]
        values = torch.cat(parts, -1 - axis) if len(parts) > 1 else parts[0]
    return values


def _blocks(matrix: Matrix) -> list[tuple[int, Matrix]]:
    """A long filter matrix is mostly zeros. Its rows in blocks, each with its first used column, skip most of them."""
    count = min(matrix.shape[0], matrix.shape[1] // _BLOCK_COLUMNS)
    if not isinstance(matrix, np.ndarray) or count < 3:
        return [(0, matrix)]
    blocks: list[tuple[int, Matrix]] = []
    for rows in np.array_split(matrix, count):
        used = np.flatnonzero(rows.any(0))
        first, last = (int(used[0]), int(used[-1])) if len(used) else (0, 0)
        blocks.append((first, rows[:, first : last + 1]))
    return blocks


def _times(values: Tensor, matrix: Matrix, axis: int) -> Tensor:
    matrix = torch.as_tensor(matrix, dtype=values.dtype, device=values.device)
    if axis == 0:
        return (values.flatten(0, -2) @ matrix.T).unflatten(0, values.shape[:-1])
    if axis == 1:
        return matrix @ values
    return (matrix @ values.flatten(-2)).unflatten(-1, values.shape[-2:])


def gaussian_matrix(length: int, sigma: float) -> np.ndarray:
    offsets = np.subtract.outer(np.arange(length), np.arange(length)) / max(sigma, 1e-3)
    # Far tails are cut: they would be denormal numbers, which a CPU multiplies slowly.
    weights = np.exp(-0.5 * offsets.clip(-5, 5) ** 2) * (np.abs(offsets) <= 4)
    return weights / weights.sum(1, keepdims=True)


def tent_matrix(positions: np.ndarray, length: int, width: float = 1.0) -> np.ndarray:
    """Linear interpolation at the positions, with the edge extended. A wider tent averages as well."""
    weights = np.maximum(1 - np.abs(np.subtract.outer(positions.clip(0, length - 1), np.arange(length))) / width, 0)
    return weights / weights.sum(1, keepdims=True)


def smooth(values: Tensor, sigma_voxels: ArrayLike) -> Tensor:
    """A Gaussian blur, with one sigma or one for each of i, j and k."""
    sigmas = np.broadcast_to(sigma_voxels, 3)
    matrices = [gaussian_matrix(values.shape[-1 - a], sigma) if sigma else None for a, sigma in enumerate(sigmas)]
    return along_axes(values, matrices)
