"""Two images in; a transform, contours, dose and a report out."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from adaptreg.files.images import holds_dicom
from adaptreg.files.text import existing
from adaptreg.jobs.inputs import read_inputs
from adaptreg.jobs.output import output_folder
from adaptreg.jobs.progress import Progress, Steps, silent
from adaptreg.jobs.request import Request
from adaptreg.jobs.result import Result


def register(
    fixed: Path | str,
    moving: Path | str,
    out: Path | str,
    *,
    overwrite: bool = False,
    progress: Progress = silent,
    **options: Any,
) -> Result:
    """Register `moving` onto `fixed`, and write the result into the folder `out`.

    The options are the command's, with underscores: `contours`, `points`, `dose`, `method` and the rest of `Request`.
    Refused input raises `InputError`, and nothing is written. A verdict of `fail` raises nothing: check the result.
    """
    return run_request(Request(Path(fixed), Path(moving), **options), Path(out), overwrite, progress)


def run_request(request: Request, out: Path, overwrite: bool, progress: Progress) -> Result:
    steps = Steps(["read", *request.stages, "propagate", "report", "write"], progress)
    steps.begin("read")
    for path in request.paths:
        existing(path)
    # Asking loads pydicom where it is needed, before two threads could both be importing what it shares with the rest.
    any(map(holds_dicom, filter(None, (request.fixed, request.moving, request.contours, request.dose))))
    with output_folder(out, overwrite, request.paths, request.digest()) as staging:
        with ThreadPoolExecutor(1) as pool:
            reading = pool.submit(read_inputs, request)
            # This import loads torch, which takes as long as the reading does.
            from adaptreg.jobs.registration import register_and_write

        report, messages = register_and_write(request, reading.result(), staging, steps)
    return Result(out, report["verdict"], out / "report.html", (*report["reasons"], *messages))
