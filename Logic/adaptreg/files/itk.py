"""SimpleITK's images as our grids and volumes."""

from __future__ import annotations

import contextlib
import locale
import sys
from collections.abc import Iterator

import numpy as np
import SimpleITK as sitk

from adaptreg.geometry.grid import Grid
from adaptreg.geometry.volume import Volume

if sys.platform == "win32":
    # ITK hands paths to the C library as UTF-8, which Windows would otherwise read in its legacy code page.
    locale.setlocale(locale.LC_CTYPE, ".UTF8")


@contextlib.contextmanager
def locale_kept() -> Iterator[None]:
    """ITK's reader of VTK files leaves the whole process in the C locale, where text is ASCII."""
    before = locale.setlocale(locale.LC_ALL)
    try:
        yield
    finally:
        if locale.setlocale(locale.LC_ALL) != before:
            locale.setlocale(locale.LC_ALL, before)


def grid_of(image: sitk.Image | sitk.ImageFileReader) -> Grid:
    """Of the first three axes."""
    direction = np.reshape(image.GetDirection(), (image.GetDimension(), -1))[:3, :3]
    return Grid(image.GetSize()[:3], image.GetSpacing()[:3], image.GetOrigin()[:3], direction)


def from_itk(image: sitk.Image) -> Volume:
    return Volume(sitk.GetArrayFromImage(image), grid_of(image))
