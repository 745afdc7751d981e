"""The `adaptreg` command. Nothing heavy is imported until a job needs it."""

from __future__ import annotations

import faulthandler
import gc
import json
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from adaptreg.cli.display import DISPLAYS, Display, JsonDisplay, emit
from adaptreg.cli.parser import build_parser, default_folder
from adaptreg.errors import InputError
from adaptreg.jobs.result import plain_cause

DONE, UNFINISHED, REFUSED, FAILED, INTERRUPTED = 0, 1, 2, 3, 130
_JOBS_NAMED_OTHERWISE = {"phantom": ("demo", "write_patient")}


def main() -> NoReturn:
    _prepare_process()
    status = run(sys.argv[1:] or ["--help"])
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)  # Every file is closed by now, and taking torch apart would only keep the user waiting.


def run(arguments: Sequence[str], display: Display | None = None) -> int:
    """Runs one command, and returns its exit status."""
    shown = display or Display()
    try:
        options = vars(build_parser().parse_args(arguments))
        command, style = options.pop("command"), options.pop("progress", "bar")
        if command == "worker":
            return _work()
        if display is None:
            shown = DISPLAYS[style]()
            if style == "json":
                emit("started", pid=os.getpid())
        options["out"] = options.get("out") or default_folder(command)
        module, function = _JOBS_NAMED_OTHERWISE.get(command, (command, command))
        result = getattr(import_module(f"adaptreg.jobs.{module}"), function)(**options, progress=shown.progress)
    except InputError as error:
        shown.error(" ".join(str(error).splitlines()))
        return REFUSED
    except KeyboardInterrupt:
        shown.error("stopped")
        return INTERRUPTED
    except Exception as error:
        cause = plain_cause(error)
        shown.error(cause or f"stopped by a fault in adaptreg ({type(error).__name__})")
        if cause is None:
            raise
        return UNFINISHED
    shown.done(result)
    return FAILED if result.verdict == "fail" else DONE


def _work() -> int:
    """The panel starts this before the click, so that the imports are done by the time that there is a job."""
    emit("started", pid=os.getpid())
    for module in ("register", "registration"):
        import_module(f"adaptreg.jobs.{module}")
    emit("ready")
    line = sys.stdin.buffer.readline()
    return run(json.loads(line), JsonDisplay()) if line.strip() else DONE


def _prepare_process() -> None:
    # Importing torch makes a million objects and no garbage; the default threshold would search them again and again.
    gc.set_threshold(200_000)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if not sys.warnoptions:
        warnings.simplefilter("ignore")  # pydicom's quote the values of a patient's files.
    # ITK and HDF5 print their own accounts of a bad file. From here on only Python reaches standard error.
    sys.stderr = os.fdopen(os.dup(2), "w", buffering=1, encoding=sys.stderr.encoding, errors="backslashreplace")
    with open(os.devnull, "wb") as nowhere:  # noqa: PTH123
        os.dup2(nowhere.fileno(), 2)
    faulthandler.enable(sys.stderr)
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
