"""Values on a grid."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from adaptreg.geometry.grid import Grid


@dataclass(frozen=True, eq=False)
class Volume:
    values: np.ndarray
    """Indexed [k, j, i], with a last axis for vectors."""
    grid: Grid

    def __post_init__(self) -> None:
        if self.values.shape[:3] != self.grid.shape:
            raise ValueError(f"expected values of shape {self.grid.shape}, got {self.values.shape}")

    def box(self, start: ArrayLike, stop: ArrayLike) -> Volume:
        """A view of the voxels from (i, j, k) index `start` up to `stop`, cut to this volume."""
        low, high = np.clip(start, 0, self.grid.size), np.clip(stop, 0, self.grid.size)
        return Volume(self.values[low[2] : high[2], low[1] : high[1], low[0] : high[0]], self.grid.box(low, high))

    def trimmed(self) -> Volume:
        """A view of the smallest box that holds every voxel that is not zero; one voxel if there is none."""
        slices = np.flatnonzero(self.values.any(axis=(1, 2)))
        if not len(slices):
            return self.box((0, 0, 0), (1, 1, 1))
        shadow = np.asarray(self.values[slices[0] : slices[-1] + 1].any(axis=0))
        used = [np.flatnonzero(shadow.any(axis=0)), np.flatnonzero(shadow.any(axis=1)), slices]
        return self.box([u[0] for u in used], [u[-1] + 1 for u in used])
