"""The pairs of scans that the verdict is calibrated on, and the separate ones that it is checked on."""

import csv
import itertools
import json
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache, partial

import numpy as np

from adaptreg.files.images import read_image
from adaptreg.geometry.rigid import rigid_matrix
from adaptreg.geometry.sampling import as_float_tensor, sample
from adaptreg.geometry.spline import control_grid
from adaptreg.geometry.structure import Structure
from adaptreg.geometry.transform import Transform
from adaptreg.geometry.volume import Volume
from adaptreg.phantoms.appearance import acquire
from adaptreg.phantoms.patient import View, make_patient
from quality.verdict_study.spoiling import noise_like, rippled, shuffled

METHODS = {"neck": "patchregnet", "head-neck": "patchregnet", "abdomen": "diffeoswin"}
CONTRASTS = [
    ("t2", "ct"),
    ("ct", "t1"),
    ("t1", "t2"),
    ("fat_suppressed", "ct"),
    ("t1", "ct"),
    ("ct", "t2"),
    ("ct", "ct"),
]


@dataclass
class Scans:
    fixed: Volume
    moving: Volume
    method: str = "patchregnet"
    true_points: Callable | None = None
    """From fixed points to their true moving points, as tensors."""
    landmarks: np.ndarray | None = None
    moving_structures: list = field(default_factory=list)
    fixed_structures: list = field(default_factory=list)


def recipes(part, data):
    """Each pair's group, name and maker. The two parts share no seed and no patient."""
    half, seed = (0, 1000) if part == "calibration" else (1, 2000)
    necks = sorted((data / "train/neck_ct").glob("pt_*"))[half::2]
    with (data / "train/sarcoma/patients.csv").open() as table:
        rows = sorted(csv.DictReader(table), key=lambda row: row["region"])
    limbs = [data / "train/sarcoma" / row["id"] for row in rows][half::2]
    for n in range(14):
        yield "phantom", f"{seed + n}", partial(phantom, seed + n)
    for n, folder in enumerate(necks[:3]):
        yield "moved CT", folder.name, partial(moved_ct, folder, seed + n)
    for folder in limbs:
        yield "real pair", folder.name, partial(two_files, folder / "mr.nii.gz", folder / "ct.nii.gz")
    for a, b in itertools.pairwise(necks[4:]):
        yield "two people", f"{a.name} {b.name}", partial(two_necks, a, b)
    for a, b in zip(limbs[::2], limbs[1::2], strict=True):
        yield "two people", f"{a.name} {b.name}", partial(two_files, a / "mr.nii.gz", b / "ct.nii.gz")
        yield "two people", f"{a.name} {b.name} MR", partial(two_files, a / "mr.nii.gz", b / "mr.nii.gz")
    for n in range(4):
        yield "two phantoms", f"{seed + n}", partial(two_phantoms, seed + n)
    for n, how in enumerate(2 * ["other anatomy", "noise", "shuffled slices"]):
        yield how, f"{seed + n}", partial(nonsense, how, seed + n)
    if part == "check":
        for folder in sorted(path.parent for path in data.glob("cases/*/case.json")):
            yield "two people" if "two_patients" in folder.name else "shared", folder.name, partial(shared_case, folder)


@cache
def phantom(seed):
    rng, site = np.random.default_rng(seed), ("neck", "abdomen")[seed % 2]
    fixed, moving = CONTRASTS[seed % len(CONTRASTS)]

    def view(contrast):
        if contrast == "ct":
            return View(slice_mm=3.0)
        if site == "neck":
            return View(rng.choice(["HFS", "oblique"]), slice_mm=rng.choice([2.5, 4.0]))
        return View(extent_mm=(384, 296, rng.uniform(180, 260)), slice_mm=rng.choice([3.0, 5.0, 8.0]))

    patient = make_patient(
        site,
        seed,
        fixed_contrast=fixed,
        moving_contrast=moving,
        spacing_mm=2.0 if site == "neck" else 2.5,
        motion=rng.uniform(0.6, 1.5),
        noise=rng.uniform(1, 3),
        fixed_view=view(fixed),
        moving_view=view(moving),
    )
    structures = patient.moving_structures, patient.fixed_structures
    return Scans(patient.fixed, patient.moving, METHODS[site], patient.motion.map_points, None, *structures)


def two_phantoms(seed):
    """The same site and contrasts, from two seeds."""
    one = phantom(seed)
    return Scans(one.fixed, phantom(seed + 2 * len(CONTRASTS)).moving, one.method)


def nonsense(how, seed):
    one, rng = phantom(seed), np.random.default_rng(seed)
    if how == "other anatomy":
        return Scans(one.fixed, phantom(seed + 1).moving, one.method)
    spoil, side = noise_like if how == "noise" else shuffled, "fixed" if seed % 6 < 3 else "moving"
    return replace(Scans(one.fixed, one.moving, one.method), **{side: spoil(getattr(one, side), rng)})


def moved_ct(folder, seed):
    """A real CT, and the same after a known motion with its tissues given other brightnesses, shading and noise."""
    rng, ct = np.random.default_rng(seed), _neck(folder)
    grid = ct.grid.with_spacing((2.5, 2.5, 3))
    setup = Transform(rigid_matrix(rng.uniform(-4, 4, 3), rng.uniform(-8, 8, 3), grid.centre_mm))
    truth = rippled(rippled(setup, control_grid(grid), 5.0, 90.0, rng), control_grid(grid), 1.0, 25.0, rng)
    points = truth.map_grid(grid)
    hu = sample(as_float_tensor(ct.values), ct.grid, points).numpy()
    signal = np.interp(hu, [-900, -100, 40, 150, 600], [0, rng.uniform(0.7, 1), 0.35, rng.uniform(0.2, 0.5), 0.1])
    fixed = Volume(acquire(as_float_tensor(signal), grid, "t1", rng, 2.5).numpy(), grid)
    before = _structures(folder / "labels.nii.gz")

    def truly(structure):
        mask = structure.occupancy
        values = sample(as_float_tensor(mask.values), mask.grid, points, extend_edge=False)
        return replace(structure, occupancy=Volume(values.numpy() >= 0.5, grid).trimmed())

    return Scans(fixed, ct, "patchregnet", truth.map_points, None, before, [truly(s) for s in before])


def two_necks(fixed, moving):
    return Scans(_neck(fixed), _neck(moving))


def _neck(folder):
    """The CT around its organs, as an MR of the neck would cover it."""
    ct, labels = (read_image(folder / name).volume for name in ("ct.nii.gz", "labels.nii.gz"))
    middle, reach = np.argwhere(labels.values).mean(0)[::-1], np.array([140, 120, 120]) / ct.grid.spacing_mm
    return ct.box((middle - reach).astype(int), (middle + reach).astype(int))


def two_files(fixed, moving):
    return Scans(read_image(fixed).volume, read_image(moving).volume)


def shared_case(folder):
    about = json.loads((folder / "case.json").read_text())
    scans = replace(two_files(folder / about["fixed"], folder / about["moving"]), method=METHODS[about["site"]])
    if "labels" in about:
        scans.moving_structures = _structures(folder / about["moving_labels"], about["labels"])
        scans.fixed_structures = _structures(folder / about["fixed_labels"], about["labels"])
    if (folder / "landmarks.csv").exists():
        scans.landmarks = np.loadtxt(folder / "landmarks.csv", delimiter=",", skiprows=1)
    return scans


def _structures(path, names=None):
    labels = read_image(path).volume
    names = names or {str(value): f"organ {value}" for value in np.unique(labels.values) if value}
    return [Structure(n, (1, 0, 0), Volume(labels.values == int(v), labels.grid).trimmed()) for v, n in names.items()]
