import importlib.machinery
import importlib.metadata
import importlib.util
import os
import sys
import types
import urllib.request
from pathlib import Path

import numpy as np
import pytest
import slicer

from slicer_host.screen import Screen


class Installer:
    """Stands in for pip and the PyTorch extension, on a Slicer that lacks the worker's packages."""

    def __init__(self, monkeypatch):
        self.absent, self.calls, self.pins, self.fails = {"torch", "safetensors"}, [], "", False
        extension = types.ModuleType("PyTorchUtils")
        extension.__spec__, extension.PyTorchUtilsLogic = (
            importlib.machinery.ModuleSpec("PyTorchUtils", None),
            lambda: self,
        )
        find = importlib.util.find_spec
        monkeypatch.setitem(sys.modules, "PyTorchUtils", extension)
        monkeypatch.setattr(importlib.util, "find_spec", lambda name: None if name in self.absent else find(name))
        monkeypatch.setattr(slicer.util, "pip_install", self.pip_install, raising=False)
        monkeypatch.setenv("PIP_CONSTRAINT", "")

    def pip_install(self, requirements):
        if self.fails:
            raise RuntimeError("no network")
        self.calls.append(requirements)
        self.absent.discard("safetensors")

    def installTorch(self, askConfirmation, torchVersionRequirement):
        assert not askConfirmation
        self.calls.append([f"torch{torchVersionRequirement}"])
        self.pins = Path(urllib.request.url2pathname(os.environ["PIP_CONSTRAINT"].removeprefix("file://"))).read_text()
        self.absent.discard("torch")


@pytest.fixture
def installer(app, monkeypatch):
    return Installer(monkeypatch)


def test_one_question_installs_what_is_missing_and_holds_what_is_there(app, installer, screen):
    screen.click("registerButton", [True])
    screen.click("registerButton")
    assert len(app.user.asked) == 1
    assert installer.calls == [["safetensors>=0.4"], ["torch>=2.2,<3"]]
    assert f"\nnumpy=={np.__version__}\n" in f"\n{installer.pins}"
    assert "simpleitk==" in installer.pins
    assert not os.environ["PIP_CONSTRAINT"]
    assert screen.state.result


def test_what_is_installed_is_what_the_package_asks_for_and_slicer_lacks(app):
    import tomllib

    from adaptreg.desktop.tasks import requirements

    needed = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]["dependencies"]
    bundled = ("numpy", "pillow", "pydicom", "scipy", "SimpleITK")
    assert {n for n in needed if not n.startswith(bundled)} == {
        requirements.SAFETENSORS,
        f"torch{requirements.TORCH_VERSIONS}",
    }


def test_declining_installs_and_runs_nothing(installer, screen, replay):
    screen.click("registerButton", [False])
    assert (installer.calls, replay.job) == ([], None)
    assert "Nothing was installed" in screen.text("messageLabel")


def test_a_failed_install_points_to_the_offline_way(installer, screen):
    installer.fails = True
    screen.click("registerButton", [True])
    assert "no network" in screen.text("messageLabel")
    assert screen.usable("registerButton")


def test_a_missing_pytorch_extension_is_named(installer, screen):
    installer.absent.add("PyTorchUtils")
    screen.click("registerButton")
    assert screen.text("messageLabel").startswith("Install the PyTorch extension")


def test_torch_2_2_gets_an_older_numpy_that_slicer_never_sees(app, installer, loaded, replay, monkeypatch):
    installer.absent.clear()
    monkeypatch.setattr(importlib.metadata, "version", lambda name: "2.2.2")
    Screen(app).click("registerButton", [True])
    ((*options, folder, numpy),) = installer.calls
    assert (options, numpy) == (["--no-deps", "--target"], "numpy==1.26.4")
    assert folder not in sys.path
