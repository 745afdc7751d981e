import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import expm

from adaptreg.geometry.filters import smooth
from adaptreg.geometry.grid import Grid
from adaptreg.geometry.rigid import rigid_matrix
from adaptreg.geometry.sampling import grid_points
from adaptreg.networks.base import Prediction
from adaptreg.networks.fields import integrate, warp
from adaptreg.networks.views import Field

SEEDS = st.integers(0, 1000)
INNER = (..., slice(5, -5), slice(5, -5), slice(5, -5))


def linear_field(matrix, grid):
    return (grid_points(grid) @ torch.tensor(matrix).float().T).movedim(-1, 0)


def test_the_first_component_moves_along_the_last_array_axis():
    values = torch.rand(1, 1, 4, 5, 6)
    shift = torch.zeros(1, 3, 4, 5, 6)
    shift[:, 0] = 1
    assert torch.allclose(warp(values, shift)[..., :-1], values[..., 1:], atol=1e-5)


@given(SEEDS)
def test_a_linear_velocity_integrates_to_the_matrix_exponential(seed):
    matrix, grid = np.random.default_rng(seed).uniform(-0.15, 0.15, (3, 3)), Grid.centred((20, 18, 16), 1.0)
    found = integrate(linear_field(matrix, grid)[None], 7)[0]
    assert torch.allclose(found[INNER], linear_field(expm(matrix) - np.eye(3), grid)[INNER], atol=0.003)


@given(SEEDS)
def test_the_same_velocity_gives_the_inverse(seed):
    velocity = smooth(torch.randn(1, 3, 20, 20, 20, generator=torch.Generator().manual_seed(seed)), 4.0)
    prediction = Prediction(velocity * 2 / velocity[INNER].abs().max(), None, 7)
    there, back = prediction.displacement(), prediction.inverse_displacement()
    assert (there + warp(back, there))[INNER].norm(dim=1).max() < 0.06


def test_a_step_comes_before_the_field_so_far():
    first, second = np.random.default_rng(0).uniform(-0.1, 0.1, (2, 3, 3))
    wide, turned = Grid.centred((30,) * 3, 4.0), Grid.centred((8, 7, 6), 5.0, 0, rigid_matrix((10, 20, 30))[:3, :3])
    both = Field(linear_field(second, wide), wide).after(Field(linear_field(first, turned), turned))
    wanted = linear_field((np.eye(3) + second) @ (np.eye(3) + first) - np.eye(3), turned)
    assert torch.allclose(both.vectors_mm, wanted, atol=1e-4)


def test_voxel_units_follow_the_grids_axes_and_spacing():
    grid = Grid.centred((2, 2, 2), (2, 3, 4), direction=[[0, 1, 0], [-1, 0, 0], [0, 0, 1]])
    assert Field.from_voxels(torch.ones(3, 2, 2, 2), grid).vectors_mm[:, 0, 0, 0].tolist() == pytest.approx([3, -2, 4])
