"""adaptreg-train prepare: a CSV of pairs to cached, linearly aligned pairs, split by patient."""

from __future__ import annotations

import secrets
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from adaptreg.errors import InputError
from adaptreg.files.tables import Row, read_table
from adaptreg.settings import DEVICES
from adaptreg_train.aligning import SIDES, align_row
from adaptreg_train.cache import INDEX, SPLITS, Entry, read_dealings, read_whole_index, write_index
from adaptreg_train.splits import Place, deal, patient_key

MAX_PAIRS = 100_000
SOME_ROWS_REFUSED = 3
_REQUIRED = ("patient", *SIDES)
_OPTIONAL = ("name", "split", "landmarks", *(f"{side}_{what}" for side in SIDES for what in ("contours", "series")))
_SPLIT_SPELLINGS = {"": "", "training": "train", "val": "validation", "testing": "test"} | {s: s for s in SPLITS}


def add_arguments(parser: ArgumentParser) -> None:
    columns = f"a CSV with the columns {', '.join(_REQUIRED)}, and any of {', '.join(_OPTIONAL)}"
    parser.add_argument("--pairs", type=Path, required=True, metavar="CSV", help=columns)
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="the cache; a second run reuses it")
    parser.add_argument("--folds", type=int, default=5, help="for the patients outside the test split (default: 5)")
    parser.add_argument("--test-share", type=float, default=0.2, help="of the patients (default: 0.2)")
    parser.add_argument("--seed", type=int, default=0, help="of the split (default: 0)")
    parser.add_argument("--resplit", action="store_true", help="deal the patients anew, forgetting the earlier split")
    parser.add_argument("--device", choices=DEVICES, default="auto")


def run(args: Namespace) -> int:
    options = {name: getattr(args, name) for name in ("folds", "test_share", "seed", "resplit", "device")}
    entries, refusals = prepare(args.pairs, args.out, **options, say=print)
    for split in SPLITS:
        chosen = [entry for entry in entries if entry.split == split]
        print(f"{split}: {len(chosen)} pairs of {len({entry.patient for entry in chosen})} patients")
    for refusal in refusals:
        print(f"adaptreg-train: left out {refusal}", file=sys.stderr)
    return SOME_ROWS_REFUSED if refusals else 0


def prepare(
    pairs: Path,
    out: Path,
    *,
    folds: int = 5,
    test_share: float = 0.2,
    seed: int = 0,
    resplit: bool = False,
    device: str = "auto",
    say: Callable[[str], None] = lambda line: None,
) -> tuple[list[Entry], list[str]]:
    """The cached pairs, and a line for each row that was refused."""
    if not (2 <= folds <= 100 and 0 <= test_share <= 1):
        raise InputError("expected --folds from 2 to 100, and --test-share from 0 to 1")
    rows = read_table(pairs, _REQUIRED)
    if not 0 < len(rows) <= MAX_PAIRS:
        raise InputError(f"{pairs}: {len(rows)} pairs; expected from 1 to {MAX_PAIRS}")
    for column in filter(None, rows[0].header):
        if column not in _REQUIRED + _OPTIONAL:
            say(f"The column {column} is not used; those that are: {', '.join(_REQUIRED + _OPTIONAL)}.")
    dealing = {"folds": folds, "test_share": test_share, "seed": seed}
    dealings, refusals = read_dealings(out) if (out / INDEX).exists() else [], []
    if resplit or not dealings:
        accepted, dealings = _Accepted(), [*dealings, secrets.token_hex(8)]
    else:
        accepted = _as_dealt_earlier(out, dealing)
    for number, row in enumerate(rows, 1):
        say(f"Pair {number} of {len(rows)}")
        try:
            accepted.add(row, number, out, device)
        except InputError as error:
            where = str(row.error(""))
            # Training has no use for scans of two people, so it lacks the option that this cause offers.
            cause = str(error).removeprefix(where).removesuffix("; if that is meant, give --different-patients")
            refusals.append(where + cause)
    if not accepted.pairs:
        raise InputError(f"no row can be used; the first is {refusals[0]}")
    places = deal(accepted.asked, accepted.earlier, folds, test_share, seed)
    entries = [Entry(name, accepted.labels[who], *places[who], key) for name, (who, key) in accepted.pairs.items()]
    owners = accepted.earlier_owners | {mark: who for mark, (who, _) in accepted.owners.items()}
    write_index(out, entries, dealing=dealing, dealings=dealings, places=places, owners=owners, refused=refusals)
    return entries, refusals


def _as_dealt_earlier(out: Path, dealing: dict[str, float]) -> _Accepted:
    """A patient that changed sides could be tested on after being trained on."""
    index = read_whole_index(out)
    if index["dealing"] != dealing:
        options = " ".join(f"--{name.replace('_', '-')} {value}" for name, value in index["dealing"].items())
        raise InputError(f"{out}: was split with {options}; give the same, or --resplit")
    return _Accepted({who: (split, fold) for who, (split, fold) in index["places"].items()}, index.get("owners", {}))


@dataclass
class _Accepted:
    """The good rows so far, which each new row must agree with."""

    earlier: dict[str, Place] = field(default_factory=dict)
    earlier_owners: dict[str, str] = field(default_factory=dict)
    pairs: dict[str, tuple[str, str]] = field(default_factory=dict)
    asked: dict[str, str] = field(default_factory=dict)
    labels: dict[str, str] = field(default_factory=dict)
    owners: dict[str, tuple[str, int]] = field(default_factory=dict)

    def add(self, row: Row, number: int, out: Path, device: str) -> None:
        who, name = patient_key(row["patient"]), row["name"] or f"pair {number}"
        if not who:
            raise InputError("the patient is missing")
        if name in self.pairs:
            raise InputError("an earlier row has this name")
        if (split := _SPLIT_SPELLINGS.get(row["split"].lower())) is None:
            raise InputError(f"the split is {row['split']!r}; expected {', '.join(SPLITS)} or nothing")
        if split and (other := self.asked.get(who) or split) != split:
            raise InputError(f"an earlier row puts this patient in {other}; a patient is in one split")
        aligned = align_row(row, out, device)
        if aligned.key in self.owners:
            raise InputError(f"the same pair as on line {self.owners[aligned.key][1]}")
        for owner, line in (self.owners[mark] for mark in aligned.identities if mark in self.owners):
            if owner != who:
                raise InputError(f"shares a scan or a DICOM patient ID with line {line}, which names another patient")
        self._keep_place(who, split, aligned.identities)
        self.owners |= dict.fromkeys((aligned.key, *aligned.identities), (who, row.line))
        self.pairs[name], self.asked[who] = (who, aligned.key), split or self.asked.get(who, "")
        self.labels.setdefault(who, row["patient"])

    def _keep_place(self, who: str, split: str, identities: tuple[str, ...]) -> None:
        """A patient is known by their scans too, so a new label does not move them."""
        labels = {who, *(self.earlier_owners.get(mark, who) for mark in identities)}
        places = {self.earlier[label] for label in labels if label in self.earlier}
        if len(places) > 1:
            raise InputError("an earlier run put this patient and these scans in different folds; use --resplit")
        for place in places:
            if (split or self.asked.get(who)) not in (None, "", place[0]):
                raise InputError(f"an earlier run put this patient in {place[0]}; to move them, use --resplit")
            self.earlier[who] = place
