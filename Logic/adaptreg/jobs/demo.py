"""A synthetic patient as files, and that patient registered from start to finish."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import numpy as np

from adaptreg.errors import InputError
from adaptreg.files.images import write_image
from adaptreg.files.segmentation import write_segmentation
from adaptreg.files.tables import write_table
from adaptreg.files.text import read_json
from adaptreg.files.transforms import read_transform
from adaptreg.jobs.output import RECORD, output_folder
from adaptreg.jobs.progress import Progress, silent
from adaptreg.jobs.register import register
from adaptreg.jobs.result import Result
from adaptreg.phantoms.anatomy import BOXES
from adaptreg.phantoms.patient import SITE_OF, Patient, make_patient
from adaptreg.quality.metrics import landmark_errors_mm

_SPACING_LIMITS_MM = (1.0, 8.0)
_SHARE_FOR_PATIENT = 0.2


def write_patient(
    out: Path | str,
    *,
    site: str = "neck",
    spacing_mm: float = 2.0,
    seed: int = 0,
    overwrite: bool = False,
    progress: Progress = silent,
) -> Result:
    """A planning CT with its contours, a later MR, and the true contours and landmarks on that MR."""
    progress("patient", 0.0)
    with output_folder(out, overwrite) as staging:
        _write(_patient(site, seed, spacing_mm), staging)
    return Result(Path(out))


def demo(
    out: Path | str,
    *,
    method: str = "patchregnet",
    device: str = "auto",
    spacing_mm: float = 2.0,
    seed: int = 0,
    overwrite: bool = False,
    progress: Progress = silent,
) -> Result:
    """Register the site that the method is made for. The patient's files stay in `patient`, beside the result."""
    progress("patient", 0.0)
    site = SITE_OF.get(method, "neck")
    with output_folder(out, overwrite) as staging:
        patient, inputs = _patient(site, seed, spacing_mm), staging / "patient"
        inputs.mkdir()
        _write(patient, inputs)
        result = register(
            inputs / "fixed.nrrd",
            inputs / "moving.nrrd",
            staging,
            contours=inputs / "contours.seg.nrrd",
            reference=inputs / "truth.seg.nrrd",
            method=method,
            device=device,
            progress=lambda stage, done: progress(stage, _SHARE_FOR_PATIENT + (1 - _SHARE_FOR_PATIENT) * done),
        )
        # The outer folder keeps its own record, which lists the patient's files too.
        (staging / RECORD).unlink()
        messages = (f"A synthetic {site}: its planning CT was registered onto a later MR.", *_scores(patient, staging))
    return replace(result, out=Path(out), report=Path(out) / "report.html", messages=(*messages, *result.messages))


def _patient(site: str, seed: int, spacing_mm: float) -> Patient:
    low, high = _SPACING_LIMITS_MM
    if site not in BOXES:
        raise InputError(f"the site is {site!r}; expected {' or '.join(BOXES)}")
    if not low <= spacing_mm <= high:
        raise InputError(f"the voxel size is {spacing_mm:g} mm; expected {low:g} to {high:g}")
    if seed < 0:
        raise InputError(f"the seed is {seed}; expected 0 or more")
    return make_patient(site, seed, spacing_mm=spacing_mm)


def _write(patient: Patient, folder: Path) -> None:
    write_image(folder / "fixed.nrrd", patient.fixed)
    write_image(folder / "moving.nrrd", patient.moving)
    write_segmentation(folder / "contours.seg.nrrd", patient.moving_structures, patient.moving.grid)
    write_segmentation(folder / "truth.seg.nrrd", patient.fixed_structures, patient.fixed.grid)
    header = ["name", *(f"{image}_{axis}" for image in ("fixed", "moving") for axis in "xyz")]
    pairs = np.hstack([patient.landmarks_fixed_mm, patient.landmarks_moving_mm]).round(3).tolist()
    write_table(folder / "landmarks.csv", header, ([n, *p] for n, p in zip(patient.landmark_names, pairs, strict=True)))


def _scores(patient: Patient, folder: Path) -> tuple[str, str]:
    """From the files as they were written."""
    fixed_mm, moving_mm = patient.landmarks_fixed_mm, patient.landmarks_moving_mm
    before = np.linalg.norm(moving_mm - fixed_mm, axis=1)
    after = landmark_errors_mm(read_transform(folder / "transform.h5"), fixed_mm, moving_mm)
    dice = [scores["dice"] for scores in read_json(folder / "report.json")["reference"].values()]
    return (
        f"Mean error against the known motion, at {len(after)} landmarks: "
        f"{before.mean():.1f} mm before, {after.mean():.1f} mm after.",
        f"Mean Dice of {len(dice)} contours against the true ones: {np.mean(dice):.2f}.",
    )
