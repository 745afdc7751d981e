"""Anatomy and motion from the package's synthetic patients."""

from __future__ import annotations

import numpy as np

from adaptreg.networks.views import Field
from adaptreg.phantoms.anatomy import make_anatomy
from adaptreg.phantoms.appearance import tissue_image
from adaptreg.phantoms.motion import make_motion
from adaptreg_train.synthetic.anatomy import Anatomy
from adaptreg_train.synthetic.scanner import Picture

_CONTRAST_SHARES = {"ct": 0.36, "t1": 0.14, "t2": 0.18, "fat_suppressed": 0.12, "random": 0.2}
# The demo, commissioning and the tests use small seeds, which training therefore never sees.
_SEEDS = (1_000_000, 2**31)
_LENGTH_MM = (190, 310)


def phantom_anatomy(rng: np.random.Generator, site: str, spacing_mm: float) -> Anatomy:
    patient = make_anatomy(site, int(rng.integers(*_SEEDS)), spacing_mm)
    amount = rng.choice((-1, 1)) * (rng.uniform(0.6, 1.8) if site == "neck" else rng.uniform(0.2, 1.3))
    motion = make_motion(patient, amount=amount, setup=np.eye(4))
    columns, rows, slices = patient.grid.size
    kept = min(round(rng.uniform(*_LENGTH_MM) / spacing_mm), slices)
    first = round(rng.beta(2, 2) * (slices - kept))
    box = slice(first, first + kept)
    contrasts = rng.choice(list(_CONTRAST_SHARES), 2, p=list(_CONTRAST_SHARES.values())).tolist()
    return Anatomy(
        [Picture(tissue_image(patient, contrast, n)[box], contrast == "ct") for n, contrast in enumerate(contrasts)],
        patient.grid.box((0, 0, first), (columns, rows, first + kept)),
        motion=Field(motion.field_mm, motion.grid),
    )
