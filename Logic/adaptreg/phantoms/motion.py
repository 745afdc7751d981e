"""The true mapping from a patient's fixed image to their moving image."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from adaptreg.geometry.filters import smooth
from adaptreg.geometry.grid import Grid
from adaptreg.geometry.rigid import rigid_matrix
from adaptreg.geometry.sampling import lattice, mm_to_unit, resample, sample, sample_unit, through_matrix
from adaptreg.geometry.transform import determinant
from adaptreg.phantoms.anatomy import BOXES, Anatomy
from adaptreg.phantoms.movements import breathe, move_neck
from adaptreg.phantoms.noise import smooth_noise
from adaptreg.phantoms.tissues import BONES, BRAIN

_FIELD_SPACING_MM = {"neck": 6.0, "abdomen": 4.0}
_LEAST_JACOBIAN = 0.2


@dataclass(frozen=True, eq=False)
class Motion:
    """moving point = p + field(p), where p = setup(fixed point). The field is linear between its samples."""

    setup: np.ndarray = field(default_factory=lambda: np.eye(4))
    field_mm: Tensor = field(default_factory=lambda: torch.zeros(3, 2, 2, 2))
    grid: Grid = field(default_factory=lambda: Grid.centred((2, 2, 2), 1.0))

    def map_points(self, fixed_mm: Tensor) -> Tensor:
        points = through_matrix(self.setup, fixed_mm)
        return points + sample(self.field_mm.to(points), self.grid, points).movedim(0, -1)

    def map_grid(self, grid: Grid) -> Tensor:
        """The moving point of each voxel, as [k, j, i, 3]."""
        placed = self.setup @ grid.index_to_mm
        vectors = sample_unit(self.field_mm, lattice(grid.size, mm_to_unit(self.grid) @ placed))
        return lattice(grid.size, placed).add_(vectors.movedim(0, -1))

    def unmap_points(self, moving_mm: np.ndarray) -> np.ndarray:
        """The fixed points of a few moving points, by damped Newton steps. Sliding can leave a point unsolved."""
        targets = torch.from_numpy(np.asarray(moving_mm, dtype=np.float64))
        found, probes = through_matrix(np.linalg.inv(self.setup), targets), 0.5 * torch.eye(3, dtype=torch.float64)
        for _ in range(25):
            slope = self.map_points(found[:, None] + probes) - self.map_points(found[:, None] - probes)
            step = torch.linalg.solve(slope.mT, targets - self.map_points(found))
            found = found + step * (5 / step.norm(dim=1, keepdim=True)).clamp(max=0.8)
        return found.numpy()


def make_motion(anatomy: Anatomy, seed: int = 0, amount: float = 1.0, *, setup: np.ndarray | None = None) -> Motion:
    """A day's motion. `amount` scales all of it; `setup`, a rigid fixed-to-moving matrix, replaces the set-up error."""
    rng = np.random.default_rng([anatomy.seed, seed, 1])
    error = rigid_matrix(amount * rng.uniform(-3, 3, 3), amount * rng.uniform(-8, 8, 3))
    setup = error if setup is None else setup
    if amount == 0:
        return Motion(setup)
    box = BOXES[anatomy.site].padded(4)
    grid = box.with_spacing(_FIELD_SPACING_MM[anatomy.site])
    start = lattice(grid.size, grid.index_to_mm)
    # The skull holds the brain still.
    bone = smooth(resample(anatomy.share_of(BONES + BRAIN), anatomy.grid, grid, average=True), 6.0 / grid.spacing_mm)
    softness = (1 - 3.5 * bone).clamp_(0.1, 1)
    rough = 1.2 * smooth_noise(box, grid, 36.0, rng, 3) + 0.6 * smooth_noise(box, grid, 15.0, rng, 3)
    rough *= amount * rng.uniform(0.6, 1.2)
    move = move_neck if anatomy.site == "neck" else breathe
    vectors = (move(anatomy, grid, rough, softness, rng, amount) - start).movedim(-1, 0).contiguous()
    while least_jacobian(vectors, grid) < _LEAST_JACOBIAN:
        vectors = 0.95 * smooth(vectors, 0.5)
    return Motion(setup, vectors, grid)


def least_jacobian(vectors_mm: Tensor, grid: Grid) -> float:
    """The smallest determinant at two opposite corners of each cell of a sampled field on an upright grid."""
    least = np.inf
    for corner in (slice(None, -1), slice(1, None)):
        columns = []
        for axis in range(3):
            cells = [slice(None) if a == axis else corner for a in (2, 1, 0)]
            columns.append(vectors_mm[:, *cells].diff(dim=3 - axis) / float(grid.spacing_mm[axis]))
            columns[-1][axis] += 1
        least = min(least, float(determinant(torch.stack(columns)).min()))
    return least
