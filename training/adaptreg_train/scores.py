"""The scores of an evaluation, on disk and summed up by patient."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from adaptreg import __version__
from adaptreg.errors import InputError
from adaptreg.files.tables import write_table
from adaptreg.files.text import read_json, write_json

FORMAT_VERSION = 1
FILE = "evaluation.json"
WHOLE_PAIR, ALL_STRUCTURES = "(whole pair)", "(mean of structures)"
METRICS = {
    "dice": "Dice",
    "msd_mm": "Mean surface distance (mm)",
    "hd95_mm": "95% Hausdorff distance (mm)",
    "landmark_error_mm": "Landmark error (mm)",
    "folding_percent": "Folding (%)",
    "unrepaired_folding_percent": "Folding before its repair (%)",
    "sd_log_jacobian": "SD of the log Jacobian",
    "seconds": "Seconds after the linear fit",
}
Measure = tuple[str, str]
"""A metric and a structure."""


@dataclass(frozen=True)
class Score:
    """One structure of one pair. A metric that could not be measured is None."""

    pair: str
    key: str
    patient: str
    fold: int
    structure: str
    values: dict[str, float | None]


def write_scores(folder: Path, name: str, scores: Sequence[Score], **about: Any) -> None:
    whole = {"format_version": FORMAT_VERSION, "version": __version__, "name": name, **about}
    write_json(folder / FILE, whole | {"scores": [asdict(score) for score in scores]})
    rows = ([s.pair, s.patient, s.fold, s.structure, *(rounded(s.values.get(m)) for m in METRICS)] for s in scores)
    write_table(folder / "scores.csv", ["pair", "patient", "fold", "structure", *METRICS], rows)


def read_scores(path: Path) -> tuple[str, list[Score]]:
    """The evaluation's name and scores, from its folder or its JSON file."""
    path = path / FILE if path.is_dir() else path
    found = read_json(path)
    if found.get("format_version") != FORMAT_VERSION or "scores" not in found:
        raise InputError(f"{path}: not an evaluation of format_version {FORMAT_VERSION}")
    return found["name"], [Score(**score) for score in found["scores"]]


def by_patient(scores: Iterable[Score]) -> dict[Measure, dict[str, float]]:
    """Each patient's mean. The pairs of one patient are not independent, so statistics count patients."""
    found: dict[Measure, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for score in scores:
        for metric, value in score.values.items():
            if value is not None:
                for structure in {score.structure, WHOLE_PAIR if score.structure == WHOLE_PAIR else ALL_STRUCTURES}:
                    found[metric, structure][score.patient].append(value)
    order = sorted(found, key=lambda measure: (list(METRICS).index(measure[0]), measure[1]))
    return {measure: {who: float(np.mean(v)) for who, v in found[measure].items()} for measure in order}


def mean_and_sd(values: Sequence[float]) -> tuple[float, float | None]:
    return float(np.mean(values)), float(np.std(values, ddof=1)) if len(values) > 1 else None


def rounded(value: float | None) -> float | None:
    return None if value is None else float(f"{value:.5g}")
