"""What an export holds, found by content: names and extensions mean nothing in DICOM."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from pydicom import Dataset

from adaptreg.errors import InputError
from adaptreg.files.dicom.reading import items, read_header, reading, starts_as_dicom, text

if TYPE_CHECKING:
    from adaptreg.files.dicom.series import Series

_NAMES = {"RTSTRUCT": "structure set", "RTDOSE": "dose", "REG": "registration"}


def dicom_files(path: Path, subfolders: bool = True) -> Iterator[Path]:
    if not path.exists():
        raise InputError(f"{path}: there is no such file or folder")
    found = sorted(path.glob("**/*" if subfolders else "*")) if path.is_dir() else [path]
    return filter(starts_as_dicom, found)


def is_dicom(path: Path | str) -> bool:
    """Whether this is a DICOM file, or a folder with one anywhere in it."""
    return Path(path).exists() and any(dicom_files(Path(path)))


def modality_of(file: Path | str) -> str:
    """Such as CT, RTSTRUCT, RTDOSE or REG. Empty for a file that is not DICOM."""
    with reading(file):
        return text(read_header(Path(file)), "Modality") if starts_as_dicom(Path(file)) else ""


def headers_of(path: Path, modality: str) -> dict[Path, Dataset]:
    """Of the files with this modality, less duplicate copies."""
    found: dict[str, tuple[Path, Dataset]] = {}
    for file in dicom_files(path):
        with reading(file):
            if text(header := read_header(file), "Modality") == modality:
                found.setdefault(text(header, "SOPInstanceUID") or str(file), (file, header))
    return dict(found.values())


def frames_of_reference(header: Dataset) -> set[str]:
    """Those that a dose or the ROIs of a structure set lie in."""
    of_rois = {text(roi, "ReferencedFrameOfReferenceUID") for roi in items(header, "StructureSetROISequence")} - {""}
    holders = items(header, "ReferencedFrameOfReferenceSequence") or [header]
    return of_rois or {text(holder, "FrameOfReferenceUID") for holder in holders} - {""}


def referenced_series(structure_set: Dataset) -> set[str]:
    chain = "ReferencedFrameOfReferenceSequence", "RTReferencedStudySequence", "RTReferencedSeriesSequence"
    return {text(item, "SeriesInstanceUID") for item in items(structure_set, *chain)}


def find_structure_set(folder: Path | str, series: Series | None = None) -> Path | None:
    """The one in the series' frame of reference; of several, the one that names the series."""
    return _find(Path(folder), "RTSTRUCT", series)


def find_dose(folder: Path | str, series: Series | None = None) -> Path | None:
    """The one in the series' frame of reference."""
    return _find(Path(folder), "RTDOSE", series)


def file_of(path: Path | str, modality: str, series: Series | None = None) -> Path:
    """The file that a user means by a path, which may be a folder. It must be there."""
    path = Path(path)
    if found := (path.is_dir() and _find(path, modality, series)) or _find(path, modality, None):
        return found
    raise InputError(f"{path}: it holds no DICOM {_NAMES[modality]} ({modality})")


def _find(path: Path, modality: str, series: Series | None) -> Path | None:
    found = headers_of(path, modality)
    with reading(path):
        if series is not None:
            found = {file: header for file, header in found.items() if series.frame_uid in frames_of_reference(header)}
            naming = {file: header for file, header in found.items() if series.series_uid in referenced_series(header)}
            found = naming or found
    if len(found) > 1:
        names = ", ".join(str(file.relative_to(path)) for file in found)
        raise InputError(f"{path}: it holds {len(found)} {_NAMES[modality]}s; give the path of one: {names}")
    return next(iter(found), None)
