import json
import re
from dataclasses import asdict

import pytest
import safetensors.torch
import torch

from adaptreg.errors import InputError
from adaptreg.networks.settings import PRESETS
from adaptreg.networks.weights import SHIPPED, build_network, load_weights, save_weights
from adaptreg.settings import METHODS

SETTINGS = PRESETS["vit_morph_compact"]


def test_weights_come_back_with_their_settings_and_provenance(tmp_path):
    network, views = build_network(SETTINGS).placed_on("cpu"), torch.rand(1, 9, 8, 8, 8)
    save_weights(tmp_path / "own.safetensors", network, {"seed": 7})
    loaded = load_weights(str(tmp_path / "own.safetensors"), "patchregnet")
    assert loaded.network.settings == SETTINGS
    assert (loaded.description["provenance"], loaded.description["shipped"]) == ({"seed": 7}, False)
    torch.testing.assert_close(loaded.network.state_dict(), network.state_dict(), rtol=0, atol=0)
    # A matrix product's last bit depends on where its weights lie in memory.
    torch.testing.assert_close(loaded.network(views).mean, network(views).mean, rtol=0, atol=1e-7)
    assert [path.name for path in tmp_path.iterdir()] == ["own.safetensors"]


@pytest.mark.parametrize("method", METHODS)
def test_shipped_weights_are_small_and_say_where_they_came_from(method):
    provenance = load_weights(None, method).description["provenance"]
    assert (SHIPPED / f"{method}.safetensors").stat().st_size < 10e6
    assert re.fullmatch("[0-9a-f]{12}", provenance["commit"])
    assert provenance["steps"] > 1000
    assert provenance["data"]["kind"] == "generated"
    assert not re.search(r"[/\\]", json.dumps(provenance))


def write(path, change=lambda tensors: None, version=1, **settings):
    tensors = {name: values.contiguous() for name, values in build_network(SETTINGS).state_dict().items()}
    change(tensors)
    header = {"format_version": version, "settings": asdict(SETTINGS) | settings}
    safetensors.torch.save_file(tensors, path, {"adaptreg": json.dumps(header)})


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda path: None, "no such weights file"),
        (lambda path: path.mkdir(), "no such weights file"),
        (lambda path: path.write_bytes(b""), "not a readable safetensors"),
        (lambda path: torch.save({}, path), "not a readable safetensors"),
        (lambda path: path.write_bytes((SHIPPED / "patchregnet.safetensors").read_bytes()[:-9]), "cut short"),
        (lambda path: safetensors.torch.save_file({"a": torch.ones(1)}, path), "not weights that adaptreg-train"),
        (lambda path: path.write_bytes((SHIPPED / "diffeoswin.safetensors").read_bytes()), "for the method diffeoswin"),
        (lambda path: write(path, version=2), "newer release"),
        (lambda path: write(path, width=128), "do not fit"),
        (lambda path: write(path, width=4_000_000), "do not fit"),
        (lambda path: write(path, heads=0), "do not fit"),
        (lambda path: write(path, passes_mm=[]), "do not fit"),
        (lambda path: write(path, lambda tensors: tensors.popitem()), "do not fit"),
        (lambda path: write(path, lambda tensors: tensors["mean_head.bias"].fill_(torch.nan)), "not finite"),
    ],
)
def test_a_file_that_does_not_match_is_refused_by_name(tmp_path, make, cause):
    make(path := tmp_path / "theirs.safetensors")
    with pytest.raises(InputError, match=rf"theirs\.safetensors: [^\n]*{cause}"):
        load_weights(path, "patchregnet")
