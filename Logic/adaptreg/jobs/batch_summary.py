"""A batch's one table, and the plot of each structure's volume by day."""

from __future__ import annotations

import datetime
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import quote

from adaptreg.files.tables import write_table
from adaptreg.jobs.volume_plot import Mark, volume_plot
from adaptreg.quality.page import Html, badge, number, page, section, table, tag

_PLOT_KEY = (
    "Volumes in cc, each on a scale of its own. The dashed line is the volume on the moving image. "
    "An open circle is a structure that the view cut off, so it is too small; a cross is one that failed its checks."
)


@dataclass(frozen=True)
class Outcome:
    """One row of a batch. It has no verdict if it was refused or could not finish."""

    name: str
    date: str
    message: str
    folder: str = ""
    moving: str = ""
    verdict: str | None = None
    uncertainty_mm: float | None = None
    structures: dict[str, dict[str, Any]] = field(default_factory=dict)

    @classmethod
    def of_report(cls, name: str, date: str, folder: str, moving: str, report: dict[str, Any]) -> Outcome:
        seen: Counter[str] = Counter()
        structures = {}
        for structure in report["structures"]:
            seen[label := structure["name"]] += 1
            structures[label if seen[label] == 1 else f"{label} ({seen[label]})"] = structure
        date, message = date or report["fixed"].get("Date", ""), " ".join(report["reasons"])
        return cls(name, date, message, folder, moving, report["verdict"], report["uncertainty_mm"], structures)


def write_summary(folder: Path, outcomes: Sequence[Outcome]) -> None:
    names = list(dict.fromkeys(name for outcome in outcomes for name in outcome.structures))
    header = ["name", "date", "verdict", "uncertainty_mm", "message", "cut_off", *(f"{name} (cc)" for name in names)]
    write_table(folder / "summary.csv", header, (_csv_row(outcome, names) for outcome in outcomes))
    pairs = table(("Pair", "Date", "Verdict", "Uncertainty, mm", "Remarks"), map(_page_row, outcomes))
    courses = defaultdict(list)
    for row, outcome in enumerate(outcomes, 1):
        if outcome.structures:
            courses[outcome.moving].append((outcome, row))
    plots = [tag("div", tag("h3", f"From {moving}"), *_plots(course, names)) for moving, course in courses.items()]
    volumes = section("Volume by day", tag("p", _PLOT_KEY, class_="hint"), *plots) if plots else None
    subtitle = f"{sum(outcome.verdict is not None for outcome in outcomes)} of {len(outcomes)} pairs have a result"
    html = page("Batch summary", section("Pairs", pairs), volumes, subtitle=subtitle)
    (folder / "summary.html").write_text(html, encoding="utf-8")


def _csv_row(outcome: Outcome, names: Sequence[str]) -> list[object]:
    cut_off = ", ".join(name for name, structure in outcome.structures.items() if structure["share_cut_off"])
    volumes = [outcome.structures.get(name, {}).get("volume_cc_after") for name in names]
    verdict = outcome.verdict or "no result"
    return [outcome.name, outcome.date, verdict, outcome.uncertainty_mm, outcome.message, cut_off, *volumes]


def _page_row(outcome: Outcome) -> list[object]:
    if outcome.verdict is None:
        return [outcome.name, outcome.date, tag("span", "No result", class_="badge fail"), "", outcome.message]
    link = tag("a", outcome.name, href=f"{quote(outcome.folder)}/report.html")
    return [link, outcome.date, badge(outcome.verdict), number(outcome.uncertainty_mm), outcome.message]


def _plots(course: list[tuple[Outcome, int]], names: Sequence[str]) -> list[Html]:
    """For the results that share a moving image, each with its row's number."""
    days, axis = _days(course)
    plots = []
    for name in names:
        rows = [(outcome, outcome.structures[name], day) for outcome, day in days if name in outcome.structures]
        marks = [
            Mark(day, row["volume_cc_after"], outcome.name, bool(row["share_cut_off"]), row["verdict"] == "fail")
            for outcome, row, day in rows
        ]
        if any(mark.volume_cc for mark in marks):
            plots.append(volume_plot(name, marks, rows[0][1]["volume_cc_before"], max(day for _, day in days), axis))
    return plots


def _days(numbered: list[tuple[Outcome, int]]) -> tuple[list[tuple[Outcome, int]], str]:
    """Each result's place along the axis: by date where every date is unambiguous, and else in the table's order."""
    try:
        dates = [datetime.datetime.fromisoformat(outcome.date).date() for outcome, _ in numbered]
    except ValueError:
        dates = []
    if len(set(dates)) < 2:
        return numbered, "Row of the table"
    days = [(outcome, (date - min(dates)).days + 1) for (outcome, _), date in zip(numbered, dates, strict=True)]
    return sorted(days, key=lambda pair: pair[1]), f"Day, from {min(dates)}"
