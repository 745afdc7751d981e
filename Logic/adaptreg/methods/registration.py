"""What a method returns."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from adaptreg.geometry.transform import Transform
from adaptreg.settings import Settings
from adaptreg.stages.estimate import Estimate
from adaptreg.stages.scan import Pair

Stage = Callable[[Pair, Estimate], Estimate]
"""From the pair and the transform so far to a better transform."""
OnStage = Callable[[str], None]
"""Called with a stage's name as it begins."""


@dataclass(frozen=True, eq=False)
class StageRun:
    name: str
    seconds: float
    fixed_to_moving: Transform


@dataclass(frozen=True, eq=False)
class Registration:
    pair: Pair
    estimate: Estimate
    stages: tuple[StageRun, ...]
    settings: Settings
    unrepaired: Transform
    """What the last stage left, before any fold in it was smoothed away."""
    weights: dict[str, Any] = field(default_factory=dict)
    """The name, settings and provenance of the weights that ran; empty if no network did."""

    @property
    def fixed_to_moving(self) -> Transform:
        return self.estimate.fixed_to_moving.to("cpu")
