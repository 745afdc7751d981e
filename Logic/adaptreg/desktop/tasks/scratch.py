"""Private folders for patient data that is on its way to the worker or the browser."""

from __future__ import annotations

import contextlib
import shutil
import tempfile
import time
from pathlib import Path

_PREFIX = "adaptreg-slicer-"
_ABANDONED_AFTER_S = 12 * 3600


def make() -> Path:
    return Path(tempfile.mkdtemp(prefix=_PREFIX))


def remove(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)


def remove_abandoned() -> None:
    """Those that a crash of Slicer left. A recent one may belong to another Slicer that is still running."""
    for folder in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        with contextlib.suppress(OSError):
            if time.time() - folder.stat().st_mtime > _ABANDONED_AFTER_S:
                remove(folder)
