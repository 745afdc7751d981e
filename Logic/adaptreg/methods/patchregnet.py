"""Patch-RegNet, for the head and neck: each part of a neck moves nearly rigidly, but each in its own way."""

from __future__ import annotations

from functools import partial

from adaptreg.methods.registration import Stage
from adaptreg.networks.patch_stage import run_vit_morph
from adaptreg.networks.weights import LoadedNetwork
from adaptreg.stages.linear import fit_linear
from adaptreg.stages.patches import fit_patches
from adaptreg.stages.refinement import refine


def stages(network: LoadedNetwork | None) -> dict[str, Stage]:
    return {
        "linear": fit_linear,
        "patches": fit_patches,
        **({"network": partial(run_vit_morph, loaded=network)} if network else {}),
        "refinement": refine,
    }
