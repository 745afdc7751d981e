"""What every job returns."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path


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
    if isinstance(error, MemoryError) or re.search("out of memory|allocate memory|not enough memory", str(error)):
        return "out of memory; close other programs, or crop the images"
    if isinstance(error, OSError):
        return f"a file could not be read or written: {error.strerror or error}; check the disk's free space and rights"
    return None
