import itertools

import pytest
import torch

from adaptreg.geometry.filters import smooth
from adaptreg.networks import matching
from adaptreg.networks.consensus import OPINION_CHANNELS, consensus
from adaptreg.networks.fields import warp
from adaptreg.networks.searches import best_shifts, shift_costs
from adaptreg.networks.views import BODY, MOTION


def test_shift_costs_are_squared_distances():
    fixed, moving = torch.rand(2, 2, 4, 5, 6, 7, generator=torch.Generator().manual_seed(0))
    costs = shift_costs(fixed, moving, 1)
    for n, (k, j, i) in enumerate(itertools.product((-1, 0, 1), repeat=3)):
        wanted = (fixed[:, :, 2, 3, 4] - moving[:, :, 2 + k, 3 + j, 4 + i]).square().sum(1)
        assert torch.allclose(costs[:, n, 2, 3, 4], wanted, atol=1e-5)


def test_solve_agrees_with_a_library_solver():
    slopes, right = torch.randn(5, 3, 12, generator=torch.Generator().manual_seed(0)), torch.ones(5, 3)
    matrix = slopes @ slopes.mT
    system = torch.cat([matrix[:, [0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2]], right], 1)
    damping = 0.03 + 0.01 * slopes.square().sum((1, 2))
    wanted = torch.linalg.solve(matrix + damping[:, None, None] * torch.eye(3), right)
    assert torch.allclose(matching.solve(system), wanted, atol=1e-5)


def test_the_searches_keep_sliding_organs_apart_from_the_wall():
    moving = torch.rand(1, 12, 16, 16, 16, generator=torch.Generator().manual_seed(0))
    inner = (torch.arange(16) < 8).float().expand(1, 1, 16, 16, 16)
    fixed = moving.lerp(moving.roll(-2, 2), inner)
    _, _, organs, wall = best_shifts(shift_costs(fixed, moving), inner)[0, :, :3, 8, 8, 8].tolist()
    assert organs == pytest.approx([0, 0, 2], abs=0.1)
    assert wall == pytest.approx([0, 0, 0], abs=0.1)


def shifted_views(shift_voxels):
    """The moving image has the opposite contrast, and nothing has moved so far."""
    moving = smooth(torch.randn(1, 1, 32, 32, 32, generator=torch.Generator().manual_seed(1)), 1.5) + 0.5
    fixed = warp(moving, torch.tensor(shift_voxels).view(1, 3, 1, 1, 1).expand(1, 3, 32, 32, 32))
    return torch.cat([fixed, 1 - moving, torch.ones(1, 4, 32, 32, 32), torch.zeros(1, 3, 32, 32, 32)], 1)


def untaught(views):
    return consensus(torch.zeros(1, OPINION_CHANNELS, 16, 16, 16), matching.evidence(views))


def test_a_proposal_reaches_a_shift_of_whole_cells_across_contrasts():
    evidence = matching.evidence(shifted_views([4.0, 0.0, -2.0]))[0, :, 8, 8, 8]
    broad_search = evidence[matching.PROPOSALS].view(-1, 3)[3]
    assert (evidence[matching.FIT] + broad_search).tolist() == pytest.approx([2, 0, -1], abs=0.2)


def test_an_opinion_of_zeros_finds_a_small_shift():
    views = shifted_views([0.6, -0.4, 0.0])
    # The measure's step length is set for scans that share only a part of their texture.
    views[:, :2] += smooth(torch.randn(1, 2, 32, 32, 32, generator=torch.Generator().manual_seed(2)), 1.5) / 2
    cells = untaught(views)
    assert (2 * cells[0, :, 4:12, 4:12, 4:12].mean((1, 2, 3))).tolist() == pytest.approx([0.6, -0.4, 0], abs=0.1)


def test_a_view_of_air_moves_nothing_and_straightens_what_was_bent():
    views = shifted_views([2.0, 0.0, 0.0])
    views[:, BODY] = 0
    assert not untaught(views).any()
    views[:, MOTION, 14:18, 14:18, 14:18] = 2.0
    assert (untaught(views)[0, :, 8, 8, 8] < -0.5).all()


@pytest.mark.parametrize("channels", [slice(0, 27), slice(27, 30), *(slice(n, n + 1) for n in range(30, 34))])
def test_the_gradient_through_the_solve_agrees_with_finite_differences(channels):
    random, views = torch.Generator().manual_seed(2), shifted_views([1.5, -1.0, 0.0])
    views[:, MOTION] = smooth(torch.randn(1, 3, 32, 32, 32, generator=random), 3.0) * 20
    evidence = matching.evidence(views)
    wanted = smooth(torch.randn(1, 3, 16, 16, 16, generator=random), 2.0)

    def loss(opinion):
        return (consensus(opinion, evidence) - wanted).square().sum()

    opinion = torch.zeros(1, OPINION_CHANNELS, 16, 16, 16, requires_grad=True)
    loss(opinion).backward()
    nudge = torch.zeros_like(opinion)
    nudge[:, channels] = 0.02 * opinion.grad[:, channels].sign()
    change = (loss(nudge) - loss(-nudge)) / 2
    assert float(change) == pytest.approx(float((opinion.grad * nudge).sum()), rel=0.05)
