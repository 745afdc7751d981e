"""The largest image that is read. It is checked from the header, before any voxel is."""

from __future__ import annotations

import math
from collections.abc import Sequence
from pathlib import Path

from adaptreg.errors import InputError

MAX_VOXELS = 2**32


def check_size(path: Path, size: Sequence[int]) -> None:
    if math.prod(size) > MAX_VOXELS:
        raise InputError(f"{path}: {' x '.join(map(str, size))} voxels is more than the limit of {MAX_VOXELS:,}")
