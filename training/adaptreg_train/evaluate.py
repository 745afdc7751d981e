"""adaptreg-train evaluate: register prepared pairs with a set of weights, and score each structure."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from adaptreg.errors import InputError
from adaptreg.files.tables import write_table
from adaptreg.geometry.sampling import as_float_tensor, sample
from adaptreg.geometry.structure import Structure
from adaptreg.geometry.volume import Volume
from adaptreg.jobs.output import output_folder
from adaptreg.jobs.request import Request
from adaptreg.methods import pipeline
from adaptreg.methods.registration import Registration
from adaptreg.networks.weights import load_weights
from adaptreg.propagation.rules import name_key
from adaptreg.propagation.structures import carry
from adaptreg.quality.metrics import by_name, compare_structures, folding, landmark_errors_mm
from adaptreg.settings import DEVICES, METHODS, STAGES, Settings
from adaptreg.stages.scan import Pair, Scan
from adaptreg_train.cache import SPLITS, CachedPair, Entry, load_pair, read_dealings, read_index, select
from adaptreg_train.pairs import linear_start
from adaptreg_train.scores import (
    ALL_STRUCTURES,
    METRICS,
    WHOLE_PAIR,
    Score,
    by_patient,
    mean_and_sd,
    rounded,
    write_scores,
)

_EACH_FOLD = "{fold}"


def add_arguments(parser: ArgumentParser) -> None:
    stages = STAGES[METHODS[0]]
    parser.add_argument("--data", type=Path, required=True, metavar="DIR", help="the prepared pairs")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="the folder for the scores")
    each = f"with {_EACH_FOLD} in it, each fold is scored with the weights that held it out"
    parser.add_argument("--weights", metavar="PATH", help=f"default: the shipped ones; {each}")
    parser.add_argument("--method", choices=METHODS, default=METHODS[0])
    parser.add_argument("--split", choices=(*SPLITS, "folds", "all"), help="default: test; folds is all but test")
    parser.add_argument("--fold", type=int, help="score this fold alone")
    parser.add_argument("--stop-after", choices=stages, help="the last stage; the papers stop after the network")
    parser.add_argument("--skip", choices=stages[1:], action="append", default=[], help="a stage to leave out")
    parser.add_argument("--name", help="what compare calls this evaluation (default: its folder's name)")
    parser.add_argument("--device", choices=DEVICES, default="auto")
    parser.add_argument("--overwrite", action="store_true")


def run(args: Namespace) -> int:
    chosen = {name: getattr(args, name) for name in ("method", "stop_after", "skip", "weights", "device")}
    settings = Request(args.data, args.data, **chosen).settings
    options = {name: getattr(args, name) for name in ("split", "fold", "name", "overwrite")}
    scores = evaluate(args.data, args.out, settings, **options, say=print)
    for (metric, structure), values in by_patient(scores).items():
        if structure in (WHOLE_PAIR, ALL_STRUCTURES):
            print(f"{METRICS[metric]}: {np.mean(list(values.values())):.3g}, over {len(values)} patients")
    print(f"Written to {args.out.resolve()}")
    return 0


def evaluate(
    data: Path,
    out: Path,
    settings: Settings,
    *,
    split: str | None = None,
    fold: int | None = None,
    name: str | None = None,
    overwrite: bool = False,
    say: Callable[[str], None] = lambda line: None,
) -> list[Score]:
    """Each pair starts from its cached linear fit, so evaluations differ only in what comes after it."""
    each_fold = _EACH_FOLD in (settings.weights or "")
    split = split or ("folds" if each_fold or fold is not None else "test")
    entries = _chosen(data, split, fold, each_fold)
    paths = {e.fold: settings.weights and settings.weights.replace(_EACH_FOLD, str(e.fold)) for e in entries}
    # All are opened first, so that the last fold's missing file is not found an hour in.
    weights = {path: load_weights(path, settings.method, "cpu").description for path in set(paths.values())}
    for path, description in weights.items():
        scored = [entry for entry in entries if paths[entry.fold] == path]
        if doubt := _check_unseen(description["provenance"].get("data", {}), path, data, scored, each_fold):
            say(doubt)
    scores: list[Score] = []
    spellings: dict[str, str] = {}
    with output_folder(out, overwrite, [data]) as staging:
        for number, entry in enumerate(entries, 1):
            say(f"Pair {number} of {len(entries)}")
            pair = load_pair(data, entry)
            own = replace(settings, weights=paths[entry.fold], skip=("linear", *settings.skip))
            start = linear_start(Pair(Scan(pair.fixed), Scan(pair.moving)), pair.linear, settings.method)
            registration = pipeline.run(pair.fixed, pair.moving, own, start=start.fixed_to_moving.linear)
            carried = {name_key(structure.name) for structure in pair.moving_structures}
            if alone := [s.name for s in pair.fixed_structures if name_key(s.name) not in carried]:
                say(f"Not scored, since the moving contours have none of that name: {', '.join(alone)}")
            for structure, values in _score(pair, registration, spellings):
                scores.append(Score(entry.name, entry.key, entry.patient, entry.fold, structure, values))
        about = {"split": split, "settings": asdict(settings), "weights": list(weights.values())}
        write_scores(staging, name or out.resolve().name, scores, **about)
        write_table(
            staging / "summary.csv", ["fold", "metric", "structure", "patients", "mean", "sd"], _summary(scores)
        )
    return scores


def _chosen(data: Path, split: str, fold: int | None, each_fold: bool) -> list[Entry]:
    entries = read_index(data)
    if split != "all":
        entries = [entry for entry in entries if entry.fold >= 0] if split == "folds" else select(entries, split)
    entries = [entry for entry in entries if fold in (None, entry.fold)]
    if not entries:
        where = f"the split {split}" if fold is None else f"fold {fold} of the split {split}"
        raise InputError(f"{data}: has no pairs in {where}; choose others with --split or --fold")
    if each_fold and any(entry.fold < 0 for entry in entries):
        raise InputError(f"the test split is in no fold, so it takes one weights file, without {_EACH_FOLD}")
    return entries


def _check_unseen(trained: dict[str, Any], path: str | None, data: Path, entries: list[Entry], each_fold: bool) -> str:
    """Any doubt that is left. Weights name no patient, but they do name their dealing and the fold that it held out."""
    *earlier, present = read_dealings(data)
    if trained.get("dealing") in earlier:
        raise InputError(f"{path}: was trained before --resplit, so perhaps on the patients to be scored; fit it again")
    same_split = trained.get("dealing") == present
    if each_fold and not (same_split and trained.get("fold") == entries[0].fold):
        raise InputError(f"{path}: was not trained on {data} with fold {entries[0].fold} held out; see data.fold")
    if same_split and (seen := select(entries, "train", trained["fold"])):
        return f"{path} has seen {len(seen)} of these pairs, and will score too well."
    if trained.get("kind") == "prepared" and not same_split:
        return f"{path} was trained on another folder. If that held any of these patients, it will score too well."
    return ""


def _score(
    pair: CachedPair, registration: Registration, spellings: dict[str, str]
) -> Iterator[tuple[str, dict[str, float | None]]]:
    """`spellings` holds the first spelling of each structure's name, so that Parotid_L and parotid_l are one row."""
    transform, body = registration.fixed_to_moving, registration.pair.fixed.at()
    errors_mm = (
        landmark_errors_mm(transform, pair.fixed_points_mm, pair.moving_points_mm)
        if len(pair.fixed_points_mm)
        else None
    )
    inside = Volume(body.body.cpu().numpy() > 0.5, body.grid)
    folds, unrepaired = folding(transform, inside), registration.unrepaired.to("cpu")
    yield (
        WHOLE_PAIR,
        {
            "landmark_error_mm": None if errors_mm is None else float(errors_mm.mean()),
            "folding_percent": folds.percent,
            "unrepaired_folding_percent": folding(unrepaired, inside).percent,
            "sd_log_jacobian": folds.sd_log_jacobian,
            "seconds": sum(stage.seconds for stage in registration.stages),
        },
    )

    def respelt(structures: list[Structure]) -> list[Structure]:
        return [replace(s, name=spellings.setdefault(name_key(s.name), s.name)) for s in structures]

    truths = by_name(respelt(pair.fixed_structures))
    carried = carry([s for s in respelt(pair.moving_structures) if s.name in truths], transform, pair.fixed.grid)
    for name, agreement in compare_structures(carried, list(truths.values())).items():
        values, mask = asdict(agreement), truths[name].mask
        assert mask is not None
        values["folding_percent"] = folding(transform, mask).percent
        values["unrepaired_folding_percent"] = folding(unrepaired, mask).percent
        if errors_mm is not None:
            within = (
                sample(as_float_tensor(mask.values), mask.grid, as_float_tensor(pair.fixed_points_mm), False) >= 0.5
            )
            values["landmark_error_mm"] = float(errors_mm[within.numpy()].mean()) if within.any() else None
        yield name, values


def _summary(scores: list[Score]) -> Iterator[list[object]]:
    folds = sorted({score.fold for score in scores})
    for fold in ["all", *(folds if len(folds) > 1 else ())]:
        for measure, values in by_patient(s for s in scores if fold in ("all", s.fold)).items():
            label = "test" if fold == -1 else fold
            yield [label, *measure, len(values), *map(rounded, mean_and_sd(list(values.values())))]
