"""One patient, lying still, in two contrasts."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from adaptreg.geometry.grid import Grid
from adaptreg.networks.views import Field
from adaptreg_train.synthetic.scanner import Picture


@dataclass(frozen=True, eq=False)
class Anatomy:
    pictures: Sequence[Picture]
    grid: Grid
    motion: Field | None = None
    """The motion that is particular to this anatomy, such as breathing, if it has any."""
