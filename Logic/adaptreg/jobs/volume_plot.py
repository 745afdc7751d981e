"""One structure's volume over a course of treatment, as a small SVG for a page."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from adaptreg.quality.page import Html, tag

_WIDTH, _HEIGHT = 320, 190
_LEFT, _RIGHT, _TOP, _BOTTOM = 48, 308, 30, 150
_INK, _FAINT, _RULE, _LINE, _FAIL = "#1b2430", "#566170", "#d3d9e0", "#1f5fa8", "#b3261e"
_LEAST_SPAN = 0.1  # Of the volume: on a narrower scale, noise would look like a trend.


@dataclass(frozen=True)
class Mark:
    day: int
    volume_cc: float
    label: str
    cut_off: bool
    failed: bool


def volume_plot(name: str, marks: Sequence[Mark], planned_cc: float | None, last_day: int, axis: str) -> Html:
    volumes = [mark.volume_cc for mark in marks] + ([planned_cc] if planned_cc else [])
    room = max(_LEAST_SPAN * max(volumes) - np.ptp(volumes), 0) / 2
    levels = _ticks(max(min(volumes) - room, 0), max(volumes) + room)

    def x(day: float) -> float:
        return round(float(np.interp(day, (0.5, last_day + 0.5), (_LEFT, _RIGHT))), 1)

    def y(volume_cc: float) -> float:
        return round(float(np.interp(volume_cc, (levels[0], levels[-1]), (_BOTTOM, _TOP))), 1)

    parts = [_text(name, _LEFT, 18, "start", _INK, weight="600"), _text(axis, (_LEFT + _RIGHT) / 2, _BOTTOM + 32)]
    for level in levels:
        parts += [_across(y(level), _RULE), _text(f"{level:g}", _LEFT - 6, y(level) + 4, "end")]
    days = {1, *(day for day in _ticks(1, max(last_day, 2)) if day % 1 == 0 and 1 <= day <= last_day)}
    parts += [_text(f"{day:g}", x(day), _BOTTOM + 16) for day in sorted(days)]
    if planned_cc:
        parts.append(_across(y(planned_cc), _FAINT, "stroke-dasharray:4 3"))
    trend = " ".join(f"{x(mark.day)},{y(mark.volume_cc)}" for mark in marks if not (mark.failed or mark.cut_off))
    parts.append(tag("polyline", points=trend, fill="none", stroke=_LINE, style="stroke-width:1.5"))
    parts += [_mark(mark, x(mark.day), y(mark.volume_cc)) for mark in marks]
    return tag("svg", *parts, viewBox=f"0 0 {_WIDTH} {_HEIGHT}", width="33%", role="img", style="font-size:11px")


def _ticks(low: float, high: float) -> list[float]:
    """A few round numbers that span the range."""
    power = 10 ** math.floor(math.log10((high - low) / 4))
    step = next(power * factor for factor in (1, 2, 5, 10) if 4 * power * factor >= high - low)
    return [n * step for n in range(math.floor(low / step), math.ceil(high / step) + 1)]


def _mark(mark: Mark, x: float, y: float) -> Html:
    hint = tag("title", f"{mark.label}: {mark.volume_cc:.4g} cc")
    if mark.failed:
        return tag("path", hint, d=f"M{x - 3},{y - 3}l6,6m0,-6l-6,6", stroke=_FAIL, style="stroke-width:1.5")
    return tag("circle", hint, cx=x, cy=y, r=2.5, stroke=_LINE, fill="white" if mark.cut_off else _LINE)


def _across(y: float, colour: str, style: str = "") -> Html:
    return tag("line", x1=_LEFT, x2=_RIGHT, y1=y, y2=y, stroke=colour, style=style)


def _text(text: str, x: float, y: float, anchor: str = "middle", colour: str = _FAINT, weight: str = "400") -> Html:
    return tag("text", text, x=x, y=y, fill=colour, style=f"text-anchor:{anchor};font-weight:{weight}")
