"""Installed copies hold all that they need. They borrow this environment's dependencies, so nothing is downloaded."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[1]
PIP = [sys.executable, "-m", "pip", "--disable-pip-version-check", "--no-cache-dir"]
OFFLINE = ["--no-deps", "--no-index", "--no-build-isolation"]


def call(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree's files that git does not ignore, committed afresh, so that building litters no checkout."""
    if not (shutil.which("git") and (CHECKOUT / ".git").exists()):
        pytest.skip("needs git and a git checkout")
    folder = tmp_path_factory.mktemp("repository")
    for name in call("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=CHECKOUT).split("\0"):
        if (CHECKOUT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, folder / name)
    author = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
    for arguments in (["init"], ["add", "."], [*author, "commit", "-m", "Snapshot"]):
        call("git", *arguments, cwd=folder)
    return folder


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_runs_the_demo_outside_the_checkout(repository, tmp_path, source):
    package, site = f"git+{repository.as_uri()}", tmp_path / "site"
    if source == "wheel":
        call(*PIP, "wheel", *OFFLINE, "--wheel-dir", tmp_path, repository)
        (package,) = tmp_path.glob("adaptreg-*.whl")
    call(*PIP, "install", *OFFLINE, "--no-compile", "--target", site, package)
    elsewhere = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(site)}}
    found = call(sys.executable, "-c", "import adaptreg; print(adaptreg.__file__)", **elsewhere)
    assert Path(found.strip()).is_relative_to(site)
    shipped = {path.relative_to(repository / "Logic") for path in repository.glob("Logic/adaptreg/**/*.*")}
    assert not [path for path in shipped if not (site / path).exists()]
    printed = call(shutil.which("adaptreg", path=site / "bin"), "demo", **elsewhere)
    report = tmp_path / "adaptreg-demo" / "report.html"
    assert str(report.resolve()) in printed
    assert "network" in json.loads(report.with_suffix(".json").read_text(encoding="utf-8"))["stages"]
