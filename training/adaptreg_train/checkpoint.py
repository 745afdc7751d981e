"""All that a run needs to go on after a kill, in one file that is replaced whole and holds no code."""

from __future__ import annotations

import json
import os
from collections import defaultdict
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
from torch import Tensor, nn, optim

from adaptreg.errors import InputError

FORMAT_VERSION = 1
_HEADER_KEY = "adaptreg_checkpoint"


def save_checkpoint(path: Path, network: nn.Module, optimiser: optim.Optimizer, step: int, run: dict[str, Any]) -> None:
    tensors = {f"network/{name}": values for name, values in network.state_dict().items()}
    for number, state in optimiser.state_dict()["state"].items():
        tensors |= {f"{number}/{name}": values for name, values in state.items()}
    header = json.dumps({"format_version": FORMAT_VERSION, "step": step, "run": run})
    partial = path.with_name(path.name + ".partial")
    with partial.open("wb") as stream:
        stream.write(
            safetensors.torch.save({k: v.cpu().contiguous() for k, v in tensors.items()}, {_HEADER_KEY: header})
        )
        os.fsync(stream.fileno())
    partial.replace(path)


def restore_checkpoint(path: Path, network: nn.Module, optimiser: optim.Optimizer, run: dict[str, Any]) -> int:
    """The number of steps done. `run` describes all that decides the result, and must be what it was."""
    try:
        with safetensors.safe_open(path, "pt") as opened:
            header = json.loads(opened.metadata()[_HEADER_KEY])
    except (safetensors.SafetensorError, KeyError, TypeError) as error:
        raise InputError(f"{path}: not a checkpoint of adaptreg-train") from error
    if header["format_version"] > FORMAT_VERSION:
        raise InputError(f"{path}: this checkpoint needs a newer release of adaptreg")
    now = json.loads(json.dumps(run))
    if changed := [key for key, value in header["run"].items() if now.get(key) != value]:
        raise InputError(f"{path}: this run began with another {', '.join(changed)}; restore that, or use a new --out")
    groups: dict[str, dict[str, Tensor]] = defaultdict(dict)
    for key, values in safetensors.torch.load_file(path).items():
        group, _, name = key.partition("/")
        groups[group][name] = values
    network.load_state_dict(groups.pop("network"))
    optimiser.load_state_dict(optimiser.state_dict() | {"state": {int(n): state for n, state in groups.items()}})
    return int(header["step"])
