"""What each stage is worth on the benchmark cases with landmarks, and on synthetic necks: see docs/results.md.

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
from adaptreg.phantoms.patient import make_patient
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
COLUMNS = {"head-neck": "Head and neck", "large": "Necks with large motion", "abdomen": "Liver"}
LARGE_MOTION, LARGE_SEEDS = 2.5, range(20, 26)


def measure(name, method, fixed, moving, fixed_mm, moving_mm):
    """Mean landmark error and seconds so far, after each stage."""
    found = {}
    for skip in (("network",), ()):
        seconds = 0.0
        for stage in pipeline.run(fixed, moving, Settings(method, skip=skip)).stages:
            seconds += stage.seconds
            error = landmark_errors_mm(stage.fixed_to_moving, fixed_mm, moving_mm).mean()
            found["no network" if skip and stage.name == "refinement" else stage.name] = error, seconds
    print(name, {stage: f"{error:.2f}" for stage, (error, _) in found.items()}, file=sys.stderr)
    return found


def main(shared):
    results = {column: [] for column in COLUMNS}
    for file in sorted((shared / "data/cases").glob("*/landmarks.csv")):
        case, marks = file.parent, np.hsplit(np.loadtxt(file, delimiter=",", skiprows=1), 2)
        about = json.loads((case / "case.json").read_text())
        images = [read_image(case / about[role]).volume for role in ("fixed", "moving")]
        results[about["site"]].append(measure(case.name, METHODS[about["site"]], *images, *marks))
    for seed in LARGE_SEEDS:
        neck = make_patient("neck", seed, motion=LARGE_MOTION)
        marks = neck.landmarks_fixed_mm, neck.landmarks_moving_mm
        results["large"].append(measure(f"neck {seed}", "patchregnet", neck.fixed, neck.moving, *marks))

    def cell(column, name, part):
        values = [found[name][part] for found in results[column] if name in found]
        return f"{geometric_mean(values):.2f}" if values else ""

    header = ["Stages", *(text for title in COLUMNS.values() for text in (f"{title}: error (mm)", "Time (s)"))]
    lines = [[title, *(cell(column, name, n) for column in COLUMNS for n in (0, 1))] for name, title in ROWS.items()]
    print(markdown(header, lines))


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else ROOT.parent / "shared")
