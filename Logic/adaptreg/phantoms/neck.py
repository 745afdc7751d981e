"""A head, neck and shoulders. Template millimetres: the origin is just in front of C3."""

from __future__ import annotations

import numpy as np

from adaptreg.phantoms.canvas import Canvas
from adaptreg.phantoms.shapes import anywhere, column, ellipsoid, mirrored, rod
from adaptreg.phantoms.spine import draw_spine
from adaptreg.phantoms.tissues import Tissue as T

SIDES = ((1, "L"), (-1, "R"))
JAW_HINGE = (0.0, -8.0, 58.0)
_SOFT = (T.FAT, T.MUSCLE)
_SPINE = {
    "T5": (-176, 42, 15), "T4": (-153, 38, 14.5), "T3": (-130, 32, 14), "T2": (-108, 25, 13.5), "T1": (-87, 18, 13),
    "C7": (-68, 12, 12), "C6": (-51, 7, 11.5), "C5": (-34, 4, 11), "C4": (-17, 3, 10.5), "C3": (0, 3, 10),
    "C2": (18, 4, 10), "C1": (35, 5, 8),
}  # fmt: skip
# Each is a column on the left side: (z, x, y, half width, half depth).
_MUSCLES = (
    [(-190, 60, 88, 62, 11), (-105, 66, 66, 66, 14), (-72, 44, 56, 42, 12), (-40, 22, 60, 22, 6), (50, 14, 70, 14, 4)],
    [(-190, 22, 76, 19, 13), (-80, 20, 50, 18, 12), (-20, 24, 48, 22, 10), (55, 30, 58, 27, 13)],
    [(-120, 12, 56, 9, 9), (-30, 14, 34, 11, 9), (45, 18, 42, 16, 11)],
    [(-110, 62, 46, 14, 9), (-50, 42, 30, 10, 12), (25, 35, 22, 7, 9)],
    [(-105, 46, 6, 12, 13), (-55, 31, 6, 9, 11), (-5, 25, 6, 4, 5)],
    [(-100, 10, 6, 6, 4), (-40, 11, -6, 8, 4), (42, 11, -6, 8, 5)],
    [(-118, 17, -44, 9, 6), (-70, 31, -28, 14, 8), (-25, 45, -4, 8, 17), (15, 50, 16, 8, 16), (52, 56, 26, 6, 12)],
    [(-112, 9, -36, 8, 3), (-60, 12, -43, 10, 4), (-20, 10, -47, 8, 4)],
    [(0, 49, -30, 4, 11), (25, 54, -36, 8, 19), (58, 56, -42, 5, 15)],
    [(4, 36, -22, 4, 8), (30, 30, -26, 7, 11), (56, 26, -28, 11, 10)],
    [(-190, 75, -58, 66, 11), (-145, 84, -46, 66, 12), (-120, 95, -30, 40, 6)],
)


def draw_neck(canvas: Canvas) -> None:
    _outline(canvas)
    for side, _ in SIDES:
        for sections in _MUSCLES:
            muscle = mirrored(column(canvas.near(sections, (0, 2, 2, 1.5, 1.2))), side)
            canvas.paint(muscle, T.MUSCLE, fat_mm=1.6, lumps_mm=0.7, over=_SOFT)
    _shoulders(canvas)
    _skull(canvas)
    draw_spine(canvas, list(_SPINE), canvas.near(list(_SPINE.values()), (1, 0.7, 0.6)))
    stem = column([(44, 0, 20, 6, 5), (60, 0, 16, 9, 8), (76, 0, 9, 15, 13), (92, 0, 9, 12, 10), (104, 0, 8, 10, 9)])
    canvas.paint(stem.grown(3), T.FLUID, over=(T.BONE, T.MARROW, T.GREY_MATTER, T.WHITE_MATTER, *_SOFT))
    canvas.paint(stem, T.BRAINSTEM)
    canvas.mark("Pons", (0, 9, 76))
    _glands_and_vessels(canvas)
    _throat(canvas)
    _jaw(canvas)


def _outline(canvas: Canvas) -> None:
    fat = canvas.rng.uniform(0, 9)
    neck = column(
        [(-130, 0, 14, 74, 68), (-70, 0, 10, 62, 60), (-30, 0, 8, 58, 62), (20, 0, 9, 63, 66), (70, 0, 14, 64, 70)]
    )
    trunk = ellipsoid((0, 16, -205), (178, 94, 138)).blended(rod((-150, 16, -135), (150, 16, -135), 42), 25)
    low = anywhere(lambda x, y, z: z + 25)
    canvas.paint((trunk.blended(neck, 24).grown(fat) & low), T.SKIN, (1.6, T.FAT), lumps_mm=0.4)
    face = ellipsoid((0, -36, 42), (60, 57, 66)).blended(ellipsoid((0, -58, 2), (32, 33, 24)), 14).grown(0.5 * fat)
    head = ellipsoid((0, 5, 104), (75, 96, 70)).blended(face, 16).blended(neck.grown(fat), 14)
    head = head.blended(rod((0, -88, 84), canvas.near((0, -101, 58), 3), 8), 8)
    above = anywhere(lambda x, y, z: -45 - z)
    canvas.paint(head & above, T.SKIN, lumps_mm=0.4, over=(T.AIR,))
    canvas.paint(head.grown(-1.6) & above, T.FAT, lumps_mm=0.4)
    for side, _ in SIDES:
        canvas.paint(canvas.blob((side * 73, 12, 70), (6, 13, 24)), T.SKIN, over=(T.AIR,))


def _shoulders(canvas: Canvas) -> None:
    for side, letter in SIDES:
        flip = np.array([side, 1, 1])
        canvas.paint(canvas.blob(flip * (150, 16, -146), (38, 37, 46)), T.MUSCLE, lumps_mm=1, over=_SOFT)
        canvas.paint(canvas.blob(flip * (104, 52, -160), (46, 24, 52)), T.MUSCLE, fat_mm=2, lumps_mm=1, over=_SOFT)
        for start, end, radius in (((44, 34, -76), (132, 24, -112), 15), ((84, 14, -128), (130, 8, -150), 21)):
            muscle = rod(canvas.near(start, 3) * flip, canvas.near(end, 3) * flip, radius)
            canvas.paint(muscle, T.MUSCLE, fat_mm=1.6, lumps_mm=1.2, over=_SOFT)
        lung = canvas.blob(flip * (60, 18, -200), (50, 58, 94))
        canvas.paint(lung.grown(9), T.MUSCLE, (9, T.LUNG), fat_mm=2, lumps_mm=0.6, over=_SOFT)
        ribs = anywhere(lambda x, y, z: np.abs((z - 0.45 * y) % 24 - 12) - 5)
        canvas.paint((lung.grown(8) - lung.grown(1.5)) & ribs, T.BONE, (1.6, T.MARROW), lumps_mm=0.6)
        canvas.tree(flip * (45, 15, -195), flip * (8, 2, 30), 3.5, 4, T.VEIN, T.LUNG)
        clavicle = canvas.near([(17, -50, -124), (60, -42, -114), (100, -10, -107), (138, 8, -103)], 2.5) * flip
        canvas.tube(clavicle, 6.5, T.BONE, (2.2, T.MARROW))
        canvas.mark(f"Clavicle_{letter}", clavicle[1])
        canvas.paint(canvas.blob(flip * (150, 14, -136), 21, f"Humerus_{letter}"), T.BONE, (1.6, T.MARROW))
        canvas.tube(flip * np.array([(154, 15, -155), (160, 18, -200)]), 11, T.BONE, (3.5, T.MARROW))
        canvas.tube(flip * np.array([(124, 34, -140), (104, 58, -142), (72, 78, -146)]), 3, T.BONE, tall=7, over=_SOFT)
    canvas.paint(canvas.blob((0, -60, -158), (22, 7, 32)), T.BONE, (1.6, T.MARROW))


def _skull(canvas: Canvas) -> None:
    vault = ellipsoid((0, 5, 110), (69, 89, 58)).blended(ellipsoid((0, 38, 76), (52, 46, 34)), 14)
    thick = canvas.rng.uniform(5.5, 8)
    layers = (2, T.MARROW), (thick - 2, T.BONE), (thick, T.FLUID), (thick + 2, T.GREY_MATTER)
    canvas.paint(vault, T.BONE, *layers, lumps_mm=0.4)
    for side, letter in SIDES:
        flip, brain = np.array([side, 1, 1]), (T.GREY_MATTER, T.WHITE_MATTER)
        canvas.paint(canvas.blob(flip * (28, 4, 118), (23, 62, 32)), T.WHITE_MATTER, lumps_mm=4, over=brain)
        canvas.paint(canvas.blob(flip * (20, 46, 72), (14, 16, 10)), T.WHITE_MATTER, lumps_mm=2, over=brain)
        canvas.paint(canvas.blob(flip * (11, 2, 120), (6, 30, 8), f"Ventricle_{letter}"), T.FLUID, lumps_mm=1)
        canvas.paint(rod(flip * (14, -2, 62), flip * (54, 16, 62), 9), T.BONE, (3, T.MARROW), lumps_mm=1)
        canvas.paint(canvas.blob(flip * (53, 18, 59), (6, 7, 8)), T.GAS, lumps_mm=1.5)
        canvas.tube(flip * np.array([(40, -68, 66), (57, -46, 63), (60, -14, 63)]), 3.5, T.BONE, tall=1.5)
        sinus = canvas.blob(flip * (26, -60, 58), (13, 16, 14), f"Sinus_{letter}")
        canvas.paint(sinus.grown(3), T.BONE, (2, T.MUCOSA), (3, T.GAS), lumps_mm=0.8)
        canvas.paint(ellipsoid(flip * (30, -62, 88), (19, 22, 17)), T.BONE, (2, T.FAT), over=(*_SOFT, T.BONE, T.MARROW))
        canvas.paint(canvas.blob(flip * (30, -70, 88), 11.5, f"Eye_{letter}", 1), T.MUSCLE, (1.2, T.FLUID))
    fissures = anywhere(lambda x, y, z: np.minimum(np.abs(x), np.abs(z - 92 + 0.15 * y) + (25 - y).clip(0)) - 1)
    canvas.paint(vault & fissures, T.FLUID, lumps_mm=0.3, over=(T.GREY_MATTER,))
    canvas.paint(rod((0, 2, 50), (0, -18, 72), 8), T.BONE, (2, T.MARROW))
    canvas.paint(canvas.blob((0, -26, 76), (12, 11, 8), "Sphenoid").grown(2), T.BONE, (2, T.GAS), lumps_mm=1)


def _glands_and_vessels(canvas: Canvas) -> None:
    for side, letter in SIDES:
        flip = np.array([side, 1, 1])
        parotid = canvas.blob(flip * (54, -4, 32), (10, 16, 25), f"Parotid_{letter}")
        parotid = parotid.blended(canvas.blob(flip * (42, -3, 32), (11, 7, 14)), 6)
        canvas.paint(parotid, T[f"PAROTID_{letter}"], fat_mm=1, lumps_mm=1.2, over=_SOFT)
        gland = canvas.blob(flip * (30, -33, -10), (10, 14, 14), f"Submandibular_{letter}")
        canvas.paint(gland, T[f"SUBMANDIBULAR_{letter}"], fat_mm=1.5, lumps_mm=0.8, over=_SOFT)
        canvas.paint(canvas.blob(flip * (16, -22, -74), (8, 10, 21), f"Thyroid_{letter}"), T.THYROID, over=_SOFT)
        for tissue, radius, path in (
            (T.ARTERY, 3.8, [(14, -14, -150), (26, -12, -80), (27, -12, -20), (27, -6, 20), (26, 0, 52)]),
            (T.VEIN, canvas.rng.uniform(4, 7), [(26, -28, -140), (38, -12, -80), (36, -4, -20), (35, 6, 48)]),
            (T.VEIN, 2.2, [(58, -14, -98), (54, 4, -45), (52, -8, 0), (51, -6, 45)]),
            (T.ARTERY, 4.2, [(20, -18, -125), (55, -14, -108), (115, -6, -140)]),
        ):
            canvas.tube(canvas.near(path, 2) * flip, radius, tissue, over=(*_SOFT, T[f"PAROTID_{letter}"]))
        for z in canvas.rng.uniform(-80, 10, 5):
            canvas.paint(canvas.blob(flip * (42, 12, z), (3, 4, 5), wander_mm=9), T.MUCOSA, over=(T.FAT,))


def _throat(canvas: Canvas) -> None:
    canvas.paint(canvas.blob((0, -52, -6), (20, 24, 8)), T.MUSCLE, over=_SOFT)
    canvas.paint(canvas.blob((0, -51, 18), (22, 29, 20), "Tongue"), T.TONGUE, fat_mm=1.2, lumps_mm=0.8)
    larynx = column([(-58, 0, -27, 13, 13), (-44, 0, -28, 18, 16), (-28, 0, -28, 20, 16)])
    canvas.paint(larynx, T.CARTILAGE, (3, T.MUSCLE))
    canvas.paint(
        column([(-190, 5, 18, 8, 6), (-110, 4, 5, 8, 5), (-60, 0, -9, 10, 4)]), T.MUSCLE, (2.5, T.MUCOSA), over=_SOFT
    )
    airway = [(-190, 0, 0, 9, 9), (-115, 0, -13, 9, 9), (-58, 0, -27, 8, 8), (-42, 0, -29, 4, 9), (-22, 0, -23, 13, 8)]
    airway += [(0, 0, -19, 11, 6), (24, 0, -17, 9, 5), (48, 0, -20, 13, 8), (60, 0, -26, 10, 7)]
    passage = column(canvas.near(airway, (0, 1, 1, 1.5, 1.2)))
    canvas.paint(passage.grown(3), T.MUCOSA, over=(*_SOFT, T.TONGUE))
    side = canvas.rng.choice([1, -1])
    centre = canvas.near((side * 27, -17, -4), (7, 6, 22))
    tumour = canvas.blob(centre, np.array([1, 1, 1.25]) * canvas.rng.uniform(10, 17), "Tumour", 0)
    canvas.paint(tumour, T.TUMOUR, lumps_mm=1.6, over=(*_SOFT, T.TONGUE, T.MUCOSA, T.VEIN))
    canvas.paint(passage, T.GAS, lumps_mm=0.6)
    for side, _ in SIDES:
        nostril = rod((side * 6, -30, 56), (side * 6, -92, 58), 5.5, 2.2)
        canvas.paint(nostril, T.MUCOSA, (2.6, T.GAS), lumps_mm=0.8, over=(*_SOFT, T.MUCOSA, T.BONE))
    hyoid = canvas.near([(-18, -24, -16), (-11, -40, -19), (0, -44, -20), (11, -40, -19), (18, -24, -16)], 1)
    canvas.tube(hyoid, 2.8, T.BONE)
    canvas.mark("Hyoid", hyoid[2])


def _jaw(canvas: Canvas) -> None:
    half = canvas.near([(0, -80, -2), (15, -76, -1), (30, -56, 2), (43, -26, 8)], (1, 1.5, 1.5))
    half[0, 0] = 0
    canvas.paint(ellipsoid((0, -58, 42), (24, 27, 3.5)), T.BONE)
    for side, letter in SIDES:
        flip = np.array([side, 1, 1])
        ramus = mirrored(
            column([(2, 43, -28, 4, 11), (34, 46, -24, 3.8, 14), (46, 48, -15, 3.5, 6), (58, 49, -11, 7, 5)]), side
        )
        canvas.paint(ramus, T.MANDIBLE, (2.2, T.MANDIBLE_MARROW))
        canvas.mark(f"Jaw_angle_{letter}", half[3] * flip)
        canvas.tube(
            flip * np.array([(0, -80, 41), (15, -75, 41), (25, -58, 41), (28, -40, 41)]), 5, T.BONE, (2, T.MARROW)
        )
    canvas.tube(np.vstack([half[:0:-1] * (-1, 1, 1), half]), 5.8, T.MANDIBLE, (2.4, T.MANDIBLE_MARROW), tall=2.2)
    canvas.mark("Chin", half[0])
    for angle in np.radians(np.linspace(-88, 88, 14)):
        x, y = 28 * np.sin(angle), -42 - 39 * np.cos(angle)
        for root, crown in ((10, 20), (38, 29)):
            if canvas.rng.random() > 0.1:
                canvas.paint(rod((x, y, root), (x, y, crown), 2.6 + abs(angle)), T.TOOTH)
