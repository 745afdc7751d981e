"""pydicom, made to behave alike in its versions 2 and 3."""

from __future__ import annotations

import warnings
from pathlib import Path

import pydicom
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.uid import UID


def silence_warnings() -> None:
    """They quote the values that they object to, which may name the patient. Not scoped, as writers use threads."""
    warnings.filterwarnings("ignore", module=r"pydicom\b")


def save(path: Path, dataset: Dataset, syntax: UID) -> None:
    """With a preamble and file meta information."""
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = syntax
    try:
        if pydicom.__version__.startswith("2."):
            dataset.is_little_endian, dataset.is_implicit_VR = True, syntax.is_implicit_VR
            pydicom.dcmwrite(path, dataset, write_like_original=False)
        else:
            pydicom.dcmwrite(path, dataset, enforce_file_format=True)
    except OSError as error:
        # pydicom raises a full disk's error anew for each sequence that it is in, without the error's number.
        while error.errno is None and isinstance(error.__cause__, OSError):
            error = error.__cause__
        raise error from None
