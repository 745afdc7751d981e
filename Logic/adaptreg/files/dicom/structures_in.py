"""Reading an RT Structure Set."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from pydicom import Dataset

from adaptreg.errors import InputError
from adaptreg.files.dicom.folder import file_of, referenced_series
from adaptreg.files.dicom.identity import check_belongs
from adaptreg.files.dicom.reading import items, number, numbers, read_whole, reading, text
from adaptreg.files.dicom.series import Series
from adaptreg.files.dicom.slabs import on_own_planes, on_slices, usual_step_mm
from adaptreg.files.dicom.stack import Stack
from adaptreg.geometry.grid import Grid
from adaptreg.geometry.structure import Colour, Structure

_DEFAULT_COLOUR = (1.0, 0.6, 0.0)


@dataclass
class _Roi:
    name: str
    kind: str = ""
    colour: Colour = _DEFAULT_COLOUR
    closed: list[np.ndarray] = field(default_factory=list)
    lines: list[np.ndarray] = field(default_factory=list)
    points: list[np.ndarray] = field(default_factory=list)


def read_structure_set(
    path: Path | str,
    series: Series | None = None,
    *,
    grid: Grid | None = None,
    notes: list[str] | None = None,
    different_patients: bool = False,
) -> list[Structure]:
    """Every ROI, in the file's order. `path` is the file, or a folder with one that belongs to the series.

    Contours on the slices of `series` (or of `grid`, for an image that is not DICOM) give boxes of its grid.
    Others get a grid of their own. Remarks for the report are added to `notes`.
    """
    path = file_of(path, "RTSTRUCT", series)
    notes = [] if notes is None else notes
    dataset = read_whole(path)
    with reading(path):
        if series is not None:
            notes += check_belongs(path, dataset, "structure set", series, different_patients)
            if (named := referenced_series(dataset)) and series.series_uid not in named:
                notes.append("The structure set was drawn on another series in the same frame of reference.")
        rois = _rois_of(path, dataset)
    stack = series.stack if series else Stack.of_grid(grid) if grid else None
    volumes = [on_slices(path, roi.closed, stack) if stack and roi.closed else None for roi in rois]
    if stray := [n for n, roi in enumerate(rois) if roi.closed and volumes[n] is None]:
        step_mm = usual_step_mm([roi.closed for roi in rois], np.median(np.diff(stack.heights_mm)) if stack else 2.0)
        for n in stray:
            volumes[n] = on_own_planes(path, rois[n].name, rois[n].closed, stack, step_mm)
        if series is not None:
            names = ", ".join(rois[n].name for n in stray)
            notes.append(f"Not drawn slice by slice on the image, and so filled between their own planes: {names}.")
    return [
        Structure(r.name, r.colour, volume, r.kind, points_mm=np.reshape(r.points, (-1, 3)), lines_mm=tuple(r.lines))
        for r, volume in zip(rois, volumes, strict=True)
    ]


def _rois_of(path: Path, dataset: Dataset) -> list[_Roi]:
    """The three sequences that describe the ROIs are joined by number: their orders differ."""
    if "ROIContourSequence" not in dataset and "RTROIObservationsSequence" not in dataset:
        raise InputError(f"{path}: the structure set holds no ROIs, or is cut short")
    rois: dict[int, _Roi] = {}
    for item in items(dataset, "StructureSetROISequence"):
        if (key := int(item.ROINumber)) in rois:
            raise InputError(f"{path}: two ROIs have the number {key}, so their contours cannot be told apart")
        rois[key] = _Roi(text(item, "ROIName") or f"ROI {key}")
    observed = defaultdict(list)
    for item in items(dataset, "RTROIObservationsSequence"):
        observed[number(item, "ReferencedROINumber", -1)].append(text(item, "RTROIInterpretedType"))
    for item in items(dataset, "ROIContourSequence"):
        key = int(item.ReferencedROINumber)
        if key in rois or item.get("ContourSequence"):
            _add_contours(rois.setdefault(key, _Roi(f"ROI {key}")), item)
    for key, roi in rois.items():
        roi.kind = next(filter(None, observed[key]), "")
    return list(rois.values())


def _add_contours(roi: _Roi, item: Dataset) -> None:
    if len(colour := numbers(item, "ROIDisplayColor")) == 3:
        roi.colour = tuple((colour / 255).clip(0, 1).tolist())
    seen = set()
    for contour in items(item, "ContourSequence"):
        points, kind = numbers(contour, "ContourData").reshape(-1, 3), text(contour, "ContourGeometricType")
        # By the even-odd rule a contour that was exported twice would erase itself.
        if not len(points) or (kind == "CLOSED_PLANAR" and points.tobytes() in seen):
            continue
        seen.add(points.tobytes())
        if kind == "POINT":
            roi.points += list(points)
        else:
            (roi.lines if kind.startswith("OPEN") else roi.closed).append(points)
