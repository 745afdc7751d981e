"""What the worker needs besides what Slicer bundles."""

from __future__ import annotations

import contextlib
import importlib
import importlib.metadata
import importlib.util
import os
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path

import slicer

from adaptreg.desktop.launch import PRIVATE_PACKAGES
from adaptreg.errors import InputError

TORCH_VERSIONS = ">=2.2,<3"
SAFETENSORS = "safetensors>=0.4"
NUMPY_FOR_OLD_TORCH = "numpy==1.26.4"

_QUESTION = (
    "Before its first run, this extension needs: {}.\n\n"
    "Download and install now? This happens once. PyTorch is 0.2 to 3 GB, so it can take several minutes. "
    "Nothing that Slicer already has is changed, and no patient data is sent anywhere."
)


def missing() -> list[str]:
    """Found without importing them: torch stays out of Slicer's own process."""
    absent = [name for name in ("torch", "safetensors") if importlib.util.find_spec(name) is None]
    return absent + (["numpy 1.26, for the worker alone"] if "torch" not in absent and _needs_old_numpy() else [])


def ensure() -> bool:
    """Asks once, and installs. False if the user declines."""
    needed = missing()
    if not needed:
        return True
    if "torch" in needed and importlib.util.find_spec("PyTorchUtils") is None:
        raise InputError("Install the PyTorch extension from the Extensions Manager, and restart Slicer.")
    if not slicer.util.confirmOkCancelDisplay(_QUESTION.format(", ".join(needed))):
        return False
    try:
        _install(needed)
    except Exception as error:  # pip, light-the-torch and torch's own import each fail in their own way.
        raise InputError(
            "The installation failed; the application log has the details. "
            "For a computer with no network, see “Install” in this extension's documentation."
        ) from error
    return True


def _install(needed: list[str]) -> None:
    with _installed_versions_held():
        if "safetensors" in needed:
            slicer.util.pip_install([SAFETENSORS])
        if "torch" in needed:
            logic = importlib.import_module("PyTorchUtils").PyTorchUtilsLogic()
            logic.installTorch(askConfirmation=False, torchVersionRequirement=TORCH_VERSIONS)
    importlib.invalidate_caches()
    if _needs_old_numpy():
        slicer.util.pip_install(["--no-deps", "--target", str(PRIVATE_PACKAGES), NUMPY_FOR_OLD_TORCH])


def _needs_old_numpy() -> bool:
    """Intel builds for macOS stop at torch 2.2, which cannot exchange arrays with Slicer's numpy 2."""
    return importlib.metadata.version("torch").startswith("2.2.") and not (PRIVATE_PACKAGES / "numpy").is_dir()


@contextlib.contextmanager
def _installed_versions_held() -> Iterator[None]:
    """pip may add packages, but may not replace any: Slicer's SimpleITK, for one, is patched."""
    # Where a package is on the path twice, the first is the one in use.
    installed = reversed(list(importlib.metadata.distributions()))
    versions = {re.sub("[-_.]+", "-", found.name.lower()): found.version for found in installed if found.name}
    earlier = os.environ.get("PIP_CONSTRAINT", "")
    with tempfile.TemporaryDirectory() as folder:
        pins = Path(folder) / "constraints.txt"
        pins.write_text("".join(f"{name}=={version}\n" for name, version in versions.items()), encoding="utf-8")
        os.environ["PIP_CONSTRAINT"] = f"{earlier} {pins.as_uri()}".strip()  # A URI, because pip splits at spaces.
        try:
            yield
        finally:
            os.environ["PIP_CONSTRAINT"] = earlier
