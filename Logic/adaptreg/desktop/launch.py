"""What the worker process runs: the command, after one adjustment that only Slicer's Python needs."""

import runpy
import sys
import sysconfig
from pathlib import Path

PRIVATE_PACKAGES = Path(sysconfig.get_path("purelib")) / "adaptreg-worker-packages"
"""Packages that the worker needs in another version than Slicer bundles. Slicer itself never sees them."""

if __name__ == "__main__":
    sys.path.insert(0, str(PRIVATE_PACKAGES))
    runpy.run_module("adaptreg", run_name="__main__")
