"""DICOM files as pydicom datasets, and their values as plain text and numbers."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from pydicom import Dataset, dcmread
from pydicom.dataelem import RawDataElement
from pydicom.dataset import FileMetaDataset
from pydicom.filereader import read_partial
from pydicom.multival import MultiValue
from pydicom.uid import ExplicitVRLittleEndian, ImplicitVRLittleEndian

from adaptreg.errors import InputError
from adaptreg.files.dicom.library import silence_warnings

_ROI_CONTOUR_SEQUENCE = 0x30060039
_PIXEL_GROUP = 0x7FE0
_UNDEFINED_LENGTH = 0xFFFFFFFF


@contextmanager
def reading(path: Path | str) -> Iterator[None]:
    """Turn whatever a damaged file raises into one refusal. pydicom parses a value only when it is used."""
    silence_warnings()
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        cause = getattr(error, "strerror", None) or "the DICOM data are damaged or cut short"
        raise InputError(f"{path}: {cause}") from error


def starts_as_dicom(path: Path) -> bool:
    """By the marker after the preamble or, in files without one, by the first element's group."""
    if not path.is_file():
        return False
    with reading(path), path.open("rb") as file:
        start = file.read(132)
    return start[128:] == b"DICM" or (len(start) == 132 and start[:2] in (b"\2\0", b"\10\0") and start[3] == 0)


def read_header(path: Path) -> Dataset:
    """All that comes before the pixels or the contours."""
    with reading(path), path.open("rb") as file:
        return read_partial(
            file, lambda tag, *_: tag >> 16 >= _PIXEL_GROUP or int(tag) == _ROI_CONTOUR_SEQUENCE, force=True
        )


def read_whole(path: Path) -> Dataset:
    with reading(path):
        dataset = dcmread(path, force=True)
        last = dataset.get_item(max(dataset.keys()))
        if isinstance(last, RawDataElement) and len(last.value or b"") < last.length != _UNDEFINED_LENGTH:
            raise InputError(f"{path}: the file is cut short")
        if "TransferSyntaxUID" not in dataset.file_meta:
            dataset.file_meta = FileMetaDataset()
            implicit = getattr(last, "is_implicit_VR", True)
            dataset.file_meta.TransferSyntaxUID = ImplicitVRLittleEndian if implicit else ExplicitVRLittleEndian
        return dataset


def text(dataset: Dataset, keyword: str) -> str:
    """Empty where the element is absent."""
    value = dataset.get(keyword)
    if isinstance(value, MultiValue):
        return "\\".join(map(str, value))
    return "" if value is None else str(value).strip(" \0")


def numbers(dataset: Dataset, keyword: str) -> np.ndarray:
    """A decimal string's values, straight from its bytes: pydicom makes an object of each, which is far slower."""
    value = dataset.get_item(keyword).value if keyword in dataset else None
    if isinstance(value, bytes):
        value = value.strip(b" \0")
        value = value.split(b"\\") if value else None
    found = np.array([] if value is None or value == "" else value, dtype=np.float64, ndmin=1)
    if not np.isfinite(found).all():
        raise ValueError(f"{keyword} is not finite")
    return found


def number(dataset: Dataset, keyword: str, default: float) -> float:
    found = numbers(dataset, keyword)
    return float(found[0]) if len(found) else default


def items(dataset: Dataset, *keywords: str) -> list[Dataset]:
    """The items at the end of a chain of nested sequences."""
    found = [dataset]
    for keyword in keywords:
        found = [item for parent in found for item in parent.get(keyword) or ()]
    return found
