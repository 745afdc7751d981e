"""One row of a table of pairs: read, checked, linearly aligned and cached."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from adaptreg.errors import InputError
from adaptreg.files.dicom.folder import dicom_files
from adaptreg.files.images import holds_dicom, load_scan, open_image
from adaptreg.files.points import read_point_pairs
from adaptreg.files.structures import read_structures
from adaptreg.files.tables import Row
from adaptreg.files.text import existing
from adaptreg.geometry.sampling import as_float_tensor, inside
from adaptreg.jobs.inputs import patient_notes
from adaptreg.methods import pipeline
from adaptreg.settings import Settings
from adaptreg_train.cache import archive_path, read_archive, save_scan, write_archive

SIDES = ("fixed", "moving")


@dataclass(frozen=True)
class Aligned:
    key: str
    identities: tuple[str, ...]
    """Digests of the voxels and of any DICOM patient ID. Two rows that share one show the same person."""


def align_row(row: Row, folder: Path, device: str) -> Aligned:
    """A pair whose files have not changed since it was cached is not read again."""
    for side in SIDES:
        if not row[side]:
            raise InputError(f"the {side} image is missing")
    scans = [_scan_key(row, side) for side in SIDES]
    key = _key(*scans, row.path("landmarks"))
    if not all(archive_path(folder, name).is_file() for name in (key, *scans)):
        _align(row, folder, key, scans, device)
    return Aligned(key, tuple(read_archive(folder, key)["identities"].tolist()))


def _align(row: Row, folder: Path, key: str, scans: list[str], device: str) -> None:
    contours = [row.path(f"{side}_contours") for side in SIDES]
    headers = [
        open_image(str(row.path(side)), row[f"{side}_series"] or None, drawn, f"the column {side}_series")
        for side, drawn in zip(SIDES, contours, strict=True)
    ]
    patient_notes(headers[0], headers[1], different_patients=False)
    structures = [read_structures(path, header) if path else [] for path, header in zip(contours, headers, strict=True)]
    landmarks = row.path("landmarks")
    points_mm = np.array(read_point_pairs(landmarks)) if landmarks else np.zeros((2, 0, 3))
    for header, points in zip(headers, points_mm, strict=True):
        if not (seen := inside(header.grid, as_float_tensor(points))).all():
            raise InputError(f"{landmarks}: pair {seen.int().argmin() + 1} lies outside {header.path}; expected LPS mm")
    fixed, moving = images = [load_scan(header) for header in headers]
    identities = [hashlib.sha256(np.ascontiguousarray(image.values).data).hexdigest() for image in images]
    if identities[0] == identities[1]:
        raise InputError("the fixed and the moving image are the same scan")
    identities += [_key(header.dicom.patient_id) for header in headers if header.dicom and header.dicom.patient_id]
    linear = pipeline.run(fixed, moving, Settings(stop_after="linear", device=device)).fixed_to_moving.linear
    for scan, image, drawn in zip(scans, images, structures, strict=True):
        if not archive_path(folder, scan).is_file():
            save_scan(folder, scan, image, drawn)
    write_archive(folder, key, scans=scans, identities=identities, linear=linear, points_mm=points_mm)


def _scan_key(row: Row, side: str) -> str:
    paths = filter(None, (row.path(side), row.path(f"{side}_contours")))
    companions = [file for path in paths for file in _companions(path, is_image=path == row.path(side))]
    return _key(row.path(side), row.path(f"{side}_contours"), row[f"{side}_series"], *companions)


def _companions(path: Path, is_image: bool) -> list[Path]:
    """The other files that hold a file's voxels: its series' slices, or the data beside a header."""
    if existing(path).is_dir():
        return []
    if is_image and holds_dicom(path):
        return list(dicom_files(path.parent, subfolders=path.name.upper() == "DICOMDIR"))
    if path.suffix.lower() in (".mhd", ".nhdr", ".hdr", ".img"):
        return sorted(file for file in path.parent.iterdir() if file.name.startswith(f"{path.stem}."))
    return []


def _key(*parts: Path | str | None) -> str:
    """A path counts by its place, and by the size and time of each file at or under it."""
    facts: list[object] = []
    for part in parts:
        if isinstance(part, Path):
            files = sorted(part.rglob("*")) if existing(part).is_dir() else [part]
            shown = [file for file in files if file.is_file() and not file.name.startswith(".")]
            facts.append([(str(file.resolve()), file.stat().st_size, file.stat().st_mtime_ns) for file in shown])
        else:
            facts.append(part)
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:24]
