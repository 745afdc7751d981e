import ast
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).resolve().parents[2]
MODULES = ("DiffeoSwinReg", "PatchRegNet")


def configure(source, folder):
    """CMake's complaint, if it has one."""
    if not shutil.which("cmake"):
        pytest.skip("cmake is not installed")
    # Nothing is compiled, so CMake need not try the compilers.
    options = [f"-DSlicer_DIR={CHECKOUT / 'Testing/slicer_host'}"]
    options += ["-DCMAKE_C_COMPILER_FORCED=1", "-DCMAKE_CXX_COMPILER_FORCED=1"]
    done = subprocess.run(["cmake", "-S", source, "-B", folder, *options], capture_output=True, text=True)
    return " ".join(done.stderr.split()) if done.returncode else ""


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    folder = tmp_path_factory.mktemp("build")
    assert configure(CHECKOUT, folder) == ""
    subprocess.run(
        ["cmake", "--install", folder, "--prefix", folder / "Erweiterungen für Slicer"], check=True, capture_output=True
    )
    return folder


@pytest.fixture(scope="module")
def installed(build):
    return build / "Erweiterungen für Slicer/lib/Slicer/qt-scripted-modules"


def files_in(folder):
    return {path.relative_to(folder) for path in folder.rglob("*.*") if path.is_file() and path.suffix != ".pyc"}


def test_cmake_installs_every_file_and_registers_the_self_tests(build, installed):
    assert sorted(path.stem for path in installed.glob("*.py")) == list(MODULES), "Slicer loads each as a module"
    assert files_in(installed / "adaptreg") == files_in(CHECKOUT / "Logic/adaptreg")
    for folder in ("Resources/Icons", "Resources/UI"):
        assert files_in(installed / folder) == files_in(CHECKOUT / folder)
        assert files_in(build / "lib/Slicer/qt-scripted-modules" / folder) == files_in(CHECKOUT / folder)
    listed = subprocess.run(["ctest", "-N"], cwd=build, capture_output=True, text=True).stdout
    assert all(f"py_{module}" in listed for module in MODULES)


@pytest.mark.parametrize(
    ("folder", "lost", "new"),
    [
        ("Logic", "adaptreg/networks/shipped/diffeoswin.safetensors", "adaptreg/quality/print.css"),
        ("Resources", "UI/Panel.ui", "UI/New.ui"),
    ],
)
def test_a_file_that_is_new_or_missing_stops_the_build(tmp_path, folder, lost, new):
    for part in ("Logic", "Resources", *MODULES):
        shutil.copytree(CHECKOUT / part, tmp_path / part, ignore=shutil.ignore_patterns("*.pyc"))
    shutil.copy(CHECKOUT / "CMakeLists.txt", tmp_path)
    (tmp_path / folder / lost).rename(tmp_path / folder / new)
    assert f"Not listed: [{new}]. Listed but missing: [{lost}]." in configure(tmp_path, tmp_path / "build")


def test_both_modules_pass_their_self_tests_from_the_flattened_install(installed, tmp_path):
    path = os.pathsep.join(filter(None, [str(CHECKOUT / "Testing"), os.environ.get("PYTHONPATH")]))
    command = [sys.executable, "-m", "slicer_host.run_installed", installed]
    done = subprocess.run(command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": path}, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    print(done.stdout)
    assert done.stdout.count("Passed: the mean landmark error fell") == len(MODULES)


def test_the_self_test_fails_on_a_wrong_transform(app, replay):
    from adaptreg.files.transforms import write_transform
    from adaptreg.geometry.transform import Transform

    write_transform(replay.report_instead(lambda report: None) / "transform.h5", Transform())
    with pytest.raises(AssertionError, match="mean landmark error"):
        app.load(CHECKOUT / "PatchRegNet/PatchRegNet.py").PatchRegNetTest().runTest()


def test_the_self_test_fails_on_wrong_contours_under_a_right_transform(app, replay, case):
    shutil.copy(case / "patient/contours.seg.nrrd", replay.report_instead(lambda report: None))
    test = app.load(CHECKOUT / "PatchRegNet/PatchRegNet.py").PatchRegNetTest()
    test.spacing_mm = 4.0
    with pytest.raises(AssertionError, match="against the true contour"):
        test.runTest()


@pytest.mark.parametrize("module", MODULES)
def test_the_extension_wizard_recognises_the_module(module):
    """It reads the file in the system's encoding, and looks for this base class by name."""
    tree = ast.parse((CHECKOUT / module / f"{module}.py").read_text(encoding="ascii"))
    (found,) = (node for node in tree.body if isinstance(node, ast.ClassDef) and node.name == module)
    assert [base.id for base in found.bases] == ["ScriptedLoadableModule"]


def test_the_index_entry_agrees_with_cmake_and_the_pictures_exist():
    entry, cmake = (
        json.loads((CHECKOUT / "Resources/AdaptiveRegistration.json").read_text()),
        (CHECKOUT / "CMakeLists.txt").read_text(),
    )
    assert f'set(EXTENSION_DEPENDS "{" ".join(entry["build_dependencies"])}")' in cmake
    pictures = [part.split()[0].rstrip('")') for part in cmake.split("${PROJECT_FILES}/")[1:]]
    assert len(pictures) == 3
    assert all((CHECKOUT / picture).is_file() for picture in pictures)
