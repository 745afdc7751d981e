"""From the evidence to an estimate of the error in millimetres, place by place."""

from __future__ import annotations

from collections.abc import Mapping

import torch
from torch import Tensor

from adaptreg.quality.evidence import Evidence

# Fitted by Testing/quality/calibrate.py.
WEIGHTS = {"fine_shift": 1.2, "coarse_shift": 0.5, "constant": 1.5, "score": -2.5, "stretch": 2.0}
_LARGEST_MM = 50.0


def features(evidence: Evidence) -> dict[str, Tensor]:
    return {
        "fine_shift": evidence.fine.shift_mm,
        "coarse_shift": evidence.coarse.shift_mm,
        "constant": torch.ones_like(evidence.stretch),
        "score": evidence.fine.score,
        "stretch": evidence.stretch,
    }


def estimated_error_mm(local: Mapping[str, Tensor], weights: Mapping[str, float | Tensor] = WEIGHTS) -> Tensor:
    """The shifts that the images still ask for, and an error that no shift reveals, added in quadrature.

    The hidden part grows where the match is poor or blunt, and where the tissue was strained.
    """
    terms = {name: weights[name] * local[name] for name in weights}
    shifts = [terms.pop("fine_shift"), terms.pop("coarse_shift")]
    hidden = torch.stack(list(terms.values())).sum(0).exp()
    return torch.stack([*shifts, hidden]).square().sum(0).sqrt().clamp(max=_LARGEST_MM)
