"""Running a method's stages in order."""

from __future__ import annotations

import time
from dataclasses import replace

import numpy as np
import torch

from adaptreg.errors import is_out_of_memory
from adaptreg.geometry.transform import Transform
from adaptreg.geometry.volume import Volume
from adaptreg.methods import diffeoswin, patchregnet
from adaptreg.methods.devices import choose_device
from adaptreg.methods.registration import OnStage, Registration, StageRun
from adaptreg.networks.weights import load_weights
from adaptreg.settings import Settings
from adaptreg.stages.estimate import Estimate, Guidance
from adaptreg.stages.guidance import follow_guidance
from adaptreg.stages.scan import Pair, Scan
from adaptreg.stages.unfolding import unfolded

_METHODS = {"patchregnet": patchregnet.stages, "diffeoswin": diffeoswin.stages}
_OUT_OF_MEMORY_NOTE = "The GPU ran out of memory, so the registration ran on the CPU."


def run(
    fixed: Volume,
    moving: Volume,
    settings: Settings = Settings(),
    *,
    start: np.ndarray | None = None,
    guidance: Guidance | None = None,
    on_stage: OnStage | None = None,
) -> Registration:
    """Register two images. `start` is a fixed-to-moving matrix, kept unless another start clearly matches better."""
    estimate = Estimate(Transform(np.eye(4) if start is None else start))
    return _run(fixed, moving, estimate, settings.stages, settings, guidance, on_stage)


def correct(
    fixed: Volume,
    moving: Volume,
    previous: Transform,
    guidance: Guidance,
    settings: Settings = Settings(),
    on_stage: OnStage | None = None,
) -> Registration:
    """Bend an earlier result to follow a user's corrections. Far from them it stays as it was."""
    return _run(fixed, moving, Estimate(previous), [], settings, guidance, on_stage)


def _run(
    fixed: Volume,
    moving: Volume,
    start: Estimate,
    names: list[str],
    settings: Settings,
    guidance: Guidance | None,
    on_stage: OnStage | None,
) -> Registration:
    @torch.no_grad()
    def attempt(device: torch.device, estimate: Estimate) -> Registration:
        began, runs, unrepaired = time.perf_counter(), [], estimate.fixed_to_moving
        network = load_weights(settings.weights, settings.method, device) if "network" in names else None
        method = _METHODS[settings.method](network)
        stages = {name: method[name] for name in names}
        if guidance is not None:
            stages["guidance"] = lambda pair, estimate: follow_guidance(pair, estimate, guidance)
        pair = Pair(Scan(fixed, device), Scan(moving, device))
        for number, (name, stage) in enumerate(stages.items(), 1):
            if on_stage:
                on_stage(name)
            estimate = stage(pair, estimate)
            if number == len(stages):
                unrepaired = estimate.fixed_to_moving
                estimate = replace(estimate, fixed_to_moving=unfolded(unrepaired))
            result = estimate.fixed_to_moving.to("cpu")
            runs.append(StageRun(name, time.perf_counter() - began, result))
            began = time.perf_counter()
        used = replace(settings, device=device.type)
        return Registration(pair, estimate, tuple(runs), used, unrepaired, network.description if network else {})

    device = choose_device(settings.device)
    try:
        return attempt(device, start)
    except RuntimeError as error:
        if device.type == "cpu" or not is_out_of_memory(error):
            raise
    return attempt(torch.device("cpu"), replace(start, notes=(*start.notes, _OUT_OF_MEMORY_NOTE)))
