"""Weights files: safetensors, with the network's settings and its provenance as JSON in the header."""

from __future__ import annotations

import hashlib
import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch
from torch.overrides import TorchFunctionMode

from adaptreg.errors import InputError
from adaptreg.geometry.sampling import Device
from adaptreg.networks.base import RegistrationNetwork
from adaptreg.networks.baselines import VoxelMorph
from adaptreg.networks.diffeo_swin import DiffeoSwin
from adaptreg.networks.settings import NetworkSettings
from adaptreg.networks.vit_morph import VitMorph

FORMAT_VERSION = 1
SHIPPED = Path(__file__).parent / "shipped"
_HEADER_KEY = "adaptreg"
_CLASSES = {"vit_morph": VitMorph, "swin": DiffeoSwin, "voxelmorph": VoxelMorph}


@dataclass(frozen=True, eq=False)
class LoadedNetwork:
    network: RegistrationNetwork
    description: dict[str, Any]
    """For the report: name, shipped, sha256, parameters, settings and provenance."""


class _NoRandomValues(TorchFunctionMode):
    """Drawing them on the meta device makes torch import its compiler, which takes most of a second."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if getattr(func, "__name__", "") == "normal_":
            return args[0] if args else kwargs["tensor"]
        return func(*args, **(kwargs or {}))


def build_network(settings: NetworkSettings) -> RegistrationNetwork:
    return _CLASSES[settings.architecture](settings)


def save_weights(path: Path, network: RegistrationNetwork, provenance: dict[str, Any]) -> None:
    header = {"format_version": FORMAT_VERSION, "settings": asdict(network.settings), "provenance": provenance}
    tensors = {name: values.detach().cpu().contiguous() for name, values in network.state_dict().items()}
    partial = path.with_name(path.name + ".partial")
    partial.write_bytes(safetensors.torch.save(tensors, {_HEADER_KEY: json.dumps(header)}))
    partial.replace(path)


def load_weights(path: str | Path | None, method: str, device: Device = "cpu") -> LoadedNetwork:
    """The network in a weights file, ready to run; the shipped one for the method if there is no path."""
    file = SHIPPED / f"{method}.safetensors" if path is None else Path(path)
    header, tensors = _read(file)
    try:
        settings = NetworkSettings(**header["settings"])
        if settings.method != method:
            raise InputError(f"{file}: these weights are for the method {settings.method}, not {method}")
        # On the meta device nothing is allocated for a header that overstates the sizes.
        with torch.device("meta"), _NoRandomValues():
            network = build_network(settings)
        network.load_state_dict(tensors, assign=True)
    except InputError:
        raise
    except (KeyError, TypeError, ValueError, IndexError, RuntimeError) as error:
        raise InputError(f"{file}: the weights do not fit the network that the file describes") from error
    if not all(values.isfinite().all() for values in tensors.values()):
        raise InputError(f"{file}: some weights are not finite numbers, so their training diverged")
    with file.open("rb") as stream:
        digest = hashlib.file_digest(stream, "sha256").hexdigest()
    description = {
        "name": file.name,
        "shipped": path is None,
        "sha256": digest,
        "parameters": sum(values.numel() for values in network.parameters()),
        "settings": header["settings"],
        "provenance": header.get("provenance", {}),
    }
    return LoadedNetwork(network.placed_on(device).eval(), description)


def _read(file: Path) -> tuple[dict[str, Any], dict[str, torch.Tensor]]:
    if not file.is_file():
        raise InputError(f"{file}: there is no such weights file")
    try:
        with safetensors.safe_open(file, "pt") as opened:
            header = json.loads(opened.metadata()[_HEADER_KEY])
            if header["format_version"] > FORMAT_VERSION:
                raise InputError(f"{file}: these weights need a newer release of adaptreg")
        return header, safetensors.torch.load_file(file)
    except (safetensors.SafetensorError, OSError) as error:
        raise InputError(f"{file}: not a readable safetensors file; it may be cut short") from error
    except (KeyError, TypeError, json.JSONDecodeError) as error:
        raise InputError(
            f"{file}: these are not weights that adaptreg-train wrote; a run keeps those in weights.safetensors"
        ) from error
