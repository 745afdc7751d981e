"""The checks of a whole registration, each with its limits and its reason in plain words."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from adaptreg.quality.evidence import Evidence

VERDICTS = ("pass", "review", "fail")


def worst(verdicts: Iterable[str | None]) -> str:
    """What was not measured counts as `review`."""
    return max((verdict or "review" for verdict in verdicts), key=VERDICTS.index, default="pass")


@dataclass(frozen=True)
class Check:
    name: str
    verdict: str | None
    """None if it could not be measured."""
    value: float | None
    shown: str
    limit: str
    reason: str
    """What is wrong; empty if nothing is."""


@dataclass(frozen=True)
class Limits:
    """Higher values are worse if `fail` lies above `review`, and lower values if it lies below."""

    name: str
    review: float
    fail: float
    form: str
    trouble: str

    def verdict(self, value: float) -> str:
        sign = 1 if self.fail >= self.review else -1
        # Written so that a value that is not a number fails.
        return (
            "pass" if sign * value <= sign * self.review else "review" if sign * value <= sign * self.fail else "fail"
        )

    def check(self, value: float | None) -> Check:
        side = "above" if self.fail >= self.review else "below"
        limit = f"fail {side} {self.form.format(self.fail)}"
        if self.review != self.fail:
            limit = f"review {side} {self.form.format(self.review)}, {limit}"
        if value is None:
            return Check(self.name, None, None, "", limit, "")
        verdict, shown = self.verdict(value), self.form.format(value)
        return Check(self.name, verdict, value, shown, limit, "" if verdict == "pass" else self.trouble.format(shown))


OVERLAP = Limits(
    "Shared anatomy", 0.3, 0.1, "{:.0%}", "The scans share only {} of the smaller one's anatomy: too little to rely on."
)
MATCH = Limits(
    "Image match", 0.15, 0.08, "{:.2f}",
    "The images do not match well after registration (score {}). Check that they show the same part of one patient.",
)  # fmt: skip
ERROR = Limits("Estimated error", 3.0, 7.0, "{:.1f} mm", "The images suggest that an error of about {} remains.")
STRAIN = Limits(
    "Spread of the Jacobian", 0.25, 0.5, "{:.2f}",
    "Tissue was squeezed and stretched more than is usual within one patient (spread {}).",
)  # fmt: skip
FOLDING = Limits("Folding", 0.0, 0.0, "{:.2%}", "The deformation folds over itself in {} of the patient.")
ROUND_TRIP = Limits("Inverse consistency", 0.5, 2.0, "{:.2f} mm", "Mapped there and back, points miss by {}.")
_LEAST_COMMON_CC = 20.0


def run_checks(evidence: Evidence, error_mm: float) -> tuple[Check, ...]:
    """In the order in which their reasons help a user most."""
    if float(evidence.common.sum()) * evidence.blocks.voxel_cc < _LEAST_COMMON_CC:
        return (OVERLAP.check(0.0), *(limits.check(None) for limits in (MATCH, ERROR, STRAIN, FOLDING, ROUND_TRIP)))
    jacobian = evidence.jacobian.values[evidence.seen.values]
    return (
        OVERLAP.check(evidence.overlap),
        MATCH.check(evidence.mean(evidence.fine.sharpness)),
        ERROR.check(error_mm),
        STRAIN.check(float(np.log(jacobian.clip(1e-3)).std())),
        FOLDING.check(float(np.mean(jacobian <= 0))),
        ROUND_TRIP.check(evidence.round_trip_mm),
    )
