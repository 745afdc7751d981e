import inspect
import json
import signal
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

from adaptreg.cli.display import BarDisplay
from adaptreg.cli.main import run
from adaptreg.cli.parser import COMMANDS, OPTIONS
from adaptreg.files.images import write_image
from adaptreg.geometry.volume import Volume
from adaptreg.jobs.request import Request
from job_samples import as_arguments, contents, report_of, small_patient, write_inputs

COMMAND = [sys.executable, "-m", "adaptreg"]
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and limits")


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    return write_inputs(tmp_path_factory.mktemp("inputs"), small_patient())


def test_help_loads_no_heavy_package():
    done = subprocess.run([sys.executable, "-X", "importtime", *COMMAND[1:], "--help"], capture_output=True, text=True)
    assert done.returncode == 0 and "register" in done.stdout and "adaptreg.cli.parser" in done.stderr
    assert not any(package in done.stderr for package in ("numpy", "torch", "SimpleITK", "pydicom"))


@pytest.mark.parametrize("command", sorted(set(COMMANDS) - {"phantom"}))
def test_every_option_is_a_keyword_of_its_job_and_is_documented(command):
    keywords = set(inspect.signature(getattr(import_module(f"adaptreg.jobs.{command}"), command)).parameters)
    keywords |= set(Request.__dataclass_fields__) if "options" in keywords else set()
    manual = (Path(__file__).parents[2] / "docs" / "command-line.md").read_text(encoding="utf-8")
    for option in " ".join(COMMANDS[command][1:]).split():
        assert OPTIONS[option].get("dest", option.replace("-", "_")) in keywords and f"--{option}" in manual


def test_refused_input_gets_status_2_one_line_and_nothing_written(inputs, tmp_path):
    # MetaImage's reader prints complaints of its own, past Python.
    short = tmp_path / "kürzer.mha"
    write_image(short, small_patient().fixed)
    short.write_bytes(short.read_bytes()[:9000])
    arguments = as_arguments(**inputs | {"fixed": short}, out=tmp_path / "out")
    done = subprocess.run([*COMMAND, "register", *arguments], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (2, "") and list(contents(tmp_path)) == [short.name]
    assert done.stderr == f"adaptreg: {short}: the file is cut short or damaged\n"


def test_a_mistyped_option_gets_one_line_too(capsys):
    assert run(["register", "--fixed", "a"]) == 2
    assert capsys.readouterr().err.splitlines() == [
        "adaptreg: the following arguments are required: --moving, --out (see adaptreg register --help)"
    ]


def test_a_failed_verdict_gets_status_3_and_its_files(inputs, tmp_path, capsys):
    grid = small_patient().fixed.grid
    write_image(tmp_path / "noise.nrrd", Volume(np.random.default_rng(0).random(grid.shape), grid))
    arguments = as_arguments(**inputs | {"fixed": tmp_path / "noise.nrrd"}, out=tmp_path / "out", stop_after="linear")
    assert run(["register", *arguments]) == 3
    assert capsys.readouterr().out.startswith("Verdict: fail") and (tmp_path / "out" / "contours.seg.nrrd").is_file()


def test_the_worker_waits_for_its_job_and_speaks_json(inputs, tmp_path):
    job = ["register", *as_arguments(**inputs, out=tmp_path / "Zoë", stop_after="linear"), "--uncompressed"]
    with subprocess.Popen([*COMMAND, "worker"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as worker:
        assert [json.loads(worker.stdout.readline())["event"] for _ in range(2)] == ["started", "ready"]
        *steps, last = map(json.loads, worker.communicate(json.dumps(job).encode() + b"\n")[0].splitlines())
    assert [step["stage"] for step in steps] == ["read", "linear", "propagate", "report", "write"]
    assert (last["event"], last["verdict"]) == ("done", report_of(Path(last["out"]))["verdict"])
    assert worker.returncode == (3 if last["verdict"] == "fail" else 0) and (tmp_path / "Zoë" / "warped.nii").is_file()


@posix_only
def test_a_stopped_run_leaves_nothing(inputs, tmp_path):
    arguments = as_arguments(**inputs, out=tmp_path / "out", progress="json")
    with subprocess.Popen([*COMMAND, "register", *arguments], stdout=subprocess.PIPE) as process:
        assert any(json.loads(line).get("stage") == "linear" for line in process.stdout)
        process.send_signal(signal.SIGTERM)
        assert json.loads(process.stdout.readlines()[-1]) == {"event": "error", "message": "stopped"}
    assert process.returncode == 130 and not contents(tmp_path)


@posix_only
def test_a_full_disk_leaves_the_old_result_as_it_was(inputs, tmp_path):
    arguments = ["register", *as_arguments(**inputs, out=tmp_path), "--overwrite"]
    run([*arguments, "--stop-after=linear"])
    before, limited = contents(tmp_path), ["sh", "-c", 'ulimit -f 200; exec "$@"', "sh"]
    done = subprocess.run([*limited, *COMMAND, *arguments, "--stop-after=patches"], capture_output=True, text=True)
    assert done.returncode == 1 and "free space" in done.stderr and len(done.stderr.splitlines()) == 1
    assert contents(tmp_path) == before


def test_the_bar_is_drawn_only_on_a_terminal(capsys, monkeypatch):
    BarDisplay().progress("patches", 0.25)
    assert capsys.readouterr().err == ""
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    BarDisplay().progress("patches", 0.25)
    assert capsys.readouterr().err.strip() == "[######------------------]  25% patches"


def test_an_empty_path_is_not_the_current_folder(capsys):
    assert run(["register", "--fixed=a", "--moving=b", "--contours=", "--out=c"]) == 2
    assert "--contours: the path is empty" in capsys.readouterr().err
