"""A patient's tissues, from a seed."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from adaptreg.geometry.grid import Grid
from adaptreg.phantoms.abdomen import draw_abdomen
from adaptreg.phantoms.build import Build
from adaptreg.phantoms.canvas import Canvas
from adaptreg.phantoms.neck import draw_neck
from adaptreg.phantoms.tissues import Tissue

BOXES = {"neck": Grid.centred((110, 66, 90), 4.0, (0, 0, 12)), "abdomen": Grid.centred((104, 80, 92), 4.0, (0, 4, 0))}
_TAPER = {"neck": 0.0, "abdomen": 0.15}
_DRAW = {"neck": draw_neck, "abdomen": draw_abdomen}


@dataclass(frozen=True, eq=False)
class Anatomy:
    """The patient as the moving image sees them. Arrays are [k, j, i] on `grid`."""

    site: str
    seed: int
    grid: Grid
    labels: np.ndarray
    """The `Tissue` that fills most of each voxel."""
    second: np.ndarray
    second_share: np.ndarray
    """The tissue that fills the rest of it, and how much that is."""
    landmarks_mm: dict[str, np.ndarray]
    build: Build

    def lookup(self, table: np.ndarray, box: tuple[slice, ...] = ()) -> Tensor:
        """A value for each tissue, as an image with partial volume."""
        values = table.astype(np.float32)
        first, second = (torch.from_numpy(values.take(labels[box])) for labels in (self.labels, self.second))
        return first.lerp_(second, torch.from_numpy(self.second_share[box]))

    def share_of(self, tissues: Sequence[Tissue], box: tuple[slice, ...] = ()) -> Tensor:
        return self.lookup(np.isin(np.arange(len(Tissue)), tissues), box)


def make_anatomy(site: str, seed: int = 0, spacing_mm: float = 2.0) -> Anatomy:
    """The seed decides the patient; the voxel size only how finely they are drawn."""
    canvas = Canvas(BOXES[site], spacing_mm, np.random.default_rng([seed, 0]), _TAPER[site])
    _DRAW[site](canvas)
    return Anatomy(
        site, seed, canvas.grid, canvas.labels, canvas.second, canvas.second_share, canvas.landmarks, canvas.build
    )
