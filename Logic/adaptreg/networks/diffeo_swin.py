"""The diffeomorphic Swin network: a Swin encoder, a convolutional decoder, and a velocity's mean and variance."""

from __future__ import annotations

from functools import partial
from itertools import pairwise

from torch import Tensor, nn

from adaptreg.networks.base import RegistrationNetwork
from adaptreg.networks.baselines import ConvolutionalEncoder
from adaptreg.networks.layers import Decoder, bounded, double_convolution, halved
from adaptreg.networks.settings import NetworkSettings
from adaptreg.networks.swin_encoder import SwinEncoder


class DiffeoSwin(RegistrationNetwork):
    def __init__(self, settings: NetworkSettings) -> None:
        super().__init__(settings, predicts_variance=True)
        channels, block = settings.encoder_channels, partial(double_convolution, batch_norm=settings.batch_norm)
        # Tokens are coarse, so the decoder's finer skips come from convolutions.
        self.skips = nn.ModuleList([block(self.input_channels, channels[0], kernel=self.first_kernel)])
        self.skips.extend(block(*pair) for pair in pairwise(channels))
        self.encoder = (SwinEncoder if settings.attention else ConvolutionalEncoder)(channels[0], settings)
        widths = [settings.width << stage for stage in range(len(settings.depths))]
        self.decoder = Decoder((*channels, *widths), settings.decoder_channels, block)

    def body(self, features: Tensor) -> Tensor:
        skips: list[Tensor] = []
        for block in self.skips:
            skips.append(block(halved(skips[-1]) if skips else features))
        encoded = self.encoder(skips[0])
        if self.settings.batch_norm:
            return self.decoder(skips + encoded)
        return bounded(self.decoder(skips + [bounded(stage) / 2 for stage in encoded]))
