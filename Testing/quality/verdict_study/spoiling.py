"""Ways to make a good transform, or a good image, wrong."""

from dataclasses import replace

import numpy as np
import torch

from adaptreg.geometry.rigid import rigid_matrix
from adaptreg.geometry.sampling import grid_points
from adaptreg.geometry.spline import Spline
from adaptreg.geometry.transform import Transform
from adaptreg.geometry.volume import Volume
from adaptreg.phantoms.noise import smooth_noise


def any_direction(rng):
    vector = rng.normal(size=3)
    return vector / np.linalg.norm(vector)


def shifted(transform, shift_mm):
    return replace(transform, linear=rigid_matrix((0, 0, 0), shift_mm) @ transform.linear)


def turned(transform, angles_deg, centre_mm):
    moving_centre = transform.map_points(torch.tensor(centre_mm)).numpy()
    return replace(transform, linear=rigid_matrix(angles_deg, 0, moving_centre) @ transform.linear)


def bumped(transform, controls, centre_mm, shift_mm, sigma_mm):
    distances = (grid_points(controls) - torch.tensor(centre_mm)).norm(dim=-1)
    return _plus(
        transform, controls, torch.tensor(shift_mm).view(3, 1, 1, 1) * (-((distances / sigma_mm) ** 2) / 2).exp()
    )


def rippled(transform, controls, mean_mm, size_mm, rng):
    field = smooth_noise(controls, controls, size_mm, rng, 3)
    return _plus(transform, controls, field * (mean_mm / field.norm(dim=0).mean()))


def _plus(transform, controls, coefficients_mm):
    spline = transform.spline or Spline.zero(controls)
    return Transform(transform.linear, Spline(spline.coefficients_mm + coefficients_mm.float(), spline.grid))


def shuffled(image, rng):
    return Volume(rng.permutation(image.values), image.grid)


def noise_like(image, rng):
    return Volume(rng.integers(0, 1000, image.grid.shape, np.int16), image.grid)
