"""Deformable registration and contour propagation for adaptive radiotherapy."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from adaptreg.errors import InputError

if TYPE_CHECKING:
    from adaptreg.jobs.apply import apply
    from adaptreg.jobs.batch import batch
    from adaptreg.jobs.register import register

__version__ = "0.1.0"
__all__ = ["InputError", "apply", "batch", "register"]


def __getattr__(name: str) -> Any:
    """Jobs are imported on first use, so that `--help` and Slicer's start-up load no heavy package."""
    if name in __all__:
        return getattr(import_module(f"adaptreg.jobs.{name}"), name)
    raise AttributeError(f"module 'adaptreg' has no attribute {name!r}")
