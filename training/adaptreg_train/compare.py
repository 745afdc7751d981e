"""adaptreg-train compare: evaluations side by side, with paired t-tests against the first, and box plots."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass, fields, replace
from pathlib import Path

import numpy as np
from scipy import stats

from adaptreg.errors import InputError
from adaptreg.files.tables import write_table
from adaptreg.jobs.output import output_folder
from adaptreg_train.box_plots import draw_box_plots
from adaptreg_train.scores import (
    ALL_STRUCTURES,
    METRICS,
    WHOLE_PAIR,
    Score,
    by_patient,
    mean_and_sd,
    read_scores,
    rounded,
)


@dataclass(frozen=True)
class Comparison:
    """One evaluation on one measure. The last five are against the first evaluation, paired by patient."""

    metric: str
    structure: str
    evaluation: str
    patients: int
    mean: float
    sd: float | None
    difference: float | None = None
    ci95_low: float | None = None
    ci95_high: float | None = None
    p: float | None = None
    p_holm: float | None = None


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "evaluations", type=Path, nargs="+", metavar="DIR", help="two or more; the first is the baseline"
    )
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="the folder for the tables and plots")
    parser.add_argument("--overwrite", action="store_true")


def run(args: Namespace) -> int:
    rows, notes = compare(args.evaluations, args.out, args.overwrite)
    for row in rows:
        if row.structure == WHOLE_PAIR or (row.structure == ALL_STRUCTURES and row.metric in list(METRICS)[:3]):
            test = "" if row.p is None else f", p = {row.p:.2g}"
            print(f"{METRICS[row.metric]}, {row.evaluation}: {_cell(row)}{test}")
    print(*notes, f"Written to {args.out.resolve()}", sep="\n")
    return 0


def compare(evaluations: Sequence[Path], out: Path, overwrite: bool = False) -> tuple[list[Comparison], list[str]]:
    """The comparisons, and notes on what could not be compared."""
    read = [read_scores(path) for path in evaluations]
    names = [name for name, _ in read]
    if len(set(names)) < max(len(names), 2):
        raise InputError(f"expected two or more evaluations with different names (see --name), got {', '.join(names)}")
    shared, notes = _shared([scores for _, scores in read], names)
    results = dict(zip(names, map(by_patient, shared), strict=True))
    if not results[names[0]]:
        raise InputError("the evaluations have no pair in common; make them on the same prepared pairs and split")
    rows = []
    for measure, baseline in results[names[0]].items():
        for name in names:
            values = [results[name][measure][who] for who in baseline]
            row = Comparison(*measure, name, len(values), *mean_and_sd(values))
            rows.append(row if name == names[0] else _tested(row, np.subtract(values, list(baseline.values()))))
    rows = list(_with_holm(rows))
    with output_folder(out, overwrite, evaluations) as staging:
        cells = ([rounded(v) if isinstance(v, float) else v for v in astuple(row)] for row in rows)
        write_table(staging / "comparison.csv", [field.name for field in fields(Comparison)], cells)
        lines = [rows[n : n + len(names)] for n in range(0, len(rows), len(names))]
        table = [[METRICS[a.metric], a.structure, a.patients, *map(_cell, (a, *b))] for a, *b in lines]
        write_table(staging / "table.csv", ["metric", "structure", "patients", *names], [*table, *([n] for n in notes)])
        draw_box_plots(staging, results)
    return rows, notes


def _shared(evaluations: Sequence[list[Score]], names: Sequence[str]) -> tuple[list[list[Score]], list[str]]:
    """Only the values that every evaluation has, so that all the means are over the same things."""
    measured = [
        {(s.key, s.structure, m) for s in scores for m, v in s.values.items() if v is not None}
        for scores in evaluations
    ]
    common, notes, kept = set.intersection(*measured), [], []
    pairs = {key for key, _, _ in common}
    # A patient's label may have been retyped between two evaluations.
    patients = {score.key: score.patient for score in evaluations[0]}
    for name, scores in zip(names, evaluations, strict=True):
        if extra := len({score.key for score in scores} - pairs):
            notes.append(f"{name}: {extra} of its pairs are not in every evaluation, and were left out.")
        if lost := sum(s.values.get("dice") is not None and s.values["msd_mm"] is None for s in scores):
            notes.append(f"{name}: lost {lost} structures. They count as a Dice of 0, and in no one's distances.")
        kept.append(
            [
                replace(
                    s,
                    patient=patients[s.key],
                    values={m: v for m, v in s.values.items() if (s.key, s.structure, m) in common},
                )
                for s in scores
                if s.key in pairs
            ]
        )
    return kept, notes


def _tested(row: Comparison, differences: np.ndarray) -> Comparison:
    """A two-sided paired t-test, which needs two patients whose differences differ."""
    row = replace(row, difference=float(differences.mean()))
    if np.ptp(differences) < 1e-9:
        return row
    test = stats.ttest_1samp(differences, 0)
    low, high = test.confidence_interval(0.95)
    return replace(row, ci95_low=float(low), ci95_high=float(high), p=float(test.pvalue))


def _with_holm(rows: Sequence[Comparison]) -> Iterator[Comparison]:
    """Holm's correction, over all the tests of one metric."""
    for metric in METRICS:
        family = [row for row in rows if row.metric == metric]
        ordered = sorted(row.p for row in family if row.p is not None)
        adjusted = np.maximum.accumulate(np.multiply(ordered, np.arange(len(ordered), 0, -1))).clip(max=1)
        corrected: dict[float | None, float] = dict(zip(ordered, adjusted.tolist(), strict=True))
        yield from (replace(row, p_holm=corrected.get(row.p)) for row in family)


def _cell(row: Comparison) -> str:
    digits = 3 if row.metric in ("dice", "sd_log_jacobian", "folding_percent", "unrepaired_folding_percent") else 2
    spread = "" if row.sd is None else f" ± {row.sd:.{digits}f}"
    return f"{row.mean:.{digits}f}{spread}{' *' if row.p_holm is not None and row.p_holm < 0.05 else ''}"
