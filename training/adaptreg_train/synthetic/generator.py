"""A pair with known motion, from a seed."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from adaptreg.errors import InputError
from adaptreg.geometry.sampling import Device, resample, sample
from adaptreg.networks.views import Field
from adaptreg.stages.body import body_mask
from adaptreg.stages.estimate import Estimate
from adaptreg.stages.scan import Pair, Scan
from adaptreg_train.pairs import TrainingPair
from adaptreg_train.synthetic.motion import posture, rough_motion
from adaptreg_train.synthetic.phantom import phantom_anatomy
from adaptreg_train.synthetic.public import FILES, public_anatomy, public_files
from adaptreg_train.synthetic.scanner import acquire, hidden_detail, with_detail

_MOTION_SPACING_MM = 6.0


@dataclass(frozen=True)
class Generator:
    shares: Mapping[str, float]
    scans: Path | None
    """The folder of public scans, where a source needs it."""
    spacing_mm: float = 3.0
    sliding: bool = False
    """Whether the public anatomy's inner parts slide along the body wall."""
    held_out: bool = False
    device: Device = "cpu"

    def __post_init__(self) -> None:
        for source in self.shares.keys() & FILES.keys():
            self._files(source)

    def pair(self, seed: Sequence[int]) -> TrainingPair:
        rng = np.random.default_rng([*seed, self.held_out])
        shares = np.array(list(self.shares.values()))
        source = str(rng.choice(list(self.shares), p=shares / shares.sum()))
        if source in FILES:
            files = self._files(source)
            anatomy = public_anatomy(rng, source, files[rng.integers(len(files))], self.spacing_mm)
        else:
            anatomy = phantom_anatomy(rng, source.removesuffix("_phantom"), self.spacing_mm)
        grid, motion = anatomy.grid, anatomy.motion
        if motion is None:
            coarse = grid.with_spacing(max(_MOTION_SPACING_MM, self.spacing_mm))
            body = body_mask((resample(anatomy.pictures[0].tissue, grid, coarse) > 0.3).numpy(), coarse.spacing_mm[0])
            motion = Field(posture(rng, body, coarse, self.sliding and rng.random() < 0.7), coarse)
        truth = motion.after(Field(rough_motion(rng, motion.grid), motion.grid))
        detail = hidden_detail(rng, grid)
        fixed, moving = (with_detail(rng, picture, detail) for picture in anatomy.pictures)
        fixed = replace(fixed, values=sample(fixed.values, grid, truth.moved(grid)))
        scans = (Scan(acquire(rng, picture, grid), self.device) for picture in (fixed, moving))
        return TrainingPair(Pair(*scans), Estimate(), Field(truth.vectors_mm.to(self.device), truth.grid))

    def _files(self, source: str) -> list[Path]:
        if self.scans is None:
            raise InputError(f"this config draws anatomy from {source}: give the folder of public scans as --data")
        return public_files(self.scans, source, self.held_out)
