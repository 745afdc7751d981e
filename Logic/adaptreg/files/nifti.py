"""The voxels of NIfTI files. ITK's reader is silent about a file cut short, and turns NaN into 0, which is water."""

from __future__ import annotations

import gzip
import zlib
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from adaptreg.errors import InputError

SUFFIXES = (".nii", ".nii.gz")
_HEADER_BYTES = 348
_CHUNK_BYTES = 1 << 22
_TYPES = {2: "u1", 4: "i2", 8: "i4", 16: "f4", 64: "f8", 256: "i1", 512: "u2", 768: "u4", 1024: "i8", 1280: "u8"}


def read_voxels(path: Path, header: sitk.ImageFileReader) -> np.ndarray:
    """Of a single-file NIfTI-1 image with one value a voxel, scaled by its slope and intercept."""
    values = np.empty(header.GetSize()[2::-1], _TYPES[int(header.GetMetaData("datatype"))])
    memory = values.reshape(-1).view(np.uint8).data
    try:
        # By content, as ITK does: some browsers unpack a download and keep its name.
        with path.open("rb") as stored:
            file = gzip.GzipFile(fileobj=stored) if stored.peek(2).startswith(b"\x1f\x8b") else stored
            raw = file.read(_HEADER_BYTES)
            order = "<" if int.from_bytes(raw[:4], "little") == _HEADER_BYTES else ">"
            offset, slope, intercept = np.nan_to_num(np.frombuffer(raw, f"{order}f4", 3, 108))
            file.seek(max(int(offset), _HEADER_BYTES + 4))
            read = sum(file.readinto(memory[at : at + _CHUNK_BYTES]) for at in range(0, len(memory), _CHUNK_BYTES))
            file.read(1)  # Reaching the end is what checks gzip's checksum.
    except (EOFError, gzip.BadGzipFile, zlib.error):
        read = 0
    if read < len(memory):
        raise InputError(f"{path}: the file is cut short or damaged")
    values = values.view(order + values.dtype.str[1:]).astype(values.dtype, copy=False)
    return values if slope == 0 or (slope, intercept) == (1, 0) else values.astype(np.float32) * slope + intercept


def write(path: Path, image: sitk.Image) -> None:
    """Compressed here, because ITK's NIfTI writer has only one, slow, level."""
    plain = path.with_name(f".{path.stem}") if path.suffix == ".gz" else path
    sitk.WriteImage(image, str(plain))
    if plain.stat().st_size < _HEADER_BYTES + sitk.GetArrayViewFromImage(image).nbytes:
        raise OSError(f"{path.name} was written only in part")
    if plain != path:
        packer = zlib.compressobj(1, wbits=31, strategy=zlib.Z_RLE)
        with plain.open("rb") as source, path.open("wb") as target:
            while chunk := source.read(_CHUNK_BYTES):
                target.write(packer.compress(chunk))
            target.write(packer.flush())
        plain.unlink()
