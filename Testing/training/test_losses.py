import itertools

import numpy as np
import pytest
import torch
from scipy import ndimage

from adaptreg.geometry.grid import Grid
from adaptreg.geometry.sampling import grid_points
from adaptreg_train import losses

RNG = np.random.default_rng(0)


def tensor(values):
    return torch.tensor(values, dtype=torch.float32)[None]


def only(voxel, shape):
    weight = torch.zeros(1, *shape)
    weight[0, *voxel] = 1
    return weight


def descriptor(image, voxel):
    """MIND-SSC at one voxel, from its definition."""
    neighbours = 2 * np.vstack([np.eye(3), -np.eye(3)]).astype(int)
    distances = []
    for a, b in itertools.combinations(neighbours, 2):
        if a @ b == 0:
            squares = (np.roll(image, -a, (0, 1, 2)) - np.roll(image, -b, (0, 1, 2))) ** 2
            distances.append(ndimage.gaussian_filter(squares, 0.6, radius=1)[voxel])
    distances = np.array(distances) - min(distances)
    return np.exp(-distances / (distances.mean() + 0.01**2))


def test_mind_loss_at_one_voxel():
    first, second = RNG.random((2, 11, 11, 11))
    wanted = np.mean((descriptor(first, (5, 5, 5)) - descriptor(second, (5, 5, 5))) ** 2)
    found = losses.mind_loss(tensor(first), tensor(second), only((5, 5, 5), first.shape))
    assert float(found) == pytest.approx(wanted, rel=1e-3)


def test_mind_loss_ignores_contrast():
    image = tensor(RNG.random((8, 8, 8)))
    assert losses.mind_loss(image, 1 - 0.8 * image, torch.ones_like(image)) < 1e-5


def test_ncc_loss_at_one_voxel():
    first, noise = RNG.random((2, 9, 9, 9))
    second = noise - first
    wanted = 1 - np.corrcoef(first.ravel(), second.ravel())[0, 1] ** 2
    found = losses.ncc_loss(tensor(first), tensor(second), only((4, 4, 4), first.shape))
    assert float(found) == pytest.approx(wanted, rel=1e-3)


def test_diffusion_of_a_shear():
    field = torch.zeros(1, 3, 4, 5, 6)
    field[:, 1] = 0.3 * torch.arange(6)
    assert float(losses.diffusion_loss(field)) == pytest.approx(0.09 / 9)


def test_kl_loss_changes_as_the_divergence_between_two_gaussians_does():
    shape, precision = (2, 3, 4), 5.0
    places = np.array(list(np.ndindex(shape)))
    adjacent = (np.abs(places[:, None] - places).sum(2) == 1).astype(float)
    # The Laplacian is singular; a trace of the identity makes it a proper prior.
    laplacian = torch.tensor(np.diag(adjacent.sum(1)) - adjacent + 1e-8 * np.eye(24))
    normal = torch.distributions.MultivariateNormal
    prior = normal(torch.zeros(24).double(), precision_matrix=precision * laplacian)
    found, wanted = [], []
    for mean, log_variance in torch.tensor(RNG.normal(size=(2, 2, 1, 3, *shape))):
        posterior = normal(mean.view(3, 24), torch.diag_embed(log_variance.exp().view(3, 24)))
        wanted.append(float(torch.distributions.kl_divergence(posterior, prior).sum()) / 24)
        found.append(float(losses.kl_loss(mean, log_variance, precision)))
    assert found[0] - found[1] == pytest.approx(wanted[0] - wanted[1], rel=1e-4)


def test_surface_loss_between_spheres():
    points = grid_points(Grid.centred((60, 60, 60), 1.0))[None]
    sphere, everywhere = points.norm(dim=-1) - 20, torch.ones(1, 60, 60, 60)
    assert float(losses.surface_loss(sphere, sphere - 3, everywhere, 1.0)) == pytest.approx(9, rel=1e-4)
    # After a small shift d the distance is d cos(angle), whose square averages d^2 / 3.
    shifted = (points - torch.tensor([1.5, 0, 0])).norm(dim=-1) - 20
    assert float(losses.surface_loss(sphere, shifted, everywhere, 1.0)) == pytest.approx(0.75, rel=0.02)


def test_variance_loss_is_least_at_the_errors_own_variance():
    errors = tensor(RNG.laplace(scale=2 / np.sqrt(2), size=(3, 20, 20, 20)))
    weight, variances = torch.ones(1, 20, 20, 20), [2.0, 3.0, 4.0, 5.0, 8.0]
    found = [losses.variance_loss(errors, torch.full_like(errors, np.log(v)), weight) for v in variances]
    assert variances[np.argmin(found)] == 4
