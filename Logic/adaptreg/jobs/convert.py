"""A planning export as files that Slicer loads with no other extension."""

from __future__ import annotations

from pathlib import Path

from adaptreg.errors import InputError
from adaptreg.files.dicom.folder import find_dose, find_structure_set
from adaptreg.files.images import open_image, write_image
from adaptreg.files.label_maps import enclosing_box, lies_on_lattice
from adaptreg.files.points import with_point_structures, write_points
from adaptreg.files.segmentation import write_segmentation
from adaptreg.files.structures import read_dose, read_structures
from adaptreg.files.text import write_json
from adaptreg.geometry.grid import Grid
from adaptreg.geometry.structure import Structure
from adaptreg.jobs.output import output_folder
from adaptreg.jobs.progress import Progress, silent
from adaptreg.jobs.result import Result
from adaptreg.jobs.scans import facts_of


def convert(
    input: Path,
    out: Path,
    *,
    series: str | None = None,
    contours: Path | None = None,
    dose: Path | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
) -> Result:
    """The series, with the structure set and dose that are given or that lie in its folder and belong to it."""
    progress("read", 0.0)
    with output_folder(out, overwrite, (input, contours, dose)) as staging:
        image = open_image(input, series, contours)
        if image.dicom is None:
            raise InputError(f"{input}: not DICOM; Slicer loads this file itself")
        folder = input if input.is_dir() else input.parent
        write_image(staging / "image.nrrd", image.dicom.volume)
        notes, units = list(image.dicom.notes), None
        progress("write", 0.5)
        if contours := contours or find_structure_set(folder, image.dicom):
            structures = [_on_lattice(s, image.grid) for s in read_structures(contours, image, notes)]
            write_segmentation(staging / "contours.seg.nrrd", structures, enclosing_box(structures, image.grid))
            if points := with_point_structures(None, structures):
                write_points(staging / "points.mrk.json", points)
            notes += [
                f"{s.name} has open contours, which a segmentation cannot hold." for s in structures if s.lines_mm
            ]
        try:
            dose = dose or find_dose(folder, image.dicom)
        except InputError as several:
            # Exports often hold a dose for each beam. That must not keep the image and contours from loading.
            notes.append(f"No dose was loaded. {several}")
        if dose:
            loaded = read_dose(dose, image, notes)
            write_image(staging / "dose.nrrd", loaded.volume)
            units = loaded.dicom and loaded.dicom.units
        sources = {"source": input, "contours_source": contours, "dose_source": dose}
        scan = {
            "version": 1,
            **facts_of(image),
            "series_uid": image.dicom.series_uid,
            "instance_uids": list(image.dicom.instance_uids),
            **{key: path and str(path.resolve()) for key, path in sources.items()},
            "dose_units": units,
            "notes": notes,
        }
        write_json(staging / "scan.json", scan)
    return Result(out, messages=tuple(notes))


def _on_lattice(structure: Structure, grid: Grid) -> Structure:
    """One that was drawn on other planes, or fills no voxel by half, is resampled. Only that needs torch."""
    if structure.occupancy is None or (lies_on_lattice(structure.occupancy.grid, grid) and structure.volume_cc):
        return structure
    from adaptreg.geometry.transform import Transform
    from adaptreg.propagation.structures import carry

    return carry([structure], Transform(), enclosing_box([structure], grid).padded(1))[0]
