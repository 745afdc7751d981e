"""A real planning export with 28 ROIs, from files to files."""

import json
import tarfile

import numpy as np
import pytest

import adaptreg
from adaptreg.files.images import open_image
from adaptreg.files.structures import read_structures
from adaptreg.quality.metrics import compare_masks


@pytest.fixture(scope="module")
def folder(shared_data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("planning")
    for name in ("neck_planning", "neck_daily_mr"):
        with tarfile.open(shared_data / "dicom" / f"{name}.tar.xz") as archive:
            archive.extractall(folder, filter="data")
    return folder


def propagated(folder, fixed, out):
    """The planning set's structures, and what the RTSTRUCT that was written for the fixed series holds."""
    planning = folder / "neck_planning"
    assert adaptreg.register(folder / fixed, planning, out, contours=planning).verdict != "fail"
    before = read_structures(planning, open_image(planning))
    after = read_structures(out / "RTSTRUCT.dcm", open_image(folder / fixed))
    assert len(before) == 28 and [(s.name, s.kind, s.colour) for s in after] == [
        (s.name, s.kind, s.colour) for s in before
    ]
    assert all(structure.volume_cc for structure in after)
    return before, after


def test_the_planning_contours_land_on_the_daily_mr(folder, shared_data, tmp_path):
    after = {structure.name: structure for structure in propagated(folder, "neck_daily_mr", tmp_path)[1]}
    names = json.loads((shared_data / "cases" / "neck_ct_mr_2" / "case.json").read_text())["labels"]
    truth = read_structures(shared_data / "cases" / "scans" / "neck_mr_2_labels.nii.gz")
    scores = [compare_masks(after[names[str(true.label)]].mask, true.mask).dice for true in truth]
    assert len(scores) == 6 and np.mean(scores) >= 0.90


def test_a_series_registered_to_itself_keeps_its_structures(folder, tmp_path):
    pairs = zip(*propagated(folder, "neck_planning", tmp_path), strict=True)
    scores = {
        before.name: compare_masks(after.mask, before.mask).dice for before, after in pairs if before.volume_cc > 1
    }
    assert min(scores.values()) >= 0.99, scores
