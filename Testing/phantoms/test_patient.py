from functools import cache

import numpy as np
import pytest
import torch
from scipy import ndimage

from adaptreg.geometry.grid import apply_matrix
from adaptreg.geometry.rigid import best_rigid_fit, rigid_matrix
from adaptreg.phantoms.anatomy import make_anatomy
from adaptreg.phantoms.appearance import tissue_image
from adaptreg.phantoms.contours import drawn_structures
from adaptreg.phantoms.motion import make_motion
from adaptreg.phantoms.patient import ORIENTATIONS, View, make_patient
from adaptreg.phantoms.tissues import Tissue

both_sites = pytest.mark.parametrize("site", ["neck", "abdomen"])
anatomy = cache(lambda site, seed, spacing_mm=4.0: make_anatomy(site, seed, spacing_mm))
motion = cache(lambda site, seed: make_motion(anatomy(site, seed), setup=np.eye(4)))
patient = cache(lambda site: make_patient(site, 1, fixed_contrast="ct", spacing_mm=4.0, noise=0))


def values_at(volume, points_mm):
    return ndimage.map_coordinates(volume.values.astype(float), volume.grid.to_index(points_mm).T[::-1], order=1)


def centre_mm(occupancy):
    return occupancy.grid.to_mm(ndimage.center_of_mass(occupancy.values)[::-1])


def voxels_mm(body, tissue):
    return body.grid.to_mm(np.argwhere(body.labels == tissue)[:, ::-1])


@both_sites
def test_a_seed_repeats_and_two_seeds_differ(site):
    again = make_patient(site, 1, fixed_contrast="ct", spacing_mm=4.0, noise=0)
    assert np.array_equal(again.fixed.values, patient(site).fixed.values)
    one, other = anatomy(site, 1).labels, anatomy(site, 2).labels
    assert np.mean((one != other)[one > 0]) > 0.3


@both_sites
def test_a_seed_is_one_patient_at_any_voxel_size(site):
    for coarse, fine in zip(*(drawn_structures(anatomy(site, 1, mm)) for mm in (4.0, 2.5)), strict=True):
        if coarse.name != "SpinalCord":
            assert np.linalg.norm(centre_mm(coarse.occupancy) - centre_mm(fine.occupancy)) < 1.5, coarse.name


@pytest.mark.parametrize("seed", range(3))
def test_organs_have_lifelike_sizes_and_sides(seed):
    organs = {s.name: s for site in ("neck", "abdomen") for s in drawn_structures(anatomy(site, seed))}
    for name, (least, most) in {"Liver": (900, 2200), "Kidney_L": (70, 220), "Parotid_R": (8, 40)}.items():
        assert least < organs[name].volume_cc < most, name
    for left, right in (("Spleen", "Liver"), ("Kidney_L", "Kidney_R"), ("Parotid_L", "Parotid_R")):
        assert centre_mm(organs[left].occupancy)[0] > 20 > -20 > centre_mm(organs[right].occupancy)[0]


@both_sites
def test_the_true_motion_takes_the_fixed_image_onto_the_moving_one(site):
    both = patient(site)
    points = both.body_points_mm()
    fixed = values_at(both.fixed, points)
    left, unmoved = (
        np.abs(fixed - values_at(both.moving, p)).mean() for p in (both.true_moving_points(points), points)
    )
    assert left < 40 and left < unmoved / 3


@both_sites
def test_landmarks_and_contours_follow_the_true_motion(site):
    both = patient(site)
    assert len(both.landmark_names) > 20
    drawn = [both.anatomy.landmarks_mm[name] for name in both.landmark_names]
    np.testing.assert_allclose(both.true_moving_points(both.landmarks_fixed_mm), drawn, atol=0.05)
    for fixed, moving in zip(both.fixed_structures, both.moving_structures, strict=True):
        if fixed.name != "SpinalCord":
            mapped = both.true_moving_points(fixed.mask.grid.to_mm(np.argwhere(fixed.mask.values)[:, ::-1]))
            assert np.mean(values_at(moving.occupancy, mapped) > 0.3) > 0.95, fixed.name


@both_sites
@pytest.mark.parametrize(("seed", "amount"), [(0, 1.0), (1, 1.0), (2, 2.0)])
def test_the_motion_never_folds(site, seed, amount):
    truth = make_motion(anatomy(site, seed), amount=amount)
    points = torch.from_numpy(np.random.default_rng(0).uniform(-170, 170, (50_000, 1, 3)))
    slopes = (truth.map_points(points + 0.01 * torch.eye(3)) - truth.map_points(points)) / 0.01
    assert torch.linalg.det(slopes).min() > 0


@pytest.mark.parametrize("seed", range(3))
def test_the_jaw_and_the_brain_move_nearly_rigidly(seed):
    for tissue in (Tissue.MANDIBLE, Tissue.WHITE_MATTER):
        moving = voxels_mm(anatomy("neck", seed), tissue)[::5]
        fixed = motion("neck", seed).unmap_points(moving)
        assert np.linalg.norm(apply_matrix(best_rigid_fit(fixed, moving), fixed) - moving, axis=1).mean() < 1


@pytest.mark.parametrize("seed", range(3))
def test_the_liver_slides_while_the_ribs_and_spine_stay(seed):
    def rise_mm(tissue):
        points = voxels_mm(anatomy("abdomen", seed), tissue)
        return np.abs(motion("abdomen", seed).map_points(torch.from_numpy(points)).numpy() - points)[:, 2].mean()

    assert 6 < rise_mm(Tissue.LIVER) < 36
    assert rise_mm(Tissue.MARROW) < 1


@pytest.mark.parametrize("orientation", ORIENTATIONS)
def test_a_pure_rigid_motion_in_any_orientation(orientation):
    setup = rigid_matrix((-5, 8, 10), (10, -5, 15))
    view = View(orientation, (160, 200, 120), (0, 0, 10), slice_mm=5)
    both = make_patient("neck", 1, fixed_contrast="ct", spacing_mm=4.0, motion=0, setup=setup, fixed_view=view)
    assert np.linalg.det(both.fixed.grid.direction) == pytest.approx(1)
    np.testing.assert_allclose(both.fixed.grid.upright().extent_mm, (160, 200, 120), atol=3)
    points = both.body_points_mm()
    np.testing.assert_allclose(both.true_moving_points(points), apply_matrix(setup, points), atol=1e-6)
    assert np.corrcoef(values_at(both.fixed, points), values_at(both.moving, apply_matrix(setup, points)))[0, 1] > 0.85


def test_the_liver_tumour_shows_on_mr_and_not_on_ct():
    body = anatomy("abdomen", 1)

    def step(contrast):
        image = tissue_image(body, contrast).numpy()
        return [np.median(image[body.labels == tissue]) for tissue in (Tissue.LIVER, Tissue.LIVER_TUMOUR)]

    assert step("ct") == pytest.approx([60, step("ct")[0]], abs=12) and abs(np.diff(step("ct"))) < 3
    assert step("t2")[1] > 1.5 * step("t2")[0]
    assert step("t1")[1] < 0.75 * step("t1")[0]


def test_texture_is_only_partly_shared_and_random_contrasts_differ():
    body = anatomy("abdomen", 1)
    fat = (body.labels == Tissue.FAT) & (body.second_share == 0)
    assert 0.2 < np.corrcoef([tissue_image(body, c).numpy()[fat] for c in ("ct", "t1")])[0, 1] < 0.6
    assert np.corrcoef([tissue_image(body, "random", n).numpy()[body.labels > 0] for n in range(4)]).min() < 0.8
