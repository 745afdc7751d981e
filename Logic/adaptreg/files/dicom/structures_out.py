"""Writing an RT Structure Set."""

from __future__ import annotations

import re
import struct
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from pydicom import Dataset
from pydicom.datadict import tag_for_keyword
from pydicom.tag import ItemTag
from pydicom.uid import RTStructureSetStorage

from adaptreg.files.dicom.frames import Frame
from adaptreg.files.dicom.reading import text
from adaptreg.files.dicom.series import Series
from adaptreg.files.dicom.slicing import contours_on
from adaptreg.files.dicom.writing import PRODUCT, item, new_object, one_line, references_to
from adaptreg.geometry.structure import Structure

_STUDY_CLASS = "1.2.840.10008.3.1.2.3.1"
_HOW_CARRIED = {"deform": "Deformed", "rigid": "Carried rigidly", "rebuild": "Rebuilt from other structures"}


def write_structure_set(
    path: Path | str, structures: Sequence[Structure], fixed: Series, *, label: str = "Propagated"
) -> None:
    """The structures, which lie in the fixed image's frame, as unapproved contours on that image's own slices."""
    with new_object(path, RTStructureSetStorage, "RTSTRUCT", "Propagated contours, not reviewed", fixed) as dataset:
        series = item(SeriesInstanceUID=fixed.series_uid, ContourImageSequence=references_to(fixed.frames))
        study = item(
            ReferencedSOPClassUID=_STUDY_CLASS,
            ReferencedSOPInstanceUID=dataset.StudyInstanceUID,
            RTReferencedSeriesSequence=[series],
        )
        frame_uid = dataset.FrameOfReferenceUID
        dataset.update(
            item(
                OperatorsName="",
                StructureSetLabel=one_line(label, 16),
                StructureSetDate=dataset.SeriesDate,
                StructureSetTime=dataset.SeriesTime,
                ApprovalStatus="UNAPPROVED",
                ReferencedFrameOfReferenceSequence=[
                    item(FrameOfReferenceUID=frame_uid, RTReferencedStudySequence=[study])
                ],
                StructureSetROISequence=[],
                ROIContourSequence=[],
                RTROIObservationsSequence=[],
            )
        )
        slices = [_encoded_reference(frame) for frame in fixed.frames]
        for number, structure in enumerate(structures, 1):
            _add_roi(dataset, number, structure, fixed, slices)


def _add_roi(dataset: Dataset, number: int, structure: Structure, fixed: Series, slices: list[bytes]) -> None:
    closed, beyond = ([], 0.0) if structure.occupancy is None else contours_on(structure.occupancy, fixed.stack)
    description = f"{_HOW_CARRIED.get(structure.rule, 'Carried')} by {PRODUCT}."
    if (lost := max(structure.share_cut_off, beyond if beyond > 0.001 else 0)) > 0:
        share = f"{lost:.0%}" if lost >= 0.01 else "under 1%"
        description = f"CUT OFF: {share} of it lies outside the image. {description}"
    dataset.StructureSetROISequence.append(
        item(
            ROINumber=number,
            ReferencedFrameOfReferenceUID=dataset.FrameOfReferenceUID,
            ROIName=one_line(structure.name),
            ROIDescription=description,
            ROIGenerationAlgorithm="AUTOMATIC",
        )
    )
    dataset.RTROIObservationsSequence.append(
        item(
            ObservationNumber=number,
            ReferencedROINumber=number,
            RTROIInterpretedType=re.sub("[^A-Z0-9_ ]", "_", structure.kind.upper())[:16],
            ROIInterpreter="",
        )
    )
    roi = item(ReferencedROINumber=number, ROIDisplayColor=[round(255 * float(part)) for part in structure.colour])
    contours = [_encoded_contour("CLOSED_PLANAR", points, slices[k]) for k, points in closed]
    contours += [_encoded_contour("POINT", point[None]) for point in structure.points_mm]
    contours += [_encoded_contour("OPEN_NONPLANAR", line) for line in structure.lines_mm]
    if contours:
        # Implicit VR stores no type, so these bytes read back as the sequence that they are. Building it from
        # pydicom's objects, one for each coordinate, would take longer than all the rest of the job.
        roi.add_new("ContourSequence", "OB", b"".join(contours))
    dataset.ROIContourSequence.append(roi)


def _encoded_contour(kind: str, points_mm: np.ndarray, slice_reference: bytes = b"") -> bytes:
    coordinates = b"%.3f\\" * points_mm.size % tuple(points_mm.ravel().tolist())
    return _encoded_item(
        ContourImageSequence=slice_reference,
        ContourGeometricType=kind.encode(),
        NumberOfContourPoints=b"%d" % len(points_mm),
        ContourData=coordinates[:-1],
    )


def _encoded_reference(frame: Frame) -> bytes:
    enhanced = "PerFrameFunctionalGroupsSequence" in frame.header
    return _encoded_item(
        ReferencedSOPClassUID=text(frame.header, "SOPClassUID").encode(),
        ReferencedSOPInstanceUID=text(frame.header, "SOPInstanceUID").encode(),
        ReferencedFrameNumber=b"%d" % (frame.index + 1) if enhanced else b"",
    )


def _encoded_item(**values: bytes) -> bytes:
    """A sequence's item in implicit VR little endian, from values in the order of their tags, less the empty ones."""

    def element(tag: int | None, value: bytes, padding: bytes = b" ") -> bytes:
        assert tag is not None
        value += padding * (len(value) % 2)
        return struct.pack("<HHI", tag >> 16, tag & 0xFFFF, len(value)) + value

    parts = [element(tag_for_keyword(k), v, b"\0" if k.endswith("UID") else b" ") for k, v in values.items() if v]
    return element(ItemTag, b"".join(parts))
