"""Whether two DICOM objects are of one patient, and lie in one frame of reference."""

from __future__ import annotations

from pathlib import Path

from pydicom import Dataset

from adaptreg.errors import InputError
from adaptreg.files.dicom.folder import frames_of_reference
from adaptreg.files.dicom.reading import text
from adaptreg.files.dicom.series import Series, date_of, patient_name_of


def compare_patients(fixed: Series, moving: Series, different_patients: bool = False) -> list[str]:
    """Refuses two patient IDs. Returns remarks for the report: real exports of one patient differ in the rest."""
    return compare_with(moving.path, moving.header, "moving image", fixed, "fixed image", different_patients)


def check_two_scans(fixed: Series, moving: Series) -> None:
    """A daily export often holds the planning CT too, and its structure set then picks that for both images."""
    if fixed.series_uid == moving.series_uid and fixed.grid.same_as(moving.grid):
        for series in (fixed, moving):
            if series.other_choices:
                cause = "the series that its structure set names would be both the fixed and the moving image"
                raise InputError(f"{series.path}: {cause}; {series.other_choices}")


def compare_with(
    path: Path, header: Dataset, what: str, series: Series, series_is: str, different_patients: bool = False
) -> list[str]:
    remarks = []
    patient_id = text(header, "PatientID")
    if not (patient_id and series.patient_id):
        remarks.append(f"A patient ID is missing, so the {what} and the {series_is} may be of different patients.")
    elif patient_id != series.patient_id:
        if not different_patients:
            raise InputError(
                f"{path}: its patient ID is not that of {series.path}; if that is meant, give --different-patients"
            )
        remarks.append(f"The {what} has the patient ID {patient_id}, and the {series_is} {series.patient_id}.")
    for label, one, other in (
        ("patient's name", patient_name_of(header), series.patient_name),
        ("birth date", date_of(header, "PatientBirthDate"), series.birth_date),
    ):
        if one and other and one.casefold() != other.casefold():
            remarks.append(f"The {what} gives the {label} as {one}, and the {series_is} as {other}.")
    return remarks


def check_belongs(path: Path, header: Dataset, what: str, series: Series, different_patients: bool) -> list[str]:
    """Refuses a structure set or a dose that was not made on this image. Returns remarks for the report."""
    frames = frames_of_reference(header)
    if frames and series.frame_uid and frames != {series.frame_uid}:
        some = "part of " if series.frame_uid in frames else ""
        raise InputError(f"{path}: {some}this {what} is in another frame of reference than the image {series.path}")
    remarks = compare_with(path, header, what, series, "image", different_patients)
    if not (frames and series.frame_uid):
        remarks.append(f"A frame of reference is missing, so the {what} was taken to lie on the image unchecked.")
    return remarks
