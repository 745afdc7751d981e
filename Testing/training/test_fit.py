import os
import subprocess
import sys
import time

import numpy as np
import pytest
import safetensors.torch
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from adaptreg.errors import InputError
from adaptreg.networks.weights import load_weights
from adaptreg.phantoms.patient import View, make_patient
from adaptreg_train import cache, loop
from adaptreg_train.cli import main
from adaptreg_train.config import BUILT_IN, read_config
from adaptreg_train.loop import CHECKPOINT, WEIGHTS, fit

SMALL = [
    "network.passes_mm=[[8, 8, 8]]",
    "network.input_size=[16, 16, 16]",
    "data.pool=1",
    "data.steps_per_pair=3",
    "data.render_mm=8",
    "fit.steps=2",
    "fit.batch=2",
    "fit.validation_pairs=0",
]
NARROW = ["network.width=24", "network.mlp_ratio=1"]
NARROW_SWIN = [*NARROW, "network.depths=[1, 2, 1]", "network.decoder_channels=[8, 8, 8, 8, 8, 6]"]
CONFIGS = sorted(path.stem for path in BUILT_IN.glob("*.toml"))


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    """Three patients' livers: CT against MR to train on and to validate on, and MR against MR."""
    folder, entries, view = (
        tmp_path_factory.mktemp("prepared"),
        [],
        View(extent_mm=(200, 180, 120), centre_mm=(-60, 0, 0)),
    )
    for n, (contrast, split) in enumerate([("ct", "train"), ("t1", "train"), ("ct", "validation")]):
        patient = make_patient(
            "abdomen", n, moving_contrast=contrast, spacing_mm=6.0, fixed_view=view, moving_view=view
        )
        cache.save_scan(folder, f"f{n}", patient.fixed, patient.fixed_structures)
        cache.save_scan(folder, f"m{n}", patient.moving, patient.moving_structures)
        arrays = {"scans": [f"f{n}", f"m{n}"], "linear": patient.motion.setup, "points_mm": np.zeros((2, 0, 3))}
        cache.write_archive(folder, f"p{n}", **arrays)
        entries.append(cache.Entry(f"pair {n}", f"Patient {n}", split, n, f"p{n}"))
    cache.write_index(folder, entries)
    return folder


def small(name, *more):
    network = read_config(name).network
    size = ["network.input_size=[32, 32, 32]"] if name == "fine_tune_patchregnet" else []
    narrow = [] if network.matching else NARROW_SWIN if network.architecture == "swin" else NARROW
    generated = ["data.generated={neck_phantom=1}"] if read_config(name).data.generated else []
    return [*SMALL, *narrow, *size, *generated, *more]


def weights_in(folder):
    return safetensors.torch.load_file(folder / WEIGHTS)


def same(first, second):
    return all(torch.equal(first[name], second[name]) for name in first)


@pytest.mark.parametrize("name", CONFIGS)
def test_every_config_runs_a_few_steps(name, prepared, tmp_path):
    config = read_config(name, small(name))
    fit(config, prepared, tmp_path, "cpu")
    loaded = load_weights(tmp_path / WEIGHTS, config.network.method)
    provenance = loaded.description["provenance"]
    assert (provenance["steps"], provenance["config"]["name"]) == (2, name)
    assert "Patient" not in str(provenance) and prepared.name not in str(provenance)
    assert provenance["data"].get("pairs") == {"any": None if config.data.generated else 2}.get(
        config.data.modalities, 1
    )
    start, parent = loop._starting_network(config, torch.device("cpu"))
    assert not torch.equal(start.mean_head.weight, loaded.network.mean_head.weight)
    curves = EventAccumulator(str(tmp_path / "tensorboard")).Reload()
    for term in ("known_motion", "similarity", "diffusion", "kl", "surface"):
        assert (f"loss/{term}" in curves.Tags()["scalars"] and curves.Scalars(f"loss/{term}")[0].value > 0) == bool(
            getattr(config.loss, term)
        )
    if config.fit.start_from:
        assert provenance["started_from"]["sha256"] == parent["sha256"]
        assert torch.allclose(start.mean_head.weight, loaded.network.mean_head.weight, atol=1e-3)


def command(name, settings, data, out):
    options = [word for setting in settings for word in ("--set", setting)]
    return [
        sys.executable,
        "-m",
        "adaptreg_train",
        "fit",
        name,
        "--data",
        data,
        "--out",
        out,
        "--device",
        "cpu",
        *options,
    ]


def test_a_killed_run_resumes_to_the_same_weights(prepared, tmp_path):
    """The Swin recipe has all that could differ: sampled velocities, dropped paths and batch statistics."""
    settings = small("diffeoswin", "fit.checkpoint_every=1")
    threads = os.environ | {"OMP_NUM_THREADS": str(torch.get_num_threads())}
    with subprocess.Popen(
        command("diffeoswin", [*settings, "fit.steps=9999"], prepared, tmp_path / "a"), env=threads
    ) as run:
        while not (tmp_path / "a" / WEIGHTS).exists() and run.poll() is None:
            time.sleep(0.02)
        run.kill()
    done = load_weights(tmp_path / "a" / WEIGHTS, "diffeoswin").description["provenance"]["steps"]
    for out in "ab":
        fit(read_config("diffeoswin", [*settings, f"fit.steps={done + 4}"]), prepared, tmp_path / out, "cpu")
    assert same(weights_in(tmp_path / "a"), weights_in(tmp_path / "b"))
    with pytest.raises(InputError, match=r"began with another loss\.kl"):
        fit(read_config("diffeoswin", [*settings, "loss.kl=1"]), prepared, tmp_path / "a", "cpu")
    (tmp_path / "a" / CHECKPOINT).unlink()
    with pytest.raises(InputError, match="holds weights and no checkpoint"):
        fit(read_config("diffeoswin", settings), prepared, tmp_path / "a", "cpu")


def test_a_paused_run_on_generated_pairs_resumes_to_the_same_weights_and_draws_a_picture(tmp_path):
    config = read_config("swin_compact", small("swin_compact", "fit.steps=4", "fit.validation_pairs=1"))
    for out, stop_at in (("a", 2), ("a", None), ("b", None)):
        fit(config, None, tmp_path / out, "cpu", stop_at)
    assert same(weights_in(tmp_path / "a"), weights_in(tmp_path / "b"))
    tags = EventAccumulator(str(tmp_path / "a" / "tensorboard")).Reload().Tags()
    assert "validation/error_mm_after" in tags["scalars"]
    assert tags["images"] == ["validation/before_and_after"]


def test_two_processes_learn_from_each_others_crops(prepared, tmp_path):
    settings = small("diffeoswin")
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d"]
    torchrun += ["--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    subprocess.run(torchrun + command("diffeoswin", settings, prepared, tmp_path / "two")[1:], check=True, timeout=300)
    fit(read_config("diffeoswin", settings), prepared, tmp_path / "one", "cpu")
    assert load_weights(tmp_path / "two" / WEIGHTS, "diffeoswin").description["provenance"]["processes"] == 2
    # The first process sees the same crops in both runs, so only the second's gradients can set them apart.
    two, one = (weights_in(tmp_path / out)["mean_head.weight"] for out in ("two", "one"))
    assert (two - one).abs().max() > 1e-4


@pytest.mark.parametrize(
    ("name", "setting", "cause"),
    [
        ("diffeoswin", "loss.surface_structure=Leber", "no training pair has 'Leber'"),
        ("diffeoswin", "data.fold=7", "no patient is in fold 7"),
        ("diffeoswin", "data.modalities=ct_ct", "no training pairs"),
        ("diffeoswin", "fit.start_from=shipped", "another network"),
    ],
)
def test_data_that_cannot_serve_the_config_is_refused(prepared, tmp_path, name, setting, cause):
    with pytest.raises(InputError, match=cause):
        fit(read_config(name, small(name, setting)), prepared, tmp_path / "run", "cpu")
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("name", ["swin_compact", "fine_tune_diffeoswin"])
def test_training_needs_no_simpleitk(name, prepared, tmp_path):
    code = "import sys; sys.modules['SimpleITK'] = None; from adaptreg_train.cli import main; sys.exit(main())"
    arguments = command(name, small(name, "fit.validation_pairs=1"), prepared, tmp_path)[3:]
    subprocess.run([sys.executable, "-c", code, *arguments], check=True)
    assert (tmp_path / WEIGHTS).exists()


def test_running_out_of_memory_names_the_settings_to_lower(prepared, tmp_path, monkeypatch, capsys):
    def cramped(*_):
        raise torch.cuda.OutOfMemoryError("CUDA out of memory")

    monkeypatch.setattr(loop.Objective, "forward", cramped)
    assert main(list(map(str, command("diffeoswin", small("diffeoswin"), prepared, tmp_path)[3:]))) == 1
    assert "out of memory; lower fit.batch" in capsys.readouterr().err


def test_a_run_too_short_for_its_pairs_says_so(prepared, tmp_path, capsys):
    fit(read_config("diffeoswin", small("diffeoswin")), prepared, tmp_path, "cpu")
    assert "at most 1 of the 2 pairs" in capsys.readouterr().out
