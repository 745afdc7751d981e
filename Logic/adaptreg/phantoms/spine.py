"""Vertebrae, discs, the canal and the cord, for any stretch of the spine."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from adaptreg.phantoms.canvas import Canvas
from adaptreg.phantoms.shapes import column, rod
from adaptreg.phantoms.tissues import Tissue as T


def draw_spine(canvas: Canvas, names: list[str], bodies: ArrayLike) -> None:
    """`bodies` has a row for each vertebra, from the lowest up: the height, the y and the radius of its body."""
    rows = np.asarray(bodies, dtype=float)
    heights = np.gradient(rows[:, 0])
    canal_y = rows[:, 1] + 0.8 * rows[:, 2] + 8.5
    canvas.paint(column([(z, 0, y, r, 0.8 * r) for z, y, r in rows]), T.DISC)
    for name, (z, y, r), height, behind in zip(names, rows, heights, canal_y, strict=True):
        half = 0.39 * height
        sections = [(z + t * half, 0, y, r * w, 0.82 * r * w) for t, w in ((-1, 1.12), (0, 0.9), (1, 1.12))]
        canvas.paint(column(sections, 2.4), T.BONE, (1.5, T.MARROW))
        canvas.paint(column([(z + t * half, 0, behind, 13.5, 12) for t in (-0.7, 0.6)]), T.BONE, (1.8, T.MARROW))
        tip = canvas.near((0, behind + 10 + 1.2 * r, z - 0.35 * height), 2.5)
        canvas.paint(rod((0, behind + 10, z), tip, 3.2, 1.5), T.BONE, (1.8, T.MARROW))
        for side in (1, -1):
            tip = canvas.near((side * (14 + r), behind + 0.8 * r - 13, z), 2)
            canvas.paint(rod((side * 11, behind - 4, z), tip, 4.2), T.BONE, (1.8, T.MARROW))
        canvas.mark(name, (0, y, z))
    levels = list(zip(rows[:, 0] + np.linspace(-12, 12, len(rows)), canal_y, strict=True))
    canvas.paint(column([(z, 0, y, 9.5, 7.8) for z, y in levels]), T.FLUID)
    canvas.paint(column([(z, 0, y, 5.8, 4.6) for z, y in levels]), T.CORD)
