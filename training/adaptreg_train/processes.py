"""The processes that torchrun starts, or the only one."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta

import torch
from torch import distributed

from adaptreg.errors import InputError

# The others wait while the first process validates.
_PATIENCE = timedelta(hours=2)


@dataclass(frozen=True)
class Process:
    rank: int
    count: int
    device: torch.device


@contextmanager
def joined(device: str) -> Iterator[Process]:
    if device == "cuda" and not torch.cuda.is_available():
        raise InputError("--device cuda: torch finds no GPU on this computer")
    on_gpu = device != "cpu" and torch.cuda.is_available()
    own = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0))) if on_gpu else torch.device("cpu")
    if on_gpu:
        if own.index >= (gpus := torch.cuda.device_count()):
            raise InputError(f"this computer has {gpus} GPUs; start no more processes on it than that")
        torch.cuda.set_device(own)
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield Process(0, 1, own)
        return
    distributed.init_process_group("nccl" if on_gpu else "gloo", timeout=_PATIENCE)
    try:
        yield Process(distributed.get_rank(), distributed.get_world_size(), own)
    finally:
        distributed.destroy_process_group()
