"""Running a network over a whole pair, within the memory that there is."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np
import torch

from adaptreg.errors import is_out_of_memory
from adaptreg.geometry.grid import Grid
from adaptreg.geometry.sampling import as_float_tensor, cut
from adaptreg.networks.base import Prediction, RegistrationNetwork
from adaptreg.networks.views import Field, view
from adaptreg.stages.estimate import Estimate
from adaptreg.stages.scan import Pair

Item = TypeVar("Item")
Result = TypeVar("Result")

_VOXELS_AT_ONCE = {"cpu": 400_000, "cuda": 30_000_000, "mps": 4_000_000}
_LARGEST_MATCHING_TILE = (160, 128, 96)
_TILE_OVERLAP = 0.2


class Batches:
    """Works through items in batches, which are halved whenever memory runs out."""

    def __init__(self, device: torch.device) -> None:
        self._voxels = _VOXELS_AT_ONCE.get(device.type, _VOXELS_AT_ONCE["cpu"])
        self.notes: tuple[str, ...] = ()

    def map(self, work: Callable[[Sequence[Item]], list[Result]], items: Sequence[Item], voxels: int) -> list[Result]:
        results: list[Result] = []
        while len(results) < len(items):
            batch = items[len(results) :][: max(1, self._voxels // voxels)]
            try:
                results += work(batch)
            except RuntimeError as error:
                if len(batch) == 1 or not is_out_of_memory(error):
                    raise
                self._voxels = len(batch) // 2 * voxels
                self.notes = ("Memory ran short, so the network took smaller batches.",)
        return results


def pass_grid(pair: Pair, spacing_mm: tuple[float, ...]) -> Grid:
    """The fixed body and its margin, in an even number of voxels."""
    grid = pair.fixed.grid.with_spacing(spacing_mm)
    return grid.box((0, 0, 0), np.maximum(np.add(grid.size, np.mod(grid.size, 2)), 4))


def starting_field(pair: Pair, estimate: Estimate) -> Field:
    grid = pair.fixed.grid.with_spacing(8.0).padded(4)
    return Field(estimate.fixed_to_moving.displacement_on(grid, pair.device), grid)


def predict_whole(
    network: RegistrationNetwork, pair: Pair, linear: np.ndarray, field: Field, grid: Grid, batches: Batches
) -> Prediction:
    """One prediction for all of a grid, blended from overlapping tiles where it is larger than the network takes."""
    settings, cells = network.settings, network.output_grid(grid)
    stride = grid.size[0] // cells.size[0]
    size = np.minimum(grid.size, _LARGEST_MATCHING_TILE) if settings.matching else np.array(settings.input_size)
    tile, spacing_mm = size // stride, tuple(grid.spacing_mm)
    starts = [np.array(start) for start in itertools.product(*map(_tile_starts, cells.size, tile))]
    i, j, k = (as_float_tensor(np.hanning(n + 2)[1:-1] + 1e-3, pair.device) for n in tile)
    weight = k[:, None, None] * j[:, None] * i
    sums = torch.zeros(7, *cells.shape, device=pair.device)

    def add(batch: Sequence[np.ndarray]) -> list[None]:
        boxes = [grid.box(start * stride, start * stride + size) for start in batch]
        found = network(torch.stack([view(pair, linear, field, box, spacing_mm) for box in boxes]))
        spreads = torch.zeros_like(found.mean) if found.log_variance is None else found.log_variance
        for start, mean, spread in zip(batch, found.mean, spreads, strict=True):
            low, high = start.clip(0), np.minimum(start + tile, cells.size)
            terms = torch.cat([mean, spread, torch.ones_like(mean[:1])]).mul_(weight)
            cut(sums, low, high).add_(cut(terms, low - start, high - start))
        return [None] * len(batch)

    batches.map(add, starts, int(size.prod()))
    mean, log_variance = sums[None, :6].div_(sums[6]).chunk(2, 1)
    return Prediction(mean, None if network.variance_head is None else log_variance, settings.squarings)


def _tile_starts(length: int, tile: int) -> list[int]:
    if length <= tile:
        return [(length - tile) // 2]
    count = int(np.ceil((length - tile) / (tile * (1 - _TILE_OVERLAP)))) + 1
    return np.linspace(0, length - tile, count).round().astype(int).tolist()
