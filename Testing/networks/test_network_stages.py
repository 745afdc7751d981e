import copy
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_flatten

from adaptreg.geometry.rigid import best_rigid_fit, rigid_matrix
from adaptreg.geometry.transform import Transform
from adaptreg.networks import matching
from adaptreg.networks.base import Prediction
from adaptreg.networks.passes import Batches
from adaptreg.networks.patch_stage import run_vit_morph
from adaptreg.networks.settings import PRESETS
from adaptreg.networks.swin_stage import run_swin
from adaptreg.networks.views import BODY, SEEN
from adaptreg.networks.weights import LoadedNetwork, build_network, load_weights
from adaptreg.phantoms.patient import make_patient
from adaptreg.stages.estimate import Estimate
from adaptreg.stages.patches import fit_patches
from adaptreg.stages.scan import Level, Pair, Scan
from adaptreg_train.synthetic.generator import Generator
from adaptreg_train.validation import validate

RUN = {"patchregnet": run_vit_morph, "diffeoswin": run_swin}
SMALL = {"passes_mm": ((8.0, 8.0, 10.0),), "input_size": (24, 24, 16), "width": 24, "mlp_ratio": 1.0}


class Case:
    def __init__(self, site, seed, motion=1.0):
        patient = make_patient(site, seed, spacing_mm=3.0, motion=motion)
        self.pair = Pair(Scan(patient.fixed), Scan(patient.moving))
        self.fixed_mm = patient.body_points_mm(12.0)
        self.moving_mm = patient.true_moving_points(self.fixed_mm)
        self.linear = Estimate(Transform(best_rigid_fit(self.fixed_mm, self.moving_mm)))

    def mapped(self, estimate):
        return estimate.fixed_to_moving.map_points(torch.tensor(self.fixed_mm)).numpy()

    def error_mm(self, estimate):
        return np.linalg.norm(self.mapped(estimate) - self.moving_mm, axis=1).mean()


@pytest.fixture(scope="module")
def neck():
    return Case("neck", 1, motion=2.0)


@pytest.fixture(scope="module")
def patches(neck):
    return fit_patches(neck.pair, neck.linear)


@pytest.fixture(scope="module")
def abdomen():
    return Case("abdomen", 1)


@pytest.fixture(scope="module")
def after_swin(abdomen):
    return run_swin(abdomen.pair, abdomen.linear, load_weights(None, "diffeoswin"))


def untaught(method):
    """The shipped network with nothing learnt: plain Gauss-Newton steps."""
    loaded = load_weights(None, method)
    for values in loaded.network.mean_head.parameters():
        values.data.zero_()
    return loaded


def test_vit_morph_improves_on_the_patches(neck, patches):
    result = run_vit_morph(neck.pair, patches, load_weights(None, "patchregnet"))
    assert neck.error_mm(result) < 0.75 * neck.error_mm(patches)
    assert result.fixed_to_moving.spline.grid.same_as(neck.pair.controls)
    assert np.array_equal(result.fixed_to_moving.linear, patches.fixed_to_moving.linear)


def test_vit_morph_improves_on_its_untaught_self_on_pairs_with_scanner_faults():
    """On clean pairs, plain Gauss-Newton steps do as well: see the model card."""
    generator = Generator({"neck_phantom": 1}, None, 3.0, False, held_out=True)
    pairs = [generator.pair((number,)) for number in range(3)]
    trained, plain = (
        validate(loaded.network, pairs)[0]["error_mm_after"]
        for loaded in (load_weights(None, "patchregnet"), untaught("patchregnet"))
    )
    assert trained < 0.9 * plain


def test_vit_morph_needs_no_patches(neck):
    result = run_vit_morph(neck.pair, neck.linear, load_weights(None, "patchregnet"))
    assert neck.error_mm(result) < 0.6 * neck.error_mm(neck.linear)


def test_swin_improves_on_the_rigid_fit_and_on_its_untaught_self(abdomen, after_swin):
    assert abdomen.error_mm(after_swin) < 0.6 * abdomen.error_mm(abdomen.linear)
    plain = run_swin(abdomen.pair, abdomen.linear, untaught("diffeoswin"))
    assert abdomen.error_mm(after_swin) < 0.8 * abdomen.error_mm(plain)


def test_swin_repeats_itself_and_predicts_the_size_of_its_error(abdomen, after_swin):
    again = run_swin(abdomen.pair, abdomen.linear, load_weights(None, "diffeoswin"))
    assert np.array_equal(abdomen.mapped(again), abdomen.mapped(after_swin))
    doubt = after_swin.predicted_sd_mm
    i, j, k = doubt.grid.to_index(abdomen.fixed_mm).round().astype(int).clip(0, np.subtract(doubt.grid.size, 1)).T
    assert 0.5 < doubt.values[k, j, i].mean() / abdomen.error_mm(after_swin) < 2


@pytest.mark.parametrize("method", RUN)
def test_a_scan_registered_to_itself_stays_put(neck, method):
    result = RUN[method](Pair(neck.pair.fixed, neck.pair.fixed), Estimate(), load_weights(None, method))
    assert np.linalg.norm(neck.mapped(result) - neck.fixed_mm, axis=1).mean() < 0.2


def constant(preset, voxels):
    network = build_network(replace(PRESETS[preset], **SMALL)).eval()
    network.mean_head.weight.data.zero_()
    network.mean_head.bias.data = torch.tensor(voxels)
    return LoadedNetwork(network, {})


@pytest.mark.parametrize("preset", ["swin_paper", "voxelmorph", "vit_morph_paper"])
def test_a_body_wider_than_the_input_is_covered_whole(abdomen, preset):
    loaded = constant(preset, [0.5, -0.25, 1.0])
    assert abdomen.pair.fixed.grid.extent_mm[0] > 1.5 * 24 * 8
    result = RUN[loaded.network.settings.method](abdomen.pair, Estimate(), loaded)
    assert np.allclose(abdomen.mapped(result) - abdomen.fixed_mm, [4, -2, 10], atol=0.01)


def test_the_paper_size_composes_each_patchs_field_with_the_patchs_own_fit(neck, patches):
    fit = rigid_matrix((0, 0, 8), (3, 0, 0))
    turned = replace(patches, patches=tuple(replace(patch, fixed_to_moving=fit) for patch in patches.patches))
    result = run_vit_morph(neck.pair, turned, constant("vit_morph_paper", [1.0, 0.0, 0.0]))
    wanted = np.add(neck.fixed_mm, (8, 0, 0)) @ fit[:3, :3].T + fit[:3, 3]
    assert np.median(np.linalg.norm(neck.mapped(result) - wanted, axis=1)) < 0.25


def test_batches_shrink_when_memory_runs_out_and_the_result_says_so(neck, patches):
    loaded = constant("vit_morph_paper", [1.0, 0.0, 0.0])
    wanted, forward = run_vit_morph(neck.pair, patches, loaded), loaded.network.forward

    def cramped(views) -> Prediction:
        if len(views) > 3:
            raise torch.cuda.OutOfMemoryError("CUDA out of memory")
        return forward(views)

    loaded.network.forward = cramped
    result = run_vit_morph(neck.pair, patches, loaded)
    assert np.allclose(neck.mapped(result), neck.mapped(wanted), atol=1e-4)
    assert (len(wanted.notes), "smaller batches" in result.notes[0]) == (0, True)


@pytest.mark.parametrize("message", ["CUDA out of memory", "another fault"])
def test_what_smaller_batches_cannot_cure_is_passed_on(message):
    def work(batch):
        raise RuntimeError(message)

    with pytest.raises(RuntimeError, match=message):
        Batches(torch.device("cpu")).map(work, range(8), 1)


class OneDevice(TorchDispatchMode):
    """Refuses what a GPU would: an operation on tensors of two devices. The meta device lets some through."""

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        tensors = [a for a in tree_flatten((args, kwargs))[0] if isinstance(a, torch.Tensor) and a.ndim]
        if function is not torch.ops.aten.index.Tensor:
            assert len({tensor.device for tensor in tensors}) < 2, function
        return function(*args, **(kwargs or {}))


def on_meta(scan):
    moved, level = copy.copy(scan), scan.at()
    moved.device = torch.device("meta")
    moved._levels = {tuple(level.grid.spacing_mm): Level(level.values.to("meta"), level.body.to("meta"), level.grid)}
    return moved


@pytest.mark.parametrize("preset", ["vit_morph_compact", "swin_compact", "vit_morph_paper"])
def test_no_tensor_is_left_on_the_cpu(neck, patches, preset, monkeypatch):
    """The front end's smooth fit chooses voxels by value, which meta tensors lack. The next test covers it."""
    settings = replace(PRESETS[preset], **SMALL)
    pair, start = (
        Pair(on_meta(neck.pair.fixed), on_meta(neck.pair.moving)),
        replace(patches, patches=patches.patches[:2]),
    )
    loaded = LoadedNetwork(build_network(settings).to("meta").eval(), {})
    monkeypatch.setattr(torch.Tensor, "cpu", lambda values: torch.zeros(values.shape))
    monkeypatch.setattr(matching, "_smooth_fit", lambda view, counted: view.new_zeros(12, *counted.shape))
    with OneDevice():
        assert RUN[settings.method](pair, start, loaded).fixed_to_moving.spline.coefficients_mm.is_meta


def test_the_front_end_makes_every_tensor_on_its_views_device():
    views = torch.rand(1, 9, 14, 12, 10, generator=torch.Generator().manual_seed(0))
    views[:, [SEEN, BODY]] = 1
    with torch.device("meta"):
        evidence = matching.evidence(views)
    assert evidence[:, matching.FIT].any()
    assert torch.equal(evidence, matching.evidence(views))
