import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter

from adaptreg.files.dicom.filling import fill
from adaptreg.files.dicom.outlines import trace
from dicom_checks import encloses, polygon_area
from dicom_samples import circle

SHAPE = (1, 40, 44)
CENTRES = np.indices(SHAPE[1:])[::-1].reshape(2, -1).T.astype(float)
seeds = st.integers(0, 2**16)


def filled(polygons):
    return fill(polygons, np.zeros(len(polygons), int), SHAPE)


@given(seeds)
def test_a_filled_polygon_holds_the_centres_that_it_encloses(seed):
    polygons = list(np.random.default_rng(seed).uniform(2, 37, (2, 5, 2)))
    occupancy = filled(polygons).ravel()
    wrong = (occupancy >= 0.5) != encloses(polygons, CENTRES)
    assert (occupancy[wrong] > 0.87).all() and occupancy.min() == 0 and occupancy.max() <= 1


@given(seeds, st.floats(0, 2))
def test_a_masks_outlines_enclose_just_that_mask(seed, blur):
    mask = np.pad(gaussian_filter(np.random.default_rng(seed).normal(size=(36, 40)), blur) > 0, 2)[None]
    outlines = [points.round(3) for _, points in trace(mask)]
    np.testing.assert_array_equal(filled(outlines) >= 0.5, mask)
    np.testing.assert_array_equal(encloses(outlines, CENTRES + np.array([0, 1e-6])), mask.ravel())
    # With keyholes, a reader that joins the contours finds the same as one that lets them cancel.
    joined = np.any([encloses([outline], CENTRES + np.array([0, 1e-6])) for outline in outlines], axis=0)
    np.testing.assert_array_equal(joined, mask.ravel())
    assert sum(map(polygon_area, outlines)) == pytest.approx(mask.sum(), rel=0.03)


@given(seeds)
def test_a_circle_comes_back_within_a_fraction_of_a_pixel_and_does_not_shrink(seed):
    radius, x, y = np.random.default_rng(seed).uniform((3, 19, 19), (16, 20, 20))
    occupancy = filled([circle((x, y, 0), radius, 400)[:, :2]])
    ((_, outline),) = trace(occupancy)
    assert np.abs(np.hypot(*(outline - (x, y)).T) - radius).max() < 0.15
    assert occupancy.sum() == pytest.approx(np.pi * radius**2, rel=0.01)
    assert polygon_area(outline) == pytest.approx(np.pi * radius**2, rel=0.015)


@given(seeds)
def test_a_masks_steps_are_smoothed_away(seed):
    radius, x, y = np.random.default_rng(seed).uniform((8, 19, 19), (16, 20, 20))
    ((_, outline),) = trace((np.hypot(*(CENTRES - (x, y)).T) < radius).reshape(SHAPE))
    heading = np.diff(outline @ (1, 1j), append=outline[0] @ (1, 1j))
    turning = np.abs(np.angle(heading / np.roll(heading, 1))).sum()
    assert turning < 1.5 * 2 * np.pi
    assert np.abs(np.hypot(*(outline - (x, y)).T) - radius).max() < 0.4


def test_edges_through_pixel_centres_neither_grow_nor_shrink_a_box():
    assert np.count_nonzero(filled([np.array([[5.0, 5], [15, 5], [15, 25], [5, 25]])]) >= 0.5) == 200
