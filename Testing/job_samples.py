"""Small inputs for the tests of files, propagation and jobs."""

import functools
import json

import numpy as np
import SimpleITK as sitk
import torch

from adaptreg.files.images import write_image
from adaptreg.files.segmentation import write_segmentation
from adaptreg.geometry.filters import smooth
from adaptreg.geometry.grid import Grid
from adaptreg.geometry.rigid import rigid_matrix
from adaptreg.geometry.spline import Spline, control_grid
from adaptreg.geometry.structure import Structure
from adaptreg.geometry.transform import Transform
from adaptreg.geometry.volume import Volume
from adaptreg.phantoms.patient import View, make_patient

AWKWARD_NAMES = ["Rückenmark", "PTV_70/35", "<b>", "=1+1", "a:=b|c", "back\\nslash", "腮腺", "twin", "twin"]


def centres_mm(grid):
    return grid.to_mm(np.stack(np.indices(grid.shape)[::-1], -1))


def oblique_grid(seed=0, size=(14, 12, 10)):
    """Turned, with its axes swapped and flipped, and so left-handed half of the time."""
    rng = np.random.default_rng(seed)
    swap = np.eye(3)[:, rng.permutation(3)] * rng.choice([-1, 1], 3)
    axes = rigid_matrix(rng.uniform(-30, 30, 3))[:3, :3] @ swap
    return Grid(size, rng.uniform(1, 4, 3), rng.uniform(-300, 300, 3), axes)


def wavy_transform(grid, seed=0, roughness=25):
    rng, controls = np.random.default_rng(seed), control_grid(grid)
    coefficients = smooth(torch.tensor(rng.normal(0, roughness, (3, *controls.shape)), dtype=torch.float32), 2.5)
    linear = rigid_matrix(rng.uniform(-10, 10, 3), rng.uniform(-4, 4, 3), grid.centre_mm)
    return Transform(linear, Spline(coefficients, controls))


def shift(*mm):
    return Transform(rigid_matrix((0, 0, 0), mm))


def structure(name, mask, grid, **details):
    return Structure(name, details.pop("colour", (0.2, 0.4, 0.6)), Volume(mask, grid).trimmed(), **details)


def ball(name, grid, centre_mm, radius_mm, soft=False, **details):
    inward_mm = radius_mm - np.linalg.norm(centres_mm(grid) - centre_mm, axis=-1)
    values = (0.5 + inward_mm / (2 * grid.spacing_mm.max())).clip(0, 1).astype(np.float32)
    return structure(name, values if soft else values >= 0.5, grid, **details)


def whole_mask(found, grid):
    """A structure that lies on a box of the grid, on all of that grid."""
    mask = np.zeros(grid.shape, bool)
    if found.occupancy is not None:
        inside_mm = centres_mm(found.mask.grid)[found.mask.values]
        indices = grid.to_index(inside_mm)
        np.testing.assert_allclose(indices, np.rint(indices), atol=0.01)
        mask[tuple(np.rint(indices).astype(int).T[::-1])] = True
    return mask


def centroid_mm(found):
    return centres_mm(found.mask.grid)[found.mask.values].mean(0)


def dice(one, other):
    return 2 * (one & other).sum() / (one.sum() + other.sum())


@functools.cache
def small_patient():
    """A neck in a narrow view, which registers quickly."""
    return make_patient("neck", 0, spacing_mm=4, fixed_view=View(extent_mm=(200, 220, 180), centre_mm=(0, -3, 20)))


def write_inputs(folder, patient):
    """Returns them as the options of `register`."""
    folder.mkdir(parents=True, exist_ok=True)
    paths = {"fixed": folder / "mr.nii.gz", "moving": folder / "ct.nrrd", "contours": folder / "ct.seg.nrrd"}
    write_image(paths["fixed"], patient.fixed)
    write_image(paths["moving"], patient.moving)
    write_segmentation(paths["contours"], patient.moving_structures, patient.moving.grid)
    return paths


def as_arguments(**options):
    return [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]


def contents(folder):
    """Every file and folder, hidden ones too."""
    return {path.relative_to(folder).as_posix(): path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def report_of(folder):
    return json.loads((folder / "report.json").read_text(encoding="utf-8"))


def mapped_by_itk(folder, fixed_mm):
    transform = sitk.ReadTransform(folder / "transform.h5")
    return np.array([transform.TransformPoint(point) for point in fixed_mm.tolist()])
