"""The network stage of Patch-RegNet."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from adaptreg.geometry.grid import Grid
from adaptreg.geometry.sampling import cut, resample
from adaptreg.networks.base import RegistrationNetwork
from adaptreg.networks.passes import Batches, pass_grid, predict_whole, starting_field
from adaptreg.networks.views import Field, view
from adaptreg.networks.weights import LoadedNetwork
from adaptreg.stages.estimate import Estimate, Patch
from adaptreg.stages.fusion import fuse, patch_displacement
from adaptreg.stages.scan import Pair


@torch.no_grad()
def run_vit_morph(pair: Pair, estimate: Estimate, loaded: LoadedNetwork) -> Estimate:
    """The last pass runs on the patches and fuses them. Coarser ones, where a patch is a few voxels, see everything."""
    network, linear = loaded.network, estimate.fixed_to_moving.linear
    passes_mm, on_patches = network.settings.passes_mm, network.settings.on_patches and bool(estimate.patches)
    field, batches = starting_field(pair, estimate), Batches(pair.device)
    for spacing_mm in passes_mm[:-1] if on_patches else passes_mm:
        grid = pass_grid(pair, spacing_mm)
        step = predict_whole(network, pair, linear, field, grid, batches).displacement()[0]
        field = field.after(Field.from_voxels(step, network.output_grid(grid)))
    if not on_patches:
        estimate = replace(estimate, fixed_to_moving=field.as_transform(linear, pair.controls))
    else:
        if network.settings.matching:
            fields = _from_shared_evidence(network, pair, estimate, field, batches)
        else:
            fields = _patch_by_patch(network, pair, estimate, field if len(passes_mm) > 1 else None, batches)
        estimate = fuse(pair, estimate, [(patch.vectors_mm, patch.grid) for patch in fields])
    return replace(estimate, notes=estimate.notes + batches.notes)


def _patch_by_patch(
    network: RegistrationNetwork, pair: Pair, estimate: Estimate, field: Field | None, batches: Batches
) -> list[Field]:
    """As published: each patch is seen through its own linear fit, unless earlier passes have left a field."""
    linear, spacing_mm = estimate.fixed_to_moving.linear, network.settings.passes_mm[-1]

    def start(patch: Patch) -> Field:
        around = patch.box.with_spacing(32.0).padded(2)
        return field or Field(patch_displacement(linear, patch.fixed_to_moving, around, pair.device), around)

    def register(patches: Sequence[Patch]) -> list[Field]:
        grids, starts = [patch.box.with_spacing(spacing_mm) for patch in patches], [start(patch) for patch in patches]
        views = [view(pair, linear, before, grid, spacing_mm) for before, grid in zip(starts, grids, strict=True)]
        found = []
        for before, grid, step in zip(starts, grids, network(torch.stack(views)).displacement(), strict=True):
            # Only the control points' share of the field is delivered, so no more is kept.
            kept = grid.with_spacing(np.maximum(grid.spacing_mm, pair.controls.spacing_mm))
            vectors_mm = resample(Field.from_voxels(step, grid).vectors_mm, grid, kept, average=True)
            found.append(before.after(Field(vectors_mm, kept)))
        return found

    return batches.map(register, estimate.patches, estimate.patches[0].box.with_spacing(spacing_mm).voxel_count)


def _from_shared_evidence(
    network: RegistrationNetwork, pair: Pair, estimate: Estimate, field: Field, batches: Batches
) -> list[Field]:
    """Patches overlap four times over, so the matching is done once, through their blended fit, and cut up."""
    spacing_mm = network.settings.passes_mm[-1]
    grid = pass_grid(pair, spacing_mm)
    cells = network.output_grid(grid)
    evidence = network.front_end(view(pair, estimate.fixed_to_moving.linear, field, grid, spacing_mm)[None])[0]
    size = np.minimum(np.round(estimate.patches[0].box.extent_mm / cells.spacing_mm).astype(int), cells.size)
    centres = cells.to_index([patch.box.centre_mm for patch in estimate.patches])
    lows = np.round(centres - (size - 1) / 2).astype(int).clip(0, cells.size - size)

    def register(batch: Sequence[np.ndarray]) -> list[Field]:
        steps = network.predict(torch.stack([cut(evidence, low, low + size) for low in batch])).displacement()
        boxes: list[Grid] = [cells.box(low, low + size) for low in batch]
        return [field.after(Field.from_voxels(step, box)) for step, box in zip(steps, boxes, strict=True)]

    return batches.map(register, list(lows), 8 * int(size.prod()))
