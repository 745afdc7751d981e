"""The pairs that a run trains on, as a function of the step alone, so that it resumes exactly."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from torch import Tensor

from adaptreg.geometry.grid import Grid
from adaptreg.geometry.transform import Transform
from adaptreg.networks.views import Field
from adaptreg.stages.estimate import Estimate
from adaptreg.stages.scan import Pair
from adaptreg.stages.wall import fit_wall


@dataclass(frozen=True, eq=False)
class Surface:
    """A structure's signed distance in millimetres, negative inside."""

    distance_mm: Tensor
    grid: Grid


@dataclass(frozen=True, eq=False)
class TrainingPair:
    pair: Pair
    estimate: Estimate
    """What the stages before the network leave."""
    truth: Field | None = None
    surfaces: tuple[Surface, Surface] | None = None
    """In the fixed and in the moving image."""

    @property
    def linear(self) -> np.ndarray:
        return self.estimate.fixed_to_moving.linear

    @cached_property
    def body_points_mm(self) -> np.ndarray:
        level = self.pair.fixed.at(8.0)
        body = level.body.cpu().numpy()
        return level.grid.to_mm(np.argwhere(body >= body.max() / 2)[:, ::-1])


def linear_start(pair: Pair, cached: np.ndarray, method: str) -> Estimate:
    """What the method's linear stage leaves. The cache holds the part that both methods share."""
    estimate = Estimate(Transform(cached))
    return fit_wall(pair, estimate) if method == "diffeoswin" else estimate


class Pool:
    """A window that slides along an endless, numbered series of pairs. Making a pair is slow, so each is used often."""

    def __init__(self, make: Callable[[int], TrainingPair], size: int, steps_per_pair: int) -> None:
        self._make, self._size, self._steps_per_pair = make, size, steps_per_pair
        self._held: dict[int, TrainingPair] = {}

    def draw(self, step: int, rng: np.random.Generator) -> TrainingPair:
        first = step // self._steps_per_pair
        self._held = {number: pair for number, pair in self._held.items() if number >= first}
        number = first + int(rng.integers(self._size))
        if number not in self._held:
            self._held[number] = self._make(number)
        return self._held[number]
