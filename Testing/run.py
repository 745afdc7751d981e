"""Set up .venv in the checkout if needed, then run the demo or the tests in it.

python3 Testing/run.py demo [options of adaptreg demo]
python3 Testing/run.py test [options of pytest]
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
TESTED_TORCH = "torch==2.13.0"
PYTEST = ["pytest", "--numprocesses=2", "--dist=loadfile"]
TASKS = {"demo": (".", ["adaptreg", "demo"]), "test": (".[test,lint]", PYTEST)}


def install(task, requirement):
    stamp, project = ENVIRONMENT / f"installed-for-{task}", (ROOT / "pyproject.toml").read_bytes()
    if stamp.exists() and stamp.read_bytes() == project:
        return
    print(f"Installing into {ENVIRONMENT} ...", flush=True)
    venv.create(ENVIRONMENT, with_pip=True)
    for wanted in ([TESTED_TORCH], ["--editable", requirement]):
        command = [PYTHON, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", *wanted]
        subprocess.run(command, cwd=ROOT, check=True)
    stamp.write_bytes(project)


if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1] not in TASKS:
        sys.exit(__doc__)
    requirement, module = TASKS[sys.argv[1]]
    install(sys.argv[1], requirement)
    if sys.argv[1] == "test":
        os.environ.setdefault("OMP_NUM_THREADS", str(max(1, (os.cpu_count() or 1) // 2)))
    sys.exit(subprocess.call([PYTHON, "-m", *module, *sys.argv[2:]], cwd=ROOT if sys.argv[1] == "test" else None))
