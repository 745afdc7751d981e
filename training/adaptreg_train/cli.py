"""The adaptreg-train command. Only the chosen task is imported, so the list of tasks comes at once."""

from __future__ import annotations

import importlib
import sys
from argparse import ArgumentParser
from collections.abc import Sequence

from adaptreg.errors import InputError, is_out_of_memory

TASKS = {
    "prepare": "cache a CSV of pairs, linearly aligned and split by patient",
    "fit": "train a network from a config, or go on with a stopped run",
    "evaluate": "score a set of weights on prepared pairs",
    "compare": "compare evaluations: tables, paired t-tests and box plots",
}


def main(argv: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if argv is None else argv)
    parser = ArgumentParser("adaptreg-train", description="Train and compare adaptreg's networks on your own scans.")
    tasks = parser.add_subparsers(dest="task", required=True)
    parsers = {name: tasks.add_parser(name, help=summary, description=summary) for name, summary in TASKS.items()}
    name = parser.parse_args(arguments[:1]).task
    try:
        task = importlib.import_module(f"adaptreg_train.{name}")
        task.add_arguments(parsers[name])
        return task.run(parser.parse_args(arguments)) or 0
    except ModuleNotFoundError as error:
        return _failed(f"{error.name} is missing: install adaptreg with its extra, as adaptreg[train]", 1)
    except InputError as error:
        return _failed(str(error), 2)
    except OSError as error:
        return _failed(str(error), 1)
    except (MemoryError, RuntimeError) as error:
        if not is_out_of_memory(error):
            raise
        advice = "lower fit.batch, network.input_size or data.pool" if name == "fit" else "close other programs"
        return _failed(f"out of memory; {advice}", 1)
    except KeyboardInterrupt:
        return _failed("stopped", 130)


def _failed(message: str, status: int) -> int:
    print(f"adaptreg-train: {message}", file=sys.stderr)
    return status
