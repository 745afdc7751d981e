"""Transforms in ITK's files, which Slicer reads too."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import SimpleITK as sitk
import torch

from adaptreg.errors import InputError
from adaptreg.files.itk import grid_of
from adaptreg.files.text import existing
from adaptreg.geometry.itk import to_itk
from adaptreg.geometry.spline import Spline
from adaptreg.geometry.transform import Transform
from adaptreg.geometry.volume import Volume

_HDF5_OVERHEAD_BYTES = 1 << 16


def write_transform(path: Path | str, transform: Transform) -> None:
    written = sitk.AffineTransform(transform.linear[:3, :3].ravel().tolist(), transform.linear[:3, 3].tolist())
    if spline := transform.spline:
        images = [to_itk(Volume(part, spline.grid)) for part in spline.coefficients_mm.cpu().double().numpy()]
        written = sitk.CompositeTransform([written, sitk.BSplineTransform(images, 3)])
    try:
        # HDF5 crashes the process when the disk fills up, so Python tries the room first.
        Path(path).write_bytes(bytes(_HDF5_OVERHEAD_BYTES + (2 * spline.coefficients_mm.nbytes if spline else 0)))
        sitk.WriteTransform(written, str(path))
    except RuntimeError as error:
        raise OSError(f"{Path(path).name} could not be written") from error


def read_transform(path: Path | str) -> Transform:
    """Any linear transform, or a cubic B-spline followed by linear ones, which is what `write_transform` writes."""
    if existing(path).is_dir():
        raise InputError(f"{path}: a folder; expected a file, such as the transform.h5 of a result")
    try:
        whole = sitk.CompositeTransform(sitk.ReadTransform(str(path)))
    except RuntimeError:
        raise InputError(f"{path}: not an ITK transform file, or damaged") from None
    whole.FlattenTransform()
    parts = [whole.GetNthTransform(n) for n in range(whole.GetNumberOfTransforms())]
    # ITK applies the last part first.
    spline = _spline(parts.pop()) if parts and _is_cubic_spline(parts[-1]) else None
    if whole.GetDimension() != 3 or not all(part.IsLinear() for part in parts):
        raise InputError(f"{path}: expected a linear 3-D transform, or a transform.h5 that adaptreg wrote")
    linear = np.eye(4)
    for part in parts:
        origin, *tips = np.array([part.TransformPoint(point) for point in np.eye(4, 3, -1).tolist()])
        linear = linear @ np.vstack([np.column_stack([*(tips - origin), origin]), [0, 0, 0, 1]])
    if not np.isfinite(linear).all() or (spline and not spline.coefficients_mm.isfinite().all()):
        raise InputError(f"{path}: the transform is damaged: some of its values are not numbers")
    if np.linalg.det(linear) < 1e-6:
        raise InputError(f"{path}: the transform mirrors or flattens the image")
    return Transform(linear, spline)


def _is_cubic_spline(transform: sitk.Transform) -> bool:
    return isinstance(transform, sitk.BSplineTransform) and transform.GetDimension() == transform.GetOrder() == 3


def _spline(transform: sitk.BSplineTransform) -> Spline:
    images = transform.GetCoefficientImages()
    coefficients = np.stack([sitk.GetArrayViewFromImage(image) for image in images]).astype(np.float32)
    return Spline(torch.from_numpy(coefficients), grid_of(images[0]))
