"""The tissues of a synthetic patient, and how bright each is in each contrast."""

from __future__ import annotations

from enum import IntEnum

import numpy as np

CONTRASTS = ("ct", "t1", "t2", "fat_suppressed")


class Tissue(IntEnum):
    """A label value, followed by its HU, its T1, T2 and fat-suppressed T1 signal, and the strength of its texture."""

    looks: tuple[float, ...]

    def __new__(cls, label: int, *looks: float) -> Tissue:
        member = int.__new__(cls, label)
        member._value_, member.looks = label, looks
        return member

    AIR = 0, -1000, 0.00, 0.00, 0.00, 0.0
    GAS = 1, -990, 0.01, 0.01, 0.01, 0.0
    SKIN = 2, 30, 0.42, 0.30, 0.50, 0.5
    FAT = 3, -100, 0.92, 0.74, 0.12, 1.2
    MUSCLE = 4, 50, 0.36, 0.20, 0.44, 0.9
    BONE = 5, 1000, 0.06, 0.05, 0.06, 1.0
    MARROW = 6, 260, 0.62, 0.42, 0.24, 1.5
    TOOTH = 7, 1900, 0.03, 0.03, 0.03, 0.5
    DISC = 8, 90, 0.30, 0.52, 0.46, 0.6
    CARTILAGE = 9, 170, 0.42, 0.32, 0.50, 0.8
    FLUID = 10, 8, 0.14, 1.00, 0.12, 0.2
    CORD = 11, 36, 0.46, 0.38, 0.52, 0.3
    ARTERY = 12, 55, 0.18, 0.08, 0.88, 0.3
    VEIN = 13, 52, 0.22, 0.62, 0.80, 0.4
    LUNG = 14, -830, 0.05, 0.06, 0.05, 0.6
    TUMOUR = 15, 56, 0.30, 0.62, 0.72, 1.1
    GREY_MATTER = 16, 38, 0.40, 0.55, 0.48, 0.4
    WHITE_MATTER = 17, 28, 0.54, 0.38, 0.58, 0.3
    BRAINSTEM = 18, 31, 0.50, 0.41, 0.55, 0.3
    MANDIBLE = 19, 1200, 0.06, 0.05, 0.06, 1.0
    MANDIBLE_MARROW = 20, 420, 0.72, 0.52, 0.20, 1.3
    PAROTID_L = 21, -8, 0.62, 0.50, 0.52, 1.2
    PAROTID_R = 22, -8, 0.62, 0.50, 0.52, 1.2
    SUBMANDIBULAR_L = 23, 32, 0.46, 0.44, 0.62, 0.9
    SUBMANDIBULAR_R = 24, 32, 0.46, 0.44, 0.62, 0.9
    THYROID = 25, 105, 0.44, 0.38, 0.70, 0.7
    TONGUE = 26, 35, 0.48, 0.34, 0.46, 1.4
    MUCOSA = 27, 40, 0.40, 0.52, 0.68, 0.8
    LIVER = 28, 60, 0.54, 0.26, 0.66, 0.6
    LIVER_VESSEL = 29, 42, 0.26, 0.66, 0.34, 0.3
    LIVER_TUMOUR = 30, 60, 0.30, 0.58, 0.36, 0.6
    SPLEEN = 31, 48, 0.36, 0.56, 0.52, 0.5
    KIDNEY_L = 32, 34, 0.38, 0.64, 0.60, 0.9
    KIDNEY_R = 33, 34, 0.38, 0.64, 0.60, 0.9
    PANCREAS = 34, 42, 0.54, 0.34, 0.72, 1.3
    STOMACH = 35, 38, 0.38, 0.32, 0.56, 0.8
    STOMACH_CONTENT = 36, 14, 0.24, 0.84, 0.26, 1.8
    BOWEL = 37, 36, 0.38, 0.32, 0.58, 0.9
    BOWEL_CONTENT = 38, 10, 0.30, 0.62, 0.36, 2.5
    HEART = 39, 46, 0.38, 0.24, 0.50, 0.6


BONES = (Tissue.BONE, Tissue.MARROW, Tissue.TOOTH, Tissue.MANDIBLE, Tissue.MANDIBLE_MARROW)
BRAIN = (Tissue.GREY_MATTER, Tissue.WHITE_MATTER, Tissue.BRAINSTEM)
_LOOKS = np.array([tissue.looks for tissue in Tissue], np.float32)
TEXTURE_STRENGTH = _LOOKS[:, -1]


def brightness(contrast: str, rng: np.random.Generator) -> np.ndarray:
    """Each tissue's value: HU, or MR signal from 0 to about 1. No two scans give a tissue quite the same value."""
    # Tissues that look alike, such as the two parotids, vary together.
    _, kind = np.unique(_LOOKS, axis=0, return_inverse=True)
    chance = rng.normal(size=(2, len(Tissue)))[:, kind.ravel()]
    if contrast == "ct":
        values = _LOOKS[:, 0] + chance[0] * np.where(_LOOKS[:, 0] > 150, 0.08 * _LOOKS[:, 0], 4.0)
        values[Tissue.LIVER_TUMOUR] = values[Tissue.LIVER]
        values[Tissue.AIR] = -1000
    elif contrast == "random":
        blend = _LOOKS[:, 1:4] @ rng.dirichlet([0.4] * 3)
        arbitrary = np.where(_LOOKS[:, 0] < -500, blend, (0.5 + 0.25 * chance[1]).clip(0.03, 1))
        values = (blend + rng.uniform(0.2, 1) * (arbitrary - blend)) * np.exp(0.08 * chance[0])
    else:
        values = _LOOKS[:, CONTRASTS.index(contrast)] * np.exp(0.06 * chance[0])
    return values.astype(np.float32)
