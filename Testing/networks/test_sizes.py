import pytest
import torch

from adaptreg.networks.matching import FEATURE_COUNT, FEATURES
from adaptreg.networks.settings import PRESETS
from adaptreg.networks.weights import build_network


@pytest.mark.parametrize(
    ("preset", "millions"),
    [
        ("vit_morph_paper", 26.76),
        ("vit_morph_compact", 0.48),
        ("swin_paper", 44.31),
        ("swin_compact", 0.78),
        ("voxelmorph", 0.25),
    ],
)
def test_each_size_has_the_documented_parameters_and_leaves_no_tensor_on_the_cpu(preset, millions):
    settings = PRESETS[preset]
    with torch.device("meta"):
        network = build_network(settings)
    shape = settings.input_size[::-1]
    cells = [n // (1 + settings.matching) for n in shape]
    channels = FEATURES.start + FEATURE_COUNT if settings.matching else 2
    displacement = network.predict(torch.empty(2, channels, *cells, device="meta")).displacement()
    assert displacement.is_meta
    assert displacement.shape == (2, 3, *cells)
    assert sum(p.numel() for p in network.parameters()) / 1e6 == pytest.approx(millions, abs=0.006)


@torch.no_grad()
def test_the_swin_paper_size_runs_forward_on_the_cpu_at_its_published_crop():
    prediction = build_network(PRESETS["swin_paper"]).placed_on("cpu").eval()(torch.rand(1, 9, 128, 256, 256))
    assert prediction.mean.shape == prediction.log_variance.shape == (1, 3, 128, 256, 256)
    assert 0 < prediction.mean.std() < 1
