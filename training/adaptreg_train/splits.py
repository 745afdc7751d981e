"""Dealing patients into a test split and folds, so that no patient is on both sides of a comparison."""

from __future__ import annotations

import hashlib
import re
from collections import Counter
from collections.abc import Mapping

Place = tuple[str, int]
"""A split and a fold."""

_VALIDATION_FOLD = 0


def patient_key(label: str) -> str:
    """One key for the ways that a label gets typed: a spreadsheet turns 007 into 7."""
    unpadded = re.sub(r"(?<!\d)0+(?=\d)", "", label.casefold())
    return re.sub(r"(?<!\d) | (?!\d)", "", re.sub(r"[\s_-]+", " ", unpadded))


def deal(
    asked: Mapping[str, str], earlier: Mapping[str, Place], folds: int, test_share: float, seed: int
) -> dict[str, Place]:
    """`asked` gives each patient's split, or "" to leave it to chance. Those dealt earlier keep their places."""
    places = dict(earlier)
    new = sorted(set(asked) - set(places), key=lambda key: hashlib.sha256(f"{seed} {key}".encode()).digest())
    wanted_for_test = round(test_share * (len(places) + len(new)))
    counts = Counter(fold for _, fold in places.values())
    for key in sorted(new, key=lambda key: not asked[key]):
        # Among folds of one size, the first patient trains and the second validates.
        fold = min([1, _VALIDATION_FOLD, *range(2, folds)], key=counts.__getitem__)
        split = asked[key] or ("validation" if fold == _VALIDATION_FOLD else "train")
        if asked[key] == "test" or (not asked[key] and counts[-1] < wanted_for_test):
            split, fold = "test", -1
        places[key] = split, fold
        counts[fold] += 1
    return places
