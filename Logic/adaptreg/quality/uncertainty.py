"""From the evidence to an estimate of the error in millimetres, place by place."""

from __future__ import annotations

import math
from collections.abc import Mapping

import torch
from torch import Tensor

from adaptreg.quality.evidence import Evidence

# Fitted by Testing/quality/verdict_study. A feature that is not listed got no weight.
WEIGHTS = {
    "shift": 1.18,
    "constant": -1.04,
    "spread": 0.0913,
    "far_gain": 0.914,
    "strain": 1.61,
    "mean_spread": 0.24,
    "mean_far_shift": 0.0615,
    "mean_far_gain": 2.05,
    "edge": 0.143,
    "predicted_sd": 0.538,
}
_LARGEST_MM = 50.0


def features(evidence: Evidence) -> dict[str, Tensor]:
    """Signs of trouble, block by block. None may lower the estimate, so each weight but the constant is positive."""
    fine, coarse = evidence.fine, evidence.coarse

    def everywhere(local: Tensor) -> Tensor:
        return torch.full_like(local, evidence.mean(local))

    def above_usual(local_mm: Tensor | None) -> Tensor:
        """Only its pattern counts, since its level depends on the weights that ran."""
        if local_mm is None:
            return torch.zeros_like(evidence.common)
        return (local_mm + 0.2).log() - everywhere((local_mm + 0.2).log())

    local = {
        "spread": fine.spread_mm,
        "gain": fine.gain.sqrt(),
        "far_shift": coarse.shift_mm.log1p(),
        "far_spread": coarse.spread_mm,
        "far_gain": coarse.gain.sqrt(),
        "strain": evidence.strain.clamp(max=0.6),
        "stretch": evidence.stretch.clamp(max=0.6),
        "roughness": evidence.roughness.clamp(max=0.6),
    }
    return {
        "shift": fine.shift_mm,
        "constant": torch.ones_like(evidence.common),
        **local,
        **{f"mean_{name}": everywhere(values) for name, values in local.items()},
        "edge": evidence.edge,
        "patch_disagreement": above_usual(evidence.patch_disagreement_mm),
        "predicted_sd": above_usual(evidence.predicted_sd_mm),
    }


def estimated_error_mm(local: Mapping[str, Tensor], weights: Mapping[str, float | Tensor] = WEIGHTS) -> Tensor:
    """The shift that the images still ask for, and an error that no small shift reveals, added in quadrature."""
    terms = {name: weights[name] * local[name] for name in weights}
    shift = terms.pop("shift")
    hidden = torch.stack(list(terms.values())).sum(0).clamp(max=math.log(_LARGEST_MM)).exp()
    return torch.hypot(shift, hidden)
