"""What an earlier registration's report says about a result that is now used again."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from adaptreg.errors import InputError
from adaptreg.files.images import ImageHeader
from adaptreg.files.text import read_json
from adaptreg.geometry.structure import Structure
from adaptreg.jobs.scans import LABELS, report_rows


class SavedReport:
    def __init__(self, report: Path | None, transform: Path | None = None) -> None:
        """The given report, or else the one beside the transform. Without either, nothing is known."""
        beside = transform and transform.with_name("report.json")
        self._path = report or (beside if beside and beside.is_file() else None)
        self._content = read_json(self._path) if self._path else {}
        if self._content and not (self._content.get("verdict") and isinstance(self._content.get("fixed"), dict)):
            if report:
                raise InputError(f"{report}: not the report of a registration")
            self._content = {}
        self.verdict: str | None = self._content.get("verdict")

    def check_image(self, role: str, image: ImageHeader | None) -> None:
        """Daily scans share one geometry, so only the frame of reference tells one day from another."""
        if image is None or not self._content:
            return
        other = "moving" if role == "fixed" else "fixed"
        if self._describes(other, image) and not self._describes(role, image):
            raise InputError(
                f"{image.path}: in {self._path} it is the {other} image, not the {role}; check the direction"
            )
        recorded = self._content[role].get(LABELS["frame_uid"])
        if image.dicom and recorded and recorded != image.dicom.frame_uid:
            raise InputError(f"{image.path}: not in the frame of reference of the {role} image of {self._path}")

    def _describes(self, role: str, image: ImageHeader) -> bool:
        recorded = self._content[role]
        size = tuple(map(int, re.findall(r"\d+", recorded.get("Voxels", ""))[:3]))
        return size == image.grid.size and all(recorded.get(k, v) == v for k, v in report_rows(image, {}).items())

    def annotated(self, structures: Sequence[Structure]) -> list[Structure]:
        """With their rules and the shares that the view cut off, which a segmentation file does not hold."""
        rows, found = list(self._content.get("structures", [])), []
        for structure in structures:
            if row := next((row for row in rows if row["name"] == structure.name), None):
                rows.remove(row)
                structure = replace(structure, share_cut_off=row["share_cut_off"], rule=row["rule"])
            found.append(structure)
        return found
