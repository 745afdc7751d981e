"""`slicer.app`, the module manager and the dialogs: what only the desktop application has."""

import atexit
import importlib.util
import os
import shlex
import sys
import tempfile
import time
import types
from pathlib import Path

import slicer
import slicer.util
from PySide6.QtCore import QEventLoop, QTimer
from PySide6.QtWidgets import QApplication, QVBoxLayout, QWidget

from slicer_host import pythonqt, scripted_module, widgets
from slicer_host.core import Core

CHECKOUT = Path(__file__).resolve().parents[2]


class User:
    """Answers dialogs from a list, and notes what was asked and opened."""

    def __init__(self):
        self.answers, self.asked, self.opened = [], [], []

    def _answer(self, question):
        self.asked.append(question)
        answer = self.answers.pop(0)
        return answer if isinstance(answer, bool) else str(answer)

    def getExistingDirectory(self, parent, *texts):
        return self._answer(" ".join(texts))

    getOpenFileName = getSaveFileName = getText = getExistingDirectory

    def openUrl(self, url):
        self.opened.append(Path(url.toLocalFile()))
        return True


class DicomDatabase:
    isOpen = True

    def __init__(self):
        self.files = {}

    def fileForInstance(self, uid):
        return str(self.files.get(uid, ""))


class ModuleDescription:
    __slots__ = ("acknowledgementText", "categories", "contributors", "dependencies", "helpText", "icon", "title")


class Application:
    """One for each process, as in the desktop."""

    def __init__(self):
        os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
        self._qt = QApplication.instance() or QApplication([])
        self._folder = tempfile.TemporaryDirectory(prefix="slicer host ")
        self.core, self.user, self.database = Core(Path(self._folder.name)), User(), DicomDatabase()
        self.modules, self.widgets, self.windows, self.samples = {}, {}, {}, {}
        self.selected, self._at_startup = None, []
        dialogs = dict.fromkeys(("QFileDialog", "QInputDialog", "QDesktopServices"), self.user)
        pythonqt.install_qt(dialogs | {"QUiLoader": widgets.Loader})
        for library in ("vtkITK", "vtkTeem"):  # The wheel puts these in `slicer`; the desktop does not.
            sys.modules[library] = sys.modules[f"slicer_core.{library}"]
            for name in dir(sys.modules[library]):
                if name.startswith("vtk"):
                    vars(slicer).pop(name, None)
        sys.modules["slicer.ScriptedLoadableModule"] = scripted_module
        sys.modules["SampleData"] = types.SimpleNamespace(
            SampleDataLogic=types.SimpleNamespace(registerCustomSampleDataSource=self._register_sample)
        )
        slicer.app = types.SimpleNamespace(
            applicationLogic=lambda: self.core.logic,
            dicomDatabase=lambda: self.database,
            processEvents=self._qt.processEvents,
            connect=lambda signal, slot: {"startupCompleted()": self._at_startup}[signal].append(slot),
        )
        slicer.util.confirmOkCancelDisplay = self.user._answer
        slicer.util.selectModule = self.select
        slicer.util.getModuleWidget = self.widgets.__getitem__
        slicer.util.showStatusMessage = lambda message: None
        self.use_python()
        atexit.register(self.reset)  # Python frees the logics in any order, which crashes while they show an image.

    def use_python(self, *options):
        """Like Slicer's, this launcher runs Python as its child, which outlives it if it is killed."""
        launcher = Path(self._folder.name) / "PythonSlicer"
        launcher.write_text(f'#!/bin/sh\n{shlex.join(map(str, (sys.executable, *options)))} "$@"\nexit $?\n')
        launcher.chmod(0o755)
        if self._folder.name not in os.environ["PATH"]:
            os.environ["PATH"] = self._folder.name + os.pathsep + os.environ["PATH"]

    def load(self, path):
        """As Slicer does at start-up. Returns the Python module."""
        specification = importlib.util.spec_from_file_location(path.stem, path)
        module = self.modules[path.stem] = sys.modules[path.stem] = importlib.util.module_from_spec(specification)
        specification.loader.exec_module(module)
        module.description = ModuleDescription()
        getattr(module, path.stem)(module.description)
        while self._at_startup:
            self._at_startup.pop()()
        return module

    def select(self, name):
        if self.selected in self.widgets:
            self.widgets[self.selected].exit()
        self.selected = name
        if name in self.modules:
            if name not in self.widgets:
                window = self.windows[name] = QWidget()
                QVBoxLayout(window)
                self.widgets[name] = getattr(self.modules[name], f"{name}Widget")(pythonqt.wrap(window))
                self.widgets[name].setup()
                window.resize(470, 900)
                window.show()
            self.widgets[name].enter()

    def unload_widgets(self):
        while self.widgets:
            name, widget = self.widgets.popitem()
            widget.cleanup()
            for selector in self.windows[name].findChildren(widgets.qMRMLNodeComboBox):
                selector.setMRMLScene(None)
            self.windows.pop(name).hide()
        self.selected = None

    def reset(self):
        self.unload_widgets()
        self.core.scene.Clear(False)

    def run_events(self, milliseconds=70):
        """Fails on what the desktop would only have logged."""
        loop = QEventLoop()
        QTimer.singleShot(milliseconds, loop.quit)
        loop.exec()
        self.raise_faults()

    def raise_faults(self):
        found, pythonqt.faults[:] = pythonqt.faults[:1], []
        if found:
            raise found[0]

    def run_until(self, condition, seconds=600):
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline, "timed out"
            self.run_events(10)

    def _register_sample(self, *, category, sampleName, uris, fileNames, customDownloader, thumbnailFileName):
        assert len(uris) == len(fileNames)
        self.samples[sampleName] = (customDownloader, Path(thumbnailFileName))
