"""What a network is built from, and how it is run. Saved with its weights."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

ARCHITECTURES = {"vit_morph": "patchregnet", "voxelmorph": "patchregnet", "swin": "diffeoswin"}
"""Each architecture, and the method whose network stage runs it."""


@dataclass(frozen=True)
class NetworkSettings:
    """Triples run (i, j, k): left, posterior, superior."""

    architecture: str
    matching: bool
    """Whether it reads the evidence of `matching`, on cells of two voxels, in place of intensities."""
    passes_mm: tuple[tuple[float, ...], ...]
    """The voxel size of each pass. The moving image is warped anew between passes."""
    input_size: tuple[int, ...]
    """The voxels that it is trained on at a time."""
    encoder_channels: tuple[int, ...]
    decoder_channels: tuple[int, ...]
    token_size: tuple[int, ...] = (1, 1, 1)
    width: int = 0
    """The length of a token; in a Swin encoder, at the first stage."""
    depths: tuple[int, ...] = ()
    heads: int = 1
    mlp_ratio: float = 4.0
    window: tuple[int, ...] = (1, 1, 1)
    drop_path: float = 0.0
    batch_norm: bool = False
    attention: bool = True
    """False puts convolutions in the Swin encoder's place."""
    on_patches: bool = False
    """Whether it runs on the patches of the patch stage, or on the whole volume."""
    squarings: int = 0

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            object.__setattr__(self, name, _frozen(value))
        if self.architecture not in ARCHITECTURES:
            raise ValueError(f"the architecture is {self.architecture!r}, not one of {', '.join(ARCHITECTURES)}")
        triples = (*self.passes_mm, self.input_size, self.token_size, self.window)
        if not self.passes_mm or not all(map(_is_positive_triple, triples)):
            raise ValueError("each pass's voxel size, input_size, token_size and window take three positive numbers")

    @property
    def method(self) -> str:
        return ARCHITECTURES[self.architecture]


def _is_positive_triple(value: Any) -> bool:
    return isinstance(value, tuple) and len(value) == 3 and all(isinstance(n, int | float) and n > 0 for n in value)


def _frozen(value: Any) -> Any:
    return tuple(_frozen(item) for item in value) if isinstance(value, list | tuple) else value


def _cubic(*sizes_mm: float) -> tuple[tuple[float, ...], ...]:
    return tuple((size,) * 3 for size in sizes_mm)


PRESETS = {
    "vit_morph_paper": NetworkSettings(
        "vit_morph",
        matching=False,
        passes_mm=_cubic(1.0),
        input_size=(160, 160, 128),
        encoder_channels=(16, 32, 32),
        decoder_channels=(96, 48, 32, 32, 16),
        token_size=(8, 8, 8),
        width=252,
        depths=(12,),
        heads=12,
        mlp_ratio=3072 / 252,
        on_patches=True,
    ),
    "vit_morph_compact": NetworkSettings(
        "vit_morph",
        matching=True,
        passes_mm=_cubic(9.0, 6.5, 5.0, 3.75),
        input_size=(32, 32, 32),
        encoder_channels=(32, 48),
        decoder_channels=(48, 32),
        token_size=(2, 2, 2),
        width=64,
        depths=(4,),
        heads=4,
        mlp_ratio=2.0,
        on_patches=True,
    ),
    "swin_paper": NetworkSettings(
        "swin",
        matching=False,
        passes_mm=((0.97, 0.97, 3.0),),
        input_size=(256, 256, 128),
        encoder_channels=(6, 12, 24, 36),
        decoder_channels=(256, 128, 36, 24, 12, 6),
        token_size=(16, 16, 8),
        width=128,
        depths=(2, 4, 9),
        heads=4,
        window=(7, 7, 5),
        drop_path=0.2,
        batch_norm=True,
        squarings=7,
    ),
    "swin_compact": NetworkSettings(
        "swin",
        matching=True,
        passes_mm=_cubic(11.0, 8.0, 6.0, 4.5, 3.5),
        input_size=(32, 32, 32),
        encoder_channels=(32,),
        decoder_channels=(48, 48, 32),
        token_size=(2, 2, 2),
        width=32,
        depths=(2, 2, 2),
        heads=2,
        mlp_ratio=2.0,
        window=(4, 4, 4),
        squarings=4,
    ),
    "voxelmorph": NetworkSettings(
        "voxelmorph",
        matching=False,
        passes_mm=((1.64, 1.64, 1.04),),
        input_size=(256, 256, 288),
        encoder_channels=(16, 32, 32, 32),
        decoder_channels=(32, 32, 32, 16),
    ),
}
