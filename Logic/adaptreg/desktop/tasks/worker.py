"""The `adaptreg` command as a process of its own, so that Slicer stays responsive and outlives a crash."""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import signal
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import qt

import adaptreg
from adaptreg.errors import InputError

_PATIENCE_MS = 900


class Worker:
    """Starts importing torch at once, and then runs one command."""

    def __init__(self) -> None:
        launcher = shutil.which("PythonSlicer")
        if launcher is None:
            raise InputError("Slicer's own Python, PythonSlicer, was not found. Start Slicer with its launcher.")
        self._pid: int | None = None
        self._job = self._unread = b""
        self._process = qt.QProcess()
        # `-m` looks in the working folder first, so this copy of the package wins over any that pip installed.
        self._process.setWorkingDirectory(str(Path(adaptreg.__file__).parents[1]))
        self._process.start(launcher, ["-m", "adaptreg.desktop.launch", "worker"])

    @property
    def alive(self) -> bool:
        return self._process.state() != qt.QProcess.NotRunning

    def run(self, arguments: Sequence[object]) -> None:
        self._job = json.dumps([str(argument) for argument in arguments]).encode() + b"\n"

    def events(self) -> list[dict[str, Any]]:
        """What it has said since the last call."""
        *lines, self._unread = (self._unread + self._process.readAllStandardOutput().data()).split(b"\n")
        # Slicer's launcher and the libraries print lines of their own.
        events = [json.loads(line) for line in lines if line.startswith(b'{"event"')]
        self._pid = next((event["pid"] for event in events if event["event"] == "started"), self._pid)
        if self._pid and self._job:  # Not before: a worker that has a job must be one that `stop` can reach.
            self._process.write(self._job)
            self._job = b""
        return events

    def last_words(self) -> str:
        """Python's last error line, if it ended with one."""
        lines = self._process.readAllStandardError().data().decode(errors="replace").splitlines()
        return next((line for line in reversed(lines) if "Error" in line.partition(":")[0]), "")

    def stop(self) -> None:
        """PythonSlicer is only a launcher, and killing it would leave the worker running."""
        self._job = b""
        self.events()
        if self._pid is None and self._process.waitForReadyRead(_PATIENCE_MS):
            self.events()
        self._process.waitForFinished(0)  # Once it has ended, its number may belong to another program.
        if self.alive and self._pid:
            with contextlib.suppress(OSError):
                os.kill(self._pid, getattr(signal, "SIGKILL", signal.SIGTERM))
        self._process.closeWriteChannel()  # A worker with no job ends when its input does.
        if self.alive and not self._process.waitForFinished(_PATIENCE_MS):
            self._process.kill()
            self._process.waitForFinished(_PATIENCE_MS)


class Spare:
    """A worker that is started before the click, so that the click does not wait for torch to load."""

    def __init__(self) -> None:
        self._worker: Worker | None = None

    def warm(self) -> None:
        if self._worker is None:
            self._worker = Worker()

    def take(self) -> Worker:
        worker, self._worker = self._worker, None
        return worker if worker and worker.alive else Worker()

    def release(self) -> None:
        if self._worker:
            self._worker.stop()
            self._worker = None
