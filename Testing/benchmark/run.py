"""Run adaptreg beside its peers on the benchmark cases; print the tables and draw the plot of docs/results.md.

    python Testing/benchmark/run.py [--shared DIR] [--peers convexadam greedy elastix] [--cases NAME ...]

The peers need `pip install picsl-greedy itk-elastix` and `pip install --no-deps convexAdam`.
Each tool runs in a process of its own, one at a time. Leave the machine idle meanwhile.
"""

import argparse
import csv
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tables import accuracy_table, draw_plot, speed_table

ROOT = Path(__file__).resolve().parents[2]
METHODS = {"head-neck": "patchregnet", "abdomen": "diffeoswin"}


def group_of(about):
    return (
        "two patients"
        if "different people" in about["kind"]
        else "simulated"
        if "simulated" in about["kind"]
        else "real"
    )


def error_of(scores):
    return float(scores.get("tre_mm") or scores["msd_mm"])


def printed_json(*command):
    text = subprocess.run([sys.executable, *command], capture_output=True, text=True, check=True).stdout
    return json.loads(text[text.index("{") :])


def run_command(shared, case, about, *options):
    """The whole command, as a user runs it, and then the independent score of what it wrote."""
    with tempfile.TemporaryDirectory() as out:
        command = ["-m", "adaptreg", "register", "--method", METHODS[about["site"]], "--out", out, "--progress", "none"]
        for option, key in (("--fixed", "fixed"), ("--moving", "moving"), ("--contours", "moving_labels")):
            command += [option, case / about[key]] if key in about else []
        began = time.perf_counter()
        process = subprocess.Popen([sys.executable, *command, *options], stdout=subprocess.DEVNULL)
        usage = os.wait4(process.pid, 0)[2]
        whole_seconds = time.perf_counter() - began
        report = json.loads(Path(out, "report.json").read_text())
        scores = printed_json(shared / "tools/score.py", case, Path(out, "transform.h5"))
    return scores | {
        "error_mm": error_of(scores),
        "seconds": sum(report["seconds"][stage] for stage in report["stages"]),
        "whole_seconds": whole_seconds,
        "parts": report["seconds"],
        "peak_gb": usage.ru_maxrss / 1e6,
        "verdict": report["verdict"],
    }


def run_case(shared, case, peers):
    about = json.loads((case / "case.json").read_text())
    with (shared / "data/peers.csv").open() as file:
        recorded = [error_of(row) for row in csv.DictReader(file) if row["case"] == case.name]
    row = {"case": case.name, "group": group_of(about), "best_peer_mm": min(recorded)}
    row["tools"] = {"adaptreg": run_command(shared, case, about)}
    for peer in peers:
        scores = printed_json(shared / "tools/peers.py", peer, case)
        seconds = scores["rigid_seconds"] + scores["seconds"]
        row["tools"][peer] = scores | {"error_mm": error_of(scores), "seconds": seconds}
    print(json.dumps(row), file=sys.stderr, flush=True)
    return row


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--shared", type=Path, default=ROOT.parent / "shared", help="the benchmark's data and tools")
    parser.add_argument("--peers", nargs="*", default=["convexadam", "greedy", "elastix"])
    parser.add_argument("--cases", nargs="*", help="default: all")
    parser.add_argument("--plot", type=Path, default=ROOT / "docs/accuracy-against-time.png")
    options = parser.parse_args()
    cases = sorted(path.parent for path in (options.shared / "data/cases").glob("*/case.json"))
    rows = [run_case(options.shared, c, options.peers) for c in cases if not options.cases or c.name in options.cases]
    print(accuracy_table(rows), speed_table(rows), sep="\n\n")
    if options.peers:
        draw_plot(rows, options.plot)


if __name__ == "__main__":
    main()
