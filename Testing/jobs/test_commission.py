import json
from dataclasses import replace

import pytest

from adaptreg.errors import InputError
from adaptreg.geometry.rigid import rigid_matrix
from adaptreg.geometry.transform import Transform
from adaptreg.jobs.commission import commission
from adaptreg.jobs.commissioning.cases import cases_for
from adaptreg.jobs.commissioning.tolerances import TOLERANCES
from adaptreg.methods import patchregnet
from adaptreg.settings import METHODS

SHIFT, *_, DEFORMATION = cases_for("patchregnet")


def run(folder, case):
    result = commission(folder, cases=[case])
    (test,) = json.loads((folder / "report.json").read_text())["tests"]
    return result, test, {key for key, check in test["checks"].items() if check["verdict"] == "fail"}


def shifted(estimate, mm):
    good = estimate.fixed_to_moving
    return replace(estimate, fixed_to_moving=Transform(rigid_matrix((0, 0, 0), (0, mm, 0)) @ good.linear, good.spline))


def test_a_known_shift_passes_and_is_reported(tmp_path):
    result, test, failed = run(tmp_path, SHIFT)
    assert (result.verdict, failed) == ("pass", set())
    assert test["found_rigid"]["shift_mm"] == pytest.approx([10, -5, 15], abs=0.5)
    page = result.report.read_text(encoding="utf-8")
    assert "1 of 1 tests met every tolerance" in page and "Sign-off" in page and test["weights"]["sha256"] in page
    assert all(tolerance.name in page for tolerance in TOLERANCES.values())


def test_a_linear_fit_that_is_2_mm_out_fails_though_later_stages_cover_for_it(tmp_path, monkeypatch):
    good = patchregnet.fit_linear
    monkeypatch.setattr(patchregnet, "fit_linear", lambda *given, **more: shifted(good(*given, **more), 2))
    result, _, failed = run(tmp_path, SHIFT)
    assert result.verdict == "fail" and "rigid_mm" in failed and "landmark_mean_mm" not in failed
    assert "Test 1. Linear fit" in result.messages[1]


def test_a_network_that_does_nothing_and_a_refinement_that_drifts_both_fail(tmp_path, monkeypatch):
    monkeypatch.setattr(patchregnet, "run_vit_morph", lambda pair, estimate, *more, **named: estimate)
    monkeypatch.setattr(patchregnet, "refine", lambda pair, estimate, *more, **named: shifted(estimate, 6))
    result, test, failed = run(tmp_path, replace(DEFORMATION, voxel_mm=4.0, both_ways=True))
    assert result.verdict == "fail" and failed >= {"within_2_mm", "landmark_mean_mm", "dice", "consistency_mm"}
    assert test["checks"]["stages_idle"]["value"] == 2
    assert result.report.read_text(encoding="utf-8").count("<img") == 3


def test_a_stage_that_crashes_fails_and_the_report_says_why(tmp_path, monkeypatch):
    def crash(*given, **more):
        raise RuntimeError("<broken>")

    monkeypatch.setattr(patchregnet, "fit_linear", crash)
    result, _, _ = run(tmp_path, replace(SHIFT, voxel_mm=6.0))
    assert result.verdict == "fail" and "&lt;broken&gt;" in result.report.read_text(encoding="utf-8")


def test_limits_scale_with_the_voxel_and_nothing_unmeasured_passes():
    verdicts = [TOLERANCES["rigid_mm"].judge(mm, 3.0)["verdict"] for mm in (1.5, 1.6, None, float("nan"))]
    assert verdicts == ["pass", "fail", "fail", "fail"]


@pytest.mark.parametrize("method", METHODS)
def test_each_method_meets_every_motion_contrast_and_patient_position(method):
    cases = cases_for(method)
    scans = [scan for case in cases for scan in (case.fixed, case.moving)]
    assert {case.motion for case in cases} == {"shift", "rotation", "deformation"}
    assert {scan.contrast for scan in scans} == {"ct", "t1", "t2", "fat_suppressed"}
    assert {scan.orientation for scan in scans} >= {"HFS", "FFS", "HFP", "FFP", "oblique"}


def test_bad_weights_are_refused_with_nothing_written(tmp_path):
    with pytest.raises(InputError, match="--method"):
        commission(tmp_path / "out", weights=tmp_path / "own.safetensors")
    with pytest.raises(InputError, match=r"own\.safetensors"):
        commission(tmp_path / "out", method="patchregnet", weights=tmp_path / "own.safetensors")
    assert not list(tmp_path.iterdir())
