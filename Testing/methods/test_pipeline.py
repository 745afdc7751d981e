import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch

from adaptreg.errors import InputError
from adaptreg.files.images import read_image
from adaptreg.geometry.grid import apply_matrix
from adaptreg.geometry.rigid import rigid_matrix
from adaptreg.geometry.sampling import as_float_tensor, grid_points
from adaptreg.geometry.spline import Spline
from adaptreg.geometry.transform import Transform
from adaptreg.geometry.volume import Volume
from adaptreg.methods import pipeline
from adaptreg.phantoms.patient import View, make_patient
from adaptreg.quality.metrics import landmark_errors_mm
from adaptreg.settings import STAGES, Settings
from adaptreg.stages.estimate import Guidance

SITES = {"patchregnet": "neck", "diffeoswin": "abdomen"}


def error_mm(patient, transform, points=None):
    points = patient.body_points_mm(12.0) if points is None else points
    found = transform.map_points(as_float_tensor(points)).numpy()
    return np.linalg.norm(found - patient.true_moving_points(points), axis=1).mean()


@pytest.fixture(scope="module", params=SITES)
def registered(request):
    patient = make_patient(SITES[request.param], 3, spacing_mm=3.0)
    return patient, pipeline.run(patient.fixed, patient.moving, Settings(request.param))


def test_the_stages_cut_the_linear_fits_error(registered):
    patient, result = registered
    assert tuple(stage.name for stage in result.stages) == STAGES[result.settings.method]
    errors = [error_mm(patient, stage.fixed_to_moving) for stage in result.stages]
    assert max(errors[1:]) < 0.8 * errors[0]
    # Beside the sliding wall the network is the better of the two, so the refinement is judged at the landmarks.
    assert errors[-1] < 1.1 * min(errors)
    at_landmarks = [error_mm(patient, stage.fixed_to_moving, patient.landmarks_fixed_mm) for stage in result.stages]
    assert at_landmarks[-1] == min(at_landmarks)
    assert errors[-1] < 0.5 * errors[0]


def test_the_result_does_not_fold_and_has_an_inverse(registered):
    patient, result = registered
    transform, points = result.fixed_to_moving, as_float_tensor(patient.body_points_mm(8.0))
    assert transform.jacobian_on(patient.fixed.grid.with_spacing(1.7)).min() > 0
    assert (transform.unmap_points(transform.map_points(points)) - points).norm(dim=1).max() < 0.05


def test_two_runs_give_the_same_transform(registered):
    patient, result = registered
    again = pipeline.run(patient.fixed, patient.moving, result.settings).fixed_to_moving
    np.testing.assert_array_equal(again.linear, result.fixed_to_moving.linear)
    assert torch.equal(again.spline.coefficients_mm, result.fixed_to_moving.spline.coefficients_mm)


def spoilt_at(transform, centre_mm, push_mm):
    grid = transform.spline.grid
    bump = torch.exp(-(grid_points(grid) - as_float_tensor(centre_mm)).square().sum(-1) / (2 * 25.0**2))
    push = torch.tensor(push_mm)[:, None, None, None] * bump
    return Transform(transform.linear, Spline(transform.spline.coefficients_mm + push, grid))


@pytest.mark.parametrize("kind", ["contour", "points"])
def test_a_correction_halves_the_error_near_it_and_leaves_the_rest(registered, kind):
    patient, result = registered
    drawn, original = (
        next(s for s in side if s.name == "GTV") for side in (patient.fixed_structures, patient.moving_structures)
    )
    centre = drawn.mask.trimmed().grid.centre_mm
    wrong = spoilt_at(result.fixed_to_moving, centre, [8.0, -6.0, 7.0])
    marks = centre + 10 * np.array([[1, 0, 0], [-0.5, 1, 0.5], [-0.5, -1, -0.5]])
    guidance = (
        Guidance(contours=((drawn, original),))
        if kind == "contour"
        else Guidance(marks, patient.true_moving_points(marks))
    )
    corrected = pipeline.correct(patient.fixed, patient.moving, wrong, guidance).fixed_to_moving
    points = patient.body_points_mm(6.0)
    distance = np.linalg.norm(points - centre, axis=1)
    near, far = points[distance < 25], as_float_tensor(points[distance > 110])
    assert error_mm(patient, corrected, near) < 0.5 * error_mm(patient, wrong, near)
    assert (corrected.map_points(far) - wrong.map_points(far)).norm(dim=1).max() < 0.1
    assert corrected.jacobian_on(patient.fixed.grid).min() > 0


def test_a_gpu_out_of_memory_ends_on_the_cpu_and_says_so(monkeypatch):
    patient, real_scan = make_patient("neck", 3, spacing_mm=5.0), pipeline.Scan

    def scan(image, device):
        if device.type == "cuda":
            raise torch.cuda.OutOfMemoryError("CUDA out of memory")
        return real_scan(image, device)

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(pipeline, "Scan", scan)
    result = pipeline.run(patient.fixed, patient.moving, Settings(stop_after="linear"))
    assert result.settings.device == "cpu"
    assert "ran on the CPU" in result.estimate.notes[0]


def test_a_stage_that_the_method_lacks_is_refused():
    with pytest.raises(InputError, match="'patches' is not a stage of diffeoswin"):
        Settings("diffeoswin", stop_after="patches")


def test_a_registration_does_not_import_torchs_compiler():
    script = """
import sys
from adaptreg.methods.pipeline import Settings, run
from adaptreg.phantoms.patient import make_patient
patient = make_patient("neck", 3, spacing_mm=6.0)
for method in ("patchregnet", "diffeoswin"):
    run(patient.fixed, patient.moving, Settings(method, stop_after="network"))
assert not {"torch._dynamo", "sympy"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_each_stage_lowers_the_error_on_a_benchmark_case(shared_data):
    cases = shared_data / "cases"
    fixed, moving = (read_image(cases / f"scans/{name}.nii.gz").volume for name in ("neck_mr_1", "neck_ct"))
    marks = np.loadtxt(cases / "neck_ct_mr_1/landmarks.csv", delimiter=",", skiprows=1)
    stages = pipeline.run(fixed, moving).stages
    errors = [landmark_errors_mm(stage.fixed_to_moving, marks[:, :3], marks[:, 3:]).mean() for stage in stages]
    assert errors == sorted(errors, reverse=True)
    assert errors[-1] < 1.7


@pytest.mark.parametrize(
    ("fixed", "moving", "view"),
    [
        ("ct", "t1", View()),
        ("t2", "ct", View(extent_mm=(420, 320, 130))),
        ("ct", "fat_suppressed", View(slice_mm=6.0)),
        ("ct", "ct", View(extent_mm=(420, 320, 160), centre_mm=(0, 0, 30))),
    ],
    ids=["t1", "t2 that sees a part", "fat-suppressed", "ct with open lungs"],
)
def test_one_set_of_liver_weights_serves_every_contrast_from_60_mm_apart(fixed, moving, view):
    contrasts = {"fixed_contrast": fixed, "moving_contrast": moving}
    patient = make_patient("abdomen", 7, spacing_mm=3.5, fixed_view=view, **contrasts)
    away, grid = rigid_matrix((0, 0, 0), (0, 0, 60)), patient.moving.grid
    moved = Volume(patient.moving.values, replace(grid, origin_mm=apply_matrix(away, grid.origin_mm)))
    found = pipeline.run(patient.fixed, moved, Settings("diffeoswin")).fixed_to_moving
    points = patient.body_points_mm(12.0)
    errors = landmark_errors_mm(found, points, apply_matrix(away, patient.true_moving_points(points)))
    assert np.median(errors) < 3.5
