"""Many registrations from one table. A bad row stops nothing, and a second run takes up where the first one ended."""

from __future__ import annotations

import gc
import re
from pathlib import Path
from typing import Any

from adaptreg.errors import InputError
from adaptreg.files.tables import Row, read_table
from adaptreg.files.text import existing, read_json
from adaptreg.jobs.batch_summary import Outcome, write_summary
from adaptreg.jobs.output import RECORD, output_folder, recorded_digest
from adaptreg.jobs.progress import Progress, silent
from adaptreg.jobs.register import run_request
from adaptreg.jobs.request import Request
from adaptreg.jobs.result import Result, plain_cause

MAX_PAIRS = 10_000
_PATH_COLUMNS = ("fixed", "moving", "contours", "points", "dose", "reference", "rules", "start")
_TEXT_COLUMNS = ("method", "fixed_series", "moving_series")
_KNOWN_COLUMNS = ("name", "date", *_PATH_COLUMNS, *_TEXT_COLUMNS)


def batch(
    pairs: Path | str, out: Path | str, *, overwrite: bool = False, progress: Progress = silent, **options: Any
) -> Result:
    """Register each row of the CSV `pairs` into a folder of its own in `out`, and write summary.csv and summary.html.

    The options are `register`'s, for every row that does not give its own. Rows that are done already are kept,
    unless `overwrite` is set. The verdict is the worst of the rows', and a row with no result counts as `fail`.
    """
    pairs, out = Path(pairs), Path(out)
    rows = read_table(pairs, required=("fixed", "moving"))
    if not 0 < len(rows) <= MAX_PAIRS:
        raise InputError(f"{pairs}: {len(rows)} pairs; expected from 1 to {MAX_PAIRS}")
    for path in Request(pairs, pairs, **options).paths:
        existing(path)
    messages = [f"The column {name} was not used." for name in rows[0].header if name and name not in _KNOWN_COLUMNS]
    resumed = recorded_digest(out) == "batch"
    with output_folder(out, overwrite or resumed, [pairs], digest="batch") as staging:
        outcomes, taken = [], {"summary.csv", "summary.html"}
        for done, row in enumerate(rows):

            def row_progress(stage: str, fraction: float, done: int = done) -> None:
                progress(f"pair {done + 1} of {len(rows)}: {stage}", (done + fraction) / len(rows))

            outcomes.append(_outcome(row, done + 1, out, taken, options, overwrite, row_progress))
            gc.collect()
        write_summary(staging, outcomes)
    messages += [f"{o.name}: {o.verdict or 'no result'}. {o.message}" for o in outcomes if o.verdict != "pass"]
    worst = max((outcome.verdict or "fail" for outcome in outcomes), key=("pass", "review", "fail").index)
    return Result(out, worst, out / "summary.html", tuple(messages))


def _outcome(
    row: Row, number: int, out: Path, taken: set[str], options: dict[str, Any], overwrite: bool, progress: Progress
) -> Outcome:
    name, date = f"{number:03d}", ""
    try:
        name, date = row["name"] or name, row["date"]
        folder = re.sub(r"[^\w.+-]+", "_", name).strip("._")[:80] or f"{number:03d}"
        if folder.casefold() in taken:
            raise row.error("an earlier row has this name, or one that gives the same folder")
        taken.add(folder.casefold())
        report = _report(_request(row, options), out / folder, overwrite, progress)
        return Outcome.of_report(name, date, folder, row["moving"], report)
    except InputError as error:
        return Outcome(name, date, message=str(error))
    except Exception as error:
        return Outcome(name, date, message=plain_cause(error) or f"stopped by a fault in adaptreg: {error!r}")


def _request(row: Row, options: dict[str, Any]) -> Request:
    given: dict[str, Any] = {column: row.path(column) for column in _PATH_COLUMNS}
    given |= {column: row[column] for column in _TEXT_COLUMNS} | {"method": row["method"].lower()}
    for column in ("fixed", "moving"):
        if not given[column]:
            raise row.error(f"the {column} image is missing")
    return Request(**options | {column: value for column, value in given.items() if value})


def _report(request: Request, folder: Path, overwrite: bool, progress: Progress) -> dict[str, Any]:
    report = folder / "report.json"
    if overwrite or not report.is_file():
        # A record without a report is what a kill leaves in the instant when the files are moved.
        run_request(request, folder, overwrite or (folder / RECORD).is_file(), progress)
    elif recorded_digest(folder) != request.digest():
        raise InputError(f"{folder}: holds the result of other inputs or options; remove it, or use --overwrite")
    return read_json(report)
