"""A training run's one file: TOML, with a table for each of the dataclasses here."""

from __future__ import annotations

import tomllib
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any, get_origin, get_type_hints

import torch

from adaptreg.errors import InputError
from adaptreg.files.text import read_text
from adaptreg.networks.settings import PRESETS, NetworkSettings
from adaptreg.networks.weights import build_network

FORMAT_VERSION = 1
BUILT_IN = Path(__file__).parent / "configs"
_TABLES = ("network", "data", "loss", "fit")
SIMILARITIES = ("mind", "ncc", "mse")
MODALITIES = {"any": (0, 1, 2), "mr_mr": (0,), "ct_mr": (1,), "ct_ct": (2,)}
"""How many of a pair's scans may be CTs."""
SOURCES = ("neck_phantom", "abdomen_phantom", "neck_ct", "head_labels", "sarcoma")


@dataclass(frozen=True)
class DataConfig:
    generated: dict[str, float] = field(default_factory=dict)
    """How often each source of anatomy is drawn. Empty means that the run trains on prepared pairs."""
    pool: int = 24
    """The pairs that are held in memory."""
    steps_per_pair: int = 10
    """A new pair replaces the oldest after this many steps."""
    render_mm: float = 3.0
    passes_per_step: int = 0
    """A step takes this many of the network's passes, drawn at random; 0 takes them all."""
    fold: int = -1
    """The fold of prepared pairs that is held out; -1 takes the train and validation splits."""
    modalities: str = "any"
    """Which of the prepared pairs are used: `any`, `ct_mr` (either way round), `mr_mr` or `ct_ct`."""
    flip_axes: tuple[int, ...] = ()
    rotation_deg: float = 0.0
    """The largest turn about the long axis."""
    spline_mm: float = 0.0
    """The size of a random smooth deformation of the moving image."""


@dataclass(frozen=True)
class LossConfig:
    """The weight of each term."""

    known_motion: float = 0.0
    similarity: float = 0.0
    measure: str = "mind"
    diffusion: float = 0.0
    kl: float = 0.0
    prior_precision: float = 10.0
    surface: float = 0.0
    surface_structure: str = "liver"


@dataclass(frozen=True)
class FitConfig:
    steps: int = 0
    epochs: int = 0
    """Used where `steps` is 0. An epoch shows each training pair about once, in all of its patches."""
    batch: int = 1
    """For each process."""
    optimiser: str = "adam"
    """`adam` or `muon`."""
    learning_rate: float = 1e-4
    decay: bool = False
    """A short warm-up and then a fall to zero, in place of a constant rate."""
    clip_norm: float = 0.0
    mixed_precision: str = "gpu"
    """`gpu`, `always` (bfloat16 on a CPU too) or `never`."""
    seed: int = 0
    start_from: str = ""
    """`shipped`, or a weights file to fine-tune."""
    checkpoint_every: int = 200
    validate_every: int = 1000
    validation_pairs: int = 8


@dataclass(frozen=True)
class Config:
    name: str
    network: NetworkSettings
    data: DataConfig
    loss: LossConfig
    fit: FitConfig


def read_config(name_or_path: str | Path, overrides: Sequence[str] = ()) -> Config:
    """A built-in config or a file, with overrides such as `fit.steps=100`."""
    path = _find(name_or_path, Path())
    tables = _tables(path, ())
    for override in overrides:
        tables = _merged(tables, _override(override))
    try:
        network = tables.pop("network", {})
        if (preset := network.pop("preset", None)) not in PRESETS:
            raise ValueError(f"network.preset must be one of {', '.join(PRESETS)}")
        config = Config(
            path.stem,
            _built(NetworkSettings, "network", asdict(PRESETS[preset]) | network),
            _built(DataConfig, "data", tables.pop("data", {})),
            _built(LossConfig, "loss", tables.pop("loss", {})),
            _built(FitConfig, "fit", tables.pop("fit", {})),
        )
        _check(config)
        with torch.device("meta"):
            build_network(config.network)
    except (TypeError, ValueError, IndexError, RuntimeError) as error:
        raise InputError(f"{path}: {error}") from error
    return config


def _find(name_or_path: str | Path, beside: Path) -> Path:
    for path in (beside / name_or_path, BUILT_IN / f"{name_or_path}.toml"):
        if path.is_file():
            return path
    names = ", ".join(sorted(path.stem for path in BUILT_IN.glob("*.toml")))
    raise InputError(f"{name_or_path}: no such file, and not a built-in config ({names})")


def _tables(path: Path, children: tuple[Path, ...]) -> dict[str, Any]:
    if path.resolve() in children:
        raise InputError(f"{path}: this config extends itself")
    try:
        tables = tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: not valid TOML: {error}") from error
    if tables.pop("format_version", FORMAT_VERSION) != FORMAT_VERSION:
        raise InputError(f"{path}: this release reads configs of format_version {FORMAT_VERSION}")
    for name, table in tables.items():
        if name != "extends" and (name not in _TABLES or not isinstance(table, dict)):
            raise InputError(f"{path}: {name} is not a table of a config: {', '.join(_TABLES)}")
    if (start := tables.get("fit", {}).get("start_from")) and start != "shipped":
        tables["fit"]["start_from"] = str(path.parent / str(start))
    if (parent := tables.pop("extends", None)) is None:
        return tables
    return _merged(_tables(_find(str(parent), path.parent), (*children, path.resolve())), tables)


def _merged(base: dict[str, Any], new: dict[str, Any]) -> dict[str, Any]:
    both = [name for name in new if isinstance(new[name], dict) and isinstance(base.get(name), dict)]
    merged = base | new | {name: base[name] | new[name] for name in both}
    if "fit" in both and "epochs" in new["fit"] and "steps" not in new["fit"]:
        merged["fit"]["steps"] = 0  # Inherited steps would silently overrule the epochs.
    return merged


def _override(text: str) -> dict[str, Any]:
    key, _, value = text.partition("=")
    table, _, name = key.strip().partition(".")
    if not (table in _TABLES and name and value):
        raise InputError(f"--set {text}: expected table.key=value, as in fit.steps=100")
    try:
        return {table: {name: tomllib.loads(f"value = {value}")["value"]}}
    except tomllib.TOMLDecodeError:
        return {table: {name: value}}


def _built(kind: Any, table: str, values: dict[str, Any]) -> Any:
    hints = get_type_hints(kind)
    for key, value in values.items():
        if key not in hints:
            raise ValueError(f"{table}.{key} is not a setting; there are {', '.join(f.name for f in fields(kind))}")
        wanted = get_origin(hints[key]) or hints[key]
        allowed: dict[type, tuple[type, ...]] = {float: (int, float), tuple: (list, tuple)}
        if type(value) not in allowed.get(wanted, (wanted,)):
            raise ValueError(f"{table}.{key} must be of type {allowed.get(wanted, (wanted,))[0].__name__}: {value!r}")
        if wanted in (int, float) and key != "fold" and not 0 <= value < float("inf"):
            raise ValueError(f"{table}.{key} must be zero or more, and finite")
    return kind(**values)


def _check(config: Config) -> None:
    network, data, loss, fit = config.network, config.data, config.loss, config.fit
    counts = (fit.batch, fit.checkpoint_every, fit.validate_every, data.pool, data.steps_per_pair, data.render_mm)
    rules = {
        "set fit.steps, or fit.epochs for prepared pairs": fit.steps or (fit.epochs and not data.generated),
        "batch, checkpoint_every, validate_every, pool, steps_per_pair and render_mm cannot be 0": all(counts),
        "fit.optimiser is adam or muon": fit.optimiser in ("adam", "muon"),
        "fit.mixed_precision is gpu, always or never": fit.mixed_precision in ("gpu", "always", "never"),
        f"loss.measure is one of {', '.join(SIMILARITIES)}": loss.measure in SIMILARITIES,
        f"data.generated takes positive shares of {', '.join(SOURCES)}": all(
            name in SOURCES and share > 0 for name, share in data.generated.items()
        ),
        f"data.modalities is one of {', '.join(MODALITIES)}": data.modalities in MODALITIES,
        "data.flip_axes takes the axes 0, 1 and 2": set(data.flip_axes) <= {0, 1, 2},
        "loss.known_motion or loss.similarity must be above 0": loss.known_motion or loss.similarity,
        "loss.known_motion needs data.generated: real pairs have no known motion": data.generated
        or not loss.known_motion,
        "loss.kl needs the swin architecture": network.architecture == "swin" or not loss.kl,
        "loss.surface needs the swin architecture and prepared pairs": not loss.surface
        or (network.architecture == "swin" and not data.generated),
        "network.input_size must be even": not any(n % 2 for n in network.input_size),
    }
    for message, holds in rules.items():
        if not holds:
            raise ValueError(message)
