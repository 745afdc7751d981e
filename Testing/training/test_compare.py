import csv

import pytest
from PIL import Image

from adaptreg.errors import InputError
from adaptreg_train.cli import main
from adaptreg_train.compare import compare
from adaptreg_train.scores import Score, write_scores

# Student's sleep data (1908), whose paired test gives t = 4.0621 and p = 0.002833.
FIRST = [0.7, -1.6, -0.2, -1.2, -0.1, 3.4, 3.7, 0.8, 0.0, 2.0]
SECOND = [1.9, 0.8, 1.1, 0.1, -0.1, 4.4, 5.5, 1.6, 4.6, 3.4]


def evaluation(folder, values, structure="Cord", days=1, label="{}"):
    scores = [
        Score(
            f"{n} {day}",
            f"{n} {day}",
            label.format(n),
            0,
            structure,
            {"dice": 0.0 if mm is None else 0.9, "msd_mm": mm},
        )
        for n, mm in enumerate(values)
        for day in range(days)
    ]
    folder.mkdir()
    write_scores(folder, folder.name, scores)
    return folder


def cord(rows, metric="msd_mm"):
    return [row for row in rows if (row.metric, row.structure) == (metric, "Cord")]


@pytest.mark.parametrize("days", [1, 3])
def test_the_paired_test_counts_patients_and_not_their_scans(tmp_path, days):
    folders = evaluation(tmp_path / "a", FIRST, days=days), evaluation(tmp_path / "b", SECOND, days=days)
    rows, notes = compare(folders, tmp_path / "out")
    baseline, other = cord(rows)
    assert (baseline.mean, baseline.p, other.patients, notes) == (pytest.approx(0.75), None, 10, [])
    assert (other.difference, other.ci95_low, other.ci95_high) == pytest.approx((1.58, 0.7001, 2.4599), abs=1e-4)
    # The family is the cord and the mean of the structures.
    assert (other.p, other.p_holm) == pytest.approx((0.002833, 2 * 0.002833), rel=1e-3)
    assert cord(rows, "dice")[1].p is None


def test_missing_pairs_and_lost_structures_are_left_out_of_all_and_named(tmp_path):
    folders = evaluation(tmp_path / "a", [1.0, 2.0, 30.0, 40.0]), evaluation(tmp_path / "b", [2.0, 4.0, None])
    rows, notes = compare(folders, tmp_path / "out")
    assert [(row.patients, row.mean) for row in cord(rows)] == [(2, 1.5), (2, 3.0)]
    assert [row.mean for row in cord(rows, "dice")] == pytest.approx([0.9, 0.6])
    assert "a: 1 of its pairs" in notes[0] and "b: lost 1" in notes[1]


def test_the_command_writes_tables_and_plots_with_names_as_text(tmp_path):
    name = r"=SUM($\bad$)"
    folders = [str(evaluation(tmp_path / n, values, name)) for n, values in (("a", FIRST), ("b", SECOND))]
    assert main(["compare", *folders, "--out", str(tmp_path / "out")]) == 0
    with (tmp_path / "out" / "table.csv").open(encoding="utf-8-sig") as file:
        assert list(csv.reader(file))[-1][1:] == [f"'{name}", "10", "0.75 ± 1.79", "2.33 ± 2.00 *"]
    with Image.open(tmp_path / "out" / "msd_mm.png") as plot:
        assert len(plot.getcolors(100_000)) > 50


def test_what_cannot_be_compared_is_refused(tmp_path):
    one, other = evaluation(tmp_path / "a", FIRST), evaluation(tmp_path / "b", SECOND, "Liver")
    for folders, cause in (([one], "two or more"), ([one, one], "different names"), ([one, other], "in common")):
        with pytest.raises(InputError, match=cause):
            compare(folders, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_label_that_was_retyped_between_evaluations_is_one_patient(tmp_path):
    folders = evaluation(tmp_path / "a", FIRST), evaluation(tmp_path / "b", SECOND, label="{:03}")
    assert cord(compare(folders, tmp_path / "out")[0])[1].p == pytest.approx(0.002833, rel=1e-3)
