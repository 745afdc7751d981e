"""From a series' slices in any order to a stack, with remarks on what is irregular about it."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from adaptreg.errors import InputError
from adaptreg.files.dicom.frames import Frame
from adaptreg.files.dicom.pixels import read_frames
from adaptreg.files.dicom.reading import reading
from adaptreg.files.dicom.stack import Stack, slice_axes
from adaptreg.files.limits import check_size

LONGEST_GAP_MM = 10.0
"""Between the slices on either side of two or more missing ones. One missing slice is always bridged."""
_SAME_PLANE_MM = 0.01


def stacked(path: Path, frames: list[Frame], notes: list[str]) -> tuple[Stack, list[Frame]]:
    """The stack, and its slices in its order."""
    with reading(frames[0].path):
        axes = slice_axes(frames[0].orientation)
        kept: list[Frame] = []
        doubles: list[tuple[Frame, Frame]] = []
        for frame in sorted(frames, key=lambda frame: frame.origin_mm @ axes[:, 2]):
            if not kept or (frame.origin_mm - kept[-1].origin_mm) @ axes[:, 2] > _SAME_PLANE_MM:
                kept.append(frame)
            else:
                doubles.append((frame, kept[-1]))
    if len(kept) < 2:
        raise InputError(f"{path}: it is a 2-D image (one slice), and a 3-D image is needed")
    stack = Stack(np.array([frame.origin_mm for frame in kept]), axes, kept[0].pixel_mm, *kept[0].size)
    check_size(path, stack.grid.size)
    if not (_are_copies(doubles[:1]) and _are_copies(doubles[1:])):
        raise InputError(f"{path}: it has several images at one position, as a time series has; export one")
    if not stack.is_even:
        notes += _remarks_on_steps(path, stack)
    if stack.tilt_deg:
        notes.append(f"The slices are tilted by {stack.tilt_deg:.1f} degrees; each was put at its true position.")
    return stack, kept


def _are_copies(pairs: list[tuple[Frame, Frame]]) -> bool:
    """By their pixels: an export gives a copy a new UID, and some anonymisers give all images the same one."""
    return not pairs or np.array_equal(read_frames([a for a, _ in pairs]), read_frames([b for _, b in pairs]))


def _remarks_on_steps(path: Path, stack: Stack) -> list[str]:
    """A step that is much longer than those on both sides of it is a gap, unless three in a row are as long."""
    steps, remarks, regular = np.diff(stack.heights_mm), [], []
    along = stack.origins_mm @ stack.direction[:, 2]
    for k, step in enumerate(steps):
        sides = [side for side in (steps[max(k - 5, 0) : k], steps[k + 1 : k + 6]) if len(side)]
        sides = [side for side in sides if len(side) > 2] or sides
        missing = round(step / max(np.quantile(side, 0.5, method="lower") for side in sides)) - 1
        if any(len(run := steps[at : at + 3]) == 3 and np.ptp(run) < 0.2 for at in range(max(k - 2, 0), k + 1)):
            missing = 0
        where = f"between the positions {along[k]:.1f} and {along[k + 1]:.1f} mm"
        if missing > 1 and step > LONGEST_GAP_MM:
            raise InputError(f"{path}: {missing} slices are missing {where}; a gap of {step:.1f} mm cannot be bridged")
        if missing > 0:
            count = "A slice is" if missing == 1 else f"{missing} slices are"
            remarks.append(f"{count} missing {where}; the gap was bridged.")
        else:
            regular.append(step)
    if not remarks or np.ptp(regular) > 0.2:
        low, high = min(regular), max(regular)
        remarks.append(f"The slices are {low:.2f} to {high:.2f} mm apart; each was put at its true position.")
    return remarks
