"""A result that was reviewed, and perhaps edited, as DICOM."""

from __future__ import annotations

from pathlib import Path

import numpy as np
from scipy import ndimage

from adaptreg.errors import InputError
from adaptreg.files.dicom.dose import dose_grid, write_dose
from adaptreg.files.dicom.series import Series
from adaptreg.files.dicom.series_out import write_series
from adaptreg.files.dicom.structures_out import write_structure_set
from adaptreg.files.images import ImageHeader, open_image
from adaptreg.files.points import read_points, with_points
from adaptreg.files.structures import read_dose, read_structures
from adaptreg.files.transforms import read_transform
from adaptreg.files.volumes import read_volume
from adaptreg.geometry.transform import Transform
from adaptreg.jobs.delivery import Writer, check_covers, write_registrations
from adaptreg.jobs.inputs import patient_notes
from adaptreg.jobs.output import output_folder
from adaptreg.jobs.progress import Progress, silent
from adaptreg.jobs.result import Result
from adaptreg.jobs.saved import SavedReport
from adaptreg.propagation.volumes import warp_dose, warp_image

_DOSE_SPACING_MM = 2.0
_SAME_IMAGE_CORRELATION = 0.995


def export(
    fixed: Path,
    out: Path,
    *,
    moving: Path | None = None,
    fixed_series: str | None = None,
    moving_series: str | None = None,
    fixed_loaded: Path | None = None,
    moving_loaded: Path | None = None,
    contours: Path | None = None,
    points: Path | None = None,
    transform: Path | None = None,
    dose: Path | None = None,
    dose_source: Path | None = None,
    warped: Path | None = None,
    report: Path | None = None,
    different_patients: bool = False,
    export_failed: bool = False,
    overwrite: bool = False,
    progress: Progress = silent,
) -> Result:
    """The contours, points, dose and warped image lie in the fixed image already."""
    if not (contours or points or transform or dose or warped):
        raise InputError("nothing to export: give --contours, --points, --transform, --dose or --warped")
    if transform and not moving:
        raise InputError(f"{transform}: a DICOM registration also needs the moving series, as --moving")
    progress("read", 0.0)
    saved = SavedReport(report, transform or contours)
    if saved.verdict == "fail" and not export_failed:
        raise InputError(f"{report or transform or contours}: the registration failed; --export-failed exports it")
    inputs = (
        fixed,
        moving,
        fixed_loaded,
        moving_loaded,
        contours,
        points,
        transform,
        dose,
        dose_source,
        warped,
        report,
    )
    with output_folder(out, overwrite, inputs) as staging, Writer(staging) as writer:
        target, series = _open_series("fixed", fixed, fixed_series, fixed_loaded, saved)
        origin, source = _open_series("moving", moving, moving_series, moving_loaded, saved) if moving else (None, None)
        notes = patient_notes(target, origin, different_patients) if origin else []
        structures = saved.annotated(read_structures(contours, target, notes, different_patients)) if contours else []

        progress("write", 0.5)
        if structures := with_points(structures, read_points(points) if points else None):
            writer.write("RTSTRUCT.dcm", write_structure_set, structures, series)
        if transform and source:
            fixed_to_moving = read_transform(transform)
            check_covers(transform, fixed_to_moving, target)
            write_registrations(writer, fixed_to_moving, series, source)
        if dose:
            planned = read_dose(dose_source, origin, notes, different_patients).dicom if dose_source else None
            upright = warp_dose(read_dose(dose, target).volume, Transform(), dose_grid(target.grid, _DOSE_SPACING_MM))
            writer.write("RTDOSE.dcm", write_dose, upright, series, planned)
        if warped:
            on_slices = warp_image(read_volume(warped), Transform(), target.grid)
            writer.write("warped_dicom", write_series, on_slices, series, source)
        writer.finish()
    return Result(out, messages=tuple(notes))


def _open_series(
    role: str, path: Path, series: str | None, loaded: Path | None, saved: SavedReport
) -> tuple[ImageHeader, Series]:
    image = open_image(path, series, None, f"--{role}-series")
    if image.dicom is None:
        raise InputError(f"{path}: not DICOM; the {role} image's own series is needed")
    saved.check_image(role, image)
    if loaded and not _shows_the_same(image.dicom, loaded):
        raise InputError(f"{path}: not the {role} image that was registered: it is another scan, or that one was moved")
    return image, image.dicom


def _shows_the_same(series: Series, loaded: Path) -> bool:
    """Daily scans share one geometry, so the values are compared too."""
    image = read_volume(loaded)
    voxels = np.random.default_rng(0).integers(image.grid.size, size=(20_000, 3))
    places = series.grid.to_index(image.grid.to_mm(voxels))
    theirs = ndimage.map_coordinates(series.volume.values, places.T[::-1], np.float64, order=1, mode="nearest")
    # Readers differ in what they make of a CT's padding.
    pairs = np.maximum([image.values[tuple(voxels.T[::-1])], theirs], -1000)
    pairs = pairs[:, np.isfinite(pairs).all(0)]
    return bool(pairs.std(1).all() and np.corrcoef(pairs)[0, 1] >= _SAME_IMAGE_CORRELATION)
