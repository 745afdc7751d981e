"""What a user chooses about a registration. Light to import, so the command and the panel share it."""

from __future__ import annotations

from dataclasses import dataclass

METHODS = ("patchregnet", "diffeoswin")
DEVICES = ("auto", "cpu", "cuda", "mps")
STAGES = {
    "patchregnet": ("linear", "patches", "network", "refinement"),
    "diffeoswin": ("linear", "network", "refinement"),
}


@dataclass(frozen=True)
class Settings:
    method: str = "patchregnet"
    stop_after: str | None = None
    skip: tuple[str, ...] = ()
    """Stages to leave out, for ablations."""
    weights: str | None = None
    """A safetensors file; None means the shipped weights."""
    device: str = "auto"
