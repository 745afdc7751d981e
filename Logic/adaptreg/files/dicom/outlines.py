"""Occupancy to closed outlines with sub-pixel vertices: marching squares on all the planes at once.

Each vertex slides on the line between an inside pixel's centre and an outside neighbour's. Wherever it stops,
the outlines do not cross, and hold just the centres that the mask holds.
"""

from __future__ import annotations

import numpy as np

_OUTWARD = np.array([1, 1j, -1, -1j])
"""Points are complex here: column + row * 1j."""
_CLEARANCE = 0.03
"""From a pixel's centre, so that rounding in the file moves no vertex past one."""
_LOST_AT_CORNERS = 0.5
"""In pixels of area: what straight lines between the vertices cut off a loop, whatever its size."""
_SMOOTHING_PASSES, _SMOOTHING_ROUNDS = 8, 3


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
    loops = _Loops(centres, _OUTWARD[side], following, loop)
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


class _Loops:
    """Vertices at `centres + outward * reach`."""

    def __init__(self, centres: np.ndarray, outward: np.ndarray, following: np.ndarray, loop: np.ndarray) -> None:
        self.centres, self.outward, self.following, self.loop = centres, outward, following, loop
        self.preceding = np.empty_like(following)
        self.preceding[following] = np.arange(len(following))

    def placed(self, reach: np.ndarray, stepped: bool) -> tuple[np.ndarray, np.ndarray]:
        """The points, and which loops are holes. A mask's steps are smoothed, and no loop loses area."""
        reach = reach.clip(_CLEARANCE, 1 - _CLEARANCE)
        area = self._areas(self._points(reach))
        wanted = area + np.sign(area) * _LOST_AT_CORNERS
        for _ in range(_SMOOTHING_ROUNDS if stepped else 1):
            reach = self._with_areas(self._smoothed(reach) if stepped else reach, wanted)
        return self._points(reach), area < 0

    def _points(self, reach: np.ndarray) -> np.ndarray:
        return self.centres + self.outward * reach

    def _areas(self, points: np.ndarray) -> np.ndarray:
        return np.bincount(self.loop, (points.conj() * points[self.following]).imag) / 2

    def _normals(self, points: np.ndarray) -> np.ndarray:
        return (points[self.following] - points[self.preceding]) * -0.5j

    def _with_areas(self, reach: np.ndarray, wanted: np.ndarray) -> np.ndarray:
        points = self._points(reach)
        gain = np.bincount(self.loop, (self._normals(points) * self.outward.conj()).real)
        growth = ((wanted - self._areas(points)) / gain.clip(min=2.5)).clip(-0.25, 0.25)
        return (reach + growth[self.loop]).clip(_CLEARANCE, 1 - _CLEARANCE)

    def _blurred(self, points: np.ndarray) -> np.ndarray:
        for _ in range(_SMOOTHING_PASSES):
            points = (points + points[self.following] + points[self.preceding]) * (1 / 3)
        return points

    def _smoothed(self, reach: np.ndarray) -> np.ndarray:
        points = self._points(reach)
        # Blurring pulls a curve inwards. Taking out the pull's own smooth part leaves only the steps' share.
        pull = self._blurred(points) - points
        normals = self._normals(points + pull)
        normals /= np.abs(normals) + 1e-9
        pull -= self._blurred(pull)
        slant = (normals * self.outward.conj()).real.clip(min=0)
        slide = (pull * normals.conj()).real * slant / np.maximum(slant**2, 0.2)
        is_speck = np.bincount(self.loop)[self.loop] < 12
        return np.where(is_speck, reach, reach + slide).clip(_CLEARANCE, 1 - _CLEARANCE)
