"""What each stage is worth on the benchmark cases of one patient: the table of stages in docs/results.md.

python Testing/benchmark/stages.py [SHARED_DIR]
"""

import json
import sys
from pathlib import Path
from statistics import geometric_mean

import numpy as np
from tables import markdown

from adaptreg.files.images import read_image
from adaptreg.methods import pipeline
from adaptreg.quality.metrics import landmark_errors_mm
from adaptreg.settings import Settings
from run import METHODS, ROOT

ROWS = {
    "linear": "Linear",
    "patches": "Linear and patches",
    "network": "Up to the network",
    "no network": "Refinement without the network",
    "refinement": "Everything",
}


def measure(case, about):
    """Mean landmark error and seconds so far, after each stage."""
    fixed, moving = (read_image(case / about[role]).volume for role in ("fixed", "moving"))
    marks, method = np.loadtxt(case / "landmarks.csv", delimiter=",", skiprows=1), METHODS[about["site"]]
    found = {}
    for skip in (("network",), ()):
        seconds = 0.0
        for stage in pipeline.run(fixed, moving, Settings(method, skip=skip)).stages:
            seconds += stage.seconds
            error = landmark_errors_mm(stage.fixed_to_moving, marks[:, :3], marks[:, 3:]).mean()
            found["no network" if skip and stage.name == "refinement" else stage.name] = error, seconds
    print(case.name, {name: f"{error:.2f}" for name, (error, _) in found.items()}, file=sys.stderr)
    return found


def main(shared):
    results = {site: [] for site in METHODS}
    for marks in sorted((shared / "data/cases").glob("*/landmarks.csv")):
        about = json.loads((marks.parent / "case.json").read_text())
        results[about["site"]].append(measure(marks.parent, about))

    def cell(site, name, column):
        values = [found[name][column] for found in results[site] if name in found]
        return f"{geometric_mean(values):.2f}" if values else ""

    lines = [[title, *(cell(site, name, c) for site in METHODS for c in (0, 1))] for name, title in ROWS.items()]
    print(markdown(["Stages", "Head and neck: error (mm)", "Time (s)", "Liver: error (mm)", "Time (s)"], lines))


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else ROOT.parent / "shared")
