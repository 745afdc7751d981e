"""What the user has done to a result's contours, and what follows from it."""

from __future__ import annotations

from collections import Counter, defaultdict

from adaptreg.desktop.scene.result import Result
from adaptreg.desktop.scene.segments import Shape, copy_segment, segments_of, shapes_of
from adaptreg.propagation.rules import name_key


def guiding(result: Result, shapes: dict[str, Shape]) -> dict[str, str]:
    """The edited segments that a field can follow: each has voxels, and so has its one original."""
    findings, uses = result.findings, Counter(name_key(found["name"]) for found in result.findings.values())
    return {
        key: name
        for key, name in result.edited(shapes).items()
        if shapes[key].volume_cc and findings[key]["volume_cc_before"] and uses[name_key(name)] == 1
    }


def outdated(result: Result, shapes: dict[str, Shape]) -> dict[str, str]:
    """The IDs and first names of the segments that a rule built from others, which have been edited since."""
    edited = result.edited(shapes)
    changed = set(map(name_key, edited.values()))
    rebuilds = [rule for rule in result.options.rules if rule.action == "rebuild"]
    for _ in rebuilds:  # A ring around a PTV around a CTV takes two rounds.
        changed |= {name_key(rule.structure) for rule in rebuilds if changed & set(map(name_key, rule.sources))}
    return {
        key: found["name"]
        for key, found in result.findings.items()
        if key in shapes and key not in edited and found["rule"] == "rebuild" and name_key(found["name"]) in changed
    }


def carry_over(earlier: Result, later: Result, followed: dict[str, Shape]) -> None:
    """Repeats the user's deletions, additions, names, colours, and edits other than the `followed` ones."""
    old, new = earlier.part("contours"), later.part("contours")
    if not (old and new):
        return
    segments, shapes, segmentation = segments_of(old), shapes_of(old), new.GetSegmentation()
    drawn = {key for key in (*earlier.edited(shapes), *followed) if shapes.get(key) != followed.get(key)}
    namesakes = defaultdict(list)
    for key, found in later.findings.items():
        namesakes[found["name"]].append(key)
    successors = {
        key: namesakes[found["name"]].pop(0) for key, found in earlier.findings.items() if namesakes[found["name"]]
    }
    for key, successor in successors.items():
        if key not in segments:
            segmentation.RemoveSegment(successor)
        elif key in drawn:
            place = segmentation.GetSegmentIndex(successor)
            segmentation.RemoveSegment(successor)
            copy_segment(old, key, new, successor)
            segmentation.SetSegmentIndex(successor, place)
        else:
            segmentation.GetSegment(successor).SetName(segments[key].GetName())
            segmentation.GetSegment(successor).SetColor(segments[key].GetColor())
    for key in segments:
        if key not in earlier.facts["delivered"]:
            copy_segment(old, key, new, segmentation.GenerateUniqueSegmentID())
