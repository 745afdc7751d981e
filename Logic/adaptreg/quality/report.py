"""report.json and report.html for one registration."""

from __future__ import annotations

import json
import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np

from adaptreg import __version__
from adaptreg.geometry.rigid import best_rigid_fit, shifts_and_angles
from adaptreg.geometry.sampling import as_float_tensor
from adaptreg.geometry.structure import Structure
from adaptreg.geometry.volume import Volume
from adaptreg.methods.registration import Registration
from adaptreg.quality.metrics import compare_structures
from adaptreg.quality.report_figures import figures
from adaptreg.quality.report_page import report_page
from adaptreg.quality.structures import StructureVerdict, voxels_mm
from adaptreg.quality.verdict import Assessment

FORMAT_VERSION = 1


def write_report(
    folder: Path,
    registration: Registration,
    assessment: Assessment,
    *,
    fixed: Mapping[str, str] | None = None,
    moving: Mapping[str, str] | None = None,
    seconds: Mapping[str, float] | None = None,
    reference: Sequence[Structure] = (),
    notes: Sequence[str] = (),
) -> dict[str, Any]:
    """Write both files, and return what the JSON holds.

    `fixed` and `moving` describe the scans, as labels and their texts. `seconds` are the job's own steps: the
    stages' times are added, and this function's time is added to `report`.
    """
    began, pair, settings = time.perf_counter(), registration.pair, registration.settings
    scores = compare_structures([s.structure for s in assessment.structures], reference)
    unscored = [s.name for s in reference if s.name not in scores]
    if unscored:
        notes = [*notes, f"Reference contours that are empty or have no namesake: {', '.join(unscored)}."]
    drawn = figures(registration, assessment)
    times = {"read": 0.0} | {stage.name: stage.seconds for stage in registration.stages} | dict(seconds or {})
    report = {
        "format_version": FORMAT_VERSION,
        "version": __version__,
        "created": datetime.now().astimezone().isoformat(timespec="seconds"),
        "verdict": assessment.verdict,
        "reasons": assessment.reasons,
        "uncertainty_mm": assessment.uncertainty_mm,
        "checks": [asdict(check) for check in assessment.checks],
        "structures": [_structure(s) for s in assessment.structures],
        "reference": {name: asdict(score) for name, score in scores.items()},
        "rigid": _rigid_part(registration, assessment.seen),
        "fixed": dict(fixed or {}) | _geometry(pair.fixed.image),
        "moving": dict(moving or {}) | _geometry(pair.moving.image),
        "stages": [stage.name for stage in registration.stages],
        "settings": asdict(settings) | {"weights": settings.weights and Path(settings.weights).name},
        "weights": registration.weights,
        "notes": list(dict.fromkeys([*notes, *registration.estimate.notes])),
        "seconds": times | {"report": times.get("report", 0.0) + time.perf_counter() - began},
    }
    plain: dict[str, Any] = _plain(report)
    (folder / "report.json").write_text(json.dumps(plain, indent=1) + "\n", encoding="utf-8")
    (folder / "report.html").write_text(report_page(plain, drawn), encoding="utf-8", errors="replace")
    return plain


def _structure(judged: StructureVerdict) -> dict[str, Any]:
    own = ("name", "verdict", "uncertainty_mm", "reason", "volume_cc_before", "volume_cc_after")
    carried = ("share_cut_off", "rule", "kind", "colour")
    return {key: getattr(judged, key) for key in own} | {key: getattr(judged.structure, key) for key in carried}


def _geometry(image: Volume) -> dict[str, str]:
    times = " \N{MULTIPLICATION SIGN} "
    spacing = times.join(f"{mm:.3g}" for mm in image.grid.spacing_mm)
    return {"Voxels": f"{times.join(map(str, image.grid.size))}, of {spacing} mm"}


def _rigid_part(registration: Registration, seen: Volume) -> dict[str, Any]:
    """The rigid motion nearest to the whole mapping, over the anatomy that both scans show."""
    transform, centre = registration.fixed_to_moving, registration.pair.fixed.image.grid.centre_mm
    points = voxels_mm(seen, 5000)
    matrix = transform.linear
    if len(points) >= 50:
        matrix = best_rigid_fit(points, transform.map_points(as_float_tensor(points)).double().numpy())
    shift, angles = shifts_and_angles(matrix, centre)
    return {"shift_mm": shift.tolist(), "rotation_deg": angles.tolist(), "centre_mm": centre.tolist()}


def _plain(value: Any) -> Any:
    """What strict JSON can hold: a number that is not finite becomes null."""
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [_plain(item) for item in value]
    if isinstance(value, float | np.floating):
        return float(f"{value:.6g}") if math.isfinite(value) else None
    return value
