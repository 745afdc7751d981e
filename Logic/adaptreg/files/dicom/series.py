"""An image series: its voxels, whose it is, and the slices that contours must refer to."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pydicom import Dataset

from adaptreg.files.dicom.frames import Frame
from adaptreg.files.dicom.pixels import read_frames
from adaptreg.files.dicom.reading import reading, text
from adaptreg.files.dicom.selection import choose_frames
from adaptreg.files.dicom.stack import Stack
from adaptreg.files.dicom.stacking import stacked
from adaptreg.geometry.grid import Grid
from adaptreg.geometry.volume import Volume


@dataclass(frozen=True, eq=False, repr=False)
class Series:
    path: Path
    stack: Stack
    frames: tuple[Frame, ...]
    """One for each slice of the stack."""
    notes: tuple[str, ...]
    patient_id: str
    patient_name: str
    birth_date: str
    date: str
    modality: str
    description: str
    study_uid: str
    series_uid: str
    frame_uid: str
    other_choices: str
    """If a structure set picked it out of several series, how the user picks another. Otherwise empty."""

    @cached_property
    def volume(self) -> Volume:
        slices = read_frames(self.frames)
        return Volume(self.stack.on_grid(slices, outside=float(slices[0].min())), self.grid)

    @property
    def grid(self) -> Grid:
        return self.stack.grid

    @property
    def header(self) -> Dataset:
        return self.frames[0].header

    @property
    def files(self) -> tuple[Path, ...]:
        return tuple(dict.fromkeys(frame.path for frame in self.frames))

    @property
    def instance_uids(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(text(frame.header, "SOPInstanceUID") for frame in self.frames))


def read_series(
    path: Path | str, series: str | None = None, referenced_by: Path | str | None = None, option: str = "--series"
) -> Series:
    """The image series in a folder and its subfolders, or the one that a file belongs to.

    Of several, `series` picks one by its number, UID, description or modality. Failing that, the structure set at
    `referenced_by`, or in the folder, does. `option` is what the refusal tells the user to give.
    """
    found = read_series_header(path, series, referenced_by, option)
    _ = found.volume
    return found


def read_series_header(
    path: Path | str, series: str | None = None, referenced_by: Path | str | None = None, option: str = "--series"
) -> Series:
    """As `read_series`, but the pixels are read only when `volume` is first used."""
    path = Path(path)
    notes: list[str] = []
    chosen, choices = choose_frames(path, series, Path(referenced_by) if referenced_by else None, option, notes)
    stack, frames = stacked(path, chosen, notes)
    header = frames[0].header
    with reading(frames[0].path):
        dates = (date_of(header, keyword) for keyword in ("SeriesDate", "AcquisitionDate", "StudyDate"))
        return Series(
            path,
            stack,
            tuple(frames),
            tuple(notes),
            patient_id=text(header, "PatientID"),
            patient_name=patient_name_of(header),
            birth_date=date_of(header, "PatientBirthDate"),
            date=next(filter(None, dates), ""),
            modality=text(header, "Modality"),
            description=text(header, "SeriesDescription"),
            study_uid=text(header, "StudyInstanceUID"),
            series_uid=text(header, "SeriesInstanceUID"),
            frame_uid=text(header, "FrameOfReferenceUID"),
            other_choices=choices,
        )


def patient_name_of(header: Dataset) -> str:
    return " ".join(text(header, "PatientName").replace("^", " ").split())


def date_of(header: Dataset, keyword: str) -> str:
    date = text(header, keyword)
    return f"{date[:4]}-{date[4:6]}-{date[6:]}" if len(date) == 8 else date
