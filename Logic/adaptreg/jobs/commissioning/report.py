"""The commissioning report: report.json, and report.html laid out from it."""

from __future__ import annotations

import platform
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk
import torch

from adaptreg import __version__
from adaptreg.files.text import write_json
from adaptreg.jobs.commissioning.tolerances import REFERENCES, TOLERANCES
from adaptreg.jobs.commissioning.trial import Trial
from adaptreg.quality.page import Html, badge, banner, bullets, number, page, picture, section, signature, table, tag
from adaptreg.settings import STAGES

FORMAT_VERSION = 1
Record = Mapping[str, Any]

_TITLES = {"patchregnet": "Patch-RegNet, on the neck", "diffeoswin": "Diffeomorphic Swin, on the abdomen"}
_CAPTIONS = (
    "before: the fixed image in green, the moving image in magenta.",
    "after the registration.",
    "the carried contours on the fixed image.",
)
_SCOPE = (
    "The phantoms are synthetic patients that this software draws, not the data sets that TG-132 distributes. The "
    "shipped networks were trained partly on other patients from the same generator.",
    "The tests show that this installation recovers known motion. They do not show its accuracy on your patients or "
    "scanners, nor that DICOM passes rightly to and from your planning system.",
)


def write_report(folder: Path, trials: Sequence[Trial], seconds: float) -> dict[str, Any]:
    tests = [{"number": n, **trial.record} for n, trial in enumerate(trials, 1)]
    reasons = [f"Test {test['number']}. {' '.join(_failures(test))}" for test in tests if test["verdict"] == "fail"]
    report = {
        "format_version": FORMAT_VERSION,
        "version": __version__,
        "created": datetime.now().astimezone().isoformat(timespec="seconds"),
        "verdict": "fail" if reasons else "pass",
        "summary": f"{sum(test['verdict'] == 'pass' for test in tests)} of {len(tests)} tests met every tolerance.",
        "reasons": reasons,
        "tests": tests,
        "tolerances": {key: {"name": t.name, "rule": t.rule, "source": t.source} for key, t in TOLERANCES.items()},
        "references": REFERENCES,
        "machine": _machine(),
        "seconds": seconds,
    }
    write_json(folder / "report.json", report)
    (folder / "report.html").write_text(_page(report, trials), encoding="utf-8")
    return report


def _failures(test: Record) -> Iterator[str]:
    if "error" in test:
        yield f"It did not finish: {test['error']}"
    for check in test["checks"].values():
        if check["verdict"] == "fail":
            value = "not measured" if check["value"] is None else f"{check['value']:.3g} {check['unit']}".strip()
            yield f"{check['name']}: {value} (limit {check['limit']:g})."


def _machine() -> dict[str, str]:
    libraries = f"torch {torch.__version__}, SimpleITK {sitk.Version.VersionString()}, numpy {np.__version__}"
    return {
        "Computer": f"{platform.node()}, {platform.platform()}, threads: {torch.get_num_threads()}",
        "Software": f"adaptreg {__version__}, Python {platform.python_version()}, {libraries}",
    }


def _page(report: Record, trials: Sequence[Trial]) -> str:
    made, methods = f"{datetime.fromisoformat(report['created']):%Y-%m-%d %H:%M}", []
    for method, title in _TITLES.items():
        if tests := [test for test in report["tests"] if test["method"] == method]:
            pictures = [
                picture(image, f"Test {test['number']}, {caption}")
                for test in tests
                for image, caption in zip(trials[test["number"] - 1].pictures, _CAPTIONS, strict=False)
            ]
            methods.append(section(title, *_method(method, tests), *pictures))
    sources = [(t["name"], t["rule"], t["source"]) for t in report["tolerances"].values()]
    hint = "A voxel is the largest voxel dimension of the two images. Body points lie every 6 mm inside the skin."
    return page(
        "Commissioning report",
        banner(report["verdict"], report["summary"], report["reasons"]),
        section(
            "Scope",
            bullets(_SCOPE),
            table((), [*report["machine"].items(), ("Took", f"{report['seconds']:.0f} s")], "facts"),
        ),
        *methods,
        section(
            "Tolerances and their sources",
            table(("Measure", "Limit", "Source"), sources),
            _hint(hint),
            bullets(REFERENCES),
        ),
        signature(),
        subtitle=made,
        footer=f"Commissioning of {made} · {report['verdict'].upper()}",
    )


def _method(method: str, tests: Sequence[Record]) -> Iterator[Html]:
    listed = [(t["number"], badge(t["verdict"]), t["motion"], t["moving"], t["fixed"]) for t in tests]
    yield table(("Test", "Verdict", "Known motion", "Moving image", "Fixed image"), listed, "whole")
    columns = [f"Test {test['number']}" for test in tests]
    keys = [key for key in TOLERANCES if any(key in test["checks"] for test in tests)]
    rows = [(TOLERANCES[key].name, TOLERANCES[key].rule, *(_cell(key, test) for test in tests)) for key in keys]
    hint = "A dash: not part of that test. In brackets: measured but not judged, since sliding is judged by landmarks."
    yield _titled("Results", table(("Measure", "Limit", *columns), rows), _hint(hint))
    errors = [
        (stage.capitalize(), *(number(test.get("body_mean_error_mm", {}).get(stage), ".2f") for test in tests))
        for stage in ("before", *STAGES[method])
    ]
    yield _titled("Mean error of the body points after each stage (mm)", table(("Stage", *columns), errors))
    if rigid := [
        (
            test["number"],
            *(_triple(test[side][part]) for part in test["true_rigid"] for side in ("true_rigid", "found_rigid")),
        )
        for test in tests
        if "found_rigid" in test
    ]:
        header = ("Test", "True shift (mm)", "Found", "True rotation (°)", "Found")
        yield _titled("Linear fit, along and about left, posterior and superior", table(header, rigid))
    ran = [test for test in tests if "weights" in test]
    facts = {f"Weights: {t['weights']['name']}, SHA-256 {t['weights']['sha256']}. Device: {t['device']}." for t in ran}
    yield _hint(" ".join([*sorted(facts), *dict.fromkeys(note for test in ran for note in test["notes"])]))


def _cell(key: str, test: Record) -> Html:
    form = {"": ".2f" if key == "dice" else ".0f", "%": ".1f"}.get(TOLERANCES[key].unit, ".2f")
    if (check := test["checks"].get(key)) is None:
        unjudged = test.get("body_points", {}).get(key)
        return number(None) if unjudged is None else tag("span", f"({unjudged:{form}})", class_="number")
    shown = number(check["value"], form)
    return (
        shown
        if check["verdict"] == "pass"
        else tag("span", tag("span", "✕ ", shown, class_="badge fail"), class_="number")
    )


def _triple(values: Sequence[float]) -> str:
    return ", ".join(f"{value:+z.2f}" for value in values)


def _titled(title: str, *children: Html) -> Html:
    return tag("div", tag("h3", title), *children, class_="whole")


def _hint(text: str) -> Html:
    return tag("p", text, class_="hint")
