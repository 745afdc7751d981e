"""The commands and their options. An option's name is the keyword of the job that it goes to."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import Any, NoReturn

from adaptreg import __version__
from adaptreg.errors import InputError
from adaptreg.settings import DEVICES, METHODS, STAGES

_STAGES = STAGES[METHODS[0]]


def _location(text: str) -> Path:
    """A script's unset variable would otherwise mean the current folder, with whoever's files are in it."""
    if not text:
        raise argparse.ArgumentTypeError("the path is empty")
    return Path(text)


def _path(purpose: str) -> dict[str, Any]:
    return {"type": _location, "metavar": "PATH", "help": purpose}


def _flag(purpose: str) -> dict[str, Any]:
    return {"action": "store_true", "help": purpose}


def _series(image: str) -> dict[str, Any]:
    return {"metavar": "SERIES", "help": f"which series of {image}: its number, description or UID"}


OPTIONS: dict[str, dict[str, Any]] = {
    "fixed": _path("the image to carry things onto, such as today's MR: a file, or a DICOM folder"),
    "moving": _path("the image that they were drawn on, such as the planning CT"),
    "out": _path("the folder for the result") | {"metavar": "DIR"},
    "contours": _path("a label map, a .seg.nrrd, a folder of masks, or an RTSTRUCT"),
    "points": _path("Slicer markups (.mrk.json, .fcsv), or a CSV with the columns name,x,y,z in LPS mm"),
    "dose": _path("a dose volume, or an RTDOSE"),
    "reference": _path("contours on the fixed image, to score against only"),
    "rules": _path("a rules file: which structures to carry rigidly, skip or rebuild"),
    "method": {"choices": METHODS, "help": "patchregnet for head and neck, diffeoswin for the liver"},
    "stop-after": {"choices": _STAGES, "help": "the last stage to run (default: every stage)"},
    "skip": {"choices": _STAGES, "action": "append", "help": "a stage to leave out; may be repeated"},
    "weights": _path("a network's weights, in place of the shipped ones"),
    "device": {"choices": DEVICES, "help": "where to compute (default: auto)"},
    "start": _path("the starting position: a rigid DICOM REG, or an ITK transform from fixed to moving"),
    "correct": _path("an earlier transform.h5 to correct by the guidance, in place of a new registration"),
    "corrected-contours": _path("guidance: right contours on the fixed image, matched to --contours by name"),
    "point-pairs": _path("guidance: a CSV of fixed_x,fixed_y,fixed_z,moving_x,moving_y,moving_z in LPS mm"),
    "fixed-series": _series("the fixed folder"),
    "moving-series": _series("the moving folder"),
    "different-patients": _flag("accept scans of two patients; the verdict is then never a pass"),
    "export-failed": _flag("write the DICOM files even when the verdict is fail"),
    "warped-series": _flag("also write the warped image as a DICOM series"),
    "scans": _path("a JSON file with the patient and date of images that are not DICOM, for the report"),
    "uncompressed": _flag("files that load quickly: warped.nii, and contours cropped to their extent"),
    "transform": _path("a saved transform.h5"),
    "onto": _path("the image to carry onto: the fixed one, or with --inverse the moving one"),
    "source": _path("the image that the contours, points and dose belong to; needed when they are DICOM"),
    "inverse": _flag("carry from the fixed image onto the moving one"),
    "onto-series": _series("the --onto folder"),
    "source-series": _series("the --source folder"),
    "pairs": _path("a CSV with the columns fixed and moving, and any of name, date, contours, points, dose, rules"),
    "input": _path("a DICOM folder, or one file of a series"),
    "series": _series("the folder"),
    "fixed-loaded": _path("the fixed image as it was registered, to check the DICOM series against"),
    "moving-loaded": _path("the same for the moving image"),
    "dose-source": _path("the RTDOSE that the dose came from, for its units and plan"),
    "warped": _path("the warped image, to write as a series"),
    "report": _path("the registration's report.json"),
    "site": {"choices": ("neck", "abdomen"), "help": "the part of the body (default: neck)"},
    "spacing": {"type": float, "metavar": "MM", "dest": "spacing_mm", "help": "the voxel size"},
    "seed": {"type": int, "help": "which of the synthetic patients"},
    "overwrite": _flag("replace the result that is in the folder; other files there are kept"),
    "progress": {"choices": ("bar", "json", "none"), "help": "how to show progress (default: bar)"},
}

# Each command's purpose, the options that it needs, and those that it takes besides.
COMMANDS = {
    "register": (
        "register two images, and carry contours, points and dose from the moving one onto the fixed one",
        "fixed moving out",
        "contours points dose reference rules method stop-after skip weights device start correct corrected-contours"
        " point-pairs fixed-series moving-series different-patients export-failed warped-series scans uncompressed",
    ),
    "demo": ("register a built-in synthetic patient, start to finish", "", "out method device spacing seed"),
    "apply": (
        "carry more contours, points or dose through a saved transform, either way",
        "transform onto out",
        "contours points dose rules inverse source onto-series source-series different-patients export-failed",
    ),
    "batch": (
        "register each pair of a CSV, resuming where an earlier run stopped, and sum them up in one table",
        "pairs out",
        "rules method stop-after skip weights device different-patients export-failed warped-series",
    ),
    "commission": ("run the physicist's phantom tests, and write their report", "", "out method weights device"),
    "convert": ("turn a DICOM planning export into files that Slicer loads", "input out", "series contours dose"),
    "export": (
        "write contours, points, dose or an image that lie in the fixed image, or a transform, as DICOM",
        "fixed out",
        "contours points dose dose-source warped transform report moving fixed-series moving-series fixed-loaded"
        " moving-loaded different-patients export-failed",
    ),
    "phantom": ("write a synthetic patient's images, contours and true motion", "out", "site spacing seed"),
}
_DEFAULT_FOLDERS = {"demo": "adaptreg-demo", "commission": "adaptreg-commissioning"}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see {self.prog} --help)")


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="adaptreg",
        description="Deformable registration and contour propagation. Research software, not a medical device.",
        epilog="Exit status: 0 done; 2 input refused; 3 done, but the verdict is fail; 1 could not finish.",
    )
    parser.add_argument("--version", action="version", version=f"adaptreg {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, (purpose, needed, others) in COMMANDS.items():
        command = commands.add_parser(name, help=purpose, description=purpose, argument_default=argparse.SUPPRESS)
        for option in needed.split():
            command.add_argument(f"--{option}", required=True, **OPTIONS[option])
        for option in (*others.split(), "overwrite", "progress"):
            command.add_argument(f"--{option}", **OPTIONS[option])
    commands.add_parser("worker", help="load everything, then run the command that arrives on standard input as JSON")
    return parser


def default_folder(command: str) -> Path:
    """A new folder in the current one, so that a second run keeps the first one's report."""
    name, number = _DEFAULT_FOLDERS[command], 1
    while (folder := Path(name if number == 1 else f"{name}-{number}")).exists():
        number += 1
    return folder
