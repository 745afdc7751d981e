"""One phantom, registered as a patient would be, and measured against its known motion."""

from __future__ import annotations

import itertools
import time
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
from PIL import Image

from adaptreg.errors import InputError
from adaptreg.files.images import read_image, write_image
from adaptreg.files.transforms import read_transform, write_transform
from adaptreg.geometry.grid import apply_matrix
from adaptreg.geometry.rigid import best_rigid_fit, rigid_matrix, shifts_and_angles
from adaptreg.geometry.structure import Structure
from adaptreg.geometry.transform import Transform
from adaptreg.geometry.volume import Volume
from adaptreg.jobs.commissioning.cases import Case
from adaptreg.jobs.commissioning.tolerances import TOLERANCES
from adaptreg.jobs.result import plain_cause
from adaptreg.methods import pipeline
from adaptreg.methods.registration import Registration
from adaptreg.phantoms.patient import Patient
from adaptreg.propagation.structures import carry
from adaptreg.quality.metrics import compare_structures, folding, landmark_errors_mm
from adaptreg.quality.pictures import three_planes
from adaptreg.quality.verdict import assess
from adaptreg.settings import STAGES, Settings

_SPOILING_SHIFT_MM = (0, 0, 30)


@dataclass(frozen=True, eq=False)
class Trial:
    record: dict[str, Any]
    """What report.json holds of it."""
    pictures: tuple[Image.Image, ...] = ()


def run_trial(case: Case, settings: Settings) -> Trial:
    """A stage that crashes fails its test, and the other tests still run."""
    began, patient = time.perf_counter(), case.patient()
    record: dict[str, Any] = {"method": case.method, "site": case.site, "seed": case.seed, "motion": case.title}
    record |= {"moving": str(case.moving), "fixed": str(case.fixed), "true_rigid": case.rigid_truth}
    try:
        measured, details, pictures = _measure(case, patient, settings)
    except InputError:
        raise
    except Exception as error:
        crash = plain_cause(error) or f"{type(error).__name__}: {error}"
        return Trial(record | {"verdict": "fail", "checks": {}, "error": crash})
    checks = {key: TOLERANCES[key].judge(value, case.largest_voxel_mm) for key, value in measured.items()}
    verdict = "pass" if all(check["verdict"] == "pass" for check in checks.values()) else "fail"
    record |= {"verdict": verdict, "checks": checks, **details, "seconds": time.perf_counter() - began}
    return Trial(record, pictures)


def _measure(
    case: Case, patient: Patient, settings: Settings
) -> tuple[dict[str, float | None], dict[str, Any], tuple[Image.Image, ...]]:
    registration, transform = _through_files(patient.fixed, patient.moving, settings)
    body_mm = patient.body_points_mm()
    true_mm = patient.true_moving_points(body_mm)
    errors = landmark_errors_mm(transform, body_mm, true_mm)
    by_stage = {
        s.name: float(landmark_errors_mm(s.fixed_to_moving, body_mm, true_mm).mean()) for s in registration.stages
    }
    measured: dict[str, float | None] = {}
    details: dict[str, Any] = {}
    if case.rigid_truth:
        fitted_mm = apply_matrix(registration.stages[0].fixed_to_moving.linear, body_mm)
        measured["rigid_mm"] = float(np.abs(fitted_mm - true_mm).max())
        found = shifts_and_angles(best_rigid_fit(body_mm, fitted_mm), (0, 0, 0))
        details["found_rigid"] = {"shift_mm": found[0].tolist(), "rotation_deg": found[1].tolist()}
    field = {"within_2_mm": float(100 * np.mean(errors <= 2)), "largest_mm": float(errors.max())}
    # TG-132 judges sliding by landmarks alone: no smooth field can follow the wall itself.
    if case.rigid_truth or case.site != "abdomen":
        measured |= field
    at_landmarks = landmark_errors_mm(transform, patient.landmarks_fixed_mm, patient.landmarks_moving_mm)
    measured |= {"landmark_mean_mm": float(at_landmarks.mean()), "landmark_largest_mm": float(at_landmarks.max())}

    carried = carry(patient.moving_structures, transform, patient.fixed.grid)
    scores = compare_structures(carried, patient.fixed_structures)
    distances = [score.msd_mm for score in scores.values() if score.msd_mm is not None]
    measured["dice"] = min(score.dice for score in scores.values())
    measured["msd_mm"] = max(distances) if len(distances) == len(scores) else None
    body = registration.pair.fixed.at()
    measured["folded"] = folding(transform, Volume(body.body.cpu().numpy() > 0.5, body.grid)).percent
    measured["stages_missing"] = len(set(STAGES[case.method]) - set(by_stage))
    if not case.rigid_truth:
        measured["stages_idle"] = sum(not after < before for before, after in itertools.pairwise(by_stage.values()))
    verdict = assess(registration).verdict
    measured["false_alarms"] = int(verdict == "fail" and errors.mean() < 2)
    if case.both_ways:
        _, back = _through_files(patient.moving, patient.fixed, settings)
        there_mm = transform.map_points(torch.from_numpy(body_mm)).numpy()
        measured["consistency_mm"] = float(landmark_errors_mm(back, there_mm, body_mm).mean())
        measured["missed"] = int(assess(_spoilt(registration)).verdict != "fail")

    details |= {
        "body_mean_error_mm": {"before": float(np.linalg.norm(true_mm - body_mm, axis=1).mean()), **by_stage},
        "body_points": field,
        "structures": {name: vars(score) for name, score in scores.items()},
        "own_verdict": verdict,
        "weights": {key: registration.weights.get(key) for key in ("name", "shipped", "sha256")},
        "device": str(registration.pair.device),
        "notes": list(registration.estimate.notes),
    }
    return measured, details, _pictures(patient, registration, carried) if case.both_ways else ()


def _through_files(fixed: Volume, moving: Volume, settings: Settings) -> tuple[Registration, Transform]:
    """The images and the transform pass through files, so that reading and writing are tested with the rest."""
    with TemporaryDirectory(prefix="adaptreg-") as name:
        folder, images = Path(name), []
        for role, image in (("fixed", fixed), ("moving", moving)):
            write_image(folder / f"{role}.nrrd", image)
            images.append(read_image(folder / f"{role}.nrrd").volume)
        registration = pipeline.run(images[0], images[1], settings)
        write_transform(folder / "transform.h5", registration.fixed_to_moving)
        return registration, read_transform(folder / "transform.h5")


def _spoilt(registration: Registration) -> Registration:
    good = registration.estimate.fixed_to_moving
    moved = Transform(rigid_matrix((0, 0, 0), _SPOILING_SHIFT_MM) @ good.linear, good.spline)
    return replace(registration, estimate=replace(registration.estimate, fixed_to_moving=moved))


def _pictures(patient: Patient, registration: Registration, carried: list[Structure]) -> tuple[Image.Image, ...]:
    """Three rows, each of three planes through the tumour: before, after, and the contours."""
    pair, tumour_mm = registration.pair, patient.landmarks_fixed_mm[patient.landmark_names.index("Tumour")]
    body_mm = patient.body_points_mm()
    before, after = (three_planes(pair, t, body_mm, tumour_mm) for t in (Transform(), registration.fixed_to_moving))
    rows = [s.fusion() for s in before], [s.fusion() for s in after], [s.contours(carried) for s in after]
    return tuple(Image.fromarray(np.hstack([np.asarray(plane) for plane in row])) for row in rows)
