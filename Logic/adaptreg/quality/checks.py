"""The checks of a whole registration, each with its limits and its reason in plain words."""

from __future__ import annotations

import math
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
    meaning: str = ""


@dataclass(frozen=True)
class Limits:
    """Higher values are worse if `fail` lies above `review`, and lower values if it lies below."""

    name: str
    review: float
    fail: float
    form: str
    trouble: str
    meaning: str = ""

    def verdict(self, value: float) -> str:
        sign = 1 if self.fail >= self.review else -1
        # Written so that a value that is not a number fails.
        return (
            "pass" if sign * value <= sign * self.review else "review" if sign * value <= sign * self.fail else "fail"
        )

    def check(self, value: float | None) -> Check:
        side = "above" if self.fail >= self.review else "below"
        steps = {self.review: "review", self.fail: "fail"}
        limit = ", ".join(f"{word} {side} {self.form.format(at)}" for at, word in steps.items() if math.isfinite(at))
        if value is None:
            return Check(self.name, None, None, "", limit, "", self.meaning)
        verdict, shown = self.verdict(value), self.form.format(value)
        return Check(
            self.name,
            verdict,
            value,
            shown,
            limit,
            "" if verdict == "pass" else self.trouble.format(shown),
            self.meaning,
        )


# Chosen from the ranges that Testing/quality/verdict_study prints.
OVERLAP = Limits(
    "Shared anatomy", 0.3, 0.1, "{:.0%}",
    "The scans share only {} of the smaller one's anatomy: too little to rely on.",
    "The part of the smaller scan's anatomy that both show",
)  # fmt: skip
MATCH = Limits(
    "Image match", 0.15, 0.07, "{:.2f}",
    "The images match poorly after registration (score {}). Check that they show the same part of one patient.",
    "How much better detail matches in place than when shifted",
)  # fmt: skip
UNLIKENESS = Limits(
    "Unlike anatomy", 1.15, math.inf, "{:.2f}",
    "Much deformation brought little detail into line (index {}), as with two people or a great change in one. "
    "Check that both scans are of this patient.",
    "Volume change spent for the detail that matched",
)  # fmt: skip
ERROR = Limits(
    "Estimated error", 3.2, 8.0, "{:.1f} mm",
    "The images suggest a mean error of about {}.",
    "The mean over the shared anatomy",
)  # fmt: skip
STRAIN = Limits(
    "Jacobian spread", 0.25, 0.5, "{:.2f}",
    "Tissue was squeezed and stretched more than is usual within one patient (spread {}).",
    "The standard deviation of its logarithm",
)  # fmt: skip
FOLDING = Limits(
    "Folding", 0.0, 0.0, "{:.3%}",
    "The deformation folds over itself in {} of the patient.",
    "The share with a Jacobian of zero or less",
)  # fmt: skip
ROUND_TRIP = Limits(
    "Inverse consistency", 0.5, 2.0, "{:.2f} mm",
    "Mapped there and back, points miss by {}.",
    "The transform, then its inverse: 95th percentile",
)  # fmt: skip
_LEAST_COMMON_CC = 20.0


def run_checks(evidence: Evidence, error_mm: float) -> tuple[Check, ...]:
    """In the order in which their reasons help a user most."""
    if float(evidence.common.sum()) * evidence.blocks.voxel_cc < _LEAST_COMMON_CC:
        return (
            OVERLAP.check(0.0),
            *(limits.check(None) for limits in (MATCH, UNLIKENESS, ERROR, STRAIN, FOLDING, ROUND_TRIP)),
        )
    detail, outline = evidence.mean(evidence.fine.sharpness), evidence.mean(evidence.coarse.sharpness)
    # Two people can be made to match in outline, but it takes changes of volume, and their detail lags behind.
    unlikeness = evidence.mean(evidence.stretch) * max(outline, detail, 0.01) / max(detail, 0.01) ** 2
    if evidence.both_ct:
        # Any two CTs look more alike than a CT and an MR do, so more is asked of them.
        unlikeness *= 2
    jacobian = evidence.jacobian.values[evidence.seen.values]
    return (
        OVERLAP.check(evidence.overlap),
        MATCH.check(detail),
        UNLIKENESS.check(unlikeness),
        ERROR.check(error_mm),
        STRAIN.check(float(np.log(jacobian.clip(1e-3)).std())),
        FOLDING.check(float(np.mean(jacobian <= 0))),
        ROUND_TRIP.check(evidence.round_trip_mm),
    )
