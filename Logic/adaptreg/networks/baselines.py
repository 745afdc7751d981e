"""What the papers compare their networks with."""

from __future__ import annotations

from itertools import pairwise

from torch import Tensor, nn

from adaptreg.networks.base import RegistrationNetwork
from adaptreg.networks.layers import Decoder, convolution, double_convolution, halved, padded_to
from adaptreg.networks.settings import NetworkSettings


def _leaky(inputs: int, outputs: int, stride: int = 1) -> nn.Module:
    return nn.Sequential(convolution(inputs, outputs, stride=stride), nn.LeakyReLU(0.2, inplace=True))


class VoxelMorph(RegistrationNetwork):
    """The plain U-Net of Balakrishnan and others, 2019."""

    def __init__(self, settings: NetworkSettings) -> None:
        super().__init__(settings)
        channels = (self.input_channels, *settings.encoder_channels)
        self.encoder = nn.ModuleList(_leaky(*pair, stride=2) for pair in pairwise(channels))
        self.decoder = Decoder(channels, settings.decoder_channels, _leaky)
        self.finish = _leaky(settings.decoder_channels[-1], settings.decoder_channels[-1])

    def body(self, features: Tensor) -> Tensor:
        encoded = [features]
        for layer in self.encoder:
            encoded.append(layer(encoded[-1]))
        return self.finish(self.decoder(encoded))


class ConvolutionalEncoder(nn.Module):
    """Stands in for the Swin encoder, with the same tokens, stages and widths."""

    def __init__(self, channels: int, settings: NetworkSettings) -> None:
        super().__init__()
        self.token_size = settings.token_size
        k, j, i = self.token_size[::-1]
        self.embed = nn.Conv3d(channels, settings.width, (k, j, i), (k, j, i))
        self.stages = nn.ModuleList(
            double_convolution(settings.width << max(stage - 1, 0), settings.width << stage, settings.batch_norm)
            for stage in range(len(settings.depths))
        )

    def forward(self, features: Tensor) -> list[Tensor]:
        encoded: list[Tensor] = []
        for stage in self.stages:
            encoded.append(stage(halved(encoded[-1]) if encoded else self.embed(padded_to(features, self.token_size))))
        return encoded
