"""A run's curves and pictures for TensorBoard, and its lines on the terminal."""

from __future__ import annotations

from collections import defaultdict
from pathlib import Path

import numpy as np
from torch import Tensor
from torch.utils.tensorboard import SummaryWriter

_REPORT_EVERY = 50


class Monitor:
    """Silent without a folder, as in all processes but the first."""

    def __init__(self, out: Path | None, done: int, steps: int) -> None:
        # Points that a killed run wrote after its last checkpoint are dropped.
        self._writer = out and SummaryWriter(str(out / "tensorboard"), purge_step=done + 1)
        self._steps = steps
        self._recent: dict[str, list[float]] = defaultdict(list)

    def __enter__(self) -> Monitor:
        return self

    def __exit__(self, *_: object) -> None:
        if self._writer:
            self._writer.close()

    def record(self, step: int, terms: dict[str, Tensor], making_s: float, step_s: float) -> None:
        values = {f"loss/{name}": float(value.detach()) for name, value in terms.items()}
        for name, value in (values | {"seconds/making_pairs": making_s, "seconds/step": step_s}).items():
            self._recent[name].append(value)
        if step % _REPORT_EVERY == 0 or step == self._steps:
            self._write(step, {name: float(np.mean(recent)) for name, recent in self._recent.items()})
            self._recent.clear()

    def validated(self, step: int, scores: dict[str, float], picture: Tensor | None) -> None:
        if self._writer and picture is not None:
            self._write(step, {f"validation/{name}": score for name, score in scores.items()})
            self._writer.add_image("validation/before_and_after", picture, step)

    def _write(self, step: int, values: dict[str, float]) -> None:
        if not self._writer:
            return
        for name, value in values.items():
            self._writer.add_scalar(name, value, step)
        self._writer.flush()
        print(
            f"step {step}/{self._steps}",
            *(f"{name} {value:.4g}" for name, value in values.items()),
            sep="  ",
            flush=True,
        )
