"""Calibrate the verdict, or check it on cases that it was not calibrated on. Not part of the test run.

    python -m quality.verdict_study calibrate|check DATA CACHE        (in Testing/)

`calibrate` prints the weights for quality/uncertainty.py, and the ranges that the limits in quality/checks.py are
chosen from. Both then score the verdict as it stands. Empty CACHE after a change to the registration or the evidence.
"""

import argparse
from pathlib import Path

from quality.verdict_study.cases import cases
from quality.verdict_study.fitting import fit_weights, print_ranges
from quality.verdict_study.scoring import print_scores

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("task", choices=("calibrate", "check"))
    parser.add_argument("data", type=Path, help="the folder that holds train/ and cases/")
    parser.add_argument("cache", type=Path)
    arguments = parser.parse_args()
    found = cases("check" if arguments.task == "check" else "calibration", arguments.data, arguments.cache)
    if arguments.task == "calibrate":
        found = list(found)
        weights = fit_weights(found)
        print("WEIGHTS =", weights)
        print_ranges(found, weights)
    print_scores(found)
