"""Scans, from a file or from DICOM."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import SimpleITK as sitk

from adaptreg.errors import InputError
from adaptreg.files import nifti, volumes
from adaptreg.files.itk import grid_of
from adaptreg.files.text import existing
from adaptreg.geometry.grid import Grid
from adaptreg.geometry.itk import to_itk
from adaptreg.geometry.volume import Volume

if TYPE_CHECKING:
    from adaptreg.files.dicom.series import Series

MIN_SLICES = 4
EXTENT_LIMITS_MM = (10.0, 3000.0)


@dataclass(frozen=True, eq=False)
class ImageHeader:
    """Where an image lies and whose it is, without its voxels."""

    path: Path
    grid: Grid
    dicom: Series | None = None


@dataclass(frozen=True, eq=False)
class LoadedImage:
    volume: Volume
    dicom: Series | None = None


def holds_dicom(path: Path) -> bool:
    """pydicom is slow to import, so it is not asked about a file whose name says what it is."""
    if existing(path).is_file() and path.name.lower().endswith(volumes.SUFFIXES):
        return False
    from adaptreg.files.dicom.folder import is_dicom

    return is_dicom(path)


def open_image(
    path: Path | str, series: str | None = None, contours: Path | None = None, option: str = "--series"
) -> ImageHeader:
    """Of several series in a folder, takes the one that `series` or the structure set at `contours` names."""
    path = Path(path)
    if not holds_dicom(path):
        return ImageHeader(path, grid_of(volumes.read_header(path)))
    from adaptreg.files.dicom.series import read_series_header

    found = read_series_header(path, series, contours if contours and holds_dicom(contours) else None, option)
    return ImageHeader(path, found.grid, found)


def load_scan(header: ImageHeader) -> Volume:
    """The voxels of an image that is fit to register."""
    path, grid = header.path, header.grid
    if (slices := min(grid.size)) < MIN_SLICES:
        raise InputError(f"{path}: {'a 2-D image' if slices == 1 else f'only {slices} slices'}; expected a 3-D volume")
    if not EXTENT_LIMITS_MM[0] <= grid.extent_mm.max() <= EXTENT_LIMITS_MM[1]:
        raise InputError(f"{path}: {grid.extent_mm.max():g} mm across is not a patient's size; check its voxel size")
    volume = header.dicom.volume if header.dicom else volumes.read_volume(path)
    if _is_constant(volume.values):
        raise InputError(f"{path}: a constant image, with nothing in it to register")
    return volume


def read_image(path: Path | str, series: str | None = None) -> LoadedImage:
    header = open_image(path, series)
    return LoadedImage(load_scan(header), header.dicom)


def write_image(path: Path | str, volume: Volume) -> None:
    path = Path(path)
    try:
        if path.name.endswith(nifti.SUFFIXES):
            nifti.write(path, to_itk(volume))
        else:
            sitk.WriteImage(to_itk(volume), str(path))
    except RuntimeError as error:
        raise OSError(f"{path.name} could not be written") from error


def _is_constant(values: np.ndarray) -> bool:
    seen: set[float] = set()
    for plane in values:
        if len(finite := plane[np.isfinite(plane)]):
            seen |= {finite.min(), finite.max()}
        if len(seen) > 1:
            return False
    return True
