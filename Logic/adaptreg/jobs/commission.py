"""The physicist's phantom tests, as a report to file."""

from __future__ import annotations

import time
from collections.abc import Sequence
from pathlib import Path

from adaptreg.errors import InputError
from adaptreg.jobs.commissioning.cases import Case, cases_for
from adaptreg.jobs.commissioning.report import write_report
from adaptreg.jobs.commissioning.trial import run_trial
from adaptreg.jobs.output import output_folder
from adaptreg.jobs.progress import Progress, silent
from adaptreg.jobs.request import Request
from adaptreg.jobs.result import Result
from adaptreg.settings import METHODS


def commission(
    out: Path | str,
    *,
    method: str | None = None,
    weights: Path | str | None = None,
    device: str = "auto",
    cases: Sequence[Case] | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
) -> Result:
    """Test both methods, or one `method` with a clinic's own `weights`. The verdict is `pass` or `fail`."""
    if weights and not method:
        raise InputError(f"{weights}: weights belong to one method; name it with --method")
    out, began, trials = Path(out), time.perf_counter(), []
    own = Path(weights) if weights else None
    methods = [method] if method else METHODS
    settings = {name: Request(out, out, method=name, weights=own, device=device).settings for name in methods}
    cases = cases or [case for name in methods for case in cases_for(name)]
    with output_folder(out, overwrite, [own]) as staging:
        for done, case in enumerate(cases):
            progress(f"test {done + 1} of {len(cases)}", done / len(cases))
            trials.append(run_trial(case, settings[case.method]))
        report = write_report(staging, trials, time.perf_counter() - began)
    return Result(out, report["verdict"], out / "report.html", (report["summary"], *report["reasons"]))
