"""Anatomy from public scans and label maps, in contrasts that no scanner need have."""

from __future__ import annotations

from pathlib import Path

import nibabel
import numpy as np
import torch
from torch import Tensor

from adaptreg.errors import InputError
from adaptreg.geometry.grid import Grid
from adaptreg.geometry.sampling import as_float_tensor, resample
from adaptreg_train.synthetic.anatomy import Anatomy
from adaptreg_train.synthetic.scanner import Picture

FILES = {"neck_ct": "neck_ct/*/ct.nii.gz", "head_labels": "head_labels/*.nii.gz", "sarcoma": "sarcoma/*/ct.nii.gz"}
_HELD_OUT_EVERY = 6
_ENLARGEMENT = {"neck_ct": (0.8, 1.1), "head_labels": (0.95, 1.3), "sarcoma": (1.1, 1.8)}
_LARGEST_MM = (420, 300, 280)
_HEAD_BONE_HU = {0: -1000.0, 515: 1100.0, 516: 500.0}


def public_files(folder: Path, source: str, held_out: bool) -> list[Path]:
    """Every sixth patient is kept for validation."""
    files = sorted(folder.glob(FILES[source]))
    if len(files) < _HELD_OUT_EVERY:
        raise InputError(f"{folder}: expected at least {_HELD_OUT_EVERY} files like {FILES[source]}")
    return [file for n, file in enumerate(files) if (n % _HELD_OUT_EVERY == 0) == held_out]


def public_anatomy(rng: np.random.Generator, source: str, file: Path, spacing_mm: float) -> Anatomy:
    is_mr = source == "sarcoma" and rng.random() < 0.5
    # nibabel, since GPU servers often lack SimpleITK.
    image = nibabel.Nifti1Image.from_filename(file.with_name("mr.nii.gz") if is_mr else file)
    values = as_float_tensor(np.asarray(image.dataobj).T)
    own = Grid.centred(image.shape, np.array(image.header["pixdim"][1:4], float) * rng.uniform(*_ENLARGEMENT[source]))
    extent_mm = np.minimum(own.extent_mm, _LARGEST_MM)
    grid = Grid.centred(extent_mm // spacing_mm, spacing_mm, rng.uniform(-0.5, 0.5, 3) * (own.extent_mm - extent_mm))
    if source == "head_labels":
        labels = values.long()
        pictures = [_painted_labels(rng, labels) for _ in range(2)]
        pictures = [Picture(resample(p.values, own, grid, average=True), p.is_ct) for p in pictures]
        return Anatomy(pictures, grid)
    # Tissues are told apart before they are averaged, as in a scanner.
    fine = grid.with_spacing(spacing_mm * 0.75)
    values = resample(values, own, fine)
    if is_mr:
        values = values / values.flatten()[::11].quantile(0.99)
    pictures = [(_repainted_mr if is_mr else _repainted_ct)(rng, values) for _ in range(2)]
    pictures = [Picture(resample(p.values, fine, grid, average=True), p.is_ct) for p in pictures]
    return Anatomy(pictures, grid)


def _mapped(values: Tensor, knots: np.ndarray, levels: np.ndarray) -> Tensor:
    table = as_float_tensor(np.interp(np.linspace(knots[0], knots[-1], 1024), knots, levels))
    return table[((values - knots[0]) * (1023 / (knots[-1] - knots[0]))).clamp_(0, 1023).long()]


def _repainted_ct(rng: np.random.Generator, hu: Tensor) -> Picture:
    if rng.random() < 0.38:
        return Picture(hu, is_ct=True)
    fat, muscle = rng.uniform(0.15, 1), rng.uniform(0.15, 0.6)
    gland, vessel, marrow, cortex = rng.uniform((0.15, 0.1, 0.05, 0), (0.9, 0.9, 0.8, 0.15))
    knots = np.array([-1000, -700, -160, -75, rng.uniform(-10, 20), rng.uniform(35, 60), 110, 280, 650, 1200])
    return Picture(
        _mapped(hu, knots, np.array([0, 0.02, fat, fat, gland, muscle, vessel, marrow, cortex, 0.02])), False
    )


def _repainted_mr(rng: np.random.Generator, t1: Tensor) -> Picture:
    if rng.random() < 0.35:
        return Picture(t1, is_ct=False)
    knots = np.array([0, 0.04, *np.sort(rng.uniform(0.12, 0.85, 4)), 1.2])
    return Picture(_mapped(t1, knots, np.array([0, 0.02, *rng.uniform(0.15, 1, 5)])), is_ct=False)


def _painted_labels(rng: np.random.Generator, labels: Tensor) -> Picture:
    is_ct, count = rng.random() < 0.4, max(int(labels.max()), *_HEAD_BONE_HU) + 1
    levels = rng.normal(35, 8, count) if is_ct else rng.uniform(0.15, 1, count)
    if is_ct:
        levels[500:] = rng.normal(0, 45, count - 500)
    for label, hu in _HEAD_BONE_HU.items():
        levels[label] = hu if is_ct else rng.uniform(0, 0.6) * (label == 516)
    return Picture(torch.take(as_float_tensor(levels), labels), is_ct)
