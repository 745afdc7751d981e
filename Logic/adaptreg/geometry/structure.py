"""Contoured structures and named points."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from adaptreg.geometry.volume import Volume

Colour = tuple[float, float, float]


@dataclass(frozen=True, eq=False)
class Structure:
    """One structure on a box of its own, so structures may overlap and memory follows their size."""

    name: str
    colour: Colour
    """Red, green and blue, from 0 to 1."""
    occupancy: Volume | None
    """Boolean, or from 0 to 1 with the surface at one half. Zero beyond the box. None if it has no volume."""
    kind: str = ""
    """The DICOM RT ROI Interpreted Type, such as PTV, ORGAN or SUPPORT, where it is known."""
    label: int | None = None
    """Its value in the label map that it came from."""
    points_mm: np.ndarray = field(default_factory=lambda: np.zeros((0, 3)))
    """The positions of a structure made of points."""
    lines_mm: tuple[np.ndarray, ...] = ()
    """The vertices of its open contours."""
    share_cut_off: float = 0.0
    """After propagation: the share of it that lies outside the image that it was carried onto."""
    rule: str = "deform"
    """After propagation: how it got there, as `deform`, `rigid` or `rebuild`."""

    @property
    def mask(self) -> Volume | None:
        return None if self.occupancy is None else Volume(self.occupancy.values >= 0.5, self.occupancy.grid)

    @property
    def volume_cc(self) -> float:
        mask = self.mask
        return 0.0 if mask is None else float(np.count_nonzero(mask.values) * mask.grid.voxel_cc)


@dataclass(frozen=True, eq=False)
class Points:
    names: tuple[str, ...]
    positions_mm: np.ndarray
