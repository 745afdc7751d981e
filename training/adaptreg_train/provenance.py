"""Where a set of weights came from. It names no folder and no patient, since weights get passed on."""

from __future__ import annotations

import subprocess
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch

import adaptreg
from adaptreg_train.config import Config


def describe_run(config: Config, data: dict[str, Any], processes: int, parent: dict[str, Any] | None) -> dict[str, Any]:
    tables = asdict(config)
    tables["fit"]["start_from"] = Path(config.fit.start_from).name
    return {
        "config": tables,
        "seed": config.fit.seed,
        "data": data,
        "processes": processes,
        "started_from": parent and {key: parent[key] for key in ("name", "sha256", "provenance")},
        "commit": _commit(),
        "adaptreg": adaptreg.__version__,
        "torch": str(torch.__version__),
    }


def _commit() -> str | None:
    """None where the code does not run from its git checkout."""

    def git(*arguments: str) -> str:
        command = ["git", "-C", str(Path(__file__).parent), *arguments]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()

    try:
        git("ls-files", "--error-unmatch", Path(__file__).name)
        return git("describe", "--always", "--dirty", "--abbrev=12", "--exclude=*")
    except (OSError, subprocess.CalledProcessError):
        return None
