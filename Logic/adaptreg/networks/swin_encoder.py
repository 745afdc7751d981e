"""A three-dimensional Swin encoder (Liu and others, 2021). Tokens are [n, k, j, i, width]."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from adaptreg.networks.layers import TransformerLayer, padded_to
from adaptreg.networks.settings import NetworkSettings

_SPACE = (1, 2, 3)
_MASKED = -1e4


def to_windows(tokens: Tensor, window: Sequence[int]) -> Tensor:
    """As [n, windows, tokens in a window, width]."""
    split = [m for n, w in zip(tokens.shape[1:4], window, strict=True) for m in (n // w, w)]
    return tokens.reshape(len(tokens), *split, -1).permute(0, 1, 3, 5, 2, 4, 6, 7).flatten(4, 6).flatten(1, 3)


def from_windows(windows: Tensor, window: Sequence[int], shape: Sequence[int]) -> Tensor:
    counts = [n // w for n, w in zip(shape, window, strict=True)]
    blocks = windows.reshape(len(windows), *counts, *window, -1).permute(0, 1, 4, 2, 5, 3, 6, 7)
    return blocks.reshape(len(windows), *shape, -1)


def _padded(tokens: Tensor, multiple: Sequence[int]) -> Tensor:
    return padded_to(tokens, (1, *multiple[::-1]))


class SwinBlock(nn.Module):
    """Attention within windows, which every second block moves by half their size."""

    def __init__(self, width: int, heads: int, settings: NetworkSettings, shifted: bool, drop_path: float) -> None:
        super().__init__()
        self.window, self.shifted = settings.window[::-1], shifted
        self.layer = TransformerLayer(width, heads, settings.mlp_ratio, drop_path)
        self.offset_bias = nn.Parameter(torch.empty(heads, math.prod(2 * w - 1 for w in self.window)).normal_(std=0.02))

    def forward(self, tokens: Tensor) -> Tensor:
        shape = tokens.shape[1:4]
        window = [min(w, n) for w, n in zip(self.window, shape, strict=True)]
        shift = [w // 2 if self.shifted and n > w else 0 for w, n in zip(window, shape, strict=True)]
        rolled = _padded(tokens, window).roll(shift, _SPACE)
        bias = self._offset_bias(window) + self._mask(shape, rolled.shape[1:4], window, shift)
        attended = from_windows(self.layer(to_windows(rolled, window), bias), window, rolled.shape[1:4])
        return attended.roll([-s for s in shift], _SPACE)[:, : shape[0], : shape[1], : shape[2]]

    def _offset_bias(self, window: list[int]) -> Tensor:
        places = np.indices(window).reshape(3, -1)
        offsets = places[:, :, None] - places[:, None] + np.array(self.window)[:, None, None] - 1
        index = np.ravel_multi_index(tuple(offsets), [2 * w - 1 for w in self.window])
        return self.offset_bias[:, torch.as_tensor(index, device=self.offset_bias.device)]

    def _mask(self, shape: Sequence[int], padded: Sequence[int], window: list[int], shift: list[int]) -> Tensor:
        """Keeps apart the tokens that only the roll brought together, and the padding from everything real."""
        k, j, i = (
            torch.arange(full, device=self.offset_bias.device).add(s).div(full, rounding_mode="floor")
            + 2 * (torch.arange(full, device=self.offset_bias.device) >= n)
            for n, full, s in zip(shape, padded, shift, strict=True)
        )
        regions = (16 * k[:, None, None] + 4 * j[:, None] + i)[None, ..., None].roll(shift, _SPACE)
        regions = to_windows(regions, window)[0]
        return (regions != regions.mT)[:, None] * _MASKED


class PatchMerging(nn.Module):
    """Eight neighbouring tokens become one of twice the width."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.reduce = nn.Sequential(nn.LayerNorm(8 * width), nn.Linear(8 * width, 2 * width, bias=False))

    def forward(self, tokens: Tensor) -> Tensor:
        tokens = _padded(tokens, (2, 2, 2))
        return self.reduce(to_windows(tokens, (2, 2, 2)).flatten(2)).unflatten(1, [n // 2 for n in tokens.shape[1:4]])


def sinusoidal_positions(shape: Sequence[int], width: int, device: torch.device) -> Tensor:
    """Sines and cosines of k, j and i, in a third of the channels each."""
    count = width // 6
    frequencies = 10_000 ** -(torch.arange(count, device=device) / count)
    places = torch.stack(torch.meshgrid([torch.arange(n, device=device) for n in shape], indexing="ij"), -1)
    angles = (places[..., None] * frequencies).flatten(-2)
    return F.pad(torch.cat([angles.sin(), angles.cos()], -1), (0, width - 6 * count))


class SwinEncoder(nn.Module):
    def __init__(self, channels: int, settings: NetworkSettings) -> None:
        super().__init__()
        self.token_size = settings.token_size
        # Evidence means the same wherever it lies, so position starts out as a faint hint there.
        self.position_gain = nn.Parameter(torch.tensor(0.02 if settings.matching else 1.0))
        k, j, i = self.token_size[::-1]
        self.embed = nn.Conv3d(channels, settings.width, (k, j, i), (k, j, i))
        drop_paths = iter(np.linspace(0, settings.drop_path, sum(settings.depths)).tolist())
        self.stages = nn.ModuleList()
        for stage, depth in enumerate(settings.depths):
            width, heads = settings.width << stage, settings.heads << stage
            blocks = [SwinBlock(width, heads, settings, n % 2 == 1, next(drop_paths)) for n in range(depth)]
            self.stages.append(nn.Sequential(PatchMerging(width // 2) if stage else nn.Identity(), *blocks))

    def forward(self, features: Tensor) -> list[Tensor]:
        """Each stage's features [n, width, k, j, i], finest first."""
        tokens = self.embed(padded_to(features, self.token_size)).movedim(1, -1)
        tokens = tokens + self.position_gain * sinusoidal_positions(tokens.shape[1:4], tokens.shape[4], tokens.device)
        encoded = []
        for stage in self.stages:
            tokens = stage(tokens)
            encoded.append(tokens.contiguous().movedim(-1, 1))
        return encoded
