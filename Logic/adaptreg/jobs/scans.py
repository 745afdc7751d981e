"""Whose scans these are: the facts that the panel is given, and that the report shows."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from adaptreg.errors import InputError
from adaptreg.files.images import ImageHeader
from adaptreg.files.text import read_json

LABELS = {
    "patient_name": "Patient",
    "patient_id": "Patient ID",
    "birth_date": "Birth date",
    "date": "Date",
    "modality": "Modality",
    "description": "Series",
    "frame_uid": "Frame of reference",
}


def facts_of(image: ImageHeader) -> dict[str, str]:
    return {key: str(getattr(image.dicom, key)) for key in LABELS} if image.dicom else {}


def read_stated_facts(path: Path | None) -> dict[str, dict[str, str]]:
    """What `--scans` says about the fixed and the moving image."""
    content = read_json(path) if path else {}
    stated = {role: content.get(role) or {} for role in ("fixed", "moving")}
    if not all(isinstance(facts, dict) for facts in stated.values()):
        raise InputError(f'{path}: expected {{"fixed": {{...}}, "moving": {{...}}}}')
    return stated


def report_rows(image: ImageHeader, stated: Mapping[str, str]) -> dict[str, str]:
    facts = facts_of(image) or stated
    rows = {label: str(facts[key]) for key, label in LABELS.items() if facts.get(key)}
    return rows if facts is stated and rows else rows | {"File": image.path.resolve().name}
