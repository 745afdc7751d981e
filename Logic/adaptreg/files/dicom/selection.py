"""Which of the images in a folder the user means."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from pydicom import Dataset
from pydicom.uid import UID

from adaptreg.errors import InputError
from adaptreg.files.dicom.folder import dicom_files, headers_of, referenced_series
from adaptreg.files.dicom.frames import Frame, frames_of
from adaptreg.files.dicom.reading import read_header, reading, text

_MOST_LOCALISER_SLICES = 3


@dataclass(frozen=True)
class Candidate:
    """The slices of one series that belong in one stack, or why there are none."""

    uid: str
    number: str
    modality: str
    description: str
    frames: list[Frame] = field(default_factory=list)
    fault: InputError | None = None

    @property
    def title(self) -> str:
        return " ".join(f"{self.modality} {self.description}".split())


def choose_frames(
    path: Path, wanted: str | None, referenced_by: Path | None, option: str, notes: list[str]
) -> tuple[list[Frame], str]:
    """The slices of the one series that the path, the wanted name or a structure set singles out.

    Where it took a structure set, the second value says how to pick another.
    """
    if path.name.upper() == "DICOMDIR" and path.is_file():
        path = path.parent
    given = None if path.is_dir() else next(dicom_files(path), None)
    if given is None and not path.is_dir():
        raise InputError(f"{path}: it is not a DICOM file")
    headers = {file: read_header(file) for file in dicom_files(path.parent if given else path, not given)}
    if given and not _is_slice(given, headers[given]):
        raise InputError(
            f"{path}: it is not a slice of an image series, but {_kind(headers[given]) or 'of an unknown kind'}"
        )
    found = _candidates(headers, given)
    if not found:
        raise InputError(f"{path}: it holds no DICOM image series")
    if wanted is not None:
        name, known = str(wanted).strip().casefold(), found
        found = [c for c in known if name in (c.number, c.uid)]
        found = found or [c for c in known if name in (c.description.casefold(), c.modality.casefold())]
        if not found:
            raise InputError(f"{path}: it has no series {wanted}; give {option} one of: {_listed(known)}")
    elif given:
        found = [c for c in found if any(frame.path == given for frame in c.frames)] or found
    # Screenshots and single slices are no rivals to a stack, but one that is damaged is.
    found = [c for c in found if len(c.frames) > 1 or (c.fault and c.modality in ("CT", "MR"))] or found[:1]
    choices = f"pick one with {option}: {_listed(found)}" if len(found) > 1 else ""
    if choices and wanted is None:
        with reading(referenced_by or path):
            sets = headers_of(referenced_by or path, "RTSTRUCT").values()
            named = [c for c in found if any(c.uid in referenced_series(header) for header in sets)]
        if len(named) == 1:
            notes.append(
                f"Of {len(found)} image series, series {named[0].number} was read: the structure set names it."
            )
            found = named
    if len(found) > 1:
        raise InputError(f"{path}: it holds {len(found)} image series; {choices}")
    if found[0].fault:
        raise found[0].fault
    return found[0].frames, choices


def _kind(header: Dataset) -> str:
    stated = text(header.file_meta, "MediaStorageSOPClassUID") or text(header, "SOPClassUID")
    return "a localiser" if "LOCALIZER" in text(header, "ImageType") else UID(stated).name


def _is_slice(file: Path, header: Dataset) -> bool:
    with reading(file):
        if not len(header):
            raise InputError(f"{file}: the file is cut short")
        kind = _kind(header)
        if "Secondary Capture" in kind and "ImagePositionPatient" not in header:
            return False
        if kind == "a localiser" or text(header, "Modality") in ("RTDOSE", "RTIMAGE", "SEG"):
            return False
        return "Image Storage" in kind or "Rows" in header


def _candidates(headers: dict[Path, Dataset], given: Path | None) -> list[Candidate]:
    by_series: dict[str, dict[Path, Dataset]] = defaultdict(dict)
    for file, header in headers.items():
        if _is_slice(file, header):
            with reading(file):
                by_series[text(header, "SeriesInstanceUID")][file] = header
    found = []
    for uid, members in by_series.items():
        file, header = next(iter(members.items()))
        if len(members) == 1 and "Rows" not in header:  # It may be a slice of any series.
            raise InputError(f"{file}: the file is cut short")
        if given is not None and given not in members:
            continue
        with reading(file):
            whole = Candidate(
                uid, text(header, "SeriesNumber"), text(header, "Modality"), text(header, "SeriesDescription")
            )
        try:
            found += _parts(whole, [frame for member in members.items() for frame in frames_of(*member)])
        except InputError as fault:
            found.append(replace(whole, fault=fault))
    return sorted(found, key=lambda c: (len(c.number), c.number))


def _parts(whole: Candidate, frames: list[Frame]) -> list[Candidate]:
    """A series may hold several orientations, or several contrasts of the same slices."""
    stacks: list[list[Frame]] = []
    for frame in frames:
        if (home := next((stack for stack in stacks if stack[0].stacks_with(frame)), None)) is None:
            stacks.append(home := [])
        home.append(frame)
    parts = []
    for stack in [s for s in stacks if len(s) > _MOST_LOCALISER_SLICES] or [max(stacks, key=len)]:
        if len(np.unique(np.round([frame.origin_mm for frame in stack], 2), axis=0)) == len(stack):
            parts.append(stack)
        else:
            parts += [[f for f in stack if f.contrast == contrast] for contrast in sorted({f.contrast for f in stack})]
    if len(parts) == 1:
        return [replace(whole, frames=parts[0])]
    return [
        replace(whole, number=f"{whole.number}.{n}", description=f"{whole.description} {p[0].contrast}", frames=p)
        for n, p in enumerate(parts, 1)
    ]


def _listed(found: list[Candidate]) -> str:
    numbers = [c.number for c in found]
    return "; ".join(
        f"{c.number if c.number and numbers.count(c.number) == 1 else c.uid} "
        f"({c.title}, {'unreadable' if c.fault else f'{len(c.frames)} slices'})"
        for c in found
    )
