"""The voxels of NIfTI files. ITK's reader is silent about a file cut short, and turns NaN into 0, which is water."""

from __future__ import annotations

import zlib
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from adaptreg.errors import InputError
from adaptreg.files.packed import unpacked

SUFFIXES = (".nii", ".nii.gz")
PAIR_SUFFIXES = (".hdr", ".img", ".hdr.gz", ".img.gz")
_HEADER_BYTES = 348
_CHUNK_BYTES = 1 << 22
_TYPES = {2: "u1", 4: "i2", 8: "i4", 16: "f4", 64: "f8", 256: "i1", 512: "u2", 768: "u4", 1024: "i8", 1280: "u8"}


def read_voxels(path: Path, header: sitk.ImageFileReader) -> np.ndarray:
    """Of a NIfTI-1 or Analyze image with one value a voxel, scaled by its slope and intercept."""
    values = np.empty(header.GetSize()[2::-1], _TYPES[int(header.GetMetaData("datatype"))])
    memory = values.reshape(-1).view(np.uint8)
    raw = next(unpacked(_partner(path, ".hdr")))
    order = "<" if int.from_bytes(raw[:4], "little") == _HEADER_BYTES else ">"
    offset, slope, intercept = np.nan_to_num(np.frombuffer(raw, f"{order}f4", 3, 108))
    at = -max(int(offset), _HEADER_BYTES + 4 if path.name.lower().endswith(SUFFIXES) else 0)
    for chunk in unpacked(_partner(path, ".img")):
        part = np.frombuffer(chunk, np.uint8)[max(-at, 0) : max(len(memory) - at, 0)]
        memory[max(at, 0) :][: len(part)] = part
        at += len(chunk)
    if at < len(memory):
        raise InputError(f"{path}: the file is cut short or damaged")
    values = values.view(order + values.dtype.str[1:]).astype(values.dtype, copy=False)
    is_scaled = raw[344:347] in (b"n+1", b"ni1") and slope != 0 and (slope, intercept) != (1, 0)
    return values.astype(np.float32) * slope + intercept if is_scaled else values


def _partner(path: Path, suffix: str) -> Path:
    """The .hdr or the .img of a pair. A single file is both."""
    if path.name.lower().endswith((*SUFFIXES, suffix, f"{suffix}.gz")):
        return path
    plain = path.with_suffix("") if path.suffix.lower() == ".gz" else path
    for ending in (suffix, f"{suffix}.gz", suffix.upper()):
        if (found := plain.with_suffix(ending)).is_file():
            return found
    raise InputError(f"{path}: its {suffix} file is missing")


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
