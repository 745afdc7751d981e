"""Runs a job in short steps between Slicer's own events, in a private folder that is always removed."""

from __future__ import annotations

import time
from collections.abc import Callable, Generator
from pathlib import Path
from typing import Any

import qt
import slicer

from adaptreg.desktop.tasks import scratch
from adaptreg.desktop.tasks.worker import Worker
from adaptreg.errors import InputError

Steps = Generator[str | list[object], Any, Any]
"""Yields a stage's name to let the window redraw, or a command's arguments to get the worker's "done" event."""

_TICK_MS = 15
_CRASHED = "The work stopped unexpectedly, most likely for lack of memory. Close other programs, or crop the images."


class Task:
    """Ends with a value, with a `problem` in plain words, or cancelled. Closing the scene cancels it."""

    def __init__(
        self, steps: Callable[[Path], Steps], worker: Worker, on_change: Callable[[Task], None] | None = None
    ) -> None:
        self.running, self.cancelled = True, False
        self.stage, self.fraction = "prepare", 0.0
        self._value: Any = None
        self.problem = ""
        self._worker, self._on_change = worker, on_change
        self._waiting = self._stepping = False
        self._folder = scratch.make()
        self._steps = steps(self._folder)
        self._closing = slicer.mrmlScene.AddObserver(slicer.mrmlScene.StartCloseEvent, lambda *_: self.cancel())
        self._timer = qt.QTimer()
        self._timer.connect("timeout()", self._tick)
        self._timer.start(_TICK_MS)

    def cancel(self) -> None:
        if self.running:
            self.cancelled = True
            if not self._stepping:
                self._end()

    def wait(self) -> Any:
        """For scripts: the value, once it is there."""
        while self.running:
            slicer.app.processEvents()
            time.sleep(_TICK_MS / 3000)
        if self.problem or self.cancelled:
            raise RuntimeError(self.problem or "Cancelled.")
        return self.take()

    def take(self) -> Any:
        """The value, once. Qt's connection keeps this task alive, and it must not keep a closed scene's nodes."""
        value, self._value = self._value, None
        return value

    def _tick(self) -> None:
        if self._stepping:  # Some of Slicer's calls run the event loop themselves.
            return
        self._stepping, over = True, True
        try:
            self._listen() if self._waiting else self._advance(None)
            over = self.cancelled
        except StopIteration as stop:
            self._value = stop.value
        except (InputError, OSError) as error:
            self.problem = str(error)
        except MemoryError:
            self.problem = "Slicer is out of memory. Close other programs, or crop the images."
        except Exception:
            self.problem = "A fault in this extension stopped the work; the application log has the details."
            raise
        finally:
            self._stepping = False
            self._end() if over else self._tell()

    def _advance(self, answer: dict[str, Any] | None) -> None:
        step = self._steps.send(answer)
        self._waiting = not isinstance(step, str)
        if isinstance(step, str):
            self.stage = step
        else:
            self._worker.run(step)
            self.stage = "start"

    def _listen(self) -> None:
        alive = self._worker.alive
        for event in self._worker.events():
            if event["event"] == "progress":
                self.stage, self.fraction = event["stage"], event["fraction"]
            elif event["event"] == "error":
                raise InputError(self._without_folder(event["message"]))
            elif event["event"] == "done":
                self.fraction = 1.0
                return self._advance(event)
        if not alive:
            cause = self._without_folder(self._worker.last_words())
            raise InputError(f"The work stopped unexpectedly: {cause}" if cause else _CRASHED)

    def _without_folder(self, message: str) -> str:
        """The files are named for what they hold, so "fixed image.nrrd: …" reads as "fixed image: …"."""
        for path in self._folder.iterdir():
            message = message.replace(str(path), path.name.partition(".")[0])
        return message

    def _end(self) -> None:
        self.running = False
        self._timer.stop()
        slicer.mrmlScene.RemoveObserver(self._closing)
        self._worker.stop()
        self._steps.close()
        scratch.remove(self._folder)
        self._tell()
        self._on_change = None

    def _tell(self) -> None:
        if self._on_change:
            self._on_change(self)
