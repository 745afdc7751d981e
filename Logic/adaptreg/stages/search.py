"""Finding roughly where one scan lies in the other, whatever their origins and fields of view."""

from __future__ import annotations

import numpy as np
import torch
from scipy.fft import next_fast_len
from torch import Tensor

from adaptreg.geometry.filters import smooth
from adaptreg.geometry.grid import Grid, apply_matrix
from adaptreg.geometry.rigid import rigid_matrix
from adaptreg.geometry.sampling import grid_points, resample, through_matrix
from adaptreg.stages.scan import Pair, Scan

EDGE_SPACING_MM = 6.0
_SEARCH_SPACING_MM = 12.0
_TURNS_DEG = [(0, 0, 0), *(sign * 20 * np.eye(3)[axis] for axis in range(3) for sign in (-1, 1))]


def rough_starts(pair: Pair) -> np.ndarray:
    """Likely fixed-to-moving matrices: for each of a few turns, the best of all shifts, found by Fourier transform."""
    moving_edges, moving_grid = _coarse_edges(pair.moving, np.eye(4))
    turns = [rigid_matrix(angles, 0, pair.fixed.grid.centre_mm) for angles in _TURNS_DEG]
    views = [_coarse_edges(pair.fixed, turn) for turn in turns]
    largest = np.max([grid.shape for _, grid in views], axis=0)
    # Overlaps of less than a third of the smaller scan may wrap around; they never score well.
    shape = [
        next_fast_len(int(max(a, b) + 0.7 * min(a, b)), True) for a, b in zip(largest, moving_grid.shape, strict=True)
    ]
    moving_spectrum = torch.fft.rfftn(moving_edges, shape)
    starts: list[np.ndarray] = []
    for turn, (edges, grid) in zip(turns, views, strict=True):
        spectrum = torch.fft.rfftn(edges, shape).conj()
        product = torch.fft.irfftn((spectrum[:-2] * moving_spectrum[:-2]).sum(0), shape)
        fixed_energy, moving_energy = torch.fft.irfftn(spectrum[-2:] * moving_spectrum[-2:].flip(0), shape)
        scores = _significance(product, fixed_energy, moving_energy)
        for _ in range(1 if starts else 3):
            peak = np.array(np.unravel_index(int(scores.argmax()), shape))
            scores[np.ix_(*[(p + np.arange(-2, 3)) % n for p, n in zip(peak, shape, strict=True)])] = -torch.inf
            wrapped = peak > (np.add(moving_grid.shape, shape) - grid.shape) / 2
            shift_mm = moving_grid.to_mm((peak - wrapped * shape)[::-1]) - grid.origin_mm
            starts.append(rigid_matrix((0, 0, 0), shift_mm) @ turn)
    return np.stack(starts)


def edge_agreement(pair: Pair, matrices: np.ndarray) -> np.ndarray:
    """A score for each fixed-to-moving matrix that, unlike mutual information, does not favour a small overlap."""
    points = grid_points(pair.fixed.at(EDGE_SPACING_MM).grid, pair.device)
    fixed, scores = _edges(pair.fixed, points), []
    for matrix in matrices:
        moving = _edges(pair.moving, through_matrix(matrix, points))
        sums = (fixed[:-2] * moving[:-2]).sum(), (fixed[-2] * moving[-1]).sum(), (fixed[-1] * moving[-2]).sum()
        scores.append(float(_significance(*sums)))
    return np.array(scores)


def _significance(product: Tensor, fixed_energy: Tensor, moving_energy: Tensor) -> Tensor:
    """The correlation, times the root of how much was compared."""
    return product / (fixed_energy.clamp(min=10) * moving_energy.clamp(min=10)) ** 0.25


def _coarse_edges(scan: Scan, turn: np.ndarray) -> tuple[Tensor, Grid]:
    grid = Grid.around(apply_matrix(turn, scan.grid.corners_mm()), EDGE_SPACING_MM)
    edges = _edges(scan, through_matrix(np.linalg.inv(turn), grid_points(grid, scan.device)))
    coarse = grid.with_spacing(_SEARCH_SPACING_MM)
    return resample(edges, grid, coarse, average=True), coarse


def _edges(scan: Scan, points_mm: Tensor) -> Tensor:
    """Five channels for the edges' orientation, blind to their sign; then their energy, and what the scan saw."""
    seen = (smooth(scan.sees(points_mm).float(), 0.5) > 0.9).float()
    slopes = torch.stack(torch.gradient(scan.sample(points_mm, EDGE_SPACING_MM)))
    x, y, z = slopes * (seen * (slopes.square().sum(0) + 0.04**2).rsqrt())
    orientation = torch.stack([x * y, x * z, y * z, (x * x - y * y) / 2, (x * x + y * y - 2 * z * z) / 12**0.5])
    return torch.cat([orientation, orientation.square().sum(0, keepdim=True), seen[None]])
