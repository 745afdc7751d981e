"""The wall of the trunk: skin, fat, muscles, ribs and spine. It stays still while the organs slide inside it."""

from __future__ import annotations

import numpy as np

from adaptreg.phantoms.canvas import Canvas
from adaptreg.phantoms.shapes import Shape, column, mirrored
from adaptreg.phantoms.spine import draw_spine
from adaptreg.phantoms.tissues import Tissue as T

_VERTEBRAE = ["L5", "L4", "L3", "L2", "L1", "T12", "T11", "T10", "T9", "T8", "T7", "T6", "T5", "T4", "T3"]
_SOFT = (T.FAT, T.MUSCLE)
# On the left, as columns: the erector spinae, psoas, quadratus, latissimus, serratus, pectoralis and rectus.
_MUSCLES = (
    [
        (-260, 30, 88, 27, 25),
        (-110, 32, 90, 29, 23),
        (-10, 28, 92, 24, 17),
        (110, 21, 95, 17, 12),
        (260, 20, 96, 16, 10),
    ],
    [(-230, 40, 36, 19, 19), (-120, 30, 44, 13, 15), (-40, 22, 48, 4, 6)],
    [(-230, 66, 72, 22, 9), (-130, 60, 76, 18, 7), (-70, 46, 80, 6, 3)],
    [(-50, 70, 100, 12, 3), (40, 92, 92, 30, 9), (130, 118, 74, 26, 17), (260, 130, 56, 24, 24)],
    [(0, 150, -6, 3, 12), (70, 153, 2, 7, 34), (260, 154, 10, 10, 40)],
    [(55, 60, -100, 20, 3), (110, 62, -102, 48, 11), (260, 70, -100, 58, 15)],
    [(-260, 27, -100, 24, 8), (-120, 33, -100, 30, 8), (0, 40, -101, 34, 6), (45, 44, -102, 24, 3)],
)


def _upright(x: float, y: float, half_width: float, half_depth: float, boxiness: float = 2.0) -> Shape:
    """A column of one section, whose distance is worked out on a slice's x and y alone."""
    return column([(z, x, y, half_width, half_depth) for z in (-400, 400)], boxiness)


_RIB_CAGE = _upright(0, 0, 132, 88, 2.5)
CAVITY = _RIB_CAGE - _upright(0, 80, 28, 58, 3.5)
"""What slides with breathing: all inside the wall, but for the spine."""
TETHERED = _upright(0, 68, 36, 58, 3.0)
"""What is bound to the spine: the aorta, the psoas, and the fat around them."""


def draw_wall(canvas: Canvas) -> None:
    fat, muscle = canvas.rng.uniform(5, 24), canvas.rng.uniform(14, 19)
    heights = canvas.near([-260, -150, -90, -30, 30, 90, 150, 260], 15)
    # The fat is thickest over the flanks and the belly, and thin over the lower ribs.
    pads = fat * np.array([1.3, 1.35, 1.0, 0.65, 0.6, 0.9, 1.0, 0.8]) + canvas.rng.uniform(0, 5, (2, 8))
    pads += np.array([0, 0, 0, 0, 2, 6, 9, 10])
    outline = [(z, 0, 3, 134 + muscle + a, 94 + muscle + 0.8 * b) for z, a, b in zip(heights, *pads, strict=True)]
    canvas.paint(column(canvas.near(outline, (0, 2, 3, 0, 0)), 2.4), T.SKIN, (1.8, T.FAT), lumps_mm=0.6)
    layers = (0.3 * muscle, T.FAT), (0.3 * muscle + 1.8, T.MUSCLE), (muscle, T.FAT)
    canvas.paint(_RIB_CAGE.grown(muscle), T.MUSCLE, *layers, lumps_mm=1.0)
    for side in (1, -1):
        for sections in _MUSCLES:
            belly = mirrored(column(canvas.near(sections, (12, 3, 1.5, 2, 1.5))), side)
            canvas.paint(belly, T.MUSCLE, fat_mm=1.6, lumps_mm=1.4, over=_SOFT)
        for z in canvas.near([-130, -60, 0], 14):
            canvas.paint(canvas.blob((side * 34, -101, z), (34, 10, 3)), T.FAT, lumps_mm=1, over=(T.MUSCLE,))
    for angle, z in canvas.rng.uniform((0, -180), (2 * np.pi, 180), (24, 2)):
        vein = canvas.near([(156 * np.cos(angle), 116 * np.sin(angle), z + t) for t in (-20, 0, 20)], 9)
        canvas.tube(vein, 1.6, T.VEIN, over=(T.FAT,))
    levels = canvas.near(-205, 10) + np.cumsum([0, *canvas.near(np.linspace(36, 22, len(_VERTEBRAE) - 1), 2.5)])
    _ribs(canvas, levels[_VERTEBRAE.index("T12") :])
    bodies = [(z, 46 + z / 60, 18.5 - z / 55) for z in levels]
    draw_spine(canvas, _VERTEBRAE, canvas.near(bodies, (0, 1.2, 1.2)))


def _ribs(canvas: Canvas, levels: np.ndarray) -> None:
    """Each starts at its vertebra. The lower ones fall more steeply, and end sooner."""
    for side in (1, -1):
        for n, level in enumerate(levels):
            slope, half_height = canvas.near([0.56 - 0.022 * n, 5.5], (0.03, 1.3)).tolist()
            front_y = float(canvas.near(np.interp(n, (0, 1, 2, 5), (50, -5, -50, -88)), 8))
            canvas.paint(mirrored(_rib(float(level) + 6, slope, half_height, front_y), side), T.BONE, (1.7, T.MARROW))
    canvas.paint(column([(35, 0, -97, 7, 4), (70, 0, -97, 15, 6), (260, 0, -97, 16, 6)]), T.BONE, (1.6, T.MARROW))


def _rib(back_z: float, slope: float, half_height: float, front_y: float) -> Shape:
    def distance(x: np.ndarray, y: np.ndarray, z: np.ndarray) -> np.ndarray:
        band = np.maximum(0.9 * np.abs(z - back_z - slope * (y - 90)) - half_height, front_y - y)
        return np.maximum(np.maximum(band, 40 - x), np.abs(_RIB_CAGE.distance(x, y, z) - 9) - 4)

    return Shape(
        distance, np.array([40, front_y, back_z + slope * (front_y - 90) - 8]), np.array([147, 103, back_z + 15])
    )
