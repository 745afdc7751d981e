import json
import re

import numpy as np
import pytest
import SimpleITK as sitk

from adaptreg.errors import InputError
from adaptreg.files.points import read_point_pairs
from adaptreg.files.structures import read_structures
from adaptreg.jobs.demo import demo, write_patient

FILES = {"fixed.nrrd", "moving.nrrd", "contours.seg.nrrd", "truth.seg.nrrd", "landmarks.csv"}


def test_the_demo_registers_its_patient_and_says_how_well(tmp_path):
    fractions = []
    result = demo(tmp_path, spacing_mm=3, progress=lambda _, done: fractions.append(done))
    assert result.report == tmp_path / "report.html" and result.report.is_file()
    assert result.verdict != "fail" and fractions == sorted(fractions)
    fixed, moving = read_point_pairs(tmp_path / "patient" / "landmarks.csv")
    transform = sitk.ReadTransform(str(tmp_path / "transform.h5"))
    error = np.linalg.norm([transform.TransformPoint(p) for p in fixed.tolist()] - moving, axis=1).mean()
    before, after = map(float, re.findall(r"([\d.]+) mm", result.messages[1]))
    assert after == pytest.approx(error, abs=0.06) and after < 2 < 5 < before
    assert len(json.loads((tmp_path / "report.json").read_text())["reference"]) == 8
    with pytest.raises(InputError, match="--overwrite"):
        demo(tmp_path)


@pytest.mark.parametrize("site", ["neck", "abdomen"])
def test_the_patient_is_written_without_a_registration(tmp_path, site):
    write_patient(tmp_path, site=site, spacing_mm=5)
    assert {path.name for path in tmp_path.glob("[!.]*")} == FILES
    drawn, true = (read_structures(tmp_path / name) for name in ("contours.seg.nrrd", "truth.seg.nrrd"))
    assert [s.name for s in drawn] == [s.name for s in true]
    assert drawn[0].kind == "GTV" and all(s.volume_cc > 0 for s in drawn + true)


@pytest.mark.parametrize("options", [{"site": "knee"}, {"spacing_mm": 0.1}, {"spacing_mm": float("nan")}, {"seed": -1}])
def test_bad_options_are_refused_with_nothing_written(tmp_path, options):
    with pytest.raises(InputError, match="expected"):
        write_patient(tmp_path / "out", **options)
    assert not list(tmp_path.iterdir())
