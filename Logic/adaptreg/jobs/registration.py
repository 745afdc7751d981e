"""The part of `register` that comes after the reading."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from adaptreg.errors import InputError
from adaptreg.files.images import holds_dicom, write_image
from adaptreg.files.transforms import read_transform, write_transform
from adaptreg.jobs.delivery import WITHHELD, Delivery, Writer, check_covers, write_registrations
from adaptreg.jobs.inputs import Inputs
from adaptreg.jobs.progress import Steps
from adaptreg.jobs.request import Request
from adaptreg.jobs.saved import SavedReport
from adaptreg.jobs.scans import read_stated_facts, report_rows
from adaptreg.methods import pipeline
from adaptreg.methods.registration import Registration
from adaptreg.propagation.volumes import warp_image
from adaptreg.quality.report import write_report
from adaptreg.quality.verdict import assess
from adaptreg.stages.estimate import Guidance


def register_and_write(
    request: Request, inputs: Inputs, folder: Path, steps: Steps
) -> tuple[dict[str, Any], list[str]]:
    """Returns the report, and what the user should be told besides."""
    fixed, moving, stated = inputs.fixed, inputs.moving, read_stated_facts(request.scans)
    rows = {"fixed": report_rows(fixed, stated["fixed"]), "moving": report_rows(moving, stated["moving"])}
    steps.end()
    registration = _run_method(request, inputs, steps)
    fixed_to_moving, messages = registration.fixed_to_moving, []
    steps.begin("propagate")
    write_transform(folder / "transform.h5", fixed_to_moving)  # Before other writers can take the room that it tries.
    with Writer(folder) as writer:
        warped = warp_image(inputs.moving_volume, fixed_to_moving, fixed.grid)
        writer.write("warped.nii" if request.uncompressed else "warped.nii.gz", write_image, warped)
        corrected = [structure for structure, _ in inputs.corrections]
        delivery = Delivery(writer, inputs.cargo, fixed_to_moving, fixed.grid, corrected, cropped=request.uncompressed)

        steps.begin("report")
        before, after = inputs.cargo.structures, delivery.structures
        assessment = assess(registration, before, after, different_patients=request.different_patients)

        steps.begin("write")
        writer.write("jacobian.nii.gz", write_image, assessment.jacobian)
        writer.write("uncertainty.nii.gz", write_image, assessment.uncertainty)
        if registration.estimate.predicted_sd_mm is not None:
            writer.write("predicted_sd.nii.gz", write_image, registration.estimate.predicted_sd_mm)
        if fixed.dicom and assessment.verdict == "fail" and not request.export_failed:
            messages.append(WITHHELD)
        elif fixed.dicom:
            delivery.write_dicom(fixed.dicom)
            if moving.dicom:
                write_registrations(writer, fixed_to_moving, fixed.dicom, moving.dicom)
            if request.warped_series:
                from adaptreg.files.dicom.series_out import write_series

                writer.write("warped_dicom", write_series, warped, fixed.dicom, moving.dicom)
        writer.finish()
    seconds = {step: steps.seconds(step) for step in ("read", "propagate", "report", "write")}
    notes = [*inputs.notes, *messages]
    report = write_report(
        folder, registration, assessment, **rows, seconds=seconds, reference=inputs.reference, notes=notes
    )
    return report, messages


def _run_method(request: Request, inputs: Inputs, steps: Steps) -> Registration:
    fixed, moving = inputs.fixed_volume, inputs.moving_volume
    guidance = Guidance(*inputs.point_pairs_mm, tuple(inputs.corrections))
    if request.correct:
        previous, saved = read_transform(request.correct), SavedReport(None, request.correct)
        saved.check_image("fixed", inputs.fixed)
        saved.check_image("moving", inputs.moving)
        check_covers(request.correct, previous, inputs.fixed)
        return pipeline.correct(fixed, moving, previous, guidance, request.settings, on_stage=steps.begin)
    start = _read_start(request.start, inputs) if request.start else None
    return pipeline.run(
        fixed,
        moving,
        request.settings,
        start=start,
        guidance=guidance if request.guided else None,
        on_stage=steps.begin,
    )


def _read_start(path: Path, inputs: Inputs) -> np.ndarray:
    if not holds_dicom(path):
        return read_transform(path).linear
    if not (inputs.fixed.dicom and inputs.moving.dicom):
        raise InputError(f"{path}: a DICOM registration needs both images as DICOM, to tell which way it maps")
    from adaptreg.files.dicom.registration import read_rigid_registration

    return read_rigid_registration(path, inputs.fixed.dicom, inputs.moving.dicom)
