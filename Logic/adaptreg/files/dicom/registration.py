"""Spatial registration objects (REG): rigid in and out, deformable out."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from pydicom import Dataset
from pydicom.uid import DeformableSpatialRegistrationStorage, SpatialRegistrationStorage

from adaptreg.errors import InputError
from adaptreg.files.dicom.folder import headers_of
from adaptreg.files.dicom.reading import items, numbers, reading, text
from adaptreg.files.dicom.series import Series
from adaptreg.files.dicom.writing import decimals, frame_uid_of, item, new_object, references_to, study_uid_of

if TYPE_CHECKING:
    from adaptreg.geometry.transform import Transform

_IDENTITY = ("125021", "Frame of Reference Identity")
_BY_CONTENT = ("125024", "Image Content-based Alignment")


def read_rigid_registration(path: Path | str, fixed: Series, moving: Series) -> np.ndarray:
    """The 4 x 4 fixed-to-moving matrix, whichever way round the file has it. `path` may be a folder."""
    path = Path(path)
    headers, found = headers_of(path, "REG"), {}
    for file, header in headers.items():
        with reading(file):
            from_fixed, from_moving = (_into_registered_frame(header, series) for series in (fixed, moving))
            if from_fixed is not None and from_moving is not None:
                found[file] = np.linalg.inv(from_moving) @ from_fixed
    if not any("RegistrationSequence" in header for header in headers.values()):
        raise InputError(f"{path}: it holds no rigid DICOM registration (REG); a deformable one cannot be the start")
    if not found:
        raise InputError(f"{path}: the registration does not join the frames of reference of these two images")
    if len(found) > 1:
        names = ", ".join(str(file.relative_to(path)) for file in found)
        raise InputError(f"{path}: {len(found)} registrations join these images; give the path of one: {names}")
    ((file, matrix),) = found.items()
    if not _is_rigid(matrix):
        raise InputError(f"{file}: the registration is not rigid: it scales, shears or mirrors")
    return matrix


def _is_rigid(matrix: np.ndarray) -> bool:
    turn = matrix[:3, :3]
    unscaled = np.allclose(turn @ turn.T, np.eye(3), atol=2e-3) and np.allclose(matrix[3], (0, 0, 0, 1))
    return bool(unscaled and np.linalg.det(turn) > 0)


def _into_registered_frame(header: Dataset, series: Series) -> np.ndarray | None:
    """An entry names its images, its frame of reference, or both. Only the images tell two in one frame apart."""
    entries, own = items(header, "RegistrationSequence"), set(series.instance_uids)
    naming = [
        entry
        for entry in entries
        if own & {text(image, "ReferencedSOPInstanceUID") for image in items(entry, "ReferencedImageSequence")}
    ]
    matching = naming or [e for e in entries if series.frame_uid and text(e, "FrameOfReferenceUID") == series.frame_uid]
    if not matching:
        return np.eye(4) if entries and text(header, "FrameOfReferenceUID") == series.frame_uid else None
    first, *later = items(matching[0], "MatrixRegistrationSequence", "MatrixSequence")
    matrix = numbers(first, "FrameOfReferenceTransformationMatrix").reshape(4, 4)
    for step in later:
        matrix = numbers(step, "FrameOfReferenceTransformationMatrix").reshape(4, 4) @ matrix
    return matrix if len(matching) == 1 else None


def write_rigid_registration(path: Path | str, fixed_to_moving: np.ndarray, fixed: Series, moving: Series) -> None:
    """A rigid REG holds the inverse: the matrix that takes moving points into the fixed frame."""
    if not _is_rigid(fixed_to_moving):
        raise ValueError("expected a rigid matrix")
    with _new_registration(path, SpatialRegistrationStorage, "Rigid", fixed, moving) as dataset:
        dataset.RegistrationSequence = [
            item(
                FrameOfReferenceUID=frame_uid_of(series),
                ReferencedImageSequence=references_to(series.frames),
                MatrixRegistrationSequence=[
                    item(MatrixSequence=[_matrix(matrix)], RegistrationTypeCodeSequence=[_code(*how)])
                ],
            )
            for series, matrix, how in (
                (fixed, np.eye(4), _IDENTITY),
                (moving, np.linalg.inv(fixed_to_moving), _BY_CONTENT),
            )
        ]


def write_registration(path: Path | str, fixed_to_moving: Transform, fixed: Series, moving: Series) -> None:
    """A deformable REG. Readers disagree on its matrices and on rotated grids, so the vectors hold all of it."""
    from adaptreg.files.dicom.vector_grid import displacements_mm

    vectors = displacements_mm(fixed_to_moving, fixed.grid)
    grid = item(
        ImagePositionPatient=decimals(vectors.grid.origin_mm),
        ImageOrientationPatient=[1, 0, 0, 0, 1, 0],
        GridDimensions=list(vectors.grid.size),
        GridResolution=vectors.grid.spacing_mm.tolist(),
        VectorGridData=vectors.values.astype("<f4", copy=False).tobytes(),
    )
    with _new_registration(path, DeformableSpatialRegistrationStorage, "Deformable", fixed, moving) as dataset:
        dataset.DeformableRegistrationSequence = [
            item(
                SourceFrameOfReferenceUID=frame_uid_of(fixed),
                ReferencedImageSequence=references_to(fixed.frames),
                RegistrationTypeCodeSequence=[_code(*_IDENTITY)],
            ),
            item(
                SourceFrameOfReferenceUID=frame_uid_of(moving),
                ReferencedImageSequence=references_to(moving.frames),
                RegistrationTypeCodeSequence=[_code(*_BY_CONTENT)],
                PreDeformationMatrixRegistrationSequence=[_matrix(np.eye(4))],
                PostDeformationMatrixRegistrationSequence=[_matrix(np.eye(4))],
                DeformableRegistrationGridSequence=[grid],
            ),
        ]


@contextmanager
def _new_registration(path: Path | str, sop_class: str, kind: str, fixed: Series, moving: Series) -> Iterator[Dataset]:
    with new_object(path, sop_class, "REG", f"{kind} registration", fixed) as dataset:
        dataset.ContentDate, dataset.ContentTime = dataset.SeriesDate, dataset.SeriesTime
        dataset.ContentLabel, dataset.ContentCreatorName = kind.upper(), ""
        dataset.ContentDescription = f"{moving.modality} onto {fixed.modality}"
        dataset.Laterality = text(fixed.header, "Laterality")
        studies = defaultdict(list)
        for uid, series in {series.series_uid: series for series in (fixed, moving)}.items():
            entry = item(SeriesInstanceUID=uid, ReferencedInstanceSequence=references_to(series.frames))
            studies[study_uid_of(series)].append(entry)
        dataset.ReferencedSeriesSequence = studies.pop(dataset.StudyInstanceUID)
        for uid, entries in studies.items():
            other = item(StudyInstanceUID=uid, ReferencedSeriesSequence=entries)
            dataset.StudiesContainingOtherReferencedInstancesSequence = [other]
        yield dataset


def _matrix(matrix: np.ndarray) -> Dataset:
    values = decimals(matrix.round(12))
    return item(FrameOfReferenceTransformationMatrixType="RIGID", FrameOfReferenceTransformationMatrix=values)


def _code(value: str, meaning: str) -> Dataset:
    return item(CodeValue=value, CodingSchemeDesignator="DCM", CodeMeaning=meaning)
