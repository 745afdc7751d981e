import itertools
from dataclasses import replace

import numpy as np
import pytest
import torch

from adaptreg.networks.layers import TransformerLayer
from adaptreg.networks.settings import PRESETS
from adaptreg.networks.swin_encoder import PatchMerging, SwinBlock, sinusoidal_positions

SETTINGS = replace(PRESETS["swin_compact"], window=(4, 3, 2))


@pytest.mark.parametrize("shifted", [False, True])
@pytest.mark.parametrize("shape", [(4, 6, 8), (5, 7, 9), (3, 2, 10)])
def test_windows_equal_attention_among_each_windows_real_tokens(shape, shifted):
    """The answer to compare with has no roll, padding or mask: it gathers each window's tokens by their places."""
    torch.manual_seed(0)
    block, tokens = SwinBlock(8, 2, SETTINGS, shifted, 0.0), torch.randn(2, *shape, 8)
    torch.nn.init.normal_(block.offset_bias)
    window = np.array([2, 3, 4])
    places = np.array(list(np.ndindex(shape)))
    homes = (places + window // 2 * shifted * (np.array(shape) > window)) // window
    found = block(tokens).flatten(1, 3)
    for home in np.unique(homes, axis=0):
        members = np.flatnonzero((homes == home).all(1))
        k, j, i = np.moveaxis(places[members, None] - places[members] + window - 1, -1, 0)
        wanted = block.layer(tokens.flatten(1, 3)[:, None, members], block.offset_bias.view(2, 3, 5, 7)[:, k, j, i])
        assert torch.allclose(found[:, members], wanted[:, 0], atol=1e-5)


def test_a_layer_agrees_with_torchs_pre_norm_transformer():
    ours = TransformerLayer(8, 2, 2.0)
    theirs = torch.nn.TransformerEncoderLayer(8, 2, 16, 0.0, "gelu", batch_first=True, norm_first=True)
    theirs.norm1, theirs.norm2, theirs.linear1, theirs.linear2 = ours.to_qkv[0], ours.mlp[0], ours.mlp[1], ours.mlp[3]
    attention = theirs.self_attn
    attention.in_proj_weight, attention.in_proj_bias = ours.to_qkv[1].weight, ours.to_qkv[1].bias
    attention.out_proj = ours.mix
    tokens = torch.randn(2, 5, 8)
    assert torch.allclose(ours(tokens[:, None])[:, 0], theirs(tokens), atol=1e-5)


def test_merging_joins_each_cube_of_eight_and_keeps_an_odd_end():
    merging, tokens = PatchMerging(3), torch.randn(1, 4, 5, 6, 3)
    merged = merging(tokens)
    assert merged.shape == (1, 2, 3, 3, 6)
    cube = torch.cat([tokens[0, 2 + k, j, 4 + i] for k, j, i in itertools.product((0, 1), repeat=3)])
    assert torch.allclose(merged[0, 1, 0, 2], merging.reduce(cube), atol=1e-5)


def test_every_place_has_its_own_position():
    positions = sinusoidal_positions((4, 5, 6), 20, torch.device("cpu")).flatten(0, 2)
    assert len(positions.unique(dim=0)) == 120
