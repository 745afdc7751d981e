"""Carrying things onto an image and writing them, as `register` and `apply` both do."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from adaptreg.errors import InputError
from adaptreg.files.images import ImageHeader, write_image
from adaptreg.files.label_maps import enclosing_box, label_map
from adaptreg.files.points import with_point_structures, with_points, write_points
from adaptreg.files.segmentation import write_segmentation
from adaptreg.geometry.grid import Grid
from adaptreg.geometry.structure import Points, Structure
from adaptreg.geometry.transform import Transform
from adaptreg.jobs.inputs import Cargo
from adaptreg.propagation.boxes import within
from adaptreg.propagation.structures import carry, rigid_part
from adaptreg.propagation.volumes import push, warp_dose

if TYPE_CHECKING:
    from adaptreg.files.dicom.series import Series

WITHHELD = "The registration failed its checks, so no DICOM files were written. --export-failed writes them."
_FINEST_DOSE_SPACING_MM, _COARSEST_DOSE_SPACING_MM = 1.0, 2.5


class Writer(ThreadPoolExecutor):
    """Writes files into a folder while the job goes on."""

    def __init__(self, folder: Path) -> None:
        super().__init__(max_workers=2)
        self._folder = folder
        self._started: list[Future[None]] = []

    def write(self, name: str, function: Callable[..., None], *arguments: Any) -> None:
        self._started.append(self.submit(function, self._folder / name, *arguments))

    def finish(self) -> None:
        """Waits for every file, and raises what went wrong with any."""
        for future in self._started:
            future.result()


class Delivery:
    """The cargo on the target image. Making one carries it there and starts to write it."""

    def __init__(
        self,
        writer: Writer,
        cargo: Cargo,
        target_to_source: Transform,
        onto: Grid,
        corrected: Sequence[Structure] = (),
        cropped: bool = False,
    ) -> None:
        self._writer, self._dose, self._target_to_source = writer, cargo.dose, target_to_source
        self.structures = structures = carry(cargo.structures, target_to_source, onto, cargo.rules, corrected)
        self._points = cargo.points and Points(cargo.points.names, push(cargo.points.positions_mm, target_to_source))
        if structures:
            box = enclosing_box(structures, onto) if cropped else onto
            writer.write("contours.seg.nrrd", write_segmentation, structures, box)
        if any(structure.label for structure in structures):
            writer.write("labels.nii.gz", lambda path: write_image(path, label_map(structures, onto)))
        if points := with_point_structures(self._points, structures):
            writer.write("points.mrk.json", write_points, points)
        if cargo.dose:
            writer.write("dose.nii.gz", write_image, warp_dose(cargo.dose.volume, target_to_source, onto))

    def write_dicom(self, target: Series) -> None:
        from adaptreg.files.dicom.dose import dose_grid, write_dose
        from adaptreg.files.dicom.structures_out import write_structure_set

        if structures := with_points(self.structures, self._points):
            self._writer.write("RTSTRUCT.dcm", write_structure_set, structures, target)
        if self._dose:
            finest_mm = self._dose.volume.grid.spacing_mm.min()
            grid = dose_grid(target.grid, float(np.clip(finest_mm, _FINEST_DOSE_SPACING_MM, _COARSEST_DOSE_SPACING_MM)))
            dose = warp_dose(self._dose.volume, self._target_to_source, grid)
            self._writer.write("RTDOSE.dcm", write_dose, dose, target, self._dose.dicom)


def write_registrations(writer: Writer, fixed_to_moving: Transform, fixed: Series, moving: Series) -> None:
    from adaptreg.files.dicom.registration import write_registration, write_rigid_registration

    writer.write("REG.dcm", write_registration, fixed_to_moving, fixed, moving)
    writer.write("REG_rigid.dcm", write_rigid_registration, rigid_part(fixed_to_moving, fixed.grid), fixed, moving)


def check_covers(path: Path, fixed_to_moving: Transform, fixed: ImageHeader) -> None:
    """A field is made over all of its fixed image. One that does not cover this image was made for another."""
    if fixed_to_moving.spline and not within(fixed_to_moving.spline.grid, fixed.grid.corners_mm()).all():
        raise InputError(f"{path}: not made with {fixed.path} as the fixed image, since it does not cover it")
