import csv
import shutil
import subprocess
import sys
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from adaptreg.errors import InputError
from adaptreg.files.images import read_image, write_image
from adaptreg.files.structures import read_structures
from adaptreg.geometry.grid import apply_matrix
from adaptreg.jobs.demo import write_patient
from adaptreg.methods import pipeline
from adaptreg.networks.settings import PRESETS
from adaptreg.networks.weights import build_network, load_weights, save_weights
from adaptreg.quality.metrics import landmark_errors_mm
from adaptreg.settings import Settings
from adaptreg_train import aligning
from adaptreg_train.cache import Entry, load_pair, read_dealings, read_index, select
from adaptreg_train.cli import main
from adaptreg_train.evaluate import evaluate
from adaptreg_train.prepare import prepare
from adaptreg_train.scores import WHOLE_PAIR, read_scores
from adaptreg_train.splits import deal, patient_key
from dicom_samples import write_image_series

HEADER = "Patient;Fixed;Moving;Fixed contours;Moving contours;Landmarks;Split"
FILES = ("fixed.nrrd", "moving.nrrd", "truth.seg.nrrd", "contours.seg.nrrd", "landmarks.csv")


def row(patient, folder, split=""):
    return ";".join([patient, *(f"{folder}\\{name}" for name in FILES), split])


def table(path, *rows):
    """As a European Excel on Windows saves it."""
    path.write_bytes("\r\n".join([HEADER, *rows, ";;;;;;", ""]).encode("utf-8-sig"))
    return path


@pytest.fixture(scope="module")
def clinic(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clinic")
    for seed, name in enumerate("ab"):
        write_patient(folder / name, spacing_mm=4, seed=seed)
    pairs = table(folder / "pairs.csv", row("007", "a"), row("Müller", "b"))
    assert main(["prepare", "--pairs", str(pairs), "--out", str(folder / "cache"), "--folds", "2"]) == 0
    return folder


@pytest.fixture
def cache(clinic, tmp_path):
    return shutil.copytree(clinic / "cache", tmp_path / "cache")


def test_the_cache_holds_the_scans_and_their_alignment(clinic):
    entries = read_index(clinic / "cache")
    assert [e.patient for e in entries] == ["007", "Müller"]
    assert {(e.split, e.fold) for e in entries} == {("train", 1), ("validation", 0)}
    pair, original = load_pair(clinic / "cache", entries[0]), read_image(clinic / "a" / "moving.nrrd").volume
    assert np.array_equal(pair.moving.values, original.values) and pair.moving.grid.same_as(original.grid)
    drawn = read_structures(clinic / "a" / "contours.seg.nrrd")
    assert [(s.name, s.volume_cc) for s in pair.moving_structures] == [(s.name, s.volume_cc) for s in drawn]
    before, after = (
        np.linalg.norm(apply_matrix(m, pair.fixed_points_mm) - pair.moving_points_mm, axis=1).mean()
        for m in (np.eye(4), pair.linear)
    )
    assert after < 0.6 * before


def test_the_cache_is_read_without_simpleitk(clinic):
    code = "import sys; sys.modules['SimpleITK'] = None; from adaptreg_train.cache import *; "
    code += "load_pair(sys.argv[1], read_index(sys.argv[1])[0])"
    subprocess.run([sys.executable, "-c", code, str(clinic / "cache")], check=True)


def test_bad_rows_are_named_and_cached_rows_are_not_aligned_again(clinic, cache, monkeypatch, capsys):
    monkeypatch.setattr(aligning.pipeline, "run", None)
    (clinic / "notes.nrrd").write_text("no image")
    rows = {
        row("8", "absent"): "no such file",
        "9;notes.nrrd;a/moving.nrrd": "notes.nrrd",
        "9;;a/moving.nrrd": "the fixed image is missing",
        "9;a/moving.nrrd;a/moving.nrrd": "the same scan",
        row("", "a"): "the patient is missing",
        row("7", "a"): "the same pair as on line 2",
        row("7", "b", "exam"): "the split is 'exam'",
        row("Müller", "b", "Test"): "an earlier run put this patient in",
    }
    pairs = table(clinic / "bad.csv", row("007", "a"), *rows)
    assert main(["prepare", "--pairs", str(pairs), "--out", str(cache), "--folds", "2"]) == 3
    lines = capsys.readouterr().err.splitlines()
    for number, (line, cause) in enumerate(zip(lines, rows.values(), strict=True), 3):
        assert f"bad.csv, line {number}: " in line and cause in line
    assert read_index(cache) == read_index(clinic / "cache")[:1]


def test_one_scan_cannot_belong_to_two_patients(clinic, cache):
    shutil.copy(clinic / "a" / "moving.nrrd", clinic / "copy.nrrd")
    pairs = table(clinic / "leak.csv", row("007", "a"), "other;b/fixed.nrrd;copy.nrrd")
    entries, (refusal,) = prepare(pairs, cache, folds=2)
    assert len(entries) == 1 and "line 3: shares a scan" in refusal


def test_a_split_is_not_dealt_anew_unasked(clinic, cache):
    with pytest.raises(InputError, match="--resplit"):
        prepare(clinic / "pairs.csv", cache, folds=2, seed=1)
    entries, _ = prepare(clinic / "pairs.csv", cache, test_share=1, resplit=True)
    assert {entry.split for entry in entries} == {"test"}


def test_a_table_with_no_good_row_writes_nothing(tmp_path):
    with pytest.raises(InputError, match="line 2"):
        prepare(table(tmp_path / "pairs.csv", row("1", "absent")), tmp_path / "cache")
    assert not (tmp_path / "cache").exists()


@given(st.integers(1, 60), st.integers(0, 30), st.integers(2, 6), st.integers(0, 9))
def test_folds_are_even_and_later_patients_move_nobody(count, later, folds, seed):
    first = deal({str(n): "" for n in range(count)}, {}, folds, 0.2, seed)
    places = deal({str(n): "" for n in range(count + later)}, first, folds, 0.2, seed)
    sizes = Counter(fold for _, fold in places.values())
    assert first.items() <= places.items() and sizes[-1] == round(0.2 * (count + later))
    assert np.ptp([sizes[fold] for fold in range(folds)]) <= 1
    entries = [Entry(who, who, *place, who) for who, place in places.items()]
    for fold in (None, *range(folds)):
        chosen = [entry.patient for split in ("train", "validation", "test") for entry in select(entries, split, fold)]
        assert sorted(chosen) == sorted(places)


def test_a_patient_is_one_however_the_label_is_typed():
    assert len({patient_key(label) for label in ("HN 007", "hn7", "HN-07", "hn_007")}) == 1
    assert len({patient_key(label) for label in ("1-11", "11-1", "10", "1", "100")}) == 5


def test_evaluate_scores_each_structure_and_fold(clinic, tmp_path):
    linear = evaluate(clinic / "cache", tmp_path / "linear", Settings(stop_after="linear"), split="folds")
    pair = load_pair(clinic / "cache", read_index(clinic / "cache")[0])
    expected = np.linalg.norm(apply_matrix(pair.linear, pair.fixed_points_mm) - pair.moving_points_mm, axis=1).mean()
    assert linear[0].structure == WHOLE_PAIR and linear[0].values["landmark_error_mm"] == pytest.approx(expected)
    assert read_scores(tmp_path / "linear") == ("linear", linear) and len(linear) == 2 * 9
    with (tmp_path / "linear" / "summary.csv").open(encoding="utf-8-sig") as file:
        dice = {r["fold"]: float(r["mean"]) for r in csv.DictReader(file) if r["metric"] + r["structure"] == "diceGTV"}
    assert dice["all"] == pytest.approx((dice["0"] + dice["1"]) / 2, abs=1e-4)

    fold = str(linear[0].fold)
    assert main(["evaluate", "--data", str(clinic / "cache"), "--out", str(tmp_path / "all"), "--fold", fold]) == 0
    _, whole = read_scores(tmp_path / "all")
    assert whole[0].values["landmark_error_mm"] < 0.7 * expected and whole[0].values["folding_percent"] == 0
    assert np.mean([s.values["dice"] for s in whole[1:]]) > np.mean([s.values["dice"] for s in linear[1:9]])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ([], "no pairs in the split test"),
        (["--weights", "fold{fold}.safetensors"], ".safetensors"),
        (["--fold", "7"], "fold 7"),
    ],
)
def test_evaluate_refuses_before_it_starts(clinic, tmp_path, capsys, options, cause):
    assert main(["evaluate", "--data", str(clinic / "cache"), "--out", str(tmp_path / "out"), *options]) == 2
    assert cause in capsys.readouterr().err and not (tmp_path / "out").exists()


def test_each_fold_is_scored_with_the_weights_that_held_it_out(clinic, tmp_path):
    network, pattern = load_weights(None, "patchregnet").network, str(tmp_path / "{fold}.safetensors")
    for fold in range(2):
        trained = {"kind": "prepared", "fold": fold, "dealing": read_dealings(clinic / "cache")[-1]}
        save_weights(tmp_path / f"{fold}.safetensors", network, {"data": trained})
    settings, said = Settings(stop_after="network", skip=("patches",), weights=pattern), []
    scores = evaluate(clinic / "cache", tmp_path / "folds", settings, say=said.append)
    assert {score.fold for score in scores} == {0, 1} and not any("has seen" in line for line in said)

    one = Settings(stop_after="linear", weights=pattern.format(fold=0))
    evaluate(clinic / "cache", tmp_path / "one", one, split="all", say=said.append)
    assert any("has seen 1 of these pairs" in line for line in said)
    shutil.copy(pattern.format(fold=0), pattern.format(fold=1))
    with pytest.raises(InputError, match="fold 1 held out"):
        evaluate(clinic / "cache", tmp_path / "leak", settings)


def test_dicom_pairs_are_checked_by_their_patient_ids(clinic, tmp_path):
    for name, source, patient_id in (("mr", "a/fixed", "1"), ("ct", "a/moving", "1"), ("other", "b/moving", "2")):
        volume = read_image(clinic / f"{source}.nrrd").volume
        write_image_series(tmp_path / name, volume, modality="MR" if name == "mr" else "CT", patient_id=patient_id)
    entries, (refusal,) = prepare(table(tmp_path / "pairs.csv", "1;mr;ct", "1;mr;other"), tmp_path / "cache")
    assert len(entries) == 1 and "line 3" in refusal and "patient ID" in refusal and "--different" not in refusal


def test_new_labels_move_nobody(clinic, cache):
    before = [(entry.split, entry.fold) for entry in read_index(cache)]
    for labels in ("pq", "sr", "tu", "wv"):
        entries, _ = prepare(table(clinic / "renamed.csv", *map(row, labels, "ab")), cache, folds=2)
        assert [(entry.split, entry.fold) for entry in entries] == before
    _, (refusal,) = prepare(table(clinic / "renamed.csv", row("q", "a"), row("x", "b")), cache, folds=2)
    assert "line 2: an earlier run put this patient and these scans in different folds" in refusal


def test_weights_from_before_a_resplit_are_refused(clinic, cache, tmp_path):
    trained, weights = {"kind": "prepared", "fold": -1, "dealing": read_dealings(cache)[-1]}, tmp_path / "w.safetensors"
    save_weights(weights, load_weights(None, "patchregnet").network, {"data": trained})
    prepare(clinic / "pairs.csv", cache, test_share=1, resplit=True)
    with pytest.raises(InputError, match="before --resplit"):
        evaluate(cache, tmp_path / "out", Settings(weights=str(weights)))


@pytest.mark.parametrize("kind", ["slice", "header"])
def test_a_change_to_the_files_behind_the_named_one_is_noticed(clinic, tmp_path, kind):
    volume, scan = read_image(clinic / "a/moving.nrrd").volume, tmp_path / "scan"
    if kind == "slice":
        write_image_series(scan, volume, modality="CT")
    else:
        scan.mkdir()
        write_image(scan / "ct.mhd", volume)
    named, *_, other = sorted(scan.iterdir())
    pairs = table(tmp_path / "pairs.csv", f"1;{clinic / 'a/fixed.nrrd'};{named}")

    def cached():
        (entry,), _ = prepare(pairs, tmp_path / "cache")
        return load_pair(tmp_path / "cache", entry).moving.values

    before = cached()
    other.write_bytes(other.read_bytes()[:-4] + b"\x01\x02\x03\x04")
    assert not np.array_equal(cached(), before)


def test_the_liver_method_is_scored_from_its_own_linear_fit(tmp_path):
    write_patient(tmp_path / "a", site="abdomen", spacing_mm=4, seed=1)
    (entry,), _ = prepare(table(tmp_path / "pairs.csv", row("1", "a")), tmp_path / "cache")
    pair, settings = load_pair(tmp_path / "cache", entry), Settings("diffeoswin", stop_after="linear")
    registered = pipeline.run(pair.fixed, pair.moving, settings).fixed_to_moving
    assert np.abs(registered.linear - pair.linear).max() > 3
    wanted_mm = landmark_errors_mm(registered, pair.fixed_points_mm, pair.moving_points_mm).mean()
    whole, *_ = evaluate(tmp_path / "cache", tmp_path / "out", settings, split="all")
    assert whole.values["landmark_error_mm"] == pytest.approx(wanted_mm, abs=0.01)


def test_a_network_that_folds_is_shown_up_though_its_field_is_repaired(clinic, tmp_path):
    torch.manual_seed(0)
    network = build_network(replace(PRESETS["voxelmorph"], passes_mm=((8, 8, 8),), input_size=(32, 32, 32)))
    network.mean_head.weight.data.normal_(std=0.1)
    save_weights(tmp_path / "wild.safetensors", network, {})
    settings = Settings(stop_after="network", skip=("patches",), weights=str(tmp_path / "wild.safetensors"))
    whole, *_ = evaluate(clinic / "cache", tmp_path / "out", settings, fold=0)
    assert whole.values["unrepaired_folding_percent"] > 1 and whole.values["folding_percent"] == 0


def test_contours_with_no_namesake_are_named(clinic, tmp_path):
    said, pairs = [], table(clinic / "half.csv", "1;a/fixed.nrrd;a/moving.nrrd;a/truth.seg.nrrd")
    prepare(pairs, tmp_path / "cache")
    evaluate(tmp_path / "cache", tmp_path / "out", Settings(stop_after="linear"), split="all", say=said.append)
    assert "Not scored" in said[-1] and "GTV" in said[-1]
