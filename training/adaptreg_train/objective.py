"""A batch of crops through all of a network's passes, as in use, with the losses of each."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from adaptreg.geometry.grid import Grid
from adaptreg.geometry.sampling import as_float_tensor, grid_points, resample, sample, through_matrix
from adaptreg.networks.base import Prediction, RegistrationNetwork
from adaptreg.networks.fields import integrate, warp
from adaptreg.networks.views import BODY, FIXED, SEEN, Field, source_spacing, view
from adaptreg_train import losses
from adaptreg_train.config import LossConfig
from adaptreg_train.crops import Crop

_UNSEEN_WEIGHT = 0.25
_AIR_WEIGHT = 0.02
_VARIANCE_WEIGHT = 0.05


class Objective(nn.Module):
    """One module for all passes, so that DistributedDataParallel sees one forward call a step."""

    def __init__(self, network: RegistrationNetwork, config: LossConfig, precision: torch.dtype | None = None) -> None:
        super().__init__()
        self.network, self.config, self.precision = network, config, precision

    def forward(self, crops: Sequence[Crop]) -> tuple[Tensor, dict[str, Tensor], list[Field]]:
        """The loss; its terms, unweighted; and each crop's field after the last pass."""
        config = self.config
        fields, terms = [crop.start for crop in crops], defaultdict(list)
        for passes in zip(*(crop.passes for crop in crops), strict=True):
            items = list(zip(crops, fields, passes, strict=True))
            views = torch.stack([view(c.source.pair, c.source.linear, f, *at) for c, f, at in items])
            with torch.autocast("cuda" if views.is_cuda else "cpu", self.precision, enabled=bool(self.precision)):
                prediction = self.network(views)
            for name, value in self._of_field(prediction).items():
                terms[name].append(value)
            velocity = prediction.mean
            if config.kl and self.training and prediction.log_variance is not None:
                velocity = velocity + torch.randn_like(velocity) * (prediction.log_variance / 2).exp()
            steps = integrate(velocity, prediction.squarings)
            for n, (crop, before, (grid, pass_mm)) in enumerate(items):
                after = before.after(Field.from_voxels(steps[n], self.network.output_grid(grid)))
                found: dict[str, Tensor] = {}
                if config.known_motion:
                    log_variance = None if prediction.log_variance is None else prediction.log_variance[n, None]
                    found |= _against_truth(crop, after, views[n], grid, log_variance)
                if config.similarity:
                    found["similarity"] = self._similarity(crop, after, views[n], grid, pass_mm)
                if config.surface:
                    inverse_step = integrate(-velocity[n, None], prediction.squarings)
                    found["surface"] = _surface(crop, before, after, inverse_step, views[n], grid)
                for name, value in found.items():
                    terms[name].append(value)
                fields[n] = Field(after.vectors_mm.detach(), after.grid)
        means = {name: torch.stack(values).mean() for name, values in terms.items()}
        weights = vars(config) | {"variance": _VARIANCE_WEIGHT * config.known_motion}
        return torch.stack([weights[name] * value for name, value in means.items()]).sum(), means, fields

    def _of_field(self, prediction: Prediction) -> dict[str, Tensor]:
        terms = {"diffusion": losses.diffusion_loss(prediction.mean)} if self.config.diffusion else {}
        if self.config.kl and prediction.log_variance is not None:
            terms["kl"] = losses.kl_loss(prediction.mean, prediction.log_variance, self.config.prior_precision)
        return terms

    def _similarity(self, crop: Crop, field: Field, views: Tensor, grid: Grid, pass_mm: tuple[float, ...]) -> Tensor:
        moving_mm = through_matrix(crop.source.linear, field.moved(grid))
        warped = crop.source.pair.moving.sample(moving_mm, source_spacing(pass_mm))
        measure = losses.SIMILARITY_LOSSES[self.config.measure]
        return measure(views[None, FIXED], warped[None], views[None, SEEN] * views[None, BODY])


def _against_truth(
    crop: Crop, field: Field, views: Tensor, grid: Grid, log_variance: Tensor | None
) -> dict[str, Tensor]:
    """The error in cells. What a scan did not see, and the air, count a little, so that the field stays tame there."""
    assert crop.source.truth is not None
    cells, device = field.grid, views.device
    error_mm = field.vectors_mm - crop.source.truth.on(cells)
    error = torch.tensordot(as_float_tensor(cells.mm_to_index[:3, :3], device), error_mm, 1)[None]
    seen, body = resample(views[[SEEN, BODY]], grid, cells)
    weight = (body * (_UNSEEN_WEIGHT + seen) + _AIR_WEIGHT) * crop.source.pair.fixed.sees(grid_points(cells, device))
    terms = {"known_motion": losses.weighted_mean((error.square().sum(1) + 1e-4).sqrt(), weight[None])}
    if log_variance is not None:
        terms["variance"] = losses.variance_loss(error.detach(), log_variance, weight[None])
    return terms


def _surface(crop: Crop, before: Field, after: Field, inverse_step: Tensor, views: Tensor, grid: Grid) -> Tensor:
    """Both ways: the fixed surface through the field, and the moving surface through the velocity's inverse."""
    if crop.source.surfaces is None:
        return inverse_step.new_zeros(())
    (fixed, moving), cells = crop.source.surfaces, after.grid
    fixed_mm, seen = resample(fixed.distance_mm, fixed.grid, cells)[None], resample(views[None, SEEN], grid, cells)
    still_mm, moved_mm = (
        sample(moving.distance_mm, moving.grid, through_matrix(crop.source.linear, field.moved(cells)))[None]
        for field in (before, after)
    )
    band_mm = float(cells.spacing_mm.max())
    backward = losses.surface_loss(still_mm, warp(fixed_mm[None], inverse_step)[0], seen, band_mm)
    return (losses.surface_loss(fixed_mm, moved_mm, seen, band_mm) + backward) / 2
