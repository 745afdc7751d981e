"""Contours and dose, in whichever form they come."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from adaptreg.errors import InputError
from adaptreg.files import volumes
from adaptreg.files.images import ImageHeader, holds_dicom
from adaptreg.files.label_maps import default_colour, read_label_map
from adaptreg.files.segmentation import is_segmentation, read_segmentation
from adaptreg.geometry.structure import Structure
from adaptreg.geometry.volume import Volume

if TYPE_CHECKING:
    from adaptreg.files.dicom.dose import Dose

_AIR_HU = -900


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
    else:
        structures = _read_mask_folder(path) if path.is_dir() else _read_file(path)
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
        if is_segmentation(volumes.read_header(path)) or (volume.values <= _AIR_HU).any():
            raise InputError(f"{path}: a segmentation or a CT, by the look of it; expected a dose")
        if not (volume.values > 0).any():
            raise InputError(f"{path}: holds no dose above zero")
        dose = LoadedDose(Volume(volume.values.astype(np.float32, copy=False), volume.grid))
    if planned_on and not _touches(planned_on, dose.volume.grid.corners_mm()):
        raise InputError(f"{path}: the dose lies outside {planned_on.path}; was it planned on another image?")
    return dose


def _read_file(path: Path) -> list[Structure]:
    header = volumes.read_header(path)
    return read_segmentation(path, header) if is_segmentation(header) else read_label_map(path)


def _read_mask_folder(folder: Path) -> list[Structure]:
    """A mask is named after its file. A file with several values gives a structure for each."""
    structures: list[Structure] = []
    for path in sorted(folder.iterdir()):
        suffix = next((s for s in volumes.SUFFIXES if path.name.lower().endswith(s)), None)
        if suffix is None or path.name.startswith("."):
            continue
        name = path.name[: -len(suffix)]
        found = _read_file(path) or [Structure(name, default_colour(len(structures) + 1), None)]
        for structure in found:
            if structure.label:
                full_name = f"{name} {structure.label}" if len(found) > 1 else name
                structure = replace(structure, name=full_name, colour=default_colour(len(structures) + 1), label=None)
            structures.append(structure)
    return structures


def _touches(image: ImageHeader, corners_mm: np.ndarray) -> bool:
    indices = image.grid.to_index(corners_mm) + 0.5
    return bool((indices.max(0) > 0).all() and (indices.min(0) < image.grid.size).all())
