"""Choosing where the work runs."""

from __future__ import annotations

import torch

from adaptreg.errors import InputError


def choose_device(name: str) -> torch.device:
    """`auto` is CUDA where there is one. Apple's GPU must be asked for: older torch lacks 3-D sampling on it."""
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    if (name == "cuda" and not torch.cuda.is_available()) or (name == "mps" and not torch.backends.mps.is_available()):
        raise InputError(f"the device '{name}' is not available to this installation of torch")
    return torch.device(name)
