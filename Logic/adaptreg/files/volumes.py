"""Volumes in the file formats that ITK reads."""

from __future__ import annotations

import math
import re
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from adaptreg.errors import InputError
from adaptreg.files import nifti
from adaptreg.files.itk import grid_of, locale_kept
from adaptreg.files.limits import check_size
from adaptreg.files.packed import unpacked
from adaptreg.files.text import existing
from adaptreg.geometry.volume import Volume

SUFFIXES = (*nifti.SUFFIXES, ".nrrd", ".nhdr", ".mha", ".mhd", ".hdr")
_GIPL_HEADER_BYTES = 256


def read_header(path: Path) -> sitk.ImageFileReader:
    """Refuses, before any voxel is read, what is not one three-dimensional image of a size that can be held."""
    if existing(path).is_dir():
        raise InputError(f"{path}: the folder holds no DICOM images")
    header = sitk.ImageFileReader()
    header.SetFileName(str(path))
    try:
        with locale_kept():
            header.ReadImageInformation()
    except RuntimeError as error:
        cause = "its axes are not perpendicular" if "orthonormal" in str(error) else "not an image file, or damaged"
        raise InputError(f"{path}: {cause}") from None
    size = header.GetSize()
    if len(size) < 3:
        raise InputError(f"{path}: a 2-D image; expected a 3-D volume")
    if path.suffix.lower() in (".tif", ".tiff"):
        raise InputError(f"{path}: a TIFF stack has no slice spacing or position; save it as NIfTI or NRRD")
    if (frames := math.prod(size[3:])) > 1:
        raise InputError(f"{path}: a time series of {frames} volumes; expected one 3-D volume")
    check_size(path, size)
    grid = grid_of(header)
    if not (np.isfinite(grid.index_to_mm).all() and (grid.spacing_mm > 0).all()):
        raise InputError(f"{path}: its voxel size or position is not valid")
    if not np.allclose(grid.direction.T @ grid.direction, np.eye(3), atol=1e-3):
        raise InputError(f"{path}: its axes are not perpendicular; resample it, or give the DICOM series")
    return header


def read_pixels(path: Path, header: sitk.ImageFileReader) -> sitk.Image:
    try:
        with locale_kept():
            return header.Execute()
    except RuntimeError as error:
        if "allocate" in str(error):
            raise MemoryError from None
        raise InputError(f"{path}: the file is cut short or damaged") from None


def read_volume(path: Path | str) -> Volume:
    """With one real value a voxel."""
    path = Path(path)
    header = read_header(path)
    if "complex" in sitk.GetPixelIDValueAsString(header.GetPixelID()):
        raise InputError(f"{path}: complex values; expected a magnitude image")
    if (count := header.GetNumberOfComponents()) > 1:
        raise InputError(f"{path}: {count} values a voxel, as in a colour image or a time series; expected one")
    grid = grid_of(header)
    if path.name.lower().endswith(nifti.SUFFIXES + nifti.PAIR_SUFFIXES):
        return Volume(nifti.read_voxels(path, header), grid)
    values = sitk.GetArrayFromImage(read_pixels(path, header)).reshape(grid.shape)
    if path.name.lower().endswith((".gipl", ".gipl.gz", ".vtk")) and _stored_bytes(path) < values.nbytes:
        raise InputError(f"{path}: the file is cut short or damaged")
    return Volume(values, grid)


def _stored_bytes(path: Path) -> float:
    """After the header of a GIPL or VTK file. ITK fills in what those lack with whatever is in memory."""
    size = sum(map(len, unpacked(path)))
    if path.suffix.lower() != ".vtk":
        return size - _GIPL_HEADER_BYTES
    header = re.match(rb"(?s).*?\nBINARY\s.*?\n(LOOKUP_TABLE|COLOR_SCALARS).*?\n", next(unpacked(path))[:1024])
    return size - header.end() if header else math.inf
