"""What the stages hand to each other."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from adaptreg.geometry.grid import Grid
from adaptreg.geometry.structure import Structure
from adaptreg.geometry.transform import Transform
from adaptreg.geometry.volume import Volume


@dataclass(frozen=True, eq=False)
class Patch:
    box: Grid
    """Its place in the fixed image, in 1 mm voxels."""
    fixed_to_moving: np.ndarray
    """Its own linear fit, or the whole volume's where that failed."""
    fitted: bool


@dataclass(frozen=True, eq=False)
class Estimate:
    """The transform so far, with what the stages learnt on the way. None means not measured."""

    fixed_to_moving: Transform = field(default_factory=Transform)
    patches: tuple[Patch, ...] = ()
    patch_disagreement_mm: Volume | None = None
    """The spread of the overlapping patches' mappings, in the fixed image."""
    predicted_sd_mm: Volume | None = None
    """The standard deviation that the network predicts for its velocity, in the fixed image."""
    notes: tuple[str, ...] = ()
    """Plain sentences for the report, such as a fallback that was taken."""


@dataclass(frozen=True, eq=False)
class Guidance:
    """What a user knows to correspond."""

    fixed_points_mm: np.ndarray = field(default_factory=lambda: np.zeros((0, 3)))
    moving_points_mm: np.ndarray = field(default_factory=lambda: np.zeros((0, 3)))
    contours: tuple[tuple[Structure, Structure], ...] = ()
    """Each a corrected structure on the fixed image, with its original on the moving image."""
