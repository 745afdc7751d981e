"""The compact networks' last layer: a weighted least-squares fit whose weights the network chooses.

A few convolutions cannot learn to divide, which is what carrying sparse evidence across flat tissue takes.
So the network says what it believes and how firmly, and this layer pools that over four neighbourhoods.
"""

from __future__ import annotations

import torch
import torch.nn.functional as F
from torch import Tensor

from adaptreg.geometry.filters import smooth
from adaptreg.networks.matching import FEATURES, PROPOSALS, SYSTEM, solve

_WINDOWS_CELLS = (0.8, 1.6, 3.5, 0.45)
_PARTS = (3 * PROPOSALS, 3, 3, len(_WINDOWS_CELLS), len(_WINDOWS_CELLS))
OPINION_CHANNELS = sum(_PARTS)
_PLAIN_GAIN = 0.2


def consensus(opinion: Tensor, evidence: Tensor) -> Tensor:
    """The field [n, 3, k, j, i], in cells. An opinion of zeros gives a plain average of the evidence."""
    gains, own_step, firmness, weights, choice = opinion.split(_PARTS, 1)
    proposals = evidence[:, FEATURES][:, : 3 * PROPOSALS]
    belief = ((_PLAIN_GAIN + gains / 2) * proposals).unflatten(1, (PROPOSALS, 3)).sum(1) + own_step / 2
    firmness = 8 * torch.sigmoid(firmness - 2)
    system = evidence[:, SYSTEM] + torch.cat([firmness, torch.zeros_like(firmness), firmness * belief], 1)
    weights, shares = 2 * torch.sigmoid(2 * weights - 1), F.softmax(2 * choice, 1)
    fits = [solve(smooth(system * weights[:, n, None], window)) for n, window in enumerate(_WINDOWS_CELLS)]
    return (torch.stack(fits, 1) * shares[:, :, None]).sum(1)
