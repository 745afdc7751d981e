"""The diffeomorphic Swin transformer, for the liver: one velocity field over the whole body carries the breathing."""

from __future__ import annotations

from functools import partial

from adaptreg.methods.registration import Stage
from adaptreg.networks.swin_stage import run_swin
from adaptreg.networks.weights import LoadedNetwork
from adaptreg.stages.linear import fit_linear
from adaptreg.stages.refinement import SLIDING, refine
from adaptreg.stages.wall import fit_wall


def stages(network: LoadedNetwork | None) -> dict[str, Stage]:
    return {
        "linear": lambda pair, estimate: fit_wall(pair, fit_linear(pair, estimate)),
        **({"network": partial(run_swin, loaded=network)} if network else {}),
        "refinement": partial(refine, rounds=SLIDING),
    }
