"""What each result is held to, and where each limit comes from."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

REFERENCES = (
    "TG-132: Brock, Mutic, McNutt, Li and Kessler, Use of image registration and fusion algorithms and techniques in "
    "radiotherapy, Med Phys 44(7), e43-e76, 2017, doi:10.1002/mp.12256. Its full text could not be opened when "
    "these tests were written: check the limits against your own copy before you sign.",
    "Latifi: Latifi and others, Practical quantification of image registration accuracy following the AAPM TG-132 "
    "report framework, J Appl Clin Med Phys 19(4), 125-133, 2018, doi:10.1002/acm2.12348. The abstract was read.",
    "ESAPI audit: github.com/davidpadron76/ESAPI_RegistrationQA, an open tool whose README and source cite Table III.",
)
_LATIFI = "TG-132's phantom tests, as Latifi gives them"
_TABLE_III = "TG-132 Table III, as the ESAPI audit gives it"
_UNCHECKED = "TG-132's test on a known deformation, as recalled: not checked against any source"
_OURS = "This software's own; not in TG-132"


@dataclass(frozen=True)
class Tolerance:
    name: str
    limit: float
    unit: str
    """`mm`, `%`, `voxel` (the largest voxel dimension of the two images), or nothing."""
    source: str
    at_least: bool = False

    @property
    def rule(self) -> str:
        if not self.limit:
            return "0"
        sign = "\N{GREATER-THAN OR EQUAL TO}" if self.at_least else "\N{LESS-THAN OR EQUAL TO}"
        return f"{sign} {self.limit:g} {self.unit}".strip().replace(" ", "\N{NO-BREAK SPACE}")

    def judge(self, value: float | None, voxel_mm: float) -> dict[str, Any]:
        """What could not be measured fails."""
        limit, unit = (self.limit * voxel_mm, "mm") if self.unit == "voxel" else (self.limit, self.unit)
        met = value is not None and (value >= limit if self.at_least else value <= limit)
        verdict = "pass" if met else "fail"
        return {
            "name": self.name,
            "value": value,
            "limit": limit,
            "unit": unit,
            "at_least": self.at_least,
            "verdict": verdict,
        }


TOLERANCES = {
    "rigid_mm": Tolerance("Linear fit: largest error along an axis", 0.5, "voxel", _LATIFI),
    "within_2_mm": Tolerance("Body points within 2 mm", 95, "%", _UNCHECKED, True),
    "largest_mm": Tolerance("Body points: largest error", 5, "mm", _UNCHECKED),
    "landmark_mean_mm": Tolerance("Landmarks: mean error", 2, "mm", _LATIFI),
    "landmark_largest_mm": Tolerance("Landmarks: largest error", 5, "mm", _LATIFI),
    "dice": Tolerance("Contours: lowest Dice", 0.8, "", f"{_TABLE_III}: the low end of 0.80 to 0.90", True),
    "msd_mm": Tolerance("Contours: largest mean surface distance", 1, "voxel", f"{_TABLE_III}: about 2 to 3 mm"),
    "folded": Tolerance("Folded share of the body", 0, "%", f"{_TABLE_III}: no negative Jacobian"),
    "consistency_mm": Tolerance("There and back: mean distance", 1, "voxel", _TABLE_III),
    "stages_missing": Tolerance("Stages that did not run", 0, "", _OURS),
    "stages_idle": Tolerance("Stages that did not lower the error", 0, "", _OURS),
    "false_alarms": Tolerance("Good results given the verdict fail", 0, "", _OURS),
    "missed": Tolerance("Results moved by 30 mm not given the verdict fail", 0, "", _OURS),
}
