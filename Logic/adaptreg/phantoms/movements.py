"""How a neck and an abdomen move between two scans. Each gives the moving points [k, j, i, 3] of a fixed grid."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor

from adaptreg.geometry.grid import Grid
from adaptreg.geometry.rigid import rigid_matrix
from adaptreg.geometry.sampling import as_float_tensor, grid_points, sample, through_matrix
from adaptreg.phantoms.anatomy import Anatomy
from adaptreg.phantoms.neck import JAW_HINGE
from adaptreg.phantoms.noise import ramp
from adaptreg.phantoms.wall import CAVITY, TETHERED

DEEPEST_BREATH_MM = 35.0


def move_neck(
    anatomy: Anatomy, grid: Grid, rough_mm: Tensor, softness: Tensor, rng: np.random.Generator, amount: float
) -> Tensor:
    """Nod, tilt and twist, the shoulders, the jaw, weight loss and a shrinking tumour, one after the other."""
    build, points = anatomy.build, grid_points(grid)

    def turn(weight: Tensor, angles_deg: np.ndarray, pivot: tuple[float, ...]) -> None:
        points.lerp_(through_matrix(rigid_matrix(angles_deg, 0, build.place(pivot)), points), weight[..., None])

    # The joints' planes slope down to the front, so that the chin goes with the head.
    _, y, z = build.to_template(*points.unbind(-1))
    level = z - 0.55 * y.clamp(max=0)
    for pivot, low, high in (((0, 18, -70), -105, -40), ((0, 10, -25), -60, 5), ((0, 12, 25), -25, 35)):
        turn(ramp(level, low, high), amount * rng.uniform(-1, 1, 3) * (3.5, 1.8, 2.5), pivot)
    x, y, z = build.to_template(*points.unbind(-1))
    for side in (1, -1):
        shoulder = ramp(side * x, 35, 135) * ramp(z, -20, -85)
        points += shoulder[..., None] * as_float_tensor(amount * rng.uniform(-1, 1, 3) * (2, 7, 9))
    opening = np.array([amount * rng.uniform(-4.5, 1.5), 0, 0])
    jaw = ramp(z - 0.9 * (y + 45).clamp(min=0), 38, 16) * ramp(y, 4, -22) * ramp(z, -75, -22) * ramp(x.abs(), 90, 60)
    turn(jaw, opening, JAW_HINGE)

    # The fixed image is the later one: its thinner neck and smaller tumour map outwards.
    x, y, z = build.to_template(*points.unbind(-1))
    outward = torch.stack([x, 0.6 * (y - 5), torch.zeros_like(z)], -1)
    radius = outward.norm(dim=-1).clamp_(min=1)
    loss = amount * rng.uniform(0, 5) * ramp(radius, 15, 60) * ramp(z, 75, 35) * ramp(z, -125, -65)
    soft = outward * (loss / radius)[..., None] + rough_mm.movedim(0, -1)
    from_tumour = points - as_float_tensor(anatomy.landmarks_mm["Tumour"])
    nearness = from_tumour.square().sum(-1, keepdim=True).div_(-2 * 16.0**2).clamp_(min=-20).exp_()
    soft += amount * rng.uniform(0.05, 0.35) * nearness * from_tumour
    return points + soft * sample(softness, grid, points)[..., None]


def breathe(
    anatomy: Anatomy, grid: Grid, rough_mm: Tensor, softness: Tensor, rng: np.random.Generator, amount: float
) -> Tensor:
    """The organs slide along the wall, most at the diaphragm and at the back; the ribs and the spine stay."""
    points = grid_points(grid)
    x, y, z = anatomy.build.to_template(points[:1, :1, :, 0], points[:1, :, :1, 1], points[:, :1, :1, 2])
    outside_mm, free_mm = (torch.from_numpy(s.distance(x.numpy(), y.numpy(), z.numpy())) for s in (CAVITY, TETHERED))
    breath = amount * rng.choice([-1, 1]) * rng.uniform(0.3, 1) * DEEPEST_BREATH_MM
    along = ramp(z, 290, 70) * (1 - rng.uniform(0.5, 0.85) * ramp(z, 10, -210))
    across = (1 - rng.uniform(0.05, 0.35) * ramp(y, 40, -90)) * (1 - rng.uniform(0, 0.35) * ramp(x, -50, 90))
    slide = breath / anatomy.build.scale[2] * along * across * ramp(outside_mm, 5, -2) * ramp(free_mm, -4, 14)
    # Breathing in also pushes the organs and the belly forwards.
    deep = ramp(outside_mm, 0, -45)
    forward = breath * along * (rng.uniform(0.05, 0.25) * deep + rng.uniform(0, 0.15) * ramp(y, 40, -100))
    sideways = breath * rng.uniform(-0.1, 0.1) * along * deep
    moved = anatomy.build.to_patient(x + sideways, y + forward, z + slide)
    # The bowel wanders most. The rough part acts after the slide, or the shear would multiply it.
    freedom = softness * (0.5 + deep * (0.6 + 0.9 * ramp(z, -20, -90)))
    return moved + sample(rough_mm * freedom, grid, moved).movedim(0, -1)
