"""The layers that the networks share."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

Block = Callable[[int, int], nn.Module]
"""Makes a layer from its input and output channels."""


class _Convolution(nn.Conv3d):
    def forward(self, features: Tensor) -> Tensor:
        if min(features.shape[2:]) >= self.kernel_size[0]:
            return super().forward(features)
        # On a CPU, torch's bfloat16 weight gradient is garbage where the input is smaller than the kernel.
        with torch.autocast("cpu", enabled=False):
            return super().forward(features.float())


def convolution(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Conv3d:
    layer = _Convolution(inputs, outputs, kernel, stride, kernel // 2)
    nn.init.kaiming_normal_(layer.weight, a=0.5)
    return layer


def bounded(features: Tensor) -> Tensor:
    """Small features stay as they are, and no voxel's root mean square passes 2."""
    return features * (1 + features.square().mean(1, keepdim=True) / 4).rsqrt()


def double_convolution(inputs: int, outputs: int, batch_norm: bool, kernel: int = 3) -> nn.Module:
    if not batch_norm:
        # A plain stack with no norm grows without limit in training, behind units that have died.
        return ResidualBlock(inputs, outputs, kernel)
    layers: list[nn.Module] = []
    for channels in (inputs, outputs):
        layers += [convolution(channels, outputs, kernel), nn.BatchNorm3d(outputs), nn.ReLU(inplace=True)]
    return nn.Sequential(*layers)


class ResidualBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int, kernel: int = 3) -> None:
        super().__init__()
        self.shortcut = nn.Identity() if inputs == outputs else convolution(inputs, outputs, 1)
        self.first, self.second = convolution(outputs, outputs, kernel), convolution(outputs, outputs, kernel)
        nn.init.normal_(self.second.weight, std=0.01)

    def forward(self, features: Tensor) -> Tensor:
        features = self.shortcut(features)
        return features + self.second(F.leaky_relu_(self.first(F.leaky_relu(features, 0.1)), 0.1))


def halved(features: Tensor) -> Tensor:
    return F.max_pool3d(features, 2, ceil_mode=True)


def padded_to(features: Tensor, multiple: Sequence[int]) -> Tensor:
    """With zeros after the last voxels, up to a multiple of (i, j, k)."""
    padding = [p for n, m in zip(features.shape[::-1], multiple, strict=False) for p in (0, -n % m)]
    return F.pad(features, padding) if any(padding) else features


def enlarged(features: Tensor, shape: Sequence[int]) -> Tensor:
    """Each voxel repeated a power of two times along each axis, and then cut to the shape."""
    factors = [2 ** (-(-new // old) - 1).bit_length() for new, old in zip(shape, features.shape[2:], strict=True)]
    return F.interpolate(features, scale_factor=[float(f) for f in factors])[..., : shape[0], : shape[1], : shape[2]]


class Decoder(nn.Module):
    """Climbs from the deepest features through the skips, which are listed finest first."""

    def __init__(self, encoded: Sequence[int], channels: Sequence[int], block: Block) -> None:
        super().__init__()
        if len(channels) != len(encoded) - 1:
            raise ValueError(f"decoder_channels needs {len(encoded) - 1} numbers for this encoder")
        inputs = zip((encoded[-1], *channels), encoded[-2::-1], channels, strict=False)
        self.blocks = nn.ModuleList(block(below + skip, outputs) for below, skip, outputs in inputs)

    def forward(self, encoded: list[Tensor]) -> Tensor:
        features = encoded.pop()
        for block in self.blocks:
            skip = encoded.pop()
            features = block(torch.cat([enlarged(features, skip.shape[2:]).to(skip.dtype), skip], 1))
        return features


class TransformerLayer(nn.Module):
    """Pre-norm self-attention and a perceptron, on tokens [n, groups, tokens, width] that attend within a group."""

    def __init__(self, width: int, heads: int, mlp_ratio: float, drop_path: float = 0.0) -> None:
        super().__init__()
        if heads < 1 or width % heads:
            raise ValueError(f"a width of {width} cannot be shared among {heads} heads")
        self.heads, self.drop_path, hidden = heads, drop_path, round(width * mlp_ratio)
        self.to_qkv = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.mix = nn.Linear(width, width)
        self.mlp = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, hidden), nn.GELU(), nn.Linear(hidden, width))

    def forward(self, tokens: Tensor, bias: Tensor | None = None) -> Tensor:
        """`bias` [groups, heads, tokens, tokens] is added to the attention's logits."""
        query, key, value = self.to_qkv(tokens).unflatten(-1, (3, self.heads, -1)).permute(3, 0, 1, 4, 2, 5)
        logits = (query * query.shape[-1] ** -0.5) @ key.mT
        attended = (logits if bias is None else logits + bias).softmax(-1) @ value
        tokens = tokens + self._dropped(self.mix(attended.transpose(2, 3).flatten(-2)))
        return tokens + self._dropped(self.mlp(tokens))

    def _dropped(self, branch: Tensor) -> Tensor:
        if not (self.training and self.drop_path):
            return branch
        return branch * F.dropout(branch.new_ones(len(branch), 1, 1, 1), self.drop_path)
