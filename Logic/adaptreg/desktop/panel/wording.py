"""What the panel says, in a clinician's words."""

from __future__ import annotations

import contextlib
from datetime import date
from typing import Any

from adaptreg.desktop.scene.overlays import JACOBIAN_BANDS, UNCERTAINTY_BANDS
from adaptreg.desktop.scene.scans import Scan
from adaptreg.propagation.rules import Rule

STAGES = {
    "prepare": "Preparing",
    "start": "Starting",
    "patient": "Making the synthetic patient",
    "read": "Reading",
    "linear": "Aligning the whole scan",
    "patches": "Aligning region by region",
    "network": "Estimating the deformation",
    "refinement": "Fine-tuning the deformation",
    "guidance": "Following your corrections",
    "propagate": "Carrying the contours",
    "report": "Checking the result",
    "write": "Writing",
    "load": "Loading",
}
HEADLINES = {
    "pass": "PASS: the scans line up. Now check the contours",
    "review": "REVIEW: check this result closely",
    "fail": "FAIL: do not use this result",
    "stale": "OUT OF DATE: the verdict no longer holds",
}
COLOURS = {"pass": ("#d9f0dc", "#14501e"), "review": ("#fff0c2", "#5f4300"), "fail": ("#fbdcda", "#8c1410")}
"""Background and text. Both are always set, so that they read in Slicer's dark theme too."""
COLOURS["stale"] = COLOURS["fail"]
ORIGINALS_CHANGED = "The original contours were edited after this result was made."
ACTIONS = {"deform": "Deform", "rigid": "Carry rigidly", "skip": "Skip", "rebuild": "Rebuild from others"}
OPERATIONS = {"union": "plus", "intersection": "overlapping", "difference": "minus"}


def _legend(bands: Any, names: tuple[str, ...]) -> str:
    colours = [colour for _, colour in bands if colour]
    return " &nbsp;".join(f'<font color="{c}">■</font>&nbsp;{name}' for c, name in zip(colours, names, strict=True))


CAPTIONS = {
    "after": "The carried contours on {fixed}.",
    "before": "The original contours on {fixed}, aligned rigidly only.",
    "fade": "Slide between {fixed} and the deformed {moving}.",
    "checkerboard": "Edges should run on unbroken from square to square.",
    "grid": "A regular 10 mm grid, bent by the deformation.",
    "jacobian": "Grew over " + _legend(JACOBIAN_BANDS, ("40%", "10%; &nbsp; shrank over", "10%", "30%")),
    "uncertainty": "Estimated error: " + _legend(UNCERTAINTY_BANDS, ("2 to 3 mm", "3 to 5 mm", "over 5 mm")),
}
"""Rich text, which never holds anything of the user's."""


def patient(scan: Scan) -> str:
    return (
        " · ".join(filter(None, (scan.patient_name, scan.patient_id and f"ID {scan.patient_id}")))
        or "Patient not known"
    )


def study(scan: Scan) -> str:
    """The month is spelt out, because 03/04 is read in two ways."""
    when = scan.date
    with contextlib.suppress(ValueError):
        when = f"{date.fromisoformat(when):%d %b %Y}".lstrip("0")
    return " · ".join(filter(None, (scan.modality, when or "date not known", scan.description)))


def rigid_part(rigid: dict[str, list[float]]) -> str:
    sides = (("right", "left"), ("anterior", "posterior"), ("inferior", "superior"))
    shifts = (f"{abs(mm):.1f} mm {side[mm >= 0]}" for mm, side in zip(rigid["shift_mm"], sides, strict=True))
    pitch, yaw, roll = (signed(degrees, 1) for degrees in rigid["rotation_deg"])
    return f"Shift: {', '.join(shifts)}\nRotation: pitch {pitch}°, yaw {yaw}°, roll {roll}°"


def rule(chosen: Rule) -> str:
    if chosen.action != "rebuild":
        return ACTIONS[chosen.action]
    joined = f" {OPERATIONS[chosen.operation]} ".join(chosen.sources)
    change = f", {'grown' if chosen.margin_mm > 0 else 'shrunk'} by {abs(chosen.margin_mm):g} mm"
    return f"Rebuild: {joined}{change if chosen.margin_mm else ''}"


def signed(value: float, decimals: int = 0) -> str:
    text = f"{value:+.{decimals}f}"
    return text.replace("-", "\N{MINUS SIGN}") if float(text) else text[1:]


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:] + ("" if text.endswith((".", "”")) or not text else ".")


def box_style(verdict: str) -> str:
    background, text = COLOURS[verdict]
    return f"background-color: {background}; color: {text};"


def origin(facts: dict[str, Any]) -> str:
    """How a result came about."""
    guides = corrections(facts["corrected"], len(facts["pairs_mm"]))
    return f"refined by {guides}" if guides else "automatic"


def corrections(contours: list[str], pairs: int) -> str:
    return " and ".join(filter(None, (", ".join(contours), count(pairs, "point pair") if pairs else "")))
