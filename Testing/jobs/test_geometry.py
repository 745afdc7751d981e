"""The same anatomy gives the same result, however it was scanned and stored."""

from dataclasses import replace

import numpy as np
import pytest

import adaptreg
from adaptreg.files.images import write_image
from adaptreg.geometry.grid import Grid
from adaptreg.geometry.volume import Volume
from adaptreg.phantoms.patient import View, make_patient
from job_samples import centres_mm, mapped_by_itk, report_of, small_patient, write_inputs

GOOD_MM = 2.0


@pytest.fixture(scope="module")
def points_mm():
    return small_patient().body_points_mm(12)


@pytest.fixture(scope="module")
def usual_mm(tmp_path_factory, points_mm):
    patient = small_patient()
    return mapped_by_itk(registered(tmp_path_factory.mktemp("usual"), patient.fixed, patient.moving), points_mm)


def registered(folder, fixed, moving):
    write_image(folder / "fixed.nii", fixed)
    write_image(folder / "moving.nii", moving)
    return adaptreg.register(folder / "fixed.nii", folder / "moving.nii", folder / "out").out


def mean_mm(one, other):
    return np.linalg.norm(one - other, axis=1).mean()


def restacked(volume, order, flips):
    """The same voxels in the same places, with the (i, j, k) axes in another order and some of them reversed."""
    grid, signs = volume.grid, np.where(flips, -1, 1)
    values = volume.values.T.transpose(order)[:: signs[0], :: signs[1], :: signs[2]].T
    axes = grid.direction[:, order] * signs
    return Volume(values, Grid.centred(values.shape[::-1], grid.spacing_mm[order], grid.centre_mm, axes))


def neck(**views):
    views.setdefault("fixed_view", View(extent_mm=(200, 220, 180), centre_mm=(0, -3, 20)))
    return make_patient("neck", 0, spacing_mm=4, **views)


def error_mm(out, patient):
    points = patient.body_points_mm(12)
    return mean_mm(mapped_by_itk(out, points), patient.true_moving_points(points))


def test_the_usual_pair_registers(usual_mm, points_mm):
    truth = small_patient().true_moving_points(points_mm)
    assert mean_mm(usual_mm, truth) < min(GOOD_MM, mean_mm(points_mm, truth) / 4)


def test_origins_half_a_metre_apart(tmp_path, usual_mm, points_mm):
    patient, away = small_patient(), np.array([300, -200, 350])
    moving = Volume(patient.moving.values, replace(patient.moving.grid, origin_mm=patient.moving.grid.origin_mm + away))
    assert mean_mm(mapped_by_itk(registered(tmp_path, patient.fixed, moving), points_mm), usual_mm + away) < 0.3


@pytest.mark.parametrize(
    ("fixed_as", "moving_as"),
    [(([1, 2, 0], (0, 1, 1)), ([0, 1, 2], (0, 1, 1))), (([0, 2, 1], (0, 0, 0)), ([0, 1, 2], (0, 0, 1)))],
    ids=["sagittal onto feet-first prone", "left-handed coronal onto left-handed axial"],
)
def test_the_order_of_the_axes_does_not_matter(tmp_path, usual_mm, points_mm, fixed_as, moving_as):
    patient = small_patient()
    out = registered(tmp_path, restacked(patient.fixed, *fixed_as), restacked(patient.moving, *moving_as))
    assert mean_mm(mapped_by_itk(out, points_mm), usual_mm) < 0.3


def test_double_oblique_mr(tmp_path, usual_mm, points_mm):
    patient = neck(fixed_view=View("oblique", (200, 220, 180), (0, -3, 20)))
    out, seen = registered(tmp_path, patient.fixed, patient.moving), np.abs(points_mm[:, 2] - 20) < 60
    assert error_mm(out, patient) < GOOD_MM
    assert mean_mm(mapped_by_itk(out, points_mm[seen]), usual_mm[seen]) < 1.5


def test_the_mr_sees_a_slab_and_what_leaves_it_is_reported(tmp_path):
    patient = neck(fixed_view=View(extent_mm=(220, 220, 80), centre_mm=(0, -3, 30)))
    out = adaptreg.register(**write_inputs(tmp_path, patient), out=tmp_path / "out").out
    assert error_mm(out, patient) < GOOD_MM
    rows = report_of(out)["structures"]
    for row, before, truth in zip(rows, patient.moving_structures, patient.fixed_structures, strict=True):
        if before.volume_cc > 10:
            assert row["share_cut_off"] == pytest.approx(1 - truth.volume_cc / before.volume_cc, abs=0.2), row["name"]
    cut = [row for row in rows if row["share_cut_off"] > 0.05]
    assert cut and all(row["verdict"] != "pass" for row in cut)


def test_the_ct_sees_a_slab_of_a_long_mr(tmp_path):
    patient = neck(moving_view=View(extent_mm=(300, 264, 80), centre_mm=(0, 5, 30)))
    assert error_mm(registered(tmp_path, patient.fixed, patient.moving), patient) < GOOD_MM


def test_couch_mask_arms_and_padding_do_not_pull_the_fit(tmp_path, usual_mm, points_mm):
    patient = small_patient()
    ct, (x, y, z) = patient.moving.values.copy(), np.moveaxis(centres_mm(patient.moving.grid), -1, 0)
    air = ct < -800
    ct[air & (y > 118) & (y < 130)] = 400
    ct[air & (np.abs(np.hypot(x / 100, y / 120) - 1) < 0.02) & (z > -20)] = 150
    ct[air & (np.hypot(np.abs(x) - 160, y) < 32) & (z > 10)] = 40
    ct[np.hypot(x, y) > 205], ct[:, :2] = -3024, -2000
    out = registered(tmp_path, patient.fixed, Volume(ct, patient.moving.grid))
    assert mean_mm(mapped_by_itk(out, points_mm), usual_mm) < 0.7


def test_nan_shading_and_bright_voxels_do_not_pull_the_fit(tmp_path, usual_mm, points_mm):
    patient, rng = small_patient(), np.random.default_rng(0)
    mr = (patient.fixed.values * np.exp(centres_mm(patient.fixed.grid)[..., 1] / 200)).astype(np.float32)
    mr.flat[rng.choice(mr.size, 20)], mr.flat[rng.choice(mr.size, 50)], mr[:, :3, :3] = 1e6, np.nan, np.nan
    ct = patient.moving.values.astype(np.float32)
    ct[:, :, :12] = ct[:, :4] = np.nan
    out = registered(tmp_path, Volume(mr, patient.fixed.grid), Volume(ct, patient.moving.grid))
    assert mean_mm(mapped_by_itk(out, points_mm), usual_mm) < 0.7


def test_thick_slices_of_8_bit_and_unsigned_pixels(tmp_path):
    patient = neck(fixed_view=View("HFS", (200, 220, 180), (0, -3, 20), slice_mm=8), moving_view=View(slice_mm=5))
    mr = Volume((patient.fixed.values.clip(0) / patient.fixed.values.max() * 255).astype(np.uint8), patient.fixed.grid)
    ct = Volume((patient.moving.values + 1024).clip(0).astype(np.uint16), patient.moving.grid)
    assert error_mm(registered(tmp_path, mr, ct), patient) < GOOD_MM + 0.5
