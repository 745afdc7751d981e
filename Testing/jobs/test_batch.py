import csv
import gc
import json
import subprocess
import sys
from xml.etree import ElementTree

import pytest

import adaptreg
from adaptreg.geometry.volume import Volume
from adaptreg.jobs.output import output_folder
from adaptreg.jobs.request import Request
from adaptreg.jobs.volume_plot import Mark, volume_plot
from job_samples import as_arguments, contents, report_of, small_patient, write_inputs

PAIRS = """Name;Date;Fixed;Moving;Contours
=day 1;2026-03-02;mr.nii.gz;ct.nrrd;ct.seg.nrrd
lost;2026-03-03;gone.nii.gz;ct.nrrd;ct.seg.nrrd
blank;2026-03-04;;ct.nrrd;ct.seg.nrrd
../day 8;2026-03-09;mr.nii.gz;ct.nrrd;ct.seg.nrrd
=DAY 1;2026-03-10;mr.nii.gz;ct.nrrd;ct.seg.nrrd
"""


def summary(out):
    with (out / "summary.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def volumes_alive():
    return sum(type(thing) is Volume for thing in gc.get_objects())


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    """A batch that was killed in its second registration, and then run again."""
    folder = tmp_path_factory.mktemp("course")
    write_inputs(folder, small_patient())
    (folder / "pairs.csv").write_text(PAIRS)
    options = {"pairs": folder / "pairs.csv", "out": folder / "out", "stop_after": "linear"}
    command = [sys.executable, "-m", "adaptreg", "batch", *as_arguments(**options, progress="json")]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        assert any(json.loads(line).get("stage") == "pair 4 of 5: linear" for line in process.stdout)
        process.kill()
    first, stages = contents(folder / "out" / "day_1"), []
    gc.collect()
    alive = volumes_alive()
    result = adaptreg.batch(**options, progress=lambda stage, _: stages.append(stage))
    return options, result, first, stages, volumes_alive() - alive


def test_a_killed_run_resumes_and_leaves_no_litter(course):
    _, result, first, stages, _ = course
    assert contents(result.out / "day_1") == first
    assert [stage for stage in stages if stage.endswith("linear")] == ["pair 4 of 5: linear"]
    assert sorted(path.name for path in result.out.glob("[!.]*")) == ["day_1", "day_8", "summary.csv", "summary.html"]
    assert not list(result.out.rglob(".adaptreg-*"))


def test_no_image_outlives_its_row(course):
    assert course[-1] == 0


def test_bad_rows_are_named_and_stop_nothing(course):
    result = course[1]
    first, lost, blank, last, twin = summary(result.out)
    assert result.verdict == "fail" and first["name"] == "'=day 1"
    for row, cause in ((lost, "gone.nii.gz: no such"), (blank, "line 4: the fixed"), (twin, "line 6: an earlier row")):
        assert row["verdict"] == "no result" and cause in row["message"]
    structures = report_of(result.out / "day_8")["structures"]
    assert [float(last[f"{s['name']} (cc)"]) for s in structures] == [s["volume_cc_after"] for s in structures]
    page = result.report.read_text(encoding="utf-8")
    assert page.count("Day, from 2026-03-02") == sum(s["volume_cc_after"] > 0 for s in structures)


def test_a_result_of_other_options_is_neither_reused_nor_replaced(course, tmp_path):
    options, result, first, *_ = course
    kept = contents(result.out)
    adaptreg.batch(**options | {"stop_after": "patches"})
    assert "other inputs or options" in summary(result.out)[0]["message"] and contents(result.out / "day_1") == first
    adaptreg.batch(**options)
    assert contents(result.out) == kept


def test_the_plot_places_volumes_by_day():
    marks = [Mark(day, cc, "", False, False) for day, cc in ((1, 30), (2, 29), (11, 20))]
    svg = ElementTree.fromstring(volume_plot("<b>", marks, 31, 11, "Day"))
    (x0, y0), (x1, y1), (x2, y2) = ((float(c.get("cx")), float(c.get("cy"))) for c in svg.iter("circle"))
    assert x2 > x0 and y2 > y0 and [(x2 - x0) / (x1 - x0), (y2 - y0) / (y1 - y0)] == pytest.approx([10, 10], rel=0.02)
    assert svg.find("text").text == "<b>"


def test_a_change_in_a_subfolder_counts_but_a_result_there_does_not(tmp_path):
    (tmp_path / "study" / "series").mkdir(parents=True)
    request = Request(tmp_path, tmp_path)
    before = request.digest()
    with output_folder(tmp_path / "course" / "day 1") as staging:
        (staging / "report.json").write_text("{}")
    assert request.digest() == before
    (tmp_path / "study" / "series" / "IM1").write_text("another scan")
    assert request.digest() != before
