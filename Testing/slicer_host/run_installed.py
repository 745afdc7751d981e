"""Runs both modules from an installed folder, in a process that cannot see the checkout's package."""

import sys
import unittest
from pathlib import Path

from slicer_host.application import Application
from slicer_host.screen import Screen


def main(folder):
    sys.path.insert(0, str(folder))
    app = Application()
    modules = [app.load(path) for path in sorted(folder.glob("*.py"))]
    heavy = {"numpy", "scipy", "SimpleITK", "pydicom", "torch", "adaptreg.desktop.panel"} - BEFORE
    assert not heavy & set(sys.modules), "start-up imports nothing heavy"
    assert Path(sys.modules["adaptreg"].__file__).is_relative_to(folder)
    for module in modules:
        ((test,),) = unittest.TestLoader().loadTestsFromModule(module)  # As CTest finds it.
        test.runTest()
        assert Screen(app, module.__name__).text("headlineLabel")
        app.reset()
    assert "torch" not in sys.modules


if __name__ == "__main__":
    BEFORE = set(sys.modules)
    main(Path(sys.argv[1]))
