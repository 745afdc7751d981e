"""Adam, and a variant that learns the compact networks in fewer steps."""

from __future__ import annotations

import torch
from torch import Tensor, nn

_MOMENTUM = 0.9
_WEIGHT_DECAY = 0.1
# Newton-Schulz coefficients that bring all singular values near 1 in five rounds (Jordan and others, 2024).
_POLYNOMIAL = (3.4445, -4.7750, 2.0315)
_ADAM_STEP_SIZE = 0.2
"""The usual root mean square of Adam's steps at a rate of 1, so that one rate serves both."""


class Muon(torch.optim.Adam):
    """Hidden layers' matrices step along their orthogonalised momentum. All other weights are left to Adam.

    torch's own Muon takes no convolutions.
    """

    def __init__(self, network: nn.Module, rate: float) -> None:
        super().__init__(network.parameters(), rate, foreach=True)
        layers = [layer for name, layer in network.named_modules() if not name.endswith("_head")]
        self._matrices = [layer.weight for layer in layers if isinstance(layer, nn.Conv3d | nn.Linear)]

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for weight in self._matrices:
            gradient, weight.grad, state = weight.grad, None, self.state[weight]
            assert gradient is not None
            if not state:
                # Adam expects a count in each state that it loads.
                state.update(step=torch.zeros(()), momentum=torch.zeros_like(weight))
            ahead = gradient.lerp(state["momentum"].lerp_(gradient, 1 - _MOMENTUM), _MOMENTUM).flatten(1)
            rate = self.param_groups[0]["lr"]
            stride = rate * _ADAM_STEP_SIZE * max(ahead.shape) ** 0.5
            weight.mul_(1 - rate * _WEIGHT_DECAY).sub_(_orthogonalised(ahead).reshape(weight.shape), alpha=stride)
        super().step()


def _orthogonalised(matrix: Tensor) -> Tensor:
    if len(matrix) > matrix.shape[1]:
        return _orthogonalised(matrix.T).T
    matrix, (a, b, c) = matrix / (matrix.norm() + 1e-12), _POLYNOMIAL
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=b, alpha=c), matrix, beta=a)
    return matrix


def make_optimiser(name: str, network: nn.Module, rate: float) -> torch.optim.Optimizer:
    return Muon(network, rate) if name == "muon" else torch.optim.Adam(network.parameters(), rate, foreach=True)
