"""Prepared pairs on disk: a JSON index, and numpy archives that hold no code. Needs numpy alone.

A scan that many pairs share, such as a planning CT, is stored once.
"""

from __future__ import annotations

import json
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from adaptreg.errors import InputError
from adaptreg.files.text import read_json, write_json
from adaptreg.geometry.grid import Grid
from adaptreg.geometry.structure import Structure
from adaptreg.geometry.volume import Volume

FORMAT_VERSION = 1
INDEX = "index.json"
SPLITS = ("train", "validation", "test")


@dataclass(frozen=True)
class Entry:
    name: str
    patient: str
    split: str
    fold: int
    """-1 for a patient of the test split."""
    key: str
    """Names the pair's archive. It changes when one of the pair's files does."""


@dataclass(frozen=True, eq=False)
class CachedPair:
    """The images keep their own grids and intensities; `linear` is the fixed-to-moving matrix that aligns them."""

    fixed: Volume
    moving: Volume
    linear: np.ndarray
    fixed_structures: list[Structure]
    moving_structures: list[Structure]
    fixed_points_mm: np.ndarray
    moving_points_mm: np.ndarray


def read_whole_index(folder: Path | str) -> dict[str, Any]:
    path = Path(folder) / INDEX
    if not path.is_file():
        raise InputError(f"{folder}: holds no prepared pairs; make them with adaptreg-train prepare")
    index = read_json(path)
    if index.get("format_version") != FORMAT_VERSION:
        raise InputError(f"{path}: this release reads prepared pairs of format_version {FORMAT_VERSION}")
    return index


def read_index(folder: Path | str) -> list[Entry]:
    return [Entry(**entry) for entry in read_whole_index(folder)["pairs"]]


def read_dealings(folder: Path | str) -> list[str]:
    """A random name for each time that this folder's patients were dealt anew, the present one last."""
    return read_whole_index(folder).get("dealings", [""])


def write_index(folder: Path, entries: Sequence[Entry], **more: Any) -> None:
    with replacing(folder / INDEX) as path:
        write_json(path, {"format_version": FORMAT_VERSION, **more, "pairs": [asdict(entry) for entry in entries]})


def select(entries: Sequence[Entry], split: str, fold: int | None = None) -> list[Entry]:
    """With a fold, that fold is the validation split and the other folds are the training split."""
    if fold is None or fold < 0 or split == "test":
        return [entry for entry in entries if entry.split == split]
    return [entry for entry in entries if entry.fold >= 0 and (entry.fold == fold) == (split == "validation")]


def load_pair(folder: Path | str, entry: Entry) -> CachedPair:
    pair = read_archive(folder, entry.key)
    (fixed, fixed_structures), (moving, moving_structures) = (_load_scan(folder, key) for key in pair["scans"])
    return CachedPair(fixed, moving, pair["linear"], fixed_structures, moving_structures, *pair["points_mm"])


def save_scan(folder: Path, key: str, image: Volume, structures: Sequence[Structure]) -> None:
    arrays = _arrays("image", image)
    described: list[object] = []
    for structure in structures:
        if structure.occupancy is not None:
            values, grid = structure.occupancy.values, structure.occupancy.grid
            small = values if values.dtype == bool else values.astype(np.float16)
            arrays |= _arrays(f"structure{len(described)}", Volume(small, grid).trimmed())
            described.append([structure.name, list(map(float, structure.colour)), structure.kind])
    write_archive(folder, key, structures=json.dumps(described), **arrays)


def archive_path(folder: Path | str, key: str) -> Path:
    return Path(folder) / "archives" / f"{key}.npz"


def read_archive(folder: Path | str, key: str) -> dict[str, np.ndarray]:
    path = archive_path(folder, key)
    try:
        with np.load(path, allow_pickle=False) as archive:
            return dict(archive)
    except (OSError, EOFError, ValueError, zipfile.BadZipFile):
        raise InputError(f"{path}: missing or damaged; delete it and run adaptreg-train prepare again") from None


def write_archive(folder: Path, key: str, **arrays: Any) -> None:
    with replacing(archive_path(folder, key)) as path, path.open("wb") as file:
        np.savez(file, **arrays)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A file to write, which takes this one's place only when it is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _arrays(name: str, volume: Volume) -> dict[str, np.ndarray]:
    grid = volume.grid
    return {name: volume.values, f"{name}_grid": np.vstack([grid.spacing_mm, grid.origin_mm, grid.direction])}


def _volume(arrays: dict[str, np.ndarray], name: str) -> Volume:
    values, grid = arrays[name], arrays[f"{name}_grid"]
    values = values.astype(np.float32) if values.dtype == np.float16 else values
    return Volume(values, Grid(values.shape[::-1], grid[0], grid[1], grid[2:]))


def _load_scan(folder: Path | str, key: str) -> tuple[Volume, list[Structure]]:
    arrays = read_archive(folder, key)
    structures = [
        Structure(name, tuple(colour), _volume(arrays, f"structure{n}"), kind)
        for n, (name, colour, kind) in enumerate(json.loads(arrays["structures"].item()))
    ]
    return _volume(arrays, "image"), structures
