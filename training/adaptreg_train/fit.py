"""Train a network from a config. Run it again with the same --out to go on after a stop."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from pathlib import Path

from adaptreg_train.config import read_config
from adaptreg_train.loop import WEIGHTS, fit


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("config", help="a TOML file, or the name of a built-in config")
    parser.add_argument(
        "--data", type=Path, help="the folder that `prepare` wrote, or the public scans to generate from"
    )
    parser.add_argument("--out", type=Path, required=True, help=f"the run's folder, which gets {WEIGHTS}")
    parser.add_argument("--set", action="append", default=[], metavar="TABLE.KEY=VALUE", help="change one setting")
    parser.add_argument("--device", choices=("auto", "cpu", "cuda"), default="auto")
    parser.add_argument("--stop-at", type=int, metavar="STEP", help="pause after this step")


def run(args: Namespace) -> None:
    fit(read_config(args.config, args.set), args.data, args.out, args.device, args.stop_at)
