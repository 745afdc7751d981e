"""The structures that a planner would have drawn on a synthetic patient, and where they truly go."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import torch

from adaptreg.geometry.grid import Grid
from adaptreg.geometry.sampling import inside, sample
from adaptreg.geometry.structure import Colour, Structure
from adaptreg.geometry.volume import Volume
from adaptreg.phantoms.anatomy import Anatomy
from adaptreg.phantoms.motion import Motion
from adaptreg.phantoms.tissues import Tissue as T

_STRUCTURES: dict[str, dict[str, tuple[Colour, tuple[T, ...]]]] = {
    "neck": {
        "GTV": ((0.95, 0.15, 0.15), (T.TUMOUR,)),
        "Brainstem": ((0.2, 0.75, 0.95), (T.BRAINSTEM,)),
        "SpinalCord": ((0.2, 0.9, 0.4), (T.CORD,)),
        "Bone_Mandible": ((0.95, 0.9, 0.55), (T.MANDIBLE, T.MANDIBLE_MARROW)),
        "Parotid_L": ((1.0, 0.6, 0.1), (T.PAROTID_L,)),
        "Parotid_R": ((0.35, 0.5, 1.0), (T.PAROTID_R,)),
        "Glnd_Submand_L": ((0.95, 0.45, 0.8), (T.SUBMANDIBULAR_L,)),
        "Glnd_Submand_R": ((0.65, 0.45, 0.95), (T.SUBMANDIBULAR_R,)),
    },
    "abdomen": {
        "GTV": ((0.95, 0.15, 0.15), (T.LIVER_TUMOUR,)),
        "Liver": ((1.0, 0.6, 0.1), (T.LIVER, T.LIVER_VESSEL, T.LIVER_TUMOUR)),
        "Spleen": ((0.65, 0.45, 0.95), (T.SPLEEN,)),
        "Kidney_L": ((0.2, 0.75, 0.95), (T.KIDNEY_L,)),
        "Kidney_R": ((0.35, 0.5, 1.0), (T.KIDNEY_R,)),
        "SpinalCord": ((0.2, 0.9, 0.4), (T.CORD,)),
    },
}


def drawn_structures(anatomy: Anatomy) -> list[Structure]:
    """Each on its own box of the anatomy's grid, with soft edges."""
    structures = []
    for label, (name, (colour, tissues)) in enumerate(_STRUCTURES[anatomy.site].items(), 1):
        found = np.logical_or.reduce([anatomy.labels == int(tissue) for tissue in tissues])
        low, high = _span(anatomy.grid, Volume(found, anatomy.grid).trimmed().grid, 2)
        share = anatomy.share_of(tissues, tuple(slice(low[a], high[a]) for a in (2, 1, 0)))
        occupancy = Volume(share.numpy(), anatomy.grid.box(low, high))
        structures.append(Structure(name, colour, occupancy, "GTV" if name == "GTV" else "ORGAN", label))
    return structures


def true_structures(structures: list[Structure], grid: Grid, motion: Motion) -> list[Structure]:
    """The structures after a motion, each on its own box of a scan's grid."""
    coarse = grid.with_spacing(6.0)
    coarse_points = motion.map_grid(coarse)
    moved = []
    for structure in structures:
        assert structure.occupancy is not None
        values, source = torch.from_numpy(structure.occupancy.values), structure.occupancy.grid
        reached = Volume(inside(source, coarse_points).numpy(), coarse).trimmed().grid.padded(1)
        box = grid.box(*_span(grid, reached, 1))
        share = sample(values, source, motion.map_grid(box), extend_edge=False)
        moved.append(replace(structure, occupancy=Volume(share.numpy(), box)))
    return moved


def _span(grid: Grid, part: Grid, margin: int) -> tuple[np.ndarray, np.ndarray]:
    """The first index and the index past the last of the voxels of `grid` that hold `part`."""
    corners = grid.to_index(part.corners_mm())
    low, high = np.round(corners.min(0) + 0.5) - margin, np.round(corners.max(0) + 0.5) + margin
    return low.clip(0, np.subtract(grid.size, 1)).astype(int), high.clip(1, grid.size).astype(int)
