"""Everything that can be asked of a registration. The names are the command's options."""

from __future__ import annotations

import hashlib
import os
from dataclasses import dataclass, fields
from pathlib import Path

from adaptreg.errors import InputError
from adaptreg.jobs.output import RECORD
from adaptreg.settings import Settings


@dataclass(frozen=True)
class Request:
    fixed: Path
    moving: Path
    contours: Path | None = None
    points: Path | None = None
    dose: Path | None = None
    reference: Path | None = None
    rules: Path | None = None
    start: Path | None = None
    correct: Path | None = None
    corrected_contours: Path | None = None
    point_pairs: Path | None = None
    scans: Path | None = None
    weights: Path | None = None
    fixed_series: str | None = None
    moving_series: str | None = None
    method: str = Settings.method
    stop_after: str | None = None
    skip: tuple[str, ...] = ()
    device: str = Settings.device
    different_patients: bool = False
    export_failed: bool = False
    warped_series: bool = False
    uncompressed: bool = False

    def __post_init__(self) -> None:
        for field in fields(self):
            # Python's callers give paths as text, and series as numbers.
            kind = {"Path": Path, "str": str}.get(str(field.type).removesuffix(" | None"))
            if kind and (value := getattr(self, field.name)) is not None:
                object.__setattr__(self, field.name, kind(value))
        object.__setattr__(self, "skip", (self.skip,) if isinstance(self.skip, str) else tuple(self.skip))
        _ = self.settings  # refuses an unknown method, device or stage
        if self.correct and not self.guided:
            raise InputError("--correct needs --corrected-contours or --point-pairs, to say what is wrong")
        if self.correct and self.start:
            raise InputError("--correct starts from the transform that it corrects; leave out --start")
        if self.corrected_contours and not self.contours:
            raise InputError(f"{self.corrected_contours}: corrected contours need their originals, as --contours")

    @property
    def guided(self) -> bool:
        return bool(self.corrected_contours or self.point_pairs)

    @property
    def settings(self) -> Settings:
        weights = str(self.weights) if self.weights else None
        return Settings(self.method, self.stop_after, self.skip, weights, self.device)

    @property
    def stages(self) -> list[str]:
        return ([] if self.correct else self.settings.stages) + ["guidance"] * self.guided

    @property
    def paths(self) -> list[Path]:
        return [value for value in vars(self).values() if isinstance(value, Path)]

    def digest(self) -> str:
        """Changes when an option does, or the place, size or time of an input file."""
        asked = {name: value for name, value in vars(self).items() if value and name != "device"}
        facts = {name: _stamps(value) if isinstance(value, Path) else value for name, value in asked.items()}
        return hashlib.sha256(repr(sorted(facts.items())).encode()).hexdigest()


def _stamps(path: Path) -> list[object]:
    """Of the files in all subfolders, as DICOM is looked for there, but not in hidden ones or those of results."""
    files = [path]
    for folder, subfolders, names in os.walk(path):
        subfolders[:] = [name for name in subfolders if name[0] != "." and not Path(folder, name, RECORD).exists()]
        files += [Path(folder, name) for name in names if name[0] != "."]
    stamps = ((file.name, file.stat().st_size, int(file.stat().st_mtime)) for file in files if file.is_file())
    return [str(path.resolve()), *sorted(stamps)]
