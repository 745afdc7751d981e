"""What every DICOM object that we write has in common."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from pydicom import Dataset
from pydicom.uid import ImplicitVRLittleEndian, generate_uid

from adaptreg import __version__
from adaptreg.files.dicom.frames import Frame
from adaptreg.files.dicom.library import save, silence_warnings
from adaptreg.files.dicom.reading import text
from adaptreg.files.dicom.series import Series
from adaptreg.geometry.grid import Grid

PRODUCT = "AdaptiveRegistration"
_ALWAYS_COPIED = (
    "PatientName PatientID PatientBirthDate PatientSex StudyDate StudyTime StudyID AccessionNumber "
    "ReferringPhysicianName PositionReferenceIndicator"
)
_COPIED_IF_THERE = "IssuerOfPatientID StudyDescription"


def item(**values: Any) -> Dataset:
    dataset = Dataset()
    for keyword, value in values.items():
        setattr(dataset, keyword, value)
    return dataset


def new_uid() -> str:
    return generate_uid(prefix=None)


def frame_uid_of(series: Series) -> str:
    """An image that was stripped of its frame of reference gets the same new one in every object."""
    return series.frame_uid or generate_uid(entropy_srcs=["frame", series.series_uid])


def study_uid_of(series: Series) -> str:
    return series.study_uid or generate_uid(entropy_srcs=["study", series.series_uid])


@contextmanager
def new_object(path: Path | str, sop_class: str, modality: str, description: str, fixed: Series) -> Iterator[Dataset]:
    """A new instance in a new series, with the fixed image's patient, study and frame. It is saved on leaving."""
    silence_warnings()
    now = datetime.now()
    dataset = item(
        SOPClassUID=sop_class,
        SOPInstanceUID=new_uid(),
        InstanceCreationDate=f"{now:%Y%m%d}",
        InstanceCreationTime=f"{now:%H%M%S}",
        InstanceNumber=1,
        Modality=modality,
        SeriesInstanceUID=new_uid(),
        SeriesNumber=9000,
        SeriesDate=f"{now:%Y%m%d}",
        SeriesTime=f"{now:%H%M%S}",
        SeriesDescription=description,
        StudyInstanceUID=study_uid_of(fixed),
        FrameOfReferenceUID=frame_uid_of(fixed),
        Manufacturer=PRODUCT,
        ManufacturerModelName="adaptreg",
        DeviceSerialNumber="none",
        SoftwareVersions=__version__,
    )
    dataset.update(item(**{keyword: text(fixed.header, keyword) for keyword in _ALWAYS_COPIED.split()}))
    dataset.update(item(**{key: value for key in _COPIED_IF_THERE.split() if (value := text(fixed.header, key))}))
    yield dataset
    _save(Path(path), dataset)


def _save(path: Path, dataset: Dataset) -> None:
    """In implicit VR, whose values have no 64 KB limit; and in Latin-1, which all systems read, where that will do."""
    words = "".join(str(e.value) for e in dataset.iterall() if e.VR in ("LO", "LT", "PN", "SH", "ST"))
    dataset.SpecificCharacterSet = "ISO_IR 100" if max(words) <= "\xff" else "ISO_IR 192"
    save(path, dataset, ImplicitVRLittleEndian)


def one_line(words: str, longest: int = 64) -> str:
    """Text that a DICOM string can hold: a backslash would split it in two, and readers count bytes."""
    words = unicodedata.normalize("NFC", words).replace("\\", "/")
    words = "".join(" " if unicodedata.category(letter) in ("Cc", "Cs") else letter for letter in words)
    return words.encode()[:longest].decode(errors="ignore")


def decimals(values: ArrayLike) -> list[str]:
    """Decimal strings, which may have 16 characters at most."""
    return [f"{value:.9g}" for value in np.ravel(values).astype(float).round(30) + 0.0]


def plane_of(grid: Grid, k: int = 0) -> dict[str, Any]:
    """The elements that place one slice of a grid."""
    return {
        "ImagePositionPatient": decimals(grid.to_mm((0, 0, k))),
        "ImageOrientationPatient": decimals(grid.direction[:, :2].T.round(12)),
        "PixelSpacing": decimals(grid.spacing_mm[1::-1]),
        "SliceThickness": decimals(grid.spacing_mm[2]),
        "Columns": grid.size[0],
        "Rows": grid.size[1],
    }


def pixels_of(values: np.ndarray) -> dict[str, Any]:
    """The elements that hold grey pixels, from an array of integers."""
    bits = 8 * values.itemsize
    return {
        "SamplesPerPixel": 1,
        "PhotometricInterpretation": "MONOCHROME2",
        "BitsAllocated": bits,
        "BitsStored": bits,
        "HighBit": bits - 1,
        "PixelRepresentation": int(values.dtype.kind == "i"),
        "PixelData": values.tobytes(),
    }


def references_to(frames: Iterable[Frame]) -> list[Dataset]:
    """One item for each file."""
    classes = {text(frame.header, "SOPInstanceUID"): text(frame.header, "SOPClassUID") for frame in frames}
    return [item(ReferencedSOPClassUID=kind, ReferencedSOPInstanceUID=uid) for uid, kind in classes.items()]
