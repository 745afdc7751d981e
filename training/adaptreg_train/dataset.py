"""The training and validation pairs that a config asks for: generated, or prepared from a clinic's scans."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy import ndimage

from adaptreg.errors import InputError
from adaptreg.geometry.sampling import as_float_tensor, grid_points, sample
from adaptreg.geometry.structure import Structure
from adaptreg.propagation.rules import name_key
from adaptreg.stages.patches import fit_patches
from adaptreg.stages.scan import Pair, Scan
from adaptreg_train.cache import Entry, load_pair, read_dealings, read_index, select
from adaptreg_train.config import MODALITIES, Config
from adaptreg_train.pairs import Surface, TrainingPair, linear_start
from adaptreg_train.synthetic.generator import Generator

_PATCHES_PER_PAIR = 60
"""The middle of the 40 to 80 that the paper reports."""


@dataclass(frozen=True)
class Dataset:
    training_pair: Callable[[int], TrainingPair]
    """The pair at a place in an endless series."""
    validation_pairs: Callable[[], Iterator[TrainingPair]]
    crops_per_epoch: int
    description: dict[str, Any]


def open_dataset(config: Config, folder: Path | None, rank: int, device: torch.device) -> Dataset:
    return (_generated if config.data.generated else _prepared)(config, folder, rank, device)


def _generated(config: Config, folder: Path | None, rank: int, device: torch.device) -> Dataset:
    sliding = config.network.method == "diffeoswin"
    generator = Generator(config.data.generated, folder, config.data.render_mm, sliding, device=device)
    held_out = replace(generator, held_out=True)
    return Dataset(
        lambda number: generator.pair((config.fit.seed, rank, number)),
        lambda: (held_out.pair((number,)) for number in range(config.fit.validation_pairs)),
        0,
        {"kind": "generated", "sources": config.data.generated},
    )


def _prepared(config: Config, folder: Path | None, rank: int, device: torch.device) -> Dataset:
    if folder is None:
        raise InputError(f"{config.name} trains on your own pairs: give the folder that `prepare` wrote as --data")
    data, entries = config.data, read_index(folder)
    if data.fold >= 0 and not select(entries, "validation", data.fold):
        raise InputError(f"{folder}: no patient is in fold {data.fold}")
    training, validation = (
        [entry for entry in select(entries, split, data.fold) if _has_modalities(folder, entry, data.modalities)]
        for split in ("train", "validation")
    )
    if not training:
        raise InputError(f"{folder}: has no training pairs of the modalities '{data.modalities}'")

    @lru_cache(data.pool)
    def load(entry: Entry) -> TrainingPair:
        return _load(folder, entry, config, device)

    def training_pair(number: int) -> TrainingPair:
        epoch, place = divmod(number, len(training))
        return load(training[np.random.default_rng([config.fit.seed, rank, epoch]).permutation(len(training))[place]])

    if config.loss.surface and not any(load(entry).surfaces for entry in training):
        name = config.loss.surface_structure
        raise InputError(f"{folder}: no training pair has '{name}' on both scans; set loss.surface_structure")
    return Dataset(
        training_pair,
        lambda: (_load(folder, entry, config, device) for entry in validation[: config.fit.validation_pairs]),
        len(training) * (_PATCHES_PER_PAIR if config.network.on_patches else 1),
        {
            "kind": "prepared",
            "pairs": len(training),
            "patients": len({entry.patient for entry in training}),
            "fold": data.fold,
            "dealing": read_dealings(folder)[-1],
            "sha256": hashlib.sha256(" ".join(entry.key for entry in training).encode()).hexdigest(),
        },
    )


def _has_modalities(folder: Path, entry: Entry, modalities: str) -> bool:
    if modalities == "any":
        return True
    cached = load_pair(folder, entry)
    return Scan(cached.fixed).is_ct + Scan(cached.moving).is_ct in MODALITIES[modalities]


@torch.no_grad()
def _load(folder: Path, entry: Entry, config: Config, device: torch.device) -> TrainingPair:
    cached = load_pair(folder, entry)
    pair = Pair(Scan(cached.fixed, device), Scan(cached.moving, device))
    estimate = linear_start(pair, cached.linear, config.network.method)
    source = TrainingPair(pair, fit_patches(pair, estimate) if config.network.on_patches else estimate)
    if not config.loss.surface:
        return source
    name = config.loss.surface_structure
    fixed = surface_of(cached.fixed_structures, name, pair.fixed)
    moving = surface_of(cached.moving_structures, name, pair.moving)
    return replace(source, surfaces=(fixed, moving) if fixed and moving else None)


def surface_of(structures: Sequence[Structure], name: str, scan: Scan) -> Surface | None:
    """On the scan's own grid, so that the end of the field of view is no surface."""
    occupancy = next((s.occupancy for s in structures if name_key(s.name) == name_key(name)), None)
    if occupancy is None:
        return None
    grid = scan.grid
    inside = sample(as_float_tensor(occupancy.values), occupancy.grid, grid_points(grid), False).numpy() >= 0.5
    if not inside.any():
        return None
    voxels = np.where(
        inside, 0.5 - ndimage.distance_transform_edt(inside), ndimage.distance_transform_edt(~inside) - 0.5
    )
    return Surface(as_float_tensor(voxels * grid.spacing_mm[0], scan.device), grid)
