"""The slices in an image file: one in a classic file, many in an enhanced one."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydicom import Dataset

from adaptreg.errors import InputError
from adaptreg.files.dicom.reading import items, number, numbers, reading, text


@dataclass(frozen=True, eq=False)
class Frame:
    path: Path
    header: Dataset
    index: int
    """Its place in its file, from zero."""
    origin_mm: np.ndarray
    orientation: np.ndarray
    pixel_mm: np.ndarray
    """Along a row, then along a column: the reverse of Pixel Spacing."""
    size: tuple[int, int]
    """Columns and rows."""
    slope: float
    intercept: float
    contrast: str
    """What sets apart the images of a series that holds several, such as echoes, or water and fat."""

    def stacks_with(self, other: Frame) -> bool:
        return bool(
            self.size == other.size
            and np.abs(self.orientation - other.orientation).max() < 1e-3
            and np.abs(self.pixel_mm - other.pixel_mm).max() < 1e-3
        )


def frames_of(path: Path, header: Dataset) -> list[Frame]:
    with reading(path):
        if not all(header.get(keyword) for keyword in ("Rows", "Columns", "BitsAllocated")):
            raise InputError(f"{path}: the file is cut short, or holds no image")
        if header.get("SamplesPerPixel", 1) != 1 or text(header, "PhotometricInterpretation") == "PALETTE COLOR":
            raise InputError(f"{path}: a colour image cannot be registered")
        shared, own = items(header, "SharedFunctionalGroupsSequence"), items(header, "PerFrameFunctionalGroupsSequence")
        if number(header, "NumberOfFrames", 1) != max(len(own), 1):
            raise InputError(f"{path}: its frames have no positions, so they cannot be placed in the patient")
        return [_frame(path, header, k, own[k : k + 1] + shared) for k in range(max(len(own), 1))]


def _frame(path: Path, header: Dataset, index: int, groups: list[Dataset]) -> Frame:
    def holder(sequence: str) -> Dataset:
        return next((item for group in groups for item in items(group, sequence)), header)

    origin = numbers(holder("PlanePositionSequence"), "ImagePositionPatient")
    orientation = numbers(holder("PlaneOrientationSequence"), "ImageOrientationPatient")
    pixel = numbers(holder("PixelMeasuresSequence"), "PixelSpacing")[::-1]
    if (len(origin), len(orientation), len(pixel)) != (3, 6, 2) or pixel.min() <= 0:
        raise InputError(f"{path}: it has no position, orientation or pixel size to place it in the patient")
    scale = holder("PixelValueTransformationSequence")
    slope, intercept = number(scale, "RescaleSlope", 1) or 1, number(scale, "RescaleIntercept", 0)
    kind = text(holder("MRImageFrameTypeSequence"), "FrameType") or text(header, "ImageType")
    echo = text(holder("MREchoSequence"), "EffectiveEchoTime") or text(header, "EchoTime")
    contrast = " ".join([*kind.split("\\")[2:], *([f"TE {echo}"] if echo else [])])
    return Frame(
        path, header, index, origin, orientation, pixel, (header.Columns, header.Rows), slope, intercept, contrast
    )
