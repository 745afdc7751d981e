"""Structures through a transform, each by its rule."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from adaptreg.geometry.grid import Grid, apply_matrix
from adaptreg.geometry.rigid import best_rigid_fit
from adaptreg.geometry.structure import Structure
from adaptreg.geometry.transform import Transform
from adaptreg.geometry.volume import Volume
from adaptreg.propagation.boxes import solid, spread_indices
from adaptreg.propagation.masks import carry_mask
from adaptreg.propagation.rebuild import combine, with_margin
from adaptreg.propagation.rules import Rule, check_rules, is_support, name_key, rule_for
from adaptreg.propagation.volumes import push

_POINTS_FOR_RIGID_FIT = 300
_NEW_COLOUR = (0.9, 0.3, 0.3)


def carry(
    structures: Sequence[Structure],
    fixed_to_moving: Transform,
    onto: Grid,
    rules: Sequence[Rule] = (),
    corrected: Sequence[Structure] = (),
) -> list[Structure]:
    """Structures of the moving image as soft occupancies on boxes of `onto`, in their order; new ones come last.

    A `corrected` structure lies in the fixed image already, and takes the place of the one with its name.
    """
    rebuilds = check_rules(rules, [structure.name for structure in structures])
    sources = {name_key(source) for rule in rebuilds for source in rule.sources}
    known = {name_key(structure.name) for structure in structures}
    new = [Structure(rule.structure, _NEW_COLOUR, None) for rule in rebuilds if name_key(rule.structure) not in known]
    # A margin near the edge of the view also depends on what lies just beyond it.
    wider = onto.padded(np.ceil(sum(abs(rule.margin_mm) for rule in rebuilds) / onto.spacing_mm).astype(int))
    corrections = {name_key(structure.name): structure.occupancy for structure in corrected}

    planned = [(structure, rule_for(rules, structure.name, structure.kind)) for structure in (*structures, *new)]
    results: dict[Structure, Structure] = {}
    for structure, rule in planned:
        key = name_key(structure.name)
        if key in corrections:
            results[structure] = _moved(replace(structure, occupancy=corrections[key]), Transform(), wider, onto)
        elif rule.action == "rigid":
            rigid = Transform(_rigid_fit(structure, fixed_to_moving, onto))
            results[structure] = replace(_moved(structure, rigid, wider, onto), rule="rigid")
        elif rule.action == "deform" or (rule.action == "skip" and key in sources):
            results[structure] = _moved(structure, fixed_to_moving, wider, onto)
    for rule in rebuilds:
        by_name = {name_key(structure.name): result for structure, result in results.items()}
        for structure in (s for s, its_rule in planned if its_rule is rule and s not in results):
            results[structure] = _rebuilt(structure, rule, [by_name[name_key(name)] for name in rule.sources], onto)
    kept = [results[structure] for structure, rule in planned if rule.action != "skip"]
    return [replace(structure, occupancy=_cut_to(onto, structure.occupancy)) for structure in kept]


def rigid_part(fixed_to_moving: Transform, fixed: Grid) -> np.ndarray:
    """The whole-volume fit without its scale."""
    return best_rigid_fit(fixed.corners_mm(), apply_matrix(fixed_to_moving.linear, fixed.corners_mm()))


def _moved(structure: Structure, fixed_to_moving: Transform, onto: Grid, view: Grid) -> Structure:
    occupancy, share = None, 0.0
    if structure.occupancy is not None:
        occupancy, share = carry_mask(structure.occupancy, fixed_to_moving, onto, view)
    points_mm = push(structure.points_mm, fixed_to_moving)
    lines_mm = tuple(push(line, fixed_to_moving) for line in structure.lines_mm)
    return replace(structure, occupancy=occupancy, share_cut_off=share, points_mm=points_mm, lines_mm=lines_mm)


def _rigid_fit(structure: Structure, fixed_to_moving: Transform, onto: Grid) -> np.ndarray:
    """The rigid motion nearest to the field within the structure. Outside the patient the field means nothing."""
    samples = [structure.points_mm, *structure.lines_mm]
    if occupancy := structure.occupancy:
        samples.append(occupancy.grid.to_mm(spread_indices(solid(occupancy), _POINTS_FOR_RIGID_FIT)))
    moving_mm = np.concatenate(samples)
    if is_support(structure.name, structure.kind) or not len(moving_mm):
        return rigid_part(fixed_to_moving, onto)
    # A millimetre to each side gives a point or a line an orientation too.
    moving_mm = (moving_mm[:, None] + np.vstack([np.eye(3), -np.eye(3)])).reshape(-1, 3)
    return best_rigid_fit(push(moving_mm, fixed_to_moving), moving_mm)


def _rebuilt(structure: Structure, rule: Rule, sources: Sequence[Structure], view: Grid) -> Structure:
    occupancy = with_margin(combine(rule.operation, [source.occupancy for source in sources]), rule.margin_mm)
    share = _share_outside(view, occupancy)
    shares = [source.share_cut_off for source in sources]
    inherited = {"union": max(shares), "intersection": min(shares), "difference": shares[0]}[rule.operation]
    rebuilt = Structure(structure.name, structure.colour, occupancy, structure.kind, structure.label)
    return replace(rebuilt, share_cut_off=max(share, inherited), rule="rebuild")


def _share_outside(view: Grid, occupancy: Volume | None) -> float:
    whole, seen = (np.count_nonzero(v.values >= 0.5) if v else 0 for v in (occupancy, _cut_to(view, occupancy)))
    return float(1 - seen / whole) if whole else 0.0


def _cut_to(view: Grid, occupancy: Volume | None) -> Volume | None:
    """On the smallest box of the view that holds it, or None if nothing of it is there."""
    if occupancy is None:
        return None
    start = np.rint(occupancy.grid.to_index(view.origin_mm)).astype(int)
    seen = occupancy.box(start, start + view.size)
    return seen.trimmed() if seen.values.size and seen.values.max() >= 0.5 else None
