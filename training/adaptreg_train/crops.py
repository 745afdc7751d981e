"""Where a training step looks, and the wrong start that it must correct."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch

from adaptreg.geometry.grid import Grid
from adaptreg.geometry.rigid import rigid_matrix
from adaptreg.geometry.sampling import sample
from adaptreg.networks.views import Field
from adaptreg.stages.fusion import patch_displacement
from adaptreg_train.config import Config
from adaptreg_train.pairs import TrainingPair
from adaptreg_train.synthetic.noise import smooth_noise

_START_SPACING_MM = 12.0
_SPLINE_SPACING_MM = 60.0
_ZOOM = 0.15


@dataclass(frozen=True, eq=False)
class Crop:
    source: TrainingPair
    passes: list[tuple[Grid, tuple[float, ...]]]
    """Each pass's grid, which lies within the one before, and its nominal voxel size."""
    start: Field


def random_crop(rng: np.random.Generator, source: TrainingPair, config: Config) -> Crop:
    network, data, whole = config.network, config.data, source.pair.fixed.grid
    signs = [rng.choice((-1, 1)) if axis in data.flip_axes else 1 for axis in range(3)]
    turn = rigid_matrix((0, 0, rng.uniform(-1, 1) * data.rotation_deg))[:3, :3]
    # Half of the generated crops stay parallel to the scan, as every view is in use.
    turn = np.eye(3) if source.truth and rng.random() < 0.5 else turn
    patches = source.estimate.patches
    patch = patches[rng.integers(len(patches))] if patches else None
    centre_mm = patch.box.centre_mm if patch else source.body_points_mm[rng.integers(len(source.body_points_mm))]
    passes, count = [], len(network.passes_mm)
    for number in sorted(rng.permutation(count)[: data.passes_per_step or count]):
        spacing_mm = network.passes_mm[number]
        zoom = np.exp(rng.uniform(-_ZOOM, _ZOOM)) if source.truth else 1.0
        spacing = np.multiply(spacing_mm, zoom)
        room_mm = np.maximum(whole.extent_mm - spacing * network.input_size, 0) / 2
        offset_mm = (centre_mm - whole.centre_mm) @ whole.direction
        middle_mm = centre_mm if patch else whole.centre_mm + whole.direction @ offset_mm.clip(-room_mm, room_mm)
        passes.append(
            (Grid.centred(network.input_size, spacing, middle_mm, whole.direction @ turn * signs), spacing_mm)
        )
    coarse = whole.with_spacing(_START_SPACING_MM).padded(4)
    start_mm = (smooth_noise(rng, coarse, _SPLINE_SPACING_MM, 3) * rng.uniform(0, data.spline_mm)).to(
        source.pair.device
    )
    if patch:
        start_mm += patch_displacement(source.linear, patch.fixed_to_moving, coarse, source.pair.device)
    start = _known_start(rng, source, Field(start_mm, coarse)) if source.truth else Field(start_mm, coarse)
    return Crop(source, passes, start)


def _known_start(rng: np.random.Generator, source: TrainingPair, wobble: Field) -> Field:
    """As a linear fit might leave it: true somewhere and a little turned. At times it is nearly right already."""
    truth, device = source.truth, source.pair.device
    assert truth is not None
    if rng.random() < 0.15:
        return Field(truth.vectors_mm * rng.uniform(0.8, 1) + wobble.on(truth.grid) * rng.uniform(0, 0.5), truth.grid)
    points_mm = source.body_points_mm[rng.integers(len(source.body_points_mm), size=rng.choice((1, 3, 30)))]
    shift_mm = sample(truth.vectors_mm, truth.grid, torch.tensor(points_mm).float().to(device)).mean(1).cpu().numpy()
    matrix = rigid_matrix(
        rng.normal(0, 1, 3), shift_mm * rng.uniform(0.5, 1.05) + rng.normal(0, 2, 3), points_mm.mean(0)
    )
    return Field(wobble.vectors_mm + patch_displacement(np.eye(4), matrix, wobble.grid, device), wobble.grid)
