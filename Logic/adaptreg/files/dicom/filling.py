"""Closed polygons to the share of each pixel that they cover, by the even-odd rule."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

_LINES = 9
"""Scan lines in a row of pixels. The number is odd, so that one passes through the centres."""
_STEPS = 128
"""Along a line, in a pixel. Whole numbers add up to exactly zero outside a polygon."""
_FULL = _LINES * _STEPS
_CENTRE_INSIDE = 2 * _FULL
_JUST_INSIDE, _JUST_OUTSIDE = 0.51, 0.49


def fill(polygons: Sequence[np.ndarray], planes: np.ndarray, shape: tuple[int, int, int]) -> np.ndarray:
    """Occupancy [plane, row, column] of polygons of (column, row) points, which stay a pixel clear of the last column.

    A pixel is above one half just when its centre is inside, which is the mask that planning systems make.
    The work follows the polygons' length, not their area: only changes along each row are added up.
    """
    line, x = _crossings(polygons, planes, shape)
    sign = np.where(np.arange(len(x)) & 1, -1, 1).astype(np.int16)
    row_start = line // _LINES * shape[2]
    column, part = np.divmod(((x + 0.5) * _STEPS + 0.5).astype(np.int64), _STEPS)
    changes = np.zeros(shape[0] * shape[1] * shape[2], np.int16)
    np.add.at(changes, row_start + column, sign * (_STEPS - part).astype(np.int16))
    np.add.at(changes, row_start + column + 1, sign * part.astype(np.int16))
    central = np.flatnonzero(line % _LINES == _LINES // 2)
    np.add.at(changes, row_start[central] + np.ceil(x[central] - 1e-4).astype(np.int64), sign[central] * _CENTRE_INSIDE)

    starts = np.flatnonzero(changes != 0)
    inside, covered = np.divmod(np.cumsum(changes[starts], dtype=np.int32), _CENTRE_INSIDE)
    share = (covered / _FULL).astype(np.float32)
    # A pixel that is all but covered is inside, even if a keyhole's narrow channel runs through its centre.
    share = np.where((inside > 0) | (share > 0.87), share.clip(min=_JUST_INSIDE), share.clip(max=_JUST_OUTSIDE))
    lengths = np.diff(starts, prepend=0, append=len(changes))
    occupancy = np.repeat(np.append(np.float32(0), share), lengths).reshape(shape)

    seen = np.zeros(shape[0], bool)
    seen[starts[share > 0.5] // (shape[1] * shape[2])] = True
    for polygon, plane in zip(polygons, planes, strict=True):
        if not seen[plane]:  # Too small to hold a pixel's centre, but it must not vanish.
            i, j = np.round(polygon[np.linalg.norm(polygon - polygon.mean(0), axis=1).argmin()]).astype(int)
            occupancy[plane, j, i] = _JUST_INSIDE
    return occupancy


def _crossings(
    polygons: Sequence[np.ndarray], planes: np.ndarray, shape: tuple[int, int, int]
) -> tuple[np.ndarray, np.ndarray]:
    """Where the edges cross the scan lines, in order: so they lead in and out by turns."""
    counts = np.array([len(polygon) for polygon in polygons])
    x, y = np.concatenate(polygons).T
    y = (y + 0.5) * _LINES - 0.5
    following = np.arange(1, len(x) + 1)
    following[np.cumsum(counts) - 1] -= counts
    # Always from the lower end, so that both sides of a keyhole's channel give the same crossings.
    rising = y[following] > y
    low, high = np.where(rising, np.arange(len(x)), following), np.where(rising, following, np.arange(len(x)))
    first = np.ceil(y[low] - 1e-4)
    crossed = (np.ceil(y[high] - 1e-4) - first).astype(np.int64)
    slope = (x[high] - x[low]) / np.maximum(y[high] - y[low], 1e-9)
    edge = np.repeat(np.arange(len(x)), crossed)
    nth = np.arange(len(edge)) - (np.cumsum(crossed) - crossed)[edge]
    at_first = x[low] + slope * (first - y[low]).clip(min=0)
    where = (at_first[edge] + nth * slope[edge]).clip(x.min(), x.max())
    line = (np.repeat(planes, counts) * shape[1] * _LINES + first)[edge] + nth
    key = np.sort(line * shape[2] + where)
    line = (key / shape[2]).astype(np.int64)
    return line, key - line * shape[2]
