"""Where the vertices of outlines go on their lines: smooth, and with the area that the pixels have.

Points are complex here: column + row * 1j.
"""

from __future__ import annotations

import numpy as np

_LOST_AT_CORNERS = 0.5
"""In pixels of area: what straight lines between the vertices cut off a loop, whatever its size."""
_LOST_TO_AVERAGING = 0.4
"""Likewise: what a curved edge loses when each pixel holds the share of it that is covered. Measured on discs."""
_SMOOTHING_PASSES, _SMOOTHING_ROUNDS = 8, 3
_FEWEST_VERTICES_TO_SMOOTH = 12


class Loops:
    """Vertices at `centres + outward * reach`, with each reach within its limits. `loop` numbers their loops."""

    def __init__(
        self,
        centres: np.ndarray,
        outward: np.ndarray,
        following: np.ndarray,
        loop: np.ndarray,
        limits: tuple[np.ndarray, np.ndarray],
    ) -> None:
        self.limits = limits
        self.centres, self.outward, self.following, self.loop = centres, outward, following, loop
        self.preceding = np.empty_like(following)
        self.preceding[following] = np.arange(len(following))

    def placed(self, reach: np.ndarray, stepped: bool) -> tuple[np.ndarray, np.ndarray]:
        """The points, and which loops are holes. A mask's steps are smoothed, and no loop loses area."""
        reach = reach.clip(*self.limits)
        area = self._areas(self._points(reach))
        wanted = area + np.sign(area) * (_LOST_AT_CORNERS + (0 if stepped else _LOST_TO_AVERAGING))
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
        return (reach + growth[self.loop]).clip(*self.limits)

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
        is_speck = np.bincount(self.loop)[self.loop] < _FEWEST_VERTICES_TO_SMOOTH
        return np.where(is_speck, reach, reach + slide).clip(*self.limits)
