"""What the command shows: a bar for people, and JSON lines for programs."""

from __future__ import annotations

import json
import sys
from typing import Any

from adaptreg.jobs.result import Result

_BAR_WIDTH = 24
_LINE_WIDTH = 72


def emit(event: str, **details: Any) -> None:
    print(json.dumps({"event": event, **details}), flush=True)


class Display:
    """Shows the outcome, and no progress."""

    def progress(self, stage: str, fraction: float) -> None:
        pass

    def done(self, result: Result) -> None:
        if result.verdict:
            print(f"Verdict: {result.verdict}")
        for message in result.messages:
            print(f"  {message}")
        print(f"Report: {result.report.resolve()}" if result.report else f"Written to {result.out.resolve()}")

    def error(self, message: str) -> None:
        print(f"adaptreg: {message}", file=sys.stderr)


class BarDisplay(Display):
    """Drawn only on a terminal, so that a log holds nothing but the outcome."""

    def progress(self, stage: str, fraction: float) -> None:
        self._draw(f"[{'#' * round(fraction * _BAR_WIDTH):-<{_BAR_WIDTH}}] {fraction:4.0%} {stage}")

    def done(self, result: Result) -> None:
        self._draw("")
        super().done(result)

    def error(self, message: str) -> None:
        self._draw("")
        super().error(message)

    def _draw(self, line: str) -> None:
        if sys.stderr.isatty():
            print(f"\r{line:{_LINE_WIDTH}.{_LINE_WIDTH}}\r", end="", file=sys.stderr, flush=True)


class JsonDisplay(Display):
    def progress(self, stage: str, fraction: float) -> None:
        emit("progress", stage=stage, fraction=round(fraction, 3))

    def done(self, result: Result) -> None:
        emit("done", verdict=result.verdict, out=str(result.out.resolve()), messages=result.messages)

    def error(self, message: str) -> None:
        emit("error", message=message)
        super().error(message)


DISPLAYS = {"bar": BarDisplay, "json": JsonDisplay, "none": Display}
