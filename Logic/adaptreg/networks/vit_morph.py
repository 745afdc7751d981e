"""ViT-Morph: a residual U-Net whose deepest features pass through a vision transformer."""

from __future__ import annotations

from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from adaptreg.networks.base import RegistrationNetwork
from adaptreg.networks.layers import Decoder, ResidualBlock, TransformerLayer, bounded, halved, padded_to
from adaptreg.networks.settings import NetworkSettings


class VisionTransformer(nn.Module):
    def __init__(self, channels: int, tokens: list[int], settings: NetworkSettings) -> None:
        super().__init__()
        self.token_size, width = settings.token_size, settings.width
        k, j, i = self.token_size[::-1]
        self.embed = nn.Conv3d(channels, width, (k, j, i), (k, j, i))
        self.positions = nn.Parameter(torch.empty(1, width, *tokens[::-1]).normal_(std=0.02))
        layers = [TransformerLayer(width, settings.heads, settings.mlp_ratio) for _ in range(sum(settings.depths))]
        self.layers = nn.Sequential(*layers, nn.LayerNorm(width))

    def forward(self, features: Tensor) -> Tensor:
        tokens = self.embed(padded_to(features, self.token_size))
        # The learnt positions are stretched over an input of another size than the one trained on.
        tokens = tokens + F.interpolate(self.positions, tokens.shape[2:], mode="trilinear")
        return self.layers(tokens.flatten(2).mT[:, None])[:, 0].mT.unflatten(2, tokens.shape[2:])


class VitMorph(RegistrationNetwork):
    def __init__(self, settings: NetworkSettings) -> None:
        super().__init__(settings)
        channels = settings.encoder_channels
        self.encoder = nn.ModuleList([ResidualBlock(self.input_channels, channels[0], self.first_kernel)])
        self.encoder.extend(ResidualBlock(*pair) for pair in pairwise(channels))
        stride = 2 ** (len(channels) - 1 + settings.matching)
        tokens = [-(-n // (stride * t)) for n, t in zip(settings.input_size, settings.token_size, strict=True)]
        self.transformer = VisionTransformer(channels[-1], tokens, settings)
        # Between the deepest convolution and the tokens, the skips are pooled copies, as in ViT-V-Net.
        self.pooled_skips = max(max(settings.token_size).bit_length() - 2, 0)
        encoded = (*channels, *[channels[-1]] * self.pooled_skips, settings.width)
        self.decoder = Decoder(encoded, settings.decoder_channels, ResidualBlock)

    def body(self, features: Tensor) -> Tensor:
        encoded: list[Tensor] = []
        for block in self.encoder:
            encoded.append(block(halved(encoded[-1]) if encoded else features))
        tokens = self.transformer(encoded[-1])
        for _ in range(self.pooled_skips):
            encoded.append(halved(encoded[-1]))
        # Nothing normalises the residual blocks; unbounded, they can saturate the head and end all learning.
        return bounded(self.decoder([*encoded, tokens]))
