import itertools

import pytest
import torch

from adaptreg.geometry.filters import smooth
from adaptreg.networks import matching
from adaptreg.networks.consensus import OPINION_CHANNELS, consensus
from adaptreg.networks.fields import warp


def test_shift_costs_are_squared_distances():
    fixed, moving = torch.rand(2, 2, 4, 5, 6, 7, generator=torch.Generator().manual_seed(0))
    costs = matching.shift_costs(fixed, moving, 1)
    for n, (k, j, i) in enumerate(itertools.product((-1, 0, 1), repeat=3)):
        wanted = (fixed[:, :, 2, 3, 4] - moving[:, :, 2 + k, 3 + j, 4 + i]).square().sum(1)
        assert torch.allclose(costs[:, n, 2, 3, 4], wanted, atol=1e-5)


def test_solve_agrees_with_a_library_solver():
    slopes, right = torch.randn(5, 3, 12, generator=torch.Generator().manual_seed(0)), torch.ones(5, 3)
    matrix = slopes @ slopes.mT
    system = torch.cat([matrix[:, [0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2]], right], 1)
    damping = 0.01 + 0.01 * slopes.square().sum((1, 2))
    wanted = torch.linalg.solve(matrix + damping[:, None, None] * torch.eye(3), right)
    assert torch.allclose(matching.solve(system), wanted, atol=1e-5)


def shifted_views(shift_voxels):
    """The moving image has the opposite contrast."""
    moving = smooth(torch.randn(1, 1, 32, 32, 32, generator=torch.Generator().manual_seed(1)), 1.5) * 3
    fixed = warp(moving, torch.tensor(shift_voxels).view(1, 3, 1, 1, 1).expand(1, 3, 32, 32, 32))
    return torch.cat([fixed, -moving, torch.ones(1, 4, 32, 32, 32)], 1)


def test_the_search_finds_a_shift_of_whole_cells_across_contrasts():
    proposals = matching.evidence(shifted_views([4.0, 0.0, -2.0]))[0, matching.FEATURES]
    assert proposals[12:15, 8, 8, 8].tolist() == pytest.approx([2, 0, -1], abs=0.2)


def test_a_plain_consensus_points_along_a_small_shift():
    evidence = matching.evidence(shifted_views([0.6, -0.4, 0.0]))
    cells = consensus(torch.zeros(1, OPINION_CHANNELS, 16, 16, 16), evidence)
    assert (2 * cells[0, :, 4:12, 4:12, 4:12].mean((1, 2, 3))).tolist() == pytest.approx([0.6, -0.4, 0], abs=0.25)
