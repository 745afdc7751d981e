"""The network stage of the diffeomorphic Swin method."""

from __future__ import annotations

from dataclasses import replace

import torch

from adaptreg.geometry.sampling import as_float_tensor, resample
from adaptreg.geometry.volume import Volume
from adaptreg.networks.passes import Batches, pass_grid, predict_whole, starting_field
from adaptreg.networks.views import Field
from adaptreg.networks.weights import LoadedNetwork
from adaptreg.stages.estimate import Estimate
from adaptreg.stages.scan import Pair

_UNCERTAINTY_SPACING_MM = 4.0


@torch.no_grad()
def run_swin(pair: Pair, estimate: Estimate, loaded: LoadedNetwork) -> Estimate:
    """Each pass integrates the mean velocity, so the result is a composition of diffeomorphisms, and repeatable."""
    network, linear = loaded.network, estimate.fixed_to_moving.linear
    field, batches = starting_field(pair, estimate), Batches(pair.device)
    for spacing_mm in network.settings.passes_mm:
        grid = pass_grid(pair, spacing_mm)
        cells, prediction = network.output_grid(grid), predict_whole(network, pair, linear, field, grid, batches)
        field = field.after(Field.from_voxels(prediction.displacement()[0], cells))
    assert prediction.log_variance is not None
    variance_mm2 = torch.tensordot(
        as_float_tensor(cells.spacing_mm**2, pair.device), prediction.log_variance[0].exp(), 1
    )
    shown = cells.with_spacing(cells.spacing_mm.clip(_UNCERTAINTY_SPACING_MM))
    return replace(
        estimate,
        fixed_to_moving=field.as_transform(linear, pair.controls),
        predicted_sd_mm=Volume(resample(variance_mm2, cells, shown, average=True).sqrt().cpu().numpy(), shown),
        notes=estimate.notes + batches.notes,
    )
