"""Occupancy to closed outlines with sub-pixel vertices: marching squares on all the planes at once.

Each vertex slides on the line between an inside pixel's centre and an outside neighbour's. Wherever it stops,
the outlines do not cross, and hold just the centres that the mask holds.
"""

from __future__ import annotations

import numpy as np

from adaptreg.files.dicom.loops import Loops

_OUTWARD = np.array([1, 1j, -1, -1j])
_CLEARANCE = 0.03
"""From a pixel's centre, so that rounding in the file moves no vertex past one."""
_THINNEST = 0.2
"""Half the least width of a strip or a slit."""


def trace(occupancy: np.ndarray) -> list[tuple[int, np.ndarray]]:
    """For values [plane, row, column]: each outline's plane and its (column, row) points. Holes are keyholes."""
    inside = np.pad(occupancy if occupancy.dtype == bool else occupancy >= 0.5, ((0, 0), (1, 1), (1, 1)))
    _, rows, columns = inside.shape
    flat, strides = inside.ravel(), np.array([1, columns, -1, -columns])

    def value(pixel: np.ndarray) -> np.ndarray:
        k, j, i = np.unravel_index(pixel, inside.shape)
        within = (j > 0) & (j < rows - 1) & (i > 0) & (i < columns - 1)
        return np.where(within, occupancy[k, j.clip(1, rows - 2) - 1, i.clip(1, columns - 2) - 1], 0.0)

    keys = _vertices(flat, columns)
    if not len(keys):
        return []
    pixel, side = keys >> 2, keys & 3
    out, ahead = strides[side], strides[(side + 1) & 3]
    straight, inward = flat[pixel + ahead], flat[pixel + ahead + out]
    p, a, o = (array[saddles := inward & ~straight] for array in (pixel, ahead, out))
    inward[saddles] = (value(p) + value(p + a + o)) + (value(p + a) + value(p + o)) >= 2
    turned = np.where(straight, (pixel + ahead) * 4 + side, pixel * 4 + ((side + 1) & 3))
    following = np.searchsorted(keys, np.where(inward, (pixel + ahead + out) * 4 + ((side - 1) & 3), turned))

    order, starts = _cycles(following)
    loop = np.empty_like(order)
    loop[order] = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(order)))
    near, far = value(pixel), value(pixel + out)
    centres = pixel % columns - 1 + 1j * (pixel // columns % rows - 1)
    least = np.where(flat[pixel - out], _CLEARANCE, _THINNEST)
    most = 1 - np.where(flat.take(pixel + 2 * out, mode="clip"), _THINNEST, _CLEARANCE)
    loops = Loops(centres, _OUTWARD[side], following, loop, (least, most))
    points, holes = loops.placed((near - 0.5) / (near - far), stepped=bool(np.all(near - far > 0.999)))

    if holes.any():
        source, following = _with_keyholes(keys, following, loop, holes, columns)
        order, starts = _cycles(following)
        order = source[order]
    ordered = points[order].view(np.float64).reshape(-1, 2)
    return list(zip((pixel[order[starts]] // (rows * columns)).tolist(), np.split(ordered, starts[1:]), strict=True))


def _vertices(inside: np.ndarray, columns: int) -> np.ndarray:
    """Sorted keys: four times the inside pixel's flat index, plus the side of its outside neighbour."""
    keys = []
    for side, stride in enumerate((1, columns)):
        before = np.flatnonzero(inside[:-stride] != inside[stride:])
        keys.append(np.where(inside[before], before * 4 + side, (before + stride) * 4 + side + 2))
    return np.sort(np.concatenate(keys))


def _cycles(following: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The vertices loop by loop, and where each loop starts."""
    links, starts = following.tolist(), []
    order: list[int] = []
    for vertex, link in enumerate(links):
        if link >= 0:
            starts.append(len(order))
            while (link := links[vertex]) >= 0:
                order.append(vertex)
                links[vertex] = -1
                vertex = link
    return np.array(order), np.array(starts)


def _with_keyholes(
    keys: np.ndarray, following: np.ndarray, loop: np.ndarray, holes: np.ndarray, columns: int
) -> tuple[np.ndarray, np.ndarray]:
    """Join each hole's leftmost vertex to the outline left of it. Returns each vertex's original, and the links."""
    facing = np.flatnonzero(holes[loop] & (keys & 3 == 0))
    facing = facing[np.argsort((keys[facing] >> 2) % columns, kind="stable")]
    inner = facing[np.unique(loop[facing], return_index=True)[1]]
    left_ends = np.flatnonzero(keys & 3 == 2)
    outer = left_ends[np.searchsorted(keys[left_ends], keys[inner] + 2, side="right") - 1]
    source = np.concatenate([np.arange(len(keys)), inner, outer])
    links = following[source]
    links[np.concatenate([outer, inner])] = np.arange(len(keys), len(source))
    return source, links
