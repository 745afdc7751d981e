"""Reading and checking what a job is given. Free of torch, so that it can go on while torch is imported."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from adaptreg.errors import InputError
from adaptreg.files.images import ImageHeader, load_scan, open_image
from adaptreg.files.points import read_point_pairs, read_points
from adaptreg.files.structures import LoadedDose, read_dose, read_structures
from adaptreg.geometry.structure import Points, Structure
from adaptreg.geometry.volume import Volume
from adaptreg.jobs.request import Request
from adaptreg.propagation.boxes import within
from adaptreg.propagation.rules import Rule, check_rules, name_key, read_rules


@dataclass(frozen=True, eq=False)
class Cargo:
    """What is to be carried from one image to another."""

    structures: list[Structure] = field(default_factory=list)
    points: Points | None = None
    dose: LoadedDose | None = None
    rules: tuple[Rule, ...] = ()


@dataclass(frozen=True, eq=False)
class Inputs:
    fixed: ImageHeader
    moving: ImageHeader
    fixed_volume: Volume
    moving_volume: Volume
    cargo: Cargo
    reference: list[Structure]
    corrections: list[tuple[Structure, Structure]]
    """Each a corrected structure on the fixed image, with its original."""
    point_pairs_mm: tuple[np.ndarray, np.ndarray]
    notes: list[str]


def read_inputs(request: Request) -> Inputs:
    fixed = open_image(request.fixed, request.fixed_series, request.reference, "--fixed-series")
    moving = open_image(request.moving, request.moving_series, request.contours, "--moving-series")
    anyone = request.different_patients
    notes = patient_notes(fixed, moving, anyone)
    if request.warped_series and not fixed.dicom:
        raise InputError(f"{fixed.path}: --warped-series needs a DICOM series as the fixed image")
    with ThreadPoolExecutor(2) as pool:
        volumes = pool.map(load_scan, (fixed, moving))
        cargo = read_cargo(moving, request.contours, request.points, request.dose, request.rules, notes, anyone)
        reference = read_structures(request.reference, fixed, notes, anyone) if request.reference else []
        fixed_volume, moving_volume = volumes
    for role, image in (("Fixed", fixed), ("Moving", moving)):
        notes += [f"{role} image: {note}" for note in (image.dicom.notes if image.dicom else ())]
    corrections, pairs = [], (np.zeros((0, 3)), np.zeros((0, 3)))
    if path := request.corrected_contours:
        corrections = [_paired(path, s, cargo.structures) for s in read_structures(path, fixed, notes, anyone)]
        notes += [f"{corrected.name} was corrected by the user, and is given as drawn." for corrected, _ in corrections]
    if path := request.point_pairs:
        pairs = read_point_pairs(path)
        for image, points_mm in zip((fixed, moving), pairs, strict=True):
            if len(outside := np.flatnonzero(~within(image.grid, points_mm))):
                raise InputError(f"{path}: pair {outside[0] + 1} lies outside {image.path}; expected LPS millimetres")
    return Inputs(fixed, moving, fixed_volume, moving_volume, cargo, reference, corrections, pairs, notes)


def patient_notes(fixed: ImageHeader, moving: ImageHeader, different_patients: bool) -> list[str]:
    """Refuses the DICOM images of two patients, or one series twice, unless that is meant."""
    if not (fixed.dicom and moving.dicom):
        return []
    from adaptreg.files.dicom.identity import check_two_scans, compare_patients

    check_two_scans(fixed.dicom, moving.dicom)
    return list(compare_patients(fixed.dicom, moving.dicom, different_patients))


def read_cargo(
    source: ImageHeader | None,
    contours: Path | None,
    points: Path | None,
    dose: Path | None,
    rules: Path | None,
    notes: list[str],
    different_patients: bool,
) -> Cargo:
    cargo = Cargo(
        read_structures(contours, source, notes, different_patients) if contours else [],
        read_points(points) if points else None,
        read_dose(dose, source, notes, different_patients) if dose else None,
        read_rules(rules) if rules else (),
    )
    names = [structure.name for structure in cargo.structures]
    try:
        check_rules(cargo.rules, names)
    except InputError as error:
        raise InputError(f"{rules}: {error}") from None
    known = set(map(name_key, names))
    for rule in cargo.rules:
        if name_key(rule.structure) not in known and rule.action != "rebuild":
            notes.append(f"The rule for {rule.structure} was not used: no structure has that name.")
        elif rule.action == "skip":
            notes.append(f"{rule.structure} was skipped, by its rule.")
    if source and cargo.points:
        seen = within(source.grid, cargo.points.positions_mm)
        if not seen.any():
            raise InputError(f"{points}: every point lies outside {source.path}; are they RAS where LPS is expected?")
        outside = (name for name, on_image in zip(cargo.points.names, seen, strict=True) if not on_image)
        notes += [f"The point {name} lies outside its image, so its new position is a guess." for name in outside]
    return cargo


def _paired(path: Path, corrected: Structure, originals: list[Structure]) -> tuple[Structure, Structure]:
    alike = [original for original in originals if name_key(original.name) == name_key(corrected.name)]
    if len(alike) != 1:
        raise InputError(f"{path}: {corrected.name!r} matches {len(alike)} of the contours by name; expected one")
    if not (corrected.volume_cc and alike[0].volume_cc):
        raise InputError(f"{path}: {corrected.name!r} or its original is empty, so it cannot guide the registration")
    return corrected, alike[0]
