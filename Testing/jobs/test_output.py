import errno
import json
from pathlib import Path

import pytest

from adaptreg.errors import InputError
from adaptreg.jobs.output import RECORD, output_folder
from job_samples import contents


def publish(out, files, **options):
    with output_folder(out, **options) as staging:
        for name, text in files.items():
            (staging / name).parent.mkdir(exist_ok=True)
            (staging / name).write_text(text)


@pytest.fixture
def out(tmp_path):
    """A user's folder that also holds a result."""
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "dose.nii.gz").write_text("the user's")
    publish(tmp_path / "out", {"report.json": "old", "RTSTRUCT.dcm": "old", "series/1.dcm": "old"})
    return tmp_path / "out"


def test_a_result_is_not_replaced_unasked(out):
    before = contents(out)
    with pytest.raises(InputError, match="--overwrite"), output_folder(out):
        pytest.fail("the refusal must come before the work")
    assert contents(out) == before


def test_overwriting_removes_all_of_the_old_result_and_nothing_else(out):
    publish(out, {"report.json": "new"}, overwrite=True)
    assert contents(out) | {RECORD: None} == {"report.json": b"new", "dose.nii.gz": b"the user's", RECORD: None}


def test_a_users_file_with_one_of_our_names_is_not_replaced_unasked(tmp_path):
    (tmp_path / "labels.nii.gz").write_text("the user's")
    with pytest.raises(InputError, match="labels"):
        publish(tmp_path, {"labels.nii.gz": "ours", "report.json": "ours"})
    assert contents(tmp_path) == {"labels.nii.gz": b"the user's"}


@pytest.mark.parametrize("given", ["dose.nii.gz", "RTSTRUCT.dcm", "series", "."])
def test_an_input_is_never_replaced(out, given):
    before = contents(out)
    with pytest.raises(InputError, match="input"):
        publish(out, {"dose.nii.gz": "new"}, overwrite=True, inputs=[out / given])
    assert contents(out) == before


def test_a_failure_leaves_nothing_not_even_folders(tmp_path):
    with pytest.raises(KeyboardInterrupt), output_folder(tmp_path / "a" / "b") as staging:
        (staging / "half").write_text("half")
        raise KeyboardInterrupt
    assert not contents(tmp_path)


@pytest.mark.parametrize("failing_move", range(7))
def test_a_failure_while_moving_in_restores_the_old_result(out, monkeypatch, failing_move):
    before, moves, replace = contents(out), iter(range(100)), Path.replace

    def replace_or_fail(source, target):
        if next(moves) == failing_move:
            raise OSError(errno.EACCES, "open in another program")
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", replace_or_fail)
    with pytest.raises(OSError, match="another program"):
        publish(out, {"report.json": "new", "more/2.dcm": "new"}, overwrite=True)
    assert contents(out) == before


def test_the_record_has_no_say_outside_its_folder(out):
    (out.parent / "precious").write_text("kept")
    (out / RECORD).write_text(json.dumps({"files": ["../precious"]}))
    publish(out, {"report.json": "new"}, overwrite=True)
    assert (out.parent / "precious").read_text() == "kept"


def test_a_file_cannot_be_the_output_folder(out):
    with pytest.raises(InputError, match="it is a file"):
        publish(out / "dose.nii.gz", {})
