"""Running a method's stages in order."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import torch

from adaptreg.errors import InputError
from adaptreg.geometry.transform import Transform
from adaptreg.geometry.volume import Volume
from adaptreg.methods.registration import OnStage, Registration, StageRun
from adaptreg.settings import STAGES, Settings
from adaptreg.stages.estimate import Estimate, Guidance
from adaptreg.stages.linear import fit_linear
from adaptreg.stages.patches import fit_patches
from adaptreg.stages.refinement import refine
from adaptreg.stages.scan import Pair, Scan

Stage = Callable[[Pair, Estimate], Estimate]


def run(
    fixed: Volume,
    moving: Volume,
    settings: Settings = Settings(),
    *,
    start: np.ndarray | None = None,
    guidance: Guidance | None = None,
    on_stage: OnStage | None = None,
) -> Registration:
    stages: dict[str, Stage] = {
        "linear": partial(fit_linear, search=start is None),
        "patches": fit_patches,
        "refinement": refine,
    }
    names = STAGES[settings.method]
    names = names[: names.index(settings.stop_after) + 1] if settings.stop_after else names
    began, runs = time.perf_counter(), []
    pair = Pair(Scan(fixed), Scan(moving))
    estimate = Estimate(Transform(np.eye(4) if start is None else start))
    for name in names:
        if name in stages and name not in settings.skip:
            if on_stage:
                on_stage(name)
            estimate = stages[name](pair, estimate)
            runs.append(StageRun(name, time.perf_counter() - began, estimate.fixed_to_moving.to("cpu")))
            began = time.perf_counter()
    return Registration(pair, estimate, tuple(runs), settings)
