"""report.html, laid out from what report.json holds, so that the two always agree."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any

from adaptreg.quality.checks import VERDICTS
from adaptreg.quality.page import Html, badge, banner, bullets, number, page, section, signature, table, tag

Report = Mapping[str, Any]

_HEADLINES = {
    "pass": "The automatic checks found no fault in the registration as a whole.",
    "review": "Look closely before you use this registration.",
    "fail": "Do not use this registration.",
}
_METHODS = {"patchregnet": "Patch-RegNet", "diffeoswin": "Diffeomorphic Swin"}
_RULES = {"rigid": "carried rigidly", "rebuild": "rebuilt from others"}
_ACCURACY_LEVELS = (
    "0: whole scan aligned",
    "1: locally aligned",
    "2: usable, with a risk of deformation",
    "3: usable for diagnosis only",
    "4: alignment not acceptable",
)


def report_page(report: Report, figures: Sequence[Html]) -> str:
    patient = ", ".join(filter(None, (report["fixed"].get(key) for key in ("Patient", "Patient ID"))))
    made = f"{datetime.fromisoformat(report['created']):%Y-%m-%d %H:%M}"
    return page(
        "Registration report",
        banner(report["verdict"], _HEADLINES[report["verdict"]], report["reasons"]),
        section("Patient and scans", _scans(report), bullets(report["notes"]) if report["notes"] else None),
        section("Structures", *_structures(report["structures"])) if report["structures"] else None,
        tag("div", section("Checks", _checks(report["checks"])), class_="whole"),
        section("Against the reference contours", _reference(report["reference"])) if report["reference"] else None,
        section("Images", *figures),
        tag("div", section("What ran", table((), _what_ran(report), "facts")), class_="whole"),
        signature([f"Level {level}" for level in _ACCURACY_LEVELS], "Sign-off: accuracy level after AAPM TG-132"),
        subtitle=" · ".join(filter(None, (patient, made))),
        footer=" · ".join(filter(None, (patient[:60], f"registration of {made}", report["verdict"].upper()))),
    )


def _scans(report: Report) -> Html:
    fixed, moving = report["fixed"], report["moving"]
    labels = sorted(fixed | moving, key=lambda label: label == "Voxels")
    rows = [(label, fixed.get(label), moving.get(label)) for label in labels if fixed.get(label) or moving.get(label)]
    if not {"Patient", "Patient ID"} & {row[0] for row in rows}:
        rows.insert(0, ("Patient", "Not named in the file", "Not named in the file"))
    return table(("", "Fixed image (receives the contours)", "Moving image (had the contours)"), rows, "facts")


def _structures(structures: Sequence[Report]) -> tuple[Html, Html]:
    rows = []
    for s in sorted(structures, key=lambda s: (-VERDICTS.index(s["verdict"]), -(s["uncertainty_mm"] or 0))):
        swatch = tag("span", class_="swatch", style=f"background: rgb{tuple(round(255 * c) for c in s['colour'])}")
        rule = tag("span", f" ({_RULES[s['rule']]})", class_="hint") if s["rule"] in _RULES else None
        before, after = s["volume_cc_before"], s["volume_cc_after"]
        change = number(round(after / before - 1, 2) + 0.0 if before else None, "+.0%")
        figures = number(s["uncertainty_mm"]), number(before), number(after), change
        rows.append((tag("span", swatch, s["name"], rule, class_="name"), badge(s["verdict"]), *figures, s["reason"]))
    header = ("Structure", "Verdict", "Est. error (mm)", "Before (cc)", "After (cc)", "Change", "Reason")
    hint = "The most doubtful come first. Errors are means estimated from the images, and are no upper bound."
    return table(header, rows), tag("p", hint, class_="hint")


def _checks(checks: Sequence[Report]) -> Html:
    rows = [
        (c["name"], badge(c["verdict"]), c["shown"], c["limit"], tag("span", c["meaning"], class_="hint"))
        for c in checks
    ]
    return table(("Check", "Verdict", "Result", "Limits", "What it measures"), rows, "checks")


def _reference(scores: Report) -> Html:
    rows = [
        (name, number(s["dice"], ".3f"), number(s["msd_mm"], ".2f"), number(s["hd95_mm"])) for name, s in scores.items()
    ]
    return table(("Structure", "Dice", "Mean surface distance (mm)", "95% Hausdorff distance (mm)"), rows)


def _what_ran(report: Report) -> Iterator[tuple[str, object]]:
    settings, rigid, seconds = dict(report["settings"]), report["rigid"], report["seconds"]
    yield "Method", _METHODS[settings.pop("method")]
    yield "Stages", ", ".join(f"{name} ({seconds[name]:.1f} s)" for name in report["stages"])
    yield "Settings", _listed(settings)
    brief = _listed({key: value for key, value in report["weights"].items() if not isinstance(value, Mapping)})
    yield "Weights", f"{brief}. Their settings and provenance are in report.json." if brief else "None: no network ran"
    shifts = ", ".join(f"{a} {mm:+z.1f} mm" for a, mm in zip("xyz", rigid["shift_mm"], strict=True))
    turns = ", ".join(f"{a} {deg:+z.1f}°" for a, deg in zip("xyz", rigid["rotation_deg"], strict=True))
    hint = "From the fixed to the moving image, about the fixed image's centre; x left, y posterior, z superior."
    yield "Rigid part", tag("div", f"Shift {shifts}; rotation {turns}", tag("div", hint, class_="hint"))


def _listed(value: Any) -> str:
    if isinstance(value, Mapping):
        texts = {key: _listed(item) for key, item in value.items()}
        return "; ".join(f"{key.replace('_', ' ')}: {text}" for key, text in texts.items() if text)
    return ", ".join(map(_listed, value)) if isinstance(value, list) else "" if value is None else str(value)
