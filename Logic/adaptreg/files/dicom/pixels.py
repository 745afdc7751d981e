"""Pixel values, compressed or not."""

from __future__ import annotations

import tempfile
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from pydicom import Dataset
from pydicom.uid import MultiFrameGrayscaleWordSecondaryCaptureImageStorage, generate_uid

from adaptreg.errors import InputError
from adaptreg.files.dicom.frames import Frame
from adaptreg.files.dicom.library import save
from adaptreg.files.dicom.reading import read_whole, reading

_LAYOUT = "SamplesPerPixel Rows Columns NumberOfFrames BitsAllocated BitsStored HighBit PixelRepresentation PixelData"


def stored_values(path: Path, dataset: Dataset) -> np.ndarray:
    """[frame, row, column], before any slope and intercept."""
    with reading(path):
        if not any(dataset.get(keyword) for keyword in ("PixelData", "FloatPixelData", "DoubleFloatPixelData")):
            raise InputError(f"{path}: the file holds no pixels, or is cut short")
        compressed = dataset.file_meta.TransferSyntaxUID.is_compressed
        values = _decompressed(path, dataset) if compressed else dataset.pixel_array
        return values.reshape(-1, dataset.Rows, dataset.Columns)


def _decompressed(path: Path, dataset: Dataset) -> np.ndarray:
    """By SimpleITK's GDCM. It gets the pixels alone, or it would apply one frame's slope to all of them."""
    import SimpleITK as sitk

    bare = Dataset({dataset[keyword].tag: dataset[keyword] for keyword in _LAYOUT.split() if keyword in dataset})
    bare.PhotometricInterpretation = "MONOCHROME2"
    bare.SOPClassUID, bare.SOPInstanceUID = MultiFrameGrayscaleWordSecondaryCaptureImageStorage, generate_uid()
    syntax = dataset.file_meta.TransferSyntaxUID
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder) / "pixels.dcm"
        save(copy, bare, syntax)
        try:
            return sitk.GetArrayFromImage(sitk.ReadImage(str(copy), imageIO="GDCMImageIO"))
        except RuntimeError as error:
            raise InputError(f"{path}: its pixels ({syntax.name}) cannot be decoded") from error


def read_frames(frames: Sequence[Frame]) -> np.ndarray:
    """[slice, row, column] in real units: 16-bit integers where those hold them exactly, and floats otherwise."""
    values = np.zeros((len(frames), *frames[0].size[::-1]), np.int16)
    in_file = defaultdict(list)
    for k, frame in enumerate(frames):
        in_file[frame.path].append((k, frame))
    for path, wanted in in_file.items():
        stored = stored_values(path, read_whole(path))
        for k, frame in wanted:
            real = stored[frame.index].astype(np.float32)
            real *= frame.slope
            real += frame.intercept
            whole = stored.dtype.kind in "iu" and frame.slope % 1 == frame.intercept % 1 == 0
            if values.dtype == np.int16 and not (whole and -(2**15) <= real.min() <= real.max() < 2**15):
                values = values.astype(np.float32)
            values[k] = real
    return values
