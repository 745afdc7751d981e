"""A synthetic patient: two scans, contours, landmarks and the true motion between them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from numpy.typing import ArrayLike

from adaptreg.geometry.grid import Grid
from adaptreg.geometry.rigid import rigid_matrix
from adaptreg.geometry.sampling import inside
from adaptreg.geometry.structure import Structure
from adaptreg.geometry.volume import Volume
from adaptreg.phantoms.anatomy import Anatomy, make_anatomy
from adaptreg.phantoms.appearance import scan
from adaptreg.phantoms.contours import drawn_structures, true_structures
from adaptreg.phantoms.motion import Motion, make_motion
from adaptreg.phantoms.tissues import Tissue

SITE_OF = {"patchregnet": "neck", "diffeoswin": "abdomen"}
"""The site that each method is made for."""
ORIENTATIONS = {
    "HFS": np.eye(3),
    "FFS": np.diag([-1.0, 1, -1]),
    "HFP": np.diag([-1.0, -1, 1]),
    "FFP": np.diag([1.0, -1, -1]),
    "coronal": np.array([[1.0, 0, 0], [0, 0, 1], [0, -1, 0]]),
    "sagittal": np.array([[0.0, 0, -1], [1, 0, 0], [0, -1, 0]]),
    "oblique": rigid_matrix((12, -5, 8))[:3, :3],
}
"""An image's axes as the columns, in LPS: head or feet first, supine or prone, and three other planes of an MR."""


@dataclass(frozen=True)
class View:
    """How a scan is laid out. The field of view and its centre are given along L, P and S."""

    orientation: str = "HFS"
    extent_mm: tuple[float, float, float] | None = None
    centre_mm: tuple[float, float, float] | None = None
    slice_mm: float | None = None

    def grid(self, usual: Grid, spacing_mm: float) -> Grid:
        axes = ORIENTATIONS[self.orientation]
        spacing = np.array([spacing_mm, spacing_mm, self.slice_mm or spacing_mm])
        extent = np.array(self.extent_mm or usual.extent_mm)[np.abs(axes).argmax(0)]
        return Grid.centred(np.round(extent / spacing), spacing, self.centre_mm or usual.centre_mm, axes)


_USUAL_FIXED = {"neck": Grid.centred((300, 248, 256), 1, (0, -3, 5)), "abdomen": Grid.centred((384, 296, 256), 1)}
_USUAL_MOVING = {
    "neck": Grid.centred((420, 264, 336), 1, (1, 5, 13)),
    "abdomen": Grid.centred((400, 320, 340), 1, (1, 9, 1)),
}


@dataclass(frozen=True, eq=False)
class Patient:
    fixed: Volume
    moving: Volume
    anatomy: Anatomy
    motion: Motion
    landmark_names: tuple[str, ...]
    landmarks_fixed_mm: np.ndarray
    landmarks_moving_mm: np.ndarray
    """Anatomical points that both scans see."""

    @cached_property
    def moving_structures(self) -> list[Structure]:
        return true_structures(self._drawn, self.moving.grid, Motion())

    @cached_property
    def fixed_structures(self) -> list[Structure]:
        """The truth."""
        return true_structures(self._drawn, self.fixed.grid, self.motion)

    def true_moving_points(self, fixed_mm: ArrayLike) -> np.ndarray:
        return self.motion.map_points(torch.tensor(np.asarray(fixed_mm), dtype=torch.float64)).numpy()

    def body_points_mm(self, spacing_mm: float = 6.0) -> np.ndarray:
        """Evenly spread points of the fixed image that lie inside the skin and that both scans see."""
        grid = self.fixed.grid.with_spacing(spacing_mm)
        moved = self.motion.map_grid(grid)
        i, j, k = (
            np.round(self.anatomy.grid.to_index(moved)).clip(0, np.subtract(self.anatomy.grid.size, 1)).astype(int).T
        )
        kept = (self.anatomy.labels[k, j, i] != Tissue.AIR) & inside(self.moving.grid, moved).numpy().T
        return grid.to_mm(np.argwhere(kept))

    @cached_property
    def _drawn(self) -> list[Structure]:
        return drawn_structures(self.anatomy)


def make_patient(
    site: str = "neck",
    seed: int = 0,
    *,
    fixed_contrast: str = "t2",
    moving_contrast: str = "ct",
    spacing_mm: float = 2.0,
    motion: float = 1.0,
    setup: np.ndarray | None = None,
    fixed_view: View | None = None,
    moving_view: View | None = None,
    noise: float = 1.0,
) -> Patient:
    """`motion` scales the deformation and the set-up error. `setup`, a rigid fixed-to-moving matrix, replaces that
    error: with `motion=0` it is the whole of the truth.
    """
    anatomy = make_anatomy(site, seed, spacing_mm)
    truth = make_motion(anatomy, 0, motion, setup=setup)
    fixed_grid = (fixed_view or View()).grid(_USUAL_FIXED[site], spacing_mm)
    moving_grid = (moving_view or View()).grid(_USUAL_MOVING[site], spacing_mm)
    fixed = scan(anatomy, fixed_contrast, fixed_grid, truth, 1, noise)
    moving = scan(anatomy, moving_contrast, moving_grid, None, 2, noise)
    fixed_mm = truth.unmap_points(np.array(list(anatomy.landmarks_mm.values())))
    # Mapped forwards again, each pair is exact even where the inverse was not.
    moving_mm = truth.map_points(torch.from_numpy(fixed_mm))
    seen = (
        inside(fixed_grid.padded(-2), torch.from_numpy(fixed_mm)) & inside(moving_grid.padded(-2), moving_mm)
    ).numpy()
    names = tuple(name for name, kept in zip(anatomy.landmarks_mm, seen, strict=True) if kept)
    return Patient(fixed, moving, anatomy, truth, names, fixed_mm[seen], moving_mm.numpy()[seen])
