"""An upper abdomen and lower chest. Template millimetres: the origin is level with the middle of the liver."""

from __future__ import annotations

import numpy as np

from adaptreg.phantoms.canvas import Canvas
from adaptreg.phantoms.shapes import Shape, anywhere, column, ellipsoid, rod
from adaptreg.phantoms.tissues import Tissue as T
from adaptreg.phantoms.wall import CAVITY, draw_wall


def draw_abdomen(canvas: Canvas) -> None:
    draw_wall(canvas)
    right, left = canvas.near([78, 62], 10).tolist()

    def above_diaphragm(x: np.ndarray, y: np.ndarray, z: np.ndarray) -> np.ndarray:
        domes = np.maximum(right - (x + 55) ** 2 / 125, left - (x - 62) ** 2 / 120)
        return 0.75 * (z - np.maximum(domes, 52 - x * x / 90) + (y + 12) ** 2 / 135)

    belly = anywhere(above_diaphragm)
    _chest(canvas, belly)
    room = CAVITY.grown(-1.5) & belly
    _liver(canvas, room)
    _other_organs(canvas, room)
    _bowel(canvas)


def _chest(canvas: Canvas, belly: Shape) -> None:
    chest = CAVITY & Shape(lambda *p: -belly.distance(*p), np.array([-400, -400, -60]), np.full(3, 400))
    middle = column([(-60, 4, 10, 26, 110), (90, 4, 0, 24, 110), (260, 0, 0, 20, 110)])
    canvas.paint(chest - middle, T.MUSCLE, (2.5, T.LUNG), over=(T.FAT,))
    heart = canvas.blob((20, -32, 88), (56, 44, 48), "Heart", 6) & chest
    canvas.paint(heart, T.HEART, fat_mm=2, lumps_mm=1, over=(T.FAT, T.LUNG, T.MUSCLE))
    for centre in ((42, -32, 86), (-4, -42, 88), (10, -8, 110)):
        canvas.paint(canvas.blob(centre, (17, 16, 23), wander_mm=4), T.ARTERY, lumps_mm=1.5, over=(T.HEART,))
    for side, letter in ((1, "L"), (-1, "R")):
        for n, step in enumerate([(30, 22, -30), (38, -4, -14), (22, -30, -8), (26, 22, 12), (26, -10, 28)]):
            root, onward = (side * 34, 12, 135), canvas.near(step, 7) * (side, 1, 1)
            forks = canvas.tree(root, onward, 4.2, 4, T.VEIN, T.LUNG)
            if n < 2:
                canvas.mark(f"Lung_{letter}_{n + 1}", forks[0])
    aorta = canvas.near([(4, 14, -230), (9, 17, -60), (14, 20, 40), (24, 34, 130), (22, 30, 230)], 2)
    canvas.tube(aorta, canvas.rng.uniform(9, 12), T.ARTERY, over=(T.FAT, T.LUNG, T.MUSCLE))


def _liver(canvas: Canvas, room: Shape) -> None:
    lobe = canvas.blob((-78, 0, 26), (76, 96, 106), wander_mm=6)
    liver = lobe.blended(canvas.blob((4, -46, 34), (66, 38, 42), wander_mm=8), 24.0)
    tilt = canvas.rng.uniform(0.4, 0.65)
    underside = anywhere(lambda x, y, z: 0.8 * (tilt * x - z - 12 + 0.12 * y))
    canvas.paint(liver & underside & room, T.LIVER, lumps_mm=0.5, over=(T.FAT,))
    cava = canvas.near([(-18, 14, -230), (-24, 10, -40), (-24, 8, 40), (-18, -4, 85)], 2)
    canvas.tube(cava, 9.5, T.VEIN, over=(T.FAT, T.LIVER))
    portal, hepatic = canvas.near((-42, -12, 4), 5), np.array([-28, 4, 52])
    canvas.tube(np.array([(6, -14, -50), portal]), 5.5, T.LIVER_VESSEL, over=(T.LIVER,))
    branches = [(portal, step) for step in ((-30, 20, -6), (-30, -20, 6), (24, -26, 20))]
    branches += [(hepatic, step) for step in ((-34, 18, -14), (-24, -30, -12))]
    for n, (root, step) in enumerate(branches):
        forks = canvas.tree(root, canvas.near(step, 6), 4.8, 4, T.LIVER_VESSEL, T.LIVER)
        for letter, fork in zip("abc", (forks[0], forks[1], forks[4]), strict=True):
            canvas.mark(f"Liver_vessel_{n + 1}{letter}", fork)
    tumour = canvas.blob(canvas.near((-78, -4, 20), (16, 30, 16)), canvas.rng.uniform(10, 21), "Tumour", 0)
    canvas.paint(tumour, T.LIVER_TUMOUR, lumps_mm=1.5, over=(T.LIVER, T.LIVER_VESSEL))
    gallbladder = canvas.blob((-56, -48, -36), (13, 20, 17), "Gallbladder", 6)
    canvas.paint(gallbladder, T.BOWEL, (1.5, T.FLUID), over=(T.FAT, T.LIVER))


def _other_organs(canvas: Canvas, room: Shape) -> None:
    spleen = canvas.blob((98, 40, 2), (36, 44, 52), wander_mm=6) - canvas.blob((62, 18, -8), (30, 32, 44))
    canvas.paint(spleen & room, T.SPLEEN, lumps_mm=0.9, over=(T.FAT,))
    canvas.mark("Spleen", (102, 42, 2))
    for side, letter, z in ((1, "L", -68), (-1, "R", -84)):
        centre, kidney = canvas.near((side * 68, 44, z), (4, 4, 12)), T[f"KIDNEY_{letter}"]
        shape = canvas.blob(centre, (26, 24, 50), f"Kidney_{letter}", 0)
        canvas.paint(shape & room, kidney, fat_mm=3, lumps_mm=1, over=(T.FAT, T.LIVER, T.SPLEEN))
        hilum = centre - np.array([side * 11, 8, 0])
        canvas.paint(ellipsoid(hilum, (15, 9, 22)), T.FAT, (5, T.FLUID), lumps_mm=2, over=(kidney,))
        canvas.tube([hilum, (side * 8, 12, z + 14)], 3.2, T.VEIN, over=(T.FAT,))
    stomach = canvas.blob((58, -14, 14), (32, 34, 40), "Stomach", 6)
    stomach = stomach.blended(rod((54, -40, -22), canvas.near((-4, -54, -48), 8), canvas.rng.uniform(13, 23)), 18.0)
    canvas.paint(stomach & room, T.STOMACH, (4.5, T.STOMACH_CONTENT), lumps_mm=1.2, over=(T.FAT,))
    level = canvas.rng.uniform(-50, -20)
    canvas.paint(stomach & anywhere(lambda x, y, z: y - level), T.GAS, over=(T.STOMACH_CONTENT,))
    pancreas = canvas.near([(-16, -14, -66), (4, -18, -46), (40, 0, -36), (72, 14, -26)], 4)
    canvas.tube(pancreas, 10, T.PANCREAS, tall=1.3, over=(T.FAT,))
    canvas.mark("Pancreas", pancreas[1])


def _bowel(canvas: Canvas) -> None:
    colon = [(-98, -6, -220), (-100, -14, -140), (-82, -44, -84), (-36, -62, -100), (20, -66, -104), (72, -52, -70)]
    colon += [(102, -18, -48), (108, 8, -110), (100, 10, -220)]
    loops = [(canvas.near(colon, 5), canvas.rng.uniform(12, 17))]
    for _ in range(canvas.rng.integers(9, 20)):
        steps = canvas.rng.normal(0, 17, (6, 3))
        path = canvas.near((16, -26, -125), (70, 26, 60)) + steps.cumsum(0)
        loops.append((path.clip((-84, -58, -240), (94, 10, -45)), canvas.rng.uniform(8, 11)))
    for path, radius in loops:
        path = path + canvas.rng.normal(0, 0.1, path.shape)
        canvas.tube(path, radius, T.BOWEL, (2.8, T.BOWEL_CONTENT), over=(T.FAT,))
        for point in path[canvas.rng.random(len(path)) < radius / 24]:
            pocket = canvas.blob(point - (0, 0.4 * radius, 0), np.array([1.4, 0.7, 1.4]) * radius)
            canvas.paint(pocket, T.GAS, lumps_mm=1.5, over=(T.BOWEL_CONTENT,))
    for step in ((26, -10, -22), (-18, -16, -28), (6, -20, -34)):
        canvas.tree((4, -8, -66), canvas.near(step, 6), 3.2, 3, T.VEIN, T.FAT)
