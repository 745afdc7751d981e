"""RT Dose, in and out."""

from __future__ import annotations

import copy
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from pydicom import Dataset
from pydicom.tag import Tag
from pydicom.uid import RTDoseStorage, RTPlanStorage

from adaptreg.errors import InputError
from adaptreg.files.dicom.folder import file_of
from adaptreg.files.dicom.identity import check_belongs
from adaptreg.files.dicom.pixels import stored_values
from adaptreg.files.dicom.reading import items, number, numbers, read_header, read_whole, reading, text
from adaptreg.files.dicom.series import Series
from adaptreg.files.dicom.stack import Stack, slice_axes
from adaptreg.files.dicom.writing import PRODUCT, decimals, item, new_object, new_uid, pixels_of, plane_of
from adaptreg.files.limits import check_size
from adaptreg.geometry.grid import Grid
from adaptreg.geometry.volume import Volume


@dataclass(frozen=True, eq=False, repr=False)
class Dose:
    volume: Volume
    units: str
    """GY or RELATIVE."""
    header: Dataset


def read_dose(
    path: Path | str, series: Series | None = None, *, notes: list[str] | None = None, different_patients: bool = False
) -> Dose:
    """`path` is the file, or a folder with one that belongs to the series. Remarks are added to `notes`."""
    path = file_of(path, "RTDOSE", series)
    notes = [] if notes is None else notes
    header = read_header(path)
    with reading(path):
        if series is not None:
            notes += check_belongs(path, header, "dose", series, different_patients)
        stack, order = _stack_of(path, header)
        check_size(path, stack.grid.size)
        stored = stored_values(path, read_whole(path))
        if not (scale := number(header, "DoseGridScaling", 0)) and stored.any():
            raise InputError(f"{path}: it has no Dose Grid Scaling, so the dose is unknown")
        values = stored[order].astype(np.float32) * np.float32(scale)
        if (covers := text(header, "DoseSummationType")) not in ("", "PLAN", "MULTI_PLAN"):
            notes.append(f"The dose is not that of a whole plan: its summation type is {covers}.")
        return Dose(Volume(stack.on_grid(values, 0), stack.grid), text(header, "DoseUnits") or "GY", header)


def _stack_of(path: Path, header: Dataset) -> tuple[Stack, np.ndarray]:
    """The planes in rising order, and the frame that each one is."""
    offsets = numbers(header, "GridFrameOffsetVector")
    if len(offsets) < 2 or not header.get("Rows"):
        raise InputError(f"{path}: it holds no 3-D dose grid")
    if len(np.unique(offsets)) != len(offsets) or len(offsets) != number(header, "NumberOfFrames", 1):
        raise InputError(f"{path}: its frame offsets do not give each frame a position of its own")
    axes, origin = slice_axes(numbers(header, "ImageOrientationPatient")), numbers(header, "ImagePositionPatient")
    if abs(offsets[0]) > 1e-3 and abs(offsets[0] - origin[2]) < 0.01 and abs(axes[2, 2]) > 0.9999:
        offsets = (offsets - origin[2]) * axes[2, 2]  # They are the patient's z, whichever way the normal points.
    elif abs(offsets[0]) > 1e-3:
        raise InputError(f"{path}: its frame offsets start neither at zero nor at the first frame's position")
    order, pixel = np.argsort(offsets), numbers(header, "PixelSpacing")[[1, 0]]
    if pixel.min() <= 0:
        raise InputError(f"{path}: its pixel size is not positive")
    return Stack(origin + np.outer(offsets[order], axes[:, 2]), axes, pixel, header.Columns, header.Rows), order


def dose_grid(fixed: Grid, spacing_mm: ArrayLike) -> Grid:
    """A grid along the patient's axes that covers an image. Planning systems take no oblique dose."""
    return Grid.around(fixed.corners_mm(), spacing_mm)


def write_dose(path: Path | str, volume: Volume, fixed: Series, source: Dose | None = None) -> None:
    """A dose in the fixed image's frame, labelled as deformed. Its units, type and plan are those of `source`."""
    values, grid, header = np.nan_to_num(volume.values), volume.grid, source.header if source else Dataset()
    dose_type = text(header, "DoseType") or "PHYSICAL"
    if dose_type != "ERROR" and values.min() < -1e-3 * abs(values).max():
        dose_type = "ERROR"  # The only type that may be negative: a difference of two doses.
    signed = dose_type == "ERROR"
    (scale,) = decimals(float(abs(values).max()) / (32000 if signed else 65000) or 1)
    stored = np.round(values / float(scale)).clip(None if signed else 0, 65535).astype("<i2" if signed else "<u2")
    plans = copy.deepcopy(items(header, "ReferencedRTPlanSequence"))
    with new_object(path, RTDoseStorage, "RTDOSE", "Deformed dose, not recalculated", fixed) as dataset:
        step_mm = grid.spacing_mm[2] * np.sign(np.linalg.det(grid.direction))
        dataset.update(
            item(
                **plane_of(grid),
                **pixels_of(stored),
                OperatorsName="",
                ContentDate=dataset.SeriesDate,
                ContentTime=dataset.SeriesTime,
                NumberOfFrames=grid.size[2],
                FrameIncrementPointer=Tag("GridFrameOffsetVector"),
                GridFrameOffsetVector=decimals(step_mm * np.arange(grid.size[2])),
                DoseGridScaling=scale,
                DoseUnits=source.units if source else "GY",
                DoseType=dose_type,
                DoseComment=f"Deformed by {PRODUCT}, not recalculated",
                SpatialTransformOfDose="NON_RIGID",
                ReferencedSpatialRegistrationSequence=[],
                DoseSummationType=text(header, "DoseSummationType") or "PLAN",
                # The standard demands a plan, so a dose that came without one names a plan that does not exist.
                ReferencedRTPlanSequence=plans
                or [item(ReferencedSOPClassUID=RTPlanStorage, ReferencedSOPInstanceUID=new_uid())],
            )
        )
