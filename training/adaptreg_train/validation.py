"""How the network's whole stage does on pairs that it is not trained on."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor

from adaptreg.geometry.rigid import best_rigid_fit
from adaptreg.geometry.sampling import as_float_tensor, sample
from adaptreg.geometry.transform import Transform
from adaptreg.networks.base import RegistrationNetwork
from adaptreg.networks.patch_stage import run_vit_morph
from adaptreg.networks.swin_stage import run_swin
from adaptreg.networks.weights import LoadedNetwork
from adaptreg.stages.estimate import Estimate
from adaptreg_train.losses import mind_loss
from adaptreg_train.pairs import TrainingPair

_STAGES = {"patchregnet": run_vit_morph, "diffeoswin": run_swin}
_SPACING_MM = 3.0


@torch.no_grad()
def validate(network: RegistrationNetwork, pairs: Iterable[TrainingPair]) -> tuple[dict[str, float], Tensor | None]:
    """Mean scores before and after the network, and a picture [3, rows, columns] of the first pair."""
    was_training, scores, picture = network.training, defaultdict(list), None
    for source in pairs:
        start = source.estimate if source.truth is None else Estimate(Transform(best_rigid_fit(*_landmarks(source))))
        before = start.fixed_to_moving
        loaded = LoadedNetwork(network.eval(), {})
        after = _STAGES[network.settings.method](source.pair, start, loaded).fixed_to_moving
        level, device = source.pair.fixed.at(_SPACING_MM), source.pair.device
        points = {"before": before.map_grid(level.grid, device), "after": after.map_grid(level.grid, device)}
        warped = {when: source.pair.moving.sample(points[when], _SPACING_MM) for when in points}
        weight = level.body * source.pair.moving.sees(points["before"])
        for when, transform in (("before", before), ("after", after)):
            scores[f"mind_{when}"].append(float(mind_loss(level.values[None], warped[when][None], weight[None])))
            if source.truth is not None:
                fixed_mm, moving_mm = (as_float_tensor(p, device) for p in _landmarks(source))
                errors_mm = (transform.map_points(fixed_mm) - moving_mm).norm(dim=1)
                scores[f"error_mm_{when}"].append(float(errors_mm.mean()))
        if picture is None:
            picture = torch.cat([_overlay(level.values, moving) for moving in warped.values()], 2).cpu()
    network.train(was_training)
    return {name: float(np.mean(values)) for name, values in scores.items()}, picture


def _landmarks(source: TrainingPair) -> tuple[np.ndarray, np.ndarray]:
    """Points of the fixed body that both scans saw, and their true partners."""
    assert source.truth is not None
    fixed_mm = as_float_tensor(source.body_points_mm, source.pair.device)
    moving_mm = fixed_mm + sample(source.truth.vectors_mm, source.truth.grid, fixed_mm).T
    seen = source.pair.moving.sees(moving_mm)
    return fixed_mm[seen].cpu().numpy(), moving_mm[seen].cpu().numpy()


def _overlay(fixed: Tensor, moving: Tensor) -> Tensor:
    """The middle axial slice above the middle coronal one: the fixed image in green, the moving one in magenta."""
    colours = torch.stack([moving, fixed, moving]).clamp_(0, 1)
    return torch.cat([colours[:, fixed.shape[0] // 2], colours[:, :, fixed.shape[1] // 2].flip(1)], 1)
