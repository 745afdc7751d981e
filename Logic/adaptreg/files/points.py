"""Named points: Slicer's markups files, and tables."""

from __future__ import annotations

import csv
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from adaptreg.errors import InputError
from adaptreg.files.tables import Row, read_table
from adaptreg.files.text import read_json, read_text, write_json
from adaptreg.geometry.structure import Points, Structure

_SCHEMA = (
    "https://raw.githubusercontent.com/slicer/slicer/master/Modules/Loadable/Markups/Resources/Schema/"
    "markups-schema-v1.0.3.json#"
)
_TO_LPS = {"LPS": np.array([1.0, 1.0, 1.0]), "RAS": np.array([-1.0, -1.0, 1.0])}
_FIXED, _MOVING = (tuple(f"{image}_{axis}" for axis in "xyz") for image in ("fixed", "moving"))
_COLUMNS = {("x", "y", "z"): "LPS", ("l", "p", "s"): "LPS", ("r", "a", "s"): "RAS"}
_FCSV_COLUMNS = ("id", "x", "y", "z", "ow", "ox", "oy", "oz", "vis", "sel", "lock", "label")
_POINT_COLOUR = (1.0, 0.5, 0.5)

_Named = list[tuple[str, np.ndarray]]


def read_points(path: Path | str) -> Points:
    path = Path(path)
    found = {".json": _read_markups, ".fcsv": _read_fcsv}.get(path.suffix.lower(), _read_csv)(path)
    if not found:
        raise InputError(f"{path}: holds no points")
    names = tuple(name or f"Point {n}" for n, (name, _) in enumerate(found, 1))
    return Points(names, np.array([position for _, position in found]))


def read_point_pairs(path: Path | str) -> tuple[np.ndarray, np.ndarray]:
    """The fixed points and their moving partners."""
    pairs = np.array([[row.number(c) for c in _FIXED + _MOVING] for row in read_table(path, _FIXED + _MOVING)])
    if not len(pairs):
        raise InputError(f"{path}: holds no point pairs")
    return pairs[:, :3], pairs[:, 3:]


def write_points(path: Path | str, points: Points) -> None:
    controls = [
        {"id": str(n), "label": name, "position": position, "positionStatus": "defined"}
        for n, (name, position) in enumerate(zip(points.names, points.positions_mm.tolist(), strict=True), 1)
    ]
    markup = {"type": "Fiducial", "coordinateSystem": "LPS", "coordinateUnits": "mm", "controlPoints": controls}
    write_json(Path(path), {"@schema": _SCHEMA, "markups": [markup]})


def with_point_structures(points: Points | None, structures: Sequence[Structure]) -> Points | None:
    """The points, and after them those of any structures that are made of points."""
    named = list(zip(points.names, points.positions_mm, strict=True)) if points else []
    named += [(structure.name, position) for structure in structures for position in structure.points_mm]
    return Points(tuple(name for name, _ in named), np.array([position for _, position in named])) if named else None


def with_points(structures: Sequence[Structure], points: Points | None) -> list[Structure]:
    """The structures, with each point as one more. A point goes into an empty structure of its name, if any."""
    joined = list(structures)
    empty = {s.name: at for at, s in enumerate(joined) if s.occupancy is None and not len(s.points_mm)}
    for name, position in zip(points.names, points.positions_mm, strict=True) if points else ():
        if (at := empty.get(name)) is None:
            joined.append(Structure(name, _POINT_COLOUR, None, "MARKER", points_mm=position[None]))
        else:
            joined[at] = replace(joined[at], points_mm=np.vstack([joined[at].points_mm, position]))
    return joined


def _read_markups(path: Path) -> _Named:
    content, found = read_json(path), []
    try:
        for markup in content["markups"]:
            units = markup.get("coordinateUnits", "mm")
            scale = {"mm": 1.0, "um": 1e-3}[units if isinstance(units, str) else units[0]]
            to_lps = scale * _TO_LPS[markup.get("coordinateSystem", "LPS")]
            for point in markup.get("controlPoints", []):
                if point.get("positionStatus", "defined") == "defined":
                    position = np.asarray_chkfinite(point["position"], float).reshape(3)
                    found.append((str(point.get("label", "")), to_lps * position))
    except (KeyError, TypeError, ValueError, AttributeError):
        raise InputError(f"{path}: not Slicer markups with positions in LPS or RAS millimetres") from None
    return found


def _read_fcsv(path: Path) -> _Named:
    text = read_text(path)
    stated = re.search(r"^#\s*CoordinateSystem\s*=\s*(\w+)", text, re.MULTILINE | re.IGNORECASE)
    # Old files give a number, or nothing, for RAS.
    system = stated[1].upper() if stated else "RAS"
    system = {"0": "RAS", "1": "LPS"}.get(system, system)
    if system not in _TO_LPS:
        raise InputError(f"{path}: the coordinate system is {system}; expected LPS or RAS")
    lines = [(n, line) for n, line in enumerate(text.split("\n"), 1) if line.strip(", \t") and line[0] != "#"]
    rows = [Row(path, n, _FCSV_COLUMNS, tuple(next(csv.reader([line]))[: len(_FCSV_COLUMNS)])) for n, line in lines]
    return [(row["label"], _TO_LPS[system] * [row.number(axis) for axis in "xyz"]) for row in rows]


def _read_csv(path: Path) -> _Named:
    usual, *others = _COLUMNS
    found = []
    for row in read_table(path, usual, others):
        columns = next(columns for columns in _COLUMNS if set(columns) <= set(row.header))
        if row["defined"] != "0":
            found.append((row["name"] or row["label"], _TO_LPS[_COLUMNS[columns]] * [row.number(c) for c in columns]))
    return found
