"""What all the networks have in common: views in, a field out."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from adaptreg.geometry.grid import Grid
from adaptreg.geometry.sampling import Device
from adaptreg.networks import matching
from adaptreg.networks.consensus import OPINION_CHANNELS, consensus
from adaptreg.networks.fields import integrate
from adaptreg.networks.settings import NetworkSettings
from adaptreg.networks.views import BODY, FIXED, MOVING, SEEN

_SPACE = (2, 3, 4)


@dataclass(frozen=True, eq=False)
class Prediction:
    """Fields [n, 3, k, j, i] on the network's output grid, in that grid's voxels."""

    mean: Tensor
    """A displacement, or a stationary velocity if there are squarings."""
    log_variance: Tensor | None
    squarings: int

    def displacement(self) -> Tensor:
        return integrate(self.mean, self.squarings)

    def inverse_displacement(self) -> Tensor:
        return integrate(-self.mean, self.squarings)


class RegistrationNetwork(nn.Module):
    """A front end with no weights, a body that a subclass supplies, and the heads."""

    def __init__(self, settings: NetworkSettings, predicts_variance: bool = False) -> None:
        super().__init__()
        self.settings = settings
        self.input_channels = matching.FEATURE_COUNT if settings.matching else 2
        self.first_kernel = 1 if settings.matching else 3
        features, kernel = settings.decoder_channels[-1], self.first_kernel
        self.mean_head = nn.Conv3d(features, OPINION_CHANNELS if settings.matching else 3, kernel, padding=kernel // 2)
        self.variance_head = nn.Conv3d(features, 3, kernel, padding=kernel // 2) if predicts_variance else None
        for head, start in ((self.mean_head, 0.0), (self.variance_head, -3.0 if settings.matching else -8.0)):
            if head is not None and head.bias is not None:
                nn.init.normal_(head.weight, std=1e-5)
                nn.init.constant_(head.bias, start)

    def forward(self, views: Tensor) -> Prediction:
        return self.predict(self.front_end(views))

    def body(self, features: Tensor) -> Tensor:
        raise NotImplementedError

    def front_end(self, views: Tensor) -> Tensor:
        with torch.autocast(_autocast_device(views), enabled=False):
            return matching.evidence(views) if self.settings.matching else _z_scores(views)

    def predict(self, evidence: Tensor) -> Prediction:
        inputs = evidence[:, matching.FEATURES] if self.settings.matching else evidence
        features = self.body(inputs.contiguous(memory_format=_layout(inputs.device)))
        mean = self.mean_head(features).float().contiguous()
        log_variance = None if self.variance_head is None else self.variance_head(features).float()
        if self.settings.matching:
            with torch.autocast(_autocast_device(mean), enabled=False):
                mean = consensus(mean, evidence)
        return Prediction(mean, log_variance, self.settings.squarings)

    def placed_on(self, device: Device) -> RegistrationNetwork:
        layout = _layout(torch.device(device))
        return self.to(device, torch.float32, memory_format=layout)  # type: ignore[call-overload]

    def output_grid(self, grid: Grid) -> Grid:
        """Where the prediction lies, for views on this grid."""
        stride = 2 if self.settings.matching else 1
        return Grid.centred(np.array(grid.size) // stride, grid.spacing_mm * stride, grid.centre_mm, grid.direction)


def _layout(device: torch.device) -> torch.memory_format:
    """Channels last is the faster for convolutions, but Apple's GPUs lack it for volumes."""
    return torch.contiguous_format if device.type == "mps" else torch.channels_last_3d


def _autocast_device(values: Tensor) -> str:
    return "cuda" if values.is_cuda else "cpu"


def _z_scores(views: Tensor) -> Tensor:
    """Both images, standardised inside the body, and zero where either scan did not look."""
    images, seen = views[:, [FIXED, MOVING]], views[:, SEEN, None]
    weight = seen * views[:, BODY, None]
    weight = weight / weight.sum(_SPACE, keepdim=True).clamp(min=1)
    centred = images - (images * weight).sum(_SPACE, keepdim=True)
    return centred * seen / ((centred.square() * weight).sum(_SPACE, keepdim=True).sqrt() + 0.02)
