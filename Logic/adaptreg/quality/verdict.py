"""Whether to trust a registration, from the two images and the transform alone."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from adaptreg.geometry.structure import Structure
from adaptreg.geometry.transform import Transform
from adaptreg.geometry.volume import Volume
from adaptreg.methods.registration import Registration
from adaptreg.quality.checks import ERROR, Check, run_checks, worst
from adaptreg.quality.evidence import Evidence, gather
from adaptreg.quality.metrics import by_name
from adaptreg.quality.structures import Maps, StructureVerdict, judge_structure
from adaptreg.quality.uncertainty import estimated_error_mm, features

_TWO_PEOPLE = Check(
    "Same patient", "review", None, "no", "two people never pass", "The scans may be of two different people."
)


@dataclass(frozen=True, eq=False)
class Assessment:
    verdict: str
    reasons: tuple[str, ...]
    uncertainty_mm: float | None
    """The estimated mean error over the part of the patient that both scans show."""
    checks: tuple[Check, ...]
    structures: tuple[StructureVerdict, ...]
    jacobian: Volume
    uncertainty: Volume
    """The estimated error in millimetres, in the fixed image. It means something only where `seen` is set."""
    seen: Volume


def assess(
    registration: Registration,
    before: Sequence[Structure] = (),
    after: Sequence[Structure] = (),
    *,
    different_patients: bool = False,
) -> Assessment:
    """`before` lie on the moving image, and `after` are the same structures carried onto the fixed image."""
    evidence = gather(registration.pair, registration.estimate)
    return judge(evidence, registration.fixed_to_moving, before, after, different_patients)


def judge(
    evidence: Evidence,
    fixed_to_moving: Transform,
    before: Sequence[Structure],
    after: Sequence[Structure],
    different_patients: bool = False,
) -> Assessment:
    local_mm = estimated_error_mm(features(evidence))
    checks = (_TWO_PEOPLE,) * different_patients + run_checks(evidence, evidence.mean(local_mm))
    verdict = worst(check.verdict for check in checks)
    reasons = [check.reason for check in sorted(checks, key=lambda c: c.verdict != "fail") if check.reason]

    maps = Maps(fixed_to_moving, Volume(local_mm.numpy(), evidence.blocks), evidence.jacobian, evidence.seen)
    originals = by_name(before)
    structures = tuple(judge_structure(originals.get(key), s, maps, verdict) for key, s in by_name(after).items())
    failed = [s.name for s in structures if s.verdict == "fail"]
    if failed and verdict != "fail":
        verdict = "review"
        reasons.append(f"Do not use without correcting: {_some(failed)}.")
    error_mm = next(check.value for check in checks if check.name == ERROR.name)
    if verdict == "pass":
        reasons.append(f"The images agree, with an estimated mean error of {error_mm:.1f} mm.")
        if doubtful := [s.name for s in structures if s.verdict == "review"]:
            reasons.append(f"Still to review: {_some(doubtful)}.")
    return Assessment(verdict, tuple(reasons), error_mm, checks, structures, maps.jacobian, maps.error_mm, maps.seen)


def _some(names: Sequence[str], most: int = 6) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")
