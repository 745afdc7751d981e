import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from adaptreg.files.transforms import write_transform
from adaptreg.geometry.grid import Grid, apply_matrix
from adaptreg.geometry.itk import to_itk
from adaptreg.geometry.rigid import rigid_matrix
from adaptreg.geometry.structure import Structure
from adaptreg.geometry.transform import Transform
from adaptreg.geometry.volume import Volume
from adaptreg.propagation.structures import carry
from adaptreg.propagation.volumes import inverted, push, warp_dose, warp_image
from job_samples import ball, centres_mm, centroid_mm, dice, oblique_grid, shift, structure, wavy_transform, whole_mask

seeds = st.integers(0, 10**6)
GRID = Grid.centred((40, 40, 30), (2, 2, 3))


def awkward_masks(shape):
    masks = {name: np.zeros(shape, bool) for name in ("corner", "slice", "voxel", "ring", "hole", "islands")}
    masks["corner"][:3, :4, -4:] = masks["slice"][5, 2:9, 2:9] = masks["voxel"][4, 4, 4] = True
    masks["ring"][3:6, 2:9, 2:9] = masks["hole"][2:7, 2:9, 2:9] = masks["islands"][::4, ::5, ::6] = True
    masks["ring"][:, 4:7, 4:7] = masks["hole"][4, 5, 5] = False
    return masks | {"everything": np.ones(shape, bool), "dust": np.random.default_rng(0).random(shape) < 0.3}


@given(seeds)
def test_through_the_identity_a_mask_comes_back_identical(seed):
    grid = oblique_grid(seed)
    masks = awkward_masks(grid.shape)
    for found in carry([structure(name, mask, grid) for name, mask in masks.items()], Transform(), grid):
        np.testing.assert_array_equal(whole_mask(found, grid), masks[found.name], found.name)
        assert found.share_cut_off == 0


@given(seeds)
def test_a_voxel_never_vanishes_and_lands_in_its_place(seed):
    source, rng = oblique_grid(seed), np.random.default_rng(seed)
    onto = Grid.centred((50, 50, 50), rng.uniform(0.8, 6, 3), source.centre_mm)
    moved = rigid_matrix(rng.uniform(-20, 20, 3), rng.uniform(-2, 2, 3), source.centre_mm)
    voxel = structure("voxel", awkward_masks(source.shape)["voxel"], source)
    (found,) = carry([voxel], Transform(moved), onto)
    assert 0 < found.volume_cc <= 3 * np.maximum(source.spacing_mm.max(), onto.spacing_mm).prod() / 1000
    off_mm = centroid_mm(found) - apply_matrix(np.linalg.inv(moved), centroid_mm(voxel))
    assert (np.abs(off_mm) <= onto.spacing_mm).all()


@pytest.mark.parametrize("offset_mm", [0, 0.5, 1, 2.4, 2.5])
def test_a_thin_plate_between_thick_slices_keeps_its_area(offset_mm):
    fine, thick = Grid.centred((21, 21, 21), 1.0), Grid.centred((21, 21, 5), (1, 1, 5))
    mask = np.zeros(fine.shape, bool)
    mask[10, 5:15, 5:15] = True
    (found,) = carry([structure("plate", mask, fine)], shift(0, 0, offset_mm), thick)
    np.testing.assert_array_equal(whole_mask(found, thick).any(0), mask[10])


def test_a_speck_beside_a_large_part_survives_half_a_voxel_of_shift():
    mask = whole_mask(ball("", GRID, (0, 0, 0), 15), GRID)
    mask[3, 3, 3] = mask[26, 35, 35] = True
    (found,) = carry([structure("seeds", mask, GRID)], shift(0.9, 0.9, 1.4), GRID)
    assert ndimage.label(found.mask.values)[1] == 3


def test_a_structure_that_fills_no_voxel_by_half_is_kept():
    faint = structure("seed", 0.2 * awkward_masks(GRID.shape)["voxel"].astype(np.float32), GRID)
    assert carry([faint], Transform(), GRID)[0].volume_cc == GRID.voxel_cc


@pytest.mark.parametrize("seed", range(3))
def test_contours_image_and_dose_agree_with_itk(tmp_path, seed):
    fixed = oblique_grid(seed, (30, 30, 30))
    moving, transform = Grid.centred((40, 40, 30), (2, 2, 3), fixed.centre_mm), wavy_transform(fixed, seed)
    write_transform(tmp_path / "a.h5", transform)
    like, theirs = to_itk(Volume(np.zeros(fixed.shape), fixed)), sitk.ReadTransform(tmp_path / "a.h5")

    def by_itk(values, outside=0):
        image = to_itk(Volume(values.astype(np.float32), moving))
        return sitk.GetArrayFromImage(sitk.Resample(image, like, theirs, sitk.sitkLinear, outside))

    organ = ball("organ", moving, fixed.centre_mm, 14)
    (found,) = carry([organ], transform, fixed)
    assert dice(whole_mask(found, fixed), by_itk(whole_mask(organ, moving)) >= 0.5) > 0.999
    ct = np.random.default_rng(seed).integers(-3024, 1000, moving.shape, np.int16)
    assert np.mean(np.abs(warp_image(Volume(ct, moving), transform, fixed).values - by_itk(ct, -1024)) < 1) > 0.999
    assert np.mean(np.abs(warp_dose(Volume(ct, moving), transform, fixed).values - by_itk(ct)) < 0.5) > 0.999


def test_points_land_on_the_same_anatomy_as_contours():
    transform, centre = wavy_transform(GRID, roughness=40), np.array([[9.0, -7, 6]])
    marker = Structure("marker", (1, 1, 1), None, points_mm=centre, lines_mm=(centre,))
    organ, marker = carry([ball("organ", GRID, centre[0], 5, soft=True), marker], transform, GRID.with_spacing(1.0))
    assert np.linalg.norm(marker.points_mm - centre) > 3
    np.testing.assert_allclose([marker.points_mm[0], marker.lines_mm[0][0]], [centroid_mm(organ)] * 2, atol=0.3)


@pytest.mark.parametrize(("height_mm", "share"), [(0, 0), (45, 0.5), (52.5, 27 / 32), (100, 1)])
def test_the_share_that_leaves_the_view_is_that_of_a_spherical_cap(height_mm, share):
    (found,) = carry([ball("organ", Grid.centred((32,) * 3, 1.0), (0, 0, 0), 15)], shift(0, 0, -height_mm), GRID)
    assert found.share_cut_off == pytest.approx(share, abs=0.02)
    assert found.volume_cc == pytest.approx((1 - share) * 14.14, abs=0.5)


def test_a_contour_on_a_grid_of_its_own_is_kept_whole():
    own = oblique_grid(1, (40, 40, 40))
    (found,) = carry([ball("organ", own, own.centre_mm, 18, soft=True)], shift(*own.centre_mm), GRID)
    assert found.volume_cc == pytest.approx(4 / 3 * np.pi * 1.8**3, rel=0.03)


def test_the_inverted_transform_undoes_the_transform():
    transform, points = wavy_transform(GRID, roughness=40), centres_mm(GRID.padded(-2))[::3, ::3, ::3].reshape(-1, 3)
    np.testing.assert_allclose(push(push(points, inverted(transform)), transform), points, atol=0.05)
