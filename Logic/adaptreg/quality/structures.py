"""The verdict on each propagated structure."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from torch import Tensor

from adaptreg.geometry.rigid import best_rigid_fit
from adaptreg.geometry.sampling import as_float_tensor, sample, through_matrix
from adaptreg.geometry.structure import Structure
from adaptreg.geometry.transform import Transform
from adaptreg.geometry.volume import Volume
from adaptreg.propagation.boxes import spread_indices
from adaptreg.quality.checks import VERDICTS, Limits, worst

ERROR = Limits("Estimated error", 3.0, 7.0, "{:.1f} mm", "The images suggest an error of about {} here.")
_VOLUME_RATIO = Limits("Volume change", 1.3, 2.0, "{:.2f}", "")
_CUT_OFF = 0.01
_LEAST_SEEN = 0.5
_POINTS = 2000
_TARGET = re.compile(r"[gcpi]tv|tumou?r|target|lesion|boost", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class StructureVerdict:
    structure: Structure
    """As it lies on the fixed image."""
    verdict: str
    uncertainty_mm: float | None
    """None where the images give no evidence."""
    reason: str
    volume_cc_before: float | None
    """None for a structure that a rule made."""
    volume_cc_after: float

    @property
    def name(self) -> str:
        return self.structure.name


@dataclass(frozen=True, eq=False)
class Maps:
    """What is known at each place of the fixed image."""

    fixed_to_moving: Transform
    error_mm: Volume
    jacobian: Volume
    seen: Volume


def is_target(structure: Structure) -> bool:
    return bool(_TARGET.search(f"{structure.kind} {structure.name}"))


def doubtful_first(structures: Sequence[StructureVerdict]) -> list[StructureVerdict]:
    return sorted(structures, key=lambda s: (-VERDICTS.index(s.verdict), -(s.uncertainty_mm or 0)))


def voxels_mm(mask: Volume, most: int) -> np.ndarray:
    """The centres of some of a mask's voxels, spread through it."""
    return mask.grid.to_mm(spread_indices(mask.values, most))


def judge_structure(before: Structure | None, after: Structure, maps: Maps, whole: str) -> StructureVerdict:
    """No structure is trusted more than the whole registration."""
    points, error_mm = _points_mm(after), None
    before_cc, after_cc = before.volume_cc if before else None, after.volume_cc
    doubts: list[tuple[str, str]] = []
    if after.share_cut_off >= _CUT_OFF:
        doubts.append(("review", f"Cut off: {after.share_cut_off:.0%} of it lies outside the fixed image."))
    if not len(points):
        if not doubts:
            doubts.append(("fail", "It was lost on the way.") if before_cc else ("review", "Empty: nothing to check."))
    elif _mean(maps.seen, points) < _LEAST_SEEN:
        doubts.append(("review", "Not measured: most of it lies outside the anatomy that both scans show."))
    else:
        error_mm = _error_mm(after, points, maps)
        check = ERROR.check(error_mm)
        doubts.append((worst([check.verdict]), check.reason))
        if after.rule == "deform" and after_cc:
            doubts.append(_volume_change(_mean(maps.jacobian, points)))
    if is_target(after):
        doubts.append(("review", "A target: a physician must always check it."))
    if whole != "pass":
        doubts.append((whole, f"The whole registration {'failed' if whole == 'fail' else 'needs review'}."))
    reason = " ".join(text for verdict, text in doubts if verdict != "pass") or "The images agree here."
    return StructureVerdict(after, worst(v for v, _ in doubts), error_mm, reason, before_cc, after_cc)


def _error_mm(structure: Structure, points_mm: Tensor, maps: Maps) -> float:
    error_mm = _mean(maps.error_mm, points_mm)
    if structure.rule != "rigid":
        return error_mm
    # A structure that was kept rigid is also off by as much as the tissue under it deformed.
    mapped = maps.fixed_to_moving.map_points(points_mm)
    rigid = best_rigid_fit(points_mm.double().numpy(), mapped.double().numpy())
    return float(np.hypot(error_mm, float((through_matrix(rigid, points_mm) - mapped).norm(dim=1).mean())))


def _volume_change(jacobian: float) -> tuple[str, str]:
    """From the Jacobian, which neither coarse voxels nor the edge of the view can mislead."""
    ratio = 1 / max(jacobian, 0.01)
    change = f"grew by {ratio - 1:.0%}" if ratio > 1 else f"shrank by {1 - ratio:.0%}"
    return _VOLUME_RATIO.verdict(max(ratio, 1 / ratio)), f"It {change}."


def _mean(volume: Volume, points_mm: Tensor) -> float:
    return float(sample(as_float_tensor(volume.values), volume.grid, points_mm, volume.values.dtype != bool).mean())


def _points_mm(structure: Structure) -> Tensor:
    parts, mask = [structure.points_mm, *structure.lines_mm], structure.mask
    return as_float_tensor(np.concatenate(parts if mask is None else [*parts, voxels_mm(mask, _POINTS)]))
