"""Writing the warped image as a CT or MR series."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
from pydicom import Dataset
from pydicom.uid import CTImageStorage, MRImageStorage

from adaptreg.errors import InputError
from adaptreg.files.dicom.reading import text
from adaptreg.files.dicom.series import Series
from adaptreg.files.dicom.writing import PRODUCT, decimals, item, new_object, new_uid, pixels_of, plane_of
from adaptreg.geometry.volume import Volume

_CLASSES = {"CT": CTImageStorage, "MR": MRImageStorage}
_BELOW_ANY_MR = -500


def write_series(
    folder: Path | str, volume: Volume, fixed: Series, moving: Series | None = None, *, modality: str | None = None
) -> None:
    """One file a slice, in the fixed image's study and frame. An image of unknown kind is a CT if it has air's HU."""
    modality = modality or (moving and moving.modality) or ("CT" if np.nanmin(volume.values) < _BELOW_ANY_MR else "MR")
    if modality not in _CLASSES:
        raise InputError(f"only a CT or an MR can be written as a DICOM series, and the moving image is {modality}")
    values = np.nan_to_num(volume.values)
    peak = max(-float(values.min()), float(values.max()))
    whole_numbers_do = peak < 2**15 - 1 and (modality == "CT" or values.dtype.kind in "iu" or peak > 1000 or not peak)
    (slope,) = decimals(1 if whole_numbers_do else peak / 32000)
    shared = _acquisition(modality, moving.header if moving else Dataset())
    if modality == "CT" or not whole_numbers_do:
        shared |= {"RescaleSlope": slope, "RescaleIntercept": 0, "RescaleType": "HU" if modality == "CT" else "US"}
    shared |= {
        "SeriesInstanceUID": new_uid(),
        "DerivationDescription": f"Deformed onto another image by {PRODUCT}",
        "PatientPosition": text(fixed.header, "PatientPosition"),
        "Laterality": text(fixed.header, "Laterality"),
    }
    Path(folder).mkdir(parents=True, exist_ok=True)
    for k, plane in enumerate(values):
        path = Path(folder) / f"{modality}{k + 1:04d}.dcm"
        with new_object(path, _CLASSES[modality], modality, f"Deformed {modality}, not acquired", fixed) as dataset:
            shared.setdefault("SeriesDate", dataset.SeriesDate)
            shared.setdefault("SeriesTime", dataset.SeriesTime)
            stored = np.round(plane / float(slope)).astype("<i2")
            dataset.update(item(InstanceNumber=k + 1, **shared, **plane_of(volume.grid, k), **pixels_of(stored)))


def _acquisition(modality: str, source: Dataset) -> dict[str, Any]:
    if modality == "CT":
        return {"ImageType": ["DERIVED", "SECONDARY", "AXIAL"], "KVP": text(source, "KVP"), "AcquisitionNumber": ""}
    unknown = ("ScanOptions", "MRAcquisitionType", "RepetitionTime", "EchoTime", "EchoTrainLength")
    known = {"ImageType": ["DERIVED", "SECONDARY", "OTHER"], "ScanningSequence": "RM", "SequenceVariant": "NONE"}
    return dict.fromkeys(unknown, "") | known
