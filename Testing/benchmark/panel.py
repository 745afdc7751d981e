"""What the panel costs: run `python -m benchmark.panel CASE_FOLDER` in Testing/, on a quiet machine.

It runs on the test host, which draws no slice views, so the desktop's own drawing is not in these figures.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PySide6.QtCore import QTimer

from adaptreg.geometry.volume import Volume
from slicer_host.application import CHECKOUT, Application
from slicer_host.screen import Screen
from slicer_host.staging import draw, load, mask_of

_IMPORT = """
import time
from slicer_host.application import CHECKOUT, Application
app, start = Application(), time.perf_counter()
app.load(CHECKOUT / "PatchRegNet/PatchRegNet.py")
print(time.perf_counter() - start)
"""
_WARM_UP_MS = 8000


class Heartbeat:
    """The longest time for which the event loop did not get a turn."""

    def __init__(self):
        self.longest, self._last, self._timer = 0.0, time.perf_counter(), QTimer()
        self._timer.timeout.connect(self._beat)
        self._timer.start(5)

    def _beat(self):
        now = time.perf_counter()
        self.longest, self._last = max(self.longest, now - self._last), now


def seconds(action, *arguments, **keywords):
    start = time.perf_counter()
    action(*arguments, **keywords)
    return time.perf_counter() - start


def until_done(screen, button):
    screen.click(button, wait=False)
    screen.app.run_until(lambda: screen.panel.session.task is None)
    assert "Nothing was changed" not in screen.text("messageLabel"), screen.text("messageLabel")


def main(case):
    described = json.loads((case / "case.json").read_text())
    fixed, moving, labels = ((case / described[key]).resolve() for key in ("fixed", "moving", "moving_labels"))
    figures = {
        "import of a module": float(subprocess.check_output([sys.executable, "-c", _IMPORT], cwd=CHECKOUT / "Testing"))
    }
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-m", "adaptreg", "register", "--fixed", fixed, "--moving", moving]
        command += ["--contours", labels, "--out", out]
        figures["the command"] = seconds(subprocess.run, command, check=True, capture_output=True)

    app = Application()
    load(fixed, "fixed"), load(moving, "moving"), load(labels, "contours", "Segmentation")
    screen = Screen(app)
    screen.pick("movingSelector", "moving")
    screen.pick("contoursSelector", "contours")
    screen.panel.session.spare.release()
    heartbeat = Heartbeat()
    figures["Register, with no worker waiting"] = seconds(until_done, screen, "registerButton")
    figures["  more than the command"] = figures["Register, with no worker waiting"] - figures["the command"]
    app.run_events(_WARM_UP_MS)
    figures["Register, with a worker waiting (the usual case)"] = seconds(until_done, screen, "registerButton")
    for view in ("before", "fade", "checkerboard", "grid", "jacobian", "uncertainty", "after"):
        screen.click(f"{view}Button")

    contours, name = screen.state.result.part("contours"), screen.rows("structuresTable")[-1][0]
    mask = mask_of(contours, name)
    draw(contours, name, Volume(mask.values, mask.grid.box((3, 0, 0), np.add(mask.grid.size, (3, 0, 0)))))
    app.run_events(_WARM_UP_MS)
    figures["Refine, by one contour"] = seconds(until_done, screen, "refineButton")

    screen.click("registerButton", wait=False)
    app.run_until(lambda: screen["progressBar"].value() > 20)
    figures["Cancel, until the worker has ended"] = seconds(screen.click, "cancelButton", wait=False)
    app.run_events()
    figures["longest blocking of the window"] = heartbeat.longest
    for name, figure in figures.items():
        print(f"{name:<50}{figure:8.3f} s")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
