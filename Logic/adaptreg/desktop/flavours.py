"""All that differs between the two modules."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Flavour:
    module: str
    method: str
    title: str
    purpose: str
    moving_label: str
    fixed_label: str
    usual_moving: str
    """The modality to take as the moving image when no contours tell."""
    site: str
    """Of the synthetic patient."""


PATCH_REG_NET = Flavour(
    module="PatchRegNet",
    method="patchregnet",
    title="Patch-RegNet (head and neck)",
    purpose="Carries the contours of a head-and-neck planning CT or MR onto today's scan.",
    moving_label="Planning scan",
    fixed_label="Today's scan",
    usual_moving="CT",
    site="neck",
)
DIFFEO_SWIN_REG = Flavour(
    module="DiffeoSwinReg",
    method="diffeoswin",
    title="Diffeomorphic Swin (liver)",
    purpose="Carries contours between a liver MR and a planning CT, in either direction.",
    moving_label="Source scan",
    fixed_label="Target scan",
    usual_moving="MR",
    site="abdomen",
)


def resource(name: str) -> str:
    """An install has Resources/ beside the package; a checkout has it one folder up."""
    beside = Path(__file__).parents[2]
    return str((beside if (beside / "Resources").is_dir() else beside.parent) / "Resources" / name)
