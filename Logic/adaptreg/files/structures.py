"""Contours and dose, in whichever form they come."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from adaptreg.errors import InputError
from adaptreg.files import volumes
from adaptreg.files.images import ImageHeader, holds_dicom
from adaptreg.files.label_maps import read_label_map, read_mask_folder
from adaptreg.files.segmentation import is_segmentation, read_segmentation
from adaptreg.geometry.structure import Structure
from adaptreg.geometry.volume import Volume

if TYPE_CHECKING:
    from adaptreg.files.dicom.dose import Dose


@dataclass(frozen=True, eq=False)
class LoadedDose:
    volume: Volume
    dicom: Dose | None = None


def read_structures(
    path: Path | str,
    drawn_on: ImageHeader | None = None,
    notes: list[str] | None = None,
    different_patients: bool = False,
) -> list[Structure]:
    """From a label map, a .seg.nrrd, a folder of masks or an RTSTRUCT. Remarks for the report are added to `notes`."""
    path = Path(path)
    if holds_dicom(path):
        from adaptreg.files.dicom.structures_in import read_structure_set

        series, grid = (drawn_on.dicom, drawn_on.grid) if drawn_on else (None, None)
        structures = read_structure_set(path, series, grid=grid, notes=notes, different_patients=different_patients)
    elif path.is_dir():
        structures = read_mask_folder(path)
    elif is_segmentation(header := volumes.read_header(path)):
        structures = read_segmentation(path, header)
    else:
        structures = read_label_map(path)
    if not structures:
        raise InputError(f"{path}: holds no structures")
    boxes = [s.occupancy.grid.corners_mm() for s in structures if s.occupancy]
    if drawn_on and boxes and not any(_touches(drawn_on, corners) for corners in boxes):
        raise InputError(f"{path}: every structure lies outside {drawn_on.path}; were they drawn on another image?")
    return structures


def read_dose(
    path: Path | str,
    planned_on: ImageHeader | None = None,
    notes: list[str] | None = None,
    different_patients: bool = False,
) -> LoadedDose:
    path = Path(path)
    if holds_dicom(path):
        from adaptreg.files.dicom import dose as rtdose

        series = planned_on.dicom if planned_on else None
        found = rtdose.read_dose(path, series, notes=notes, different_patients=different_patients)
        dose = LoadedDose(found.volume, found)
    else:
        volume = volumes.read_volume(path)
        dose = LoadedDose(Volume(volume.values.astype(np.float32, copy=False), volume.grid))
    if planned_on and not _touches(planned_on, dose.volume.grid.corners_mm()):
        raise InputError(f"{path}: the dose lies outside {planned_on.path}; was it planned on another image?")
    return dose


def _touches(image: ImageHeader, corners_mm: np.ndarray) -> bool:
    indices = image.grid.to_index(corners_mm) + 0.5
    return bool((indices.max(0) > 0).all() and (indices.min(0) < image.grid.size).all())
