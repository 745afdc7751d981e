import numpy as np
import pytest
import SimpleITK as sitk
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from adaptreg.geometry.filters import smooth
from adaptreg.geometry.grid import Grid, apply_matrix
from adaptreg.geometry.itk import to_itk
from adaptreg.geometry.rigid import rigid_matrix
from adaptreg.geometry.sampling import as_float_tensor, grid_points
from adaptreg.geometry.spline import Spline
from adaptreg.geometry.transform import Transform
from adaptreg.geometry.volume import Volume
from adaptreg.phantoms.patient import make_patient
from adaptreg.stages.body import body_mask
from adaptreg.stages.descriptors import mind, patch_distances
from adaptreg.stages.estimate import Estimate
from adaptreg.stages.linear import fit_linear
from adaptreg.stages.mutual_information import BINS, fit_rigid_batch, mutual_information
from adaptreg.stages.patches import fit_patches
from adaptreg.stages.samples import FIT_SPACING_MM
from adaptreg.stages.scan import Pair, Scan
from adaptreg.stages.smoothness import Smoothness
from adaptreg.stages.unfolding import unfolded
from adaptreg.stages.wall import fit_wall

seeds = st.integers(0, 10**6)


def pair_of(patient):
    return Pair(Scan(patient.fixed), Scan(patient.moving))


def apart_mm(a, b, points):
    return np.linalg.norm(apply_matrix(a - b, points), axis=1).mean()


@pytest.fixture(scope="module")
def neck():
    patient = make_patient("neck", 4, spacing_mm=3.0)
    pair = pair_of(patient)
    return patient, pair, fit_patches(pair, fit_linear(pair, Estimate()))


def test_patch_distances_agree_with_the_definition():
    image = np.random.default_rng(0).random((9, 10, 11))
    taps = np.exp(-np.array([1, 0, 1]) / (2 * 0.6**2))
    neighbours = [sign * axis for axis in np.eye(3, dtype=int) for sign in (-1, 1)]
    edges = [(a, b) for n, a in enumerate(neighbours) for b in neighbours[n + 1 :] if (a + b).any()]
    for found, (a, b) in zip(patch_distances(as_float_tensor(image)), edges, strict=True):
        wanted = (np.roll(image, -a, (0, 1, 2)) - np.roll(image, -b, (0, 1, 2))) ** 2
        for axis in range(3):
            wanted = ndimage.correlate1d(wanted, taps / taps.sum(), axis)
        np.testing.assert_allclose(found[2:-2, 2:-2, 2:-2], wanted[2:-2, 2:-2, 2:-2], atol=1e-5)


def test_descriptors_ignore_an_inverted_contrast():
    image = torch.rand(8, 8, 8, generator=torch.Generator().manual_seed(0))
    torch.testing.assert_close(mind(image), mind(1 - image))


def test_the_pull_is_the_gradient_of_mutual_information():
    fixed = torch.rand(1, 400, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    moving = (0.5 + 0.3 * torch.sin(6 * fixed) + 0.1 * fixed.flip(1)).requires_grad_()
    measure, pull = mutual_information(fixed, moving, torch.ones_like(fixed))
    torch.testing.assert_close(pull / 400, torch.autograd.grad(measure.sum(), moving)[0], atol=1e-6, rtol=1e-3)


def test_a_batched_fit_agrees_with_simpleitk(neck):
    _, pair, estimate = neck
    fixed, moving = pair.fixed.at(FIT_SPACING_MM), pair.moving.at(FIT_SPACING_MM)
    middle = np.array(fixed.grid.size) // 2
    patch = Volume(fixed.values.numpy(), fixed.grid).box(middle - (20, 20, 8), middle + np.array((20, 20, 24)))
    start, centre = estimate.fixed_to_moving.linear, patch.grid.centre_mm
    method, fit = sitk.ImageRegistrationMethod(), sitk.Euler3DTransform(centre)
    method.SetMetricAsMattesMutualInformation(BINS)
    method.SetMovingInitialTransform(sitk.AffineTransform(start[:3, :3].ravel(), start[:3, 3]))
    method.SetOptimizerAsRegularStepGradientDescent(1.0, 0.02, 60, gradientMagnitudeTolerance=1e-9)
    method.SetOptimizerScales([50.0**2] * 3 + [1.0] * 3)
    method.SetInitialTransform(fit)
    method.Execute(to_itk(patch), to_itk(Volume(moving.values.numpy(), moving.grid)))

    points = grid_points(patch.grid).view(1, -1, 3)
    values = as_float_tensor(patch.values).view(1, -1)
    ours = fit_rigid_batch(points, values, pair.moving, FIT_SPACING_MM, start[None], 30).matrices[0]
    probes = points[0][values[0] > 0.1][::50].numpy().astype(float)
    theirs = apply_matrix(start, [fit.TransformPoint(p) for p in probes])
    assert np.linalg.norm(apply_matrix(ours, probes) - theirs, axis=1).mean() < 0.5


@pytest.mark.parametrize("angles", [(22, 0, 0), (0, -18, 25)])
def test_the_linear_fit_finds_a_large_turn_far_away(angles):
    setup = rigid_matrix(angles, (15, -20, 30))
    patient = make_patient("neck", 5, spacing_mm=4.0, motion=0.0, setup=setup)
    away, grid = rigid_matrix((0, 0, 0), (400, -300, 700)), patient.moving.grid
    moving = Volume(patient.moving.values, Grid(grid.size, grid.spacing_mm, apply_matrix(away, grid.origin_mm)))
    found = fit_linear(Pair(Scan(patient.fixed), Scan(moving)), Estimate()).fixed_to_moving.linear
    assert apart_mm(found, away @ setup, patient.body_points_mm(16.0)) < 1.5


def test_the_wall_fit_stays_with_the_spine_after_a_deep_breath():
    patient = make_patient("abdomen", 1013, fixed_contrast="t1", spacing_mm=4.0)
    pair = pair_of(patient)
    found = fit_wall(pair, fit_linear(pair, Estimate())).fixed_to_moving.linear
    spine = np.array([name[1].isdigit() for name in patient.landmark_names])
    misses = apply_matrix(found, patient.landmarks_fixed_mm) - patient.landmarks_moving_mm
    assert np.abs(misses[spine, 2]).mean() < 4


def test_fused_patches_show_no_seam(neck):
    _, pair, estimate = neck
    level = pair.fixed.at(2.0)
    jacobian, body = estimate.fixed_to_moving.jacobian_on(level.grid), level.body > 0.5
    assert sum(patch.fitted for patch in estimate.patches) > 5
    for axis in range(3):
        assert (jacobian - jacobian.roll(1, axis))[body & body.roll(1, axis)].abs().quantile(0.99) < 0.03


def test_patches_that_run_away_keep_the_whole_volumes_fit(neck, monkeypatch):
    _, pair, estimate = neck
    linear = estimate.fixed_to_moving.linear

    def runaway(points, values, moving, spacing, starts, steps):
        return rigid_matrix((0, 0, 0), (60, 0, 0)) @ starts, None, np.ones(len(starts))

    monkeypatch.setattr("adaptreg.stages.patches.fit_rigid_batch", runaway)
    result = fit_patches(pair, Estimate(Transform(linear)))
    assert not any(patch.fitted for patch in result.patches)
    assert result.fixed_to_moving.spline.coefficients_mm.abs().max() < 1e-3


def test_the_body_keeps_an_open_lung_and_drops_the_couch():
    j, i = np.mgrid[:60, :60]
    trunk, lung, couch = np.hypot(i - 30, j - 26) < 22, np.hypot(i - 22, j - 26) < 8, j == 55
    mask = body_mask(np.stack([(trunk & ~lung) | couch] * 10), 4.0)
    assert mask[:, lung].all()
    assert not mask[:, couch].any()


@pytest.mark.parametrize(("size_mm", "blur"), [(90, 1.5), (3, 0.3)])
@given(seed=seeds)
def test_a_folded_field_is_unfolded_between_its_control_points_too(seed, size_mm, blur):
    grid = Grid.centred((20, 20, 20), 4.0)
    coefficients = smooth(size_mm * torch.randn(3, *grid.shape, generator=torch.Generator().manual_seed(seed)), blur)
    folded, fine = Transform(spline=Spline(coefficients, grid)), grid.padded(-2).with_spacing(1.0)
    assert folded.jacobian_on(fine).min() < 0
    assert unfolded(folded).jacobian_on(fine).min() > 0


def test_the_smooth_solve_agrees_with_a_dense_one():
    rng, grid = np.random.default_rng(0), Grid.centred((4, 5, 3), 2.0)
    field, force = rng.normal(size=(2, 3, *grid.shape))
    weights = rng.uniform(0.2, 2, grid.shape)
    unit = np.eye(grid.voxel_count).reshape(-1, *grid.shape)
    laplacian = -np.stack([ndimage.laplace(u, mode="nearest").ravel() for u in unit]) / 2.0**2
    stiffness = 3 * laplacian @ laplacian + 0.5 * laplacian
    pulls = force.reshape(3, -1).T - stiffness @ field.reshape(3, -1).T
    wanted = np.linalg.solve(np.diag(weights.ravel()) + stiffness, pulls).T.reshape(field.shape)
    curvature = as_float_tensor(np.stack([weights] * 3 + [0 * weights] * 3))
    found = Smoothness(grid, 3, 0.5, "cpu").step(as_float_tensor(field), curvature, as_float_tensor(force))
    np.testing.assert_allclose(found, wanted, atol=2e-3)
