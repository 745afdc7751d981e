"""The training loop. Each step's random numbers follow from the seed and its number, so a run resumes exactly."""

from __future__ import annotations

import math
import time
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from adaptreg.errors import InputError
from adaptreg.networks.base import RegistrationNetwork
from adaptreg.networks.weights import build_network, load_weights, save_weights
from adaptreg_train.checkpoint import restore_checkpoint, save_checkpoint
from adaptreg_train.config import Config, FitConfig
from adaptreg_train.crops import random_crop
from adaptreg_train.dataset import open_dataset
from adaptreg_train.monitor import Monitor
from adaptreg_train.objective import Objective
from adaptreg_train.optimiser import make_optimiser
from adaptreg_train.pairs import Pool
from adaptreg_train.processes import Process, joined
from adaptreg_train.provenance import describe_run
from adaptreg_train.validation import validate

WEIGHTS, CHECKPOINT = "weights.safetensors", "checkpoint.safetensors"
_WARM_UP_STEPS = 50
_FREE_TO_CHANGE = (
    "fit.steps",
    "fit.epochs",
    "fit.checkpoint_every",
    "fit.validate_every",
    "fit.validation_pairs",
    "fit.start_from",
)


def fit(config: Config, data: Path | None, out: Path, device: str = "auto", stop_at: int | None = None) -> None:
    """Train into `out`, going on from its checkpoint if it has one. `stop_at` pauses after that step."""
    with joined(device) as process:
        _fit(config, data, out, process, stop_at)


def _fit(config: Config, data: Path | None, out: Path, process: Process, stop_at: int | None) -> None:
    plan, dataset = config.fit, open_dataset(config, data, process.rank, process.device)
    steps = plan.steps or math.ceil(plan.epochs * dataset.crops_per_epoch / (plan.batch * process.count))
    network, parent = _starting_network(config, process.device)
    optimiser = make_optimiser(plan.optimiser, network, plan.learning_rate)
    provenance = describe_run(config, dataset.description, process.count, parent)
    run = _deciding_settings(config) | {"set of pairs": dataset.description, "number of processes": process.count}
    run["fit.start_from"] = parent and parent["sha256"]
    done = restore_checkpoint(out / CHECKPOINT, network, optimiser, run) if (out / CHECKPOINT).exists() else 0
    if not done and (out / WEIGHTS).exists():
        raise InputError(f"{out}: this folder holds weights and no checkpoint to go on from; use a new --out")
    objective: nn.Module = Objective(network, config.loss, _precision(plan, process.device))
    if process.count > 1:
        idle_head = network.variance_head is not None and not (config.loss.kl or config.loss.known_motion)
        objective = nn.parallel.DistributedDataParallel(objective, find_unused_parameters=idle_head)
    pool = Pool(dataset.training_pair, config.data.pool, config.data.steps_per_pair)
    reached = process.count * (steps // config.data.steps_per_pair + config.data.pool)
    if process.rank == 0 and reached < (pairs := dataset.description.get("pairs", 0)):
        print(f"This run reaches at most {reached} of the {pairs} pairs; raise fit.steps or lower data.steps_per_pair.")
    last = min(steps, stop_at or steps)
    with Monitor(out if process.rank == 0 else None, done, steps) as monitor:
        for step in range(done + 1, last + 1):
            began, rng = time.perf_counter(), np.random.default_rng([plan.seed, process.rank, step])
            crops = [random_crop(rng, pool.draw(step, rng), config) for _ in range(plan.batch)]
            making_s = time.perf_counter() - began
            torch.manual_seed(int(rng.integers(2**62)))
            loss, terms, _ = objective(crops)
            _descend(loss, network, optimiser, plan, learning_rate(plan, step, steps))
            monitor.record(step, {"total": loss, **terms}, making_s, time.perf_counter() - began)
            if process.rank == 0 and (step % plan.validate_every == 0 or step == steps):
                monitor.validated(step, *validate(network, dataset.validation_pairs()))
            if process.rank == 0 and (step % plan.checkpoint_every == 0 or step == last):
                save_checkpoint(out / CHECKPOINT, network, optimiser, step, run)
                save_weights(out / WEIGHTS, network, provenance | {"steps": step})
    # A kill between the last checkpoint and its weights leaves only this to do.
    if process.rank == 0 and done >= last:
        save_weights(out / WEIGHTS, network, provenance | {"steps": done})


def learning_rate(plan: FitConfig, step: int, steps: int) -> float:
    if not plan.decay:
        return plan.learning_rate
    return plan.learning_rate * min(step / _WARM_UP_STEPS, 1, (steps + 1 - step) / (0.6 * steps))


def _descend(loss: Tensor, network: nn.Module, optimiser: torch.optim.Optimizer, plan: FitConfig, rate: float) -> None:
    optimiser.zero_grad()
    loss.backward()
    norm = nn.utils.clip_grad_norm_(network.parameters(), plan.clip_norm or math.inf, foreach=True)
    if not norm.isfinite():
        raise InputError("training diverged; the last checkpoint is kept. Lower fit.learning_rate or set fit.clip_norm")
    optimiser.param_groups[0]["lr"] = rate
    optimiser.step()


def _starting_network(config: Config, device: torch.device) -> tuple[RegistrationNetwork, dict[str, Any] | None]:
    torch.manual_seed(config.fit.seed)
    network, source = build_network(config.network).placed_on(device), config.fit.start_from
    if not source:
        return network, None
    loaded = load_weights(None if source == "shipped" else source, config.network.method, device)
    try:
        network.load_state_dict(loaded.network.state_dict())
    except RuntimeError as error:
        raise InputError(f"fit.start_from: the {source} weights are of another network than this config's") from error
    return network, loaded.description


def _precision(plan: FitConfig, device: torch.device) -> torch.dtype | None:
    """bfloat16 needs no loss scaling. A GPU too old to have it trains in full precision."""
    able = (
        torch.cuda.get_device_capability(device)[0] >= 8 if device.type == "cuda" else plan.mixed_precision == "always"
    )
    return torch.bfloat16 if able and plan.mixed_precision != "never" else None


def _deciding_settings(config: Config) -> dict[str, Any]:
    tables = {name: table for name, table in asdict(config).items() if isinstance(table, dict)}
    flat = {f"{name}.{key}": value for name, table in tables.items() for key, value in table.items()}
    return {key: value for key, value in flat.items() if key not in _FREE_TO_CHANGE}
