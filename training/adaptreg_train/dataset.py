"""The training and validation pairs that a config asks for."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch

from adaptreg_train.config import Config
from adaptreg_train.pairs import TrainingPair
from adaptreg_train.synthetic.generator import Generator


@dataclass(frozen=True)
class Dataset:
    training_pair: Callable[[int], TrainingPair]
    """The pair at a place in an endless series."""
    validation_pairs: Callable[[], Iterator[TrainingPair]]
    crops_per_epoch: int
    description: dict[str, Any]


def open_dataset(config: Config, folder: Path | None, rank: int, device: torch.device) -> Dataset:
    sliding = config.network.method == "diffeoswin"
    generator = Generator(config.data.generated, folder, config.data.render_mm, sliding, device=device)
    held_out = replace(generator, held_out=True)
    return Dataset(
        lambda number: generator.pair((config.fit.seed, rank, number)),
        lambda: (held_out.pair((number,)) for number in range(config.fit.validation_pairs)),
        0,
        {"kind": "generated", "sources": config.data.generated},
    )
