"""How a job says where it is."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence

Progress = Callable[[str, float], None]
"""Called as each step begins, with its name and the share of the whole job that is done."""


def silent(stage: str, fraction: float) -> None:
    """The progress of a job that nobody watches."""


class Steps:
    """Reports and times the steps of a job."""

    def __init__(self, names: Sequence[str], progress: Progress) -> None:
        self._names, self._progress = list(names), progress
        self._starts: list[tuple[str, float]] = []
        self._fraction = 0.0

    def begin(self, name: str) -> None:
        self._starts.append((name, time.perf_counter()))
        if name in self._names:
            self._fraction = max(self._fraction, self._names.index(name) / len(self._names))
        self._progress(name, self._fraction)

    def end(self) -> None:
        self._starts.append(("", time.perf_counter()))

    def seconds(self, name: str) -> float:
        ends = [start for _, start in self._starts[1:]] + [time.perf_counter()]
        return sum(end - start for (step, start), end in zip(self._starts, ends, strict=True) if step == name)
