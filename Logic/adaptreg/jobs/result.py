"""What every job returns."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from adaptreg.errors import is_out_of_memory


@dataclass(frozen=True)
class Result:
    out: Path
    verdict: str | None = None
    """`pass`, `review` or `fail`; None for a job that judges nothing."""
    report: Path | None = None
    messages: tuple[str, ...] = ()
    """What the user should know without opening the report."""


def plain_cause(error: Exception) -> str | None:
    """In one line, for what the machine rather than the program is to blame for."""
    if is_out_of_memory(error):
        return "out of memory; close other programs, or crop the images"
    if isinstance(error, OSError):
        return f"a file could not be read or written: {error.strerror or error}; check the disk's free space and rights"
    return None
