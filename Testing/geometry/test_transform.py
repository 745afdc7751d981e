import itertools

import numpy as np
import SimpleITK as sitk
import torch
from hypothesis import given
from hypothesis import strategies as st

from adaptreg.geometry.filters import smooth
from adaptreg.geometry.grid import Grid
from adaptreg.geometry.rigid import best_rigid_fit, rigid_matrix, shifts_and_angles
from adaptreg.geometry.sampling import grid_points, resample
from adaptreg.geometry.spline import Spline, control_grid
from adaptreg.geometry.transform import Transform

seeds = st.integers(0, 10**6)


def random_grid(rng):
    swap = np.eye(3)[:, rng.permutation(3)] * rng.choice([-1, 1], 3)
    axes = rigid_matrix(rng.uniform(-30, 30, 3))[:3, :3] @ swap
    return Grid(rng.integers(6, 14, 3), rng.uniform(1, 4, 3), rng.uniform(-300, 300, 3), axes)


def random_transform(rng, grid):
    controls = control_grid(grid)
    coefficients = smooth(torch.tensor(rng.normal(0, 12, (3, *controls.shape)), dtype=torch.float32), 1.5)
    return Transform(rigid_matrix(rng.uniform(-20, 20, 3), rng.uniform(-50, 50, 3)), Spline(coefficients, controls))


def itk_image(values, grid):
    image = sitk.GetImageFromArray(np.asarray(values, np.float64))
    image.SetOrigin(grid.origin_mm)
    image.SetSpacing(grid.spacing_mm)
    image.SetDirection(grid.direction.ravel())
    return image


@given(seeds)
def test_mapping_agrees_with_itk(seed):
    rng = np.random.default_rng(seed)
    grid = random_grid(rng)
    ours = random_transform(rng, grid)
    spline = sitk.BSplineTransform([itk_image(c, ours.spline.grid) for c in ours.spline.coefficients_mm.numpy()], 3)
    theirs = sitk.CompositeTransform([sitk.AffineTransform(ours.linear[:3, :3].ravel(), ours.linear[:3, 3]), spline])
    points = grid_points(grid)
    wanted = np.reshape([theirs.TransformPoint(p) for p in points.view(-1, 3).tolist()], points.shape)
    np.testing.assert_allclose(ours.map_grid(grid), wanted, atol=1e-3)
    np.testing.assert_allclose(ours.map_points(points), wanted, atol=1e-3)


@given(seeds)
def test_inverse_returns_the_points(seed):
    rng = np.random.default_rng(seed)
    grid = random_grid(rng)
    transform, points = random_transform(rng, grid), grid_points(grid.padded(6))
    np.testing.assert_allclose(transform.unmap_points(transform.map_points(points)), points, atol=0.02)


@given(seeds, st.booleans())
def test_jacobian_agrees_with_finite_differences(seed, parallel):
    rng = np.random.default_rng(seed)
    grid = random_grid(rng)
    transform = random_transform(rng, grid)
    probe = grid if parallel else Grid.centred((3, 3, 3), 1.0, grid.centre_mm)
    points = grid_points(probe)
    columns = [transform.map_points(points + step) - transform.map_points(points - step) for step in torch.eye(3) / 4]
    np.testing.assert_allclose(transform.jacobian_on(probe), torch.det(2 * torch.stack(columns, -1)), atol=0.01)


@given(seeds, st.sampled_from(["upright", "turned"]))
def test_resampling_agrees_with_itk(seed, kind):
    rng = np.random.default_rng(seed)
    grid = random_grid(rng)
    values = rng.random(grid.shape)
    onto = Grid.centred((4, 3, 5), 0.7, grid.centre_mm, grid.upright().direction if kind == "upright" else None)
    wanted = sitk.Resample(itk_image(values, grid), itk_image(np.zeros(onto.shape), onto))
    found = resample(torch.tensor(values, dtype=torch.float32), grid, onto)
    np.testing.assert_allclose(found, sitk.GetArrayFromImage(wanted), atol=1e-3)


@given(seeds)
def test_upright_grid_is_the_same_box_and_right_handed(seed):
    grid = random_grid(np.random.default_rng(seed))
    upright = grid.upright()
    assert np.linalg.det(upright.direction) > 0
    gaps = [np.linalg.norm(a - b) for a, b in itertools.product(grid.corners_mm(), upright.corners_mm())]
    assert np.sort(gaps)[7] < 1e-6


@given(seeds)
def test_spline_passes_through_its_values(seed):
    rng = np.random.default_rng(seed)
    grid = control_grid(random_grid(rng))
    values = torch.tensor(rng.normal(size=(3, *grid.shape)), dtype=torch.float32)
    found = Spline.through(values, grid).on_grid(grid.padded(-1))
    np.testing.assert_allclose(found, values[:, 1:-1, 1:-1, 1:-1], atol=1e-4)


@given(seeds)
def test_rigid_motion_is_recovered_from_points(seed):
    rng = np.random.default_rng(seed)
    angles, shift, centre = rng.uniform(-60, 60, (3, 3))
    matrix, points = rigid_matrix(angles, shift, centre), rng.uniform(-50, 50, (9, 3))
    fitted = best_rigid_fit(points, points @ matrix[:3, :3].T + matrix[:3, 3])
    np.testing.assert_allclose(shifts_and_angles(fitted, centre), [shift, angles], atol=1e-6)
