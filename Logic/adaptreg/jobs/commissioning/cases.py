"""The phantoms that each method is tested on."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from adaptreg.geometry.rigid import rigid_matrix
from adaptreg.phantoms.patient import SITE_OF, Patient, View, make_patient

VOXEL_MM = 2.0
_CONTRAST_NAMES = {"ct": "CT", "t1": "T1 MR", "t2": "T2 MR", "fat_suppressed": "fat-suppressed MR"}
_SHIFT_MM, _ROTATION_DEG = (10.0, -5.0, 15.0), (-5.0, 8.0, 10.0)
_MOTIONS = {
    "shift": "Shift",
    "rotation": "Shift and rotation",
    "neck": "Nod, jaw, shoulders, weight loss",
    "abdomen": "Breathing with sliding",
}


@dataclass(frozen=True)
class Acquisition:
    contrast: str
    orientation: str = "HFS"
    slice_mm: float | None = None

    def __str__(self) -> str:
        slices = f", {self.slice_mm:g} mm slices" if self.slice_mm else ""
        return f"{_CONTRAST_NAMES[self.contrast]}, {self.orientation}{slices}"


@dataclass(frozen=True)
class Case:
    method: str
    motion: str
    """`shift`, `rotation` or `deformation`."""
    moving: Acquisition
    fixed: Acquisition
    seed: int
    both_ways: bool = False
    """Also register the other way round, and see that a spoilt result is caught."""
    voxel_mm: float = VOXEL_MM

    @property
    def site(self) -> str:
        return SITE_OF[self.method]

    @property
    def title(self) -> str:
        return _MOTIONS[self.site if self.motion == "deformation" else self.motion]

    @property
    def largest_voxel_mm(self) -> float:
        return max(self.voxel_mm, self.fixed.slice_mm or 0, self.moving.slice_mm or 0)

    @property
    def rigid_truth(self) -> dict[str, tuple[float, ...]] | None:
        if self.motion == "deformation":
            return None
        return {"shift_mm": _SHIFT_MM, "rotation_deg": _ROTATION_DEG if self.motion == "rotation" else (0.0,) * 3}

    def patient(self) -> Patient:
        setup: np.ndarray | None = None
        if truth := self.rigid_truth:
            setup = rigid_matrix(truth["rotation_deg"], truth["shift_mm"])
        return make_patient(
            self.site,
            self.seed,
            fixed_contrast=self.fixed.contrast,
            moving_contrast=self.moving.contrast,
            spacing_mm=self.voxel_mm,
            motion=0.0 if truth else 1.0,
            setup=setup,
            fixed_view=View(self.fixed.orientation, slice_mm=self.fixed.slice_mm),
            moving_view=View(self.moving.orientation, slice_mm=self.moving.slice_mm),
        )


def cases_for(method: str) -> list[Case]:
    return [
        Case(method, "shift", Acquisition("ct"), Acquisition("ct", "FFS"), 1),
        Case(method, "rotation", Acquisition("ct", "HFP"), Acquisition("t1"), 2),
        Case(method, "rotation", Acquisition("t1", "FFP"), Acquisition("t2", "sagittal"), 3),
        Case(method, "deformation", Acquisition("ct"), Acquisition("t2"), 4, both_ways=True),
        Case(method, "deformation", Acquisition("ct", "FFS"), Acquisition("t1", "oblique", 3.0), 5),
        Case(method, "deformation", Acquisition("t2", "coronal"), Acquisition("fat_suppressed"), 6),
    ]
