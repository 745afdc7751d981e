import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from adaptreg.geometry.grid import Grid
from adaptreg.phantoms.build import Build
from adaptreg.phantoms.canvas import Canvas
from adaptreg.phantoms.shapes import column, ellipsoid, mirrored, rod
from adaptreg.phantoms.tissues import Tissue

seeds = st.integers(0, 10_000)


def painted(shape, seed):
    """The centre and the volume of a shape, counted in the template."""
    canvas = Canvas(Grid.centred((50, 50, 50), 2.0), 2.0, np.random.default_rng(seed))
    canvas.paint(shape, Tissue.MUSCLE)
    share = np.where(canvas.labels == Tissue.MUSCLE, 1 - canvas.second_share, canvas.second_share)
    points = torch.from_numpy(canvas.grid.to_mm(np.argwhere(share > 0)[:, ::-1]))
    template = torch.stack(canvas.build.to_template(*points.T), 1).numpy()
    stretch = (torch.stack(canvas.build.to_template(*(points + torch.tensor([1, 1, 0])).T), 1).numpy() - template)[
        :, :2
    ]
    volumes = share[share > 0] * 8 * stretch.prod(1) / canvas.build.scale[2]
    return np.average(template, 0, volumes), volumes.sum()


@given(seeds)
def test_the_template_maps_to_the_patient_and_back(seed):
    rng = np.random.default_rng(seed)
    build, points = Build.random(rng, 0.15), rng.uniform(-200, 200, (50, 3))
    back = build.to_template(*torch.from_numpy(build.place(points)).T)
    np.testing.assert_allclose(torch.stack(back, 1), points, atol=1e-9)


@pytest.mark.parametrize(
    ("shape", "centre", "volume"),
    [
        (ellipsoid((3.3, -5.1, 2.7), (12, 20, 16)), (3.3, -5.1, 2.7), 4 / 3 * np.pi * 12 * 20 * 16),
        (mirrored(ellipsoid((15.4, 0, 0), 12), -1), (-15.4, 0, 0), 4 / 3 * np.pi * 12**3),
        (rod((-10, -10, 0), (14, 8, 0), 8), (2, -1, 0), np.pi * 64 * 30 + 4 / 3 * np.pi * 8**3),
        (column([(-20, 4, 1, 10, 14), (25, 4, 1, 10, 14)]), (4, 1, 2.5), np.pi * 140 * 45),
    ],
)
def test_a_painted_shape_has_its_place_and_volume_to_a_fraction_of_a_voxel(shape, centre, volume):
    found_centre, found_volume = painted(shape, 3)
    np.testing.assert_allclose(found_centre, centre, atol=0.1)
    assert found_volume == pytest.approx(volume, rel=0.025)
