"""Independent readings of the DICOM files that the product writes."""

import shutil
import subprocess

import numpy as np
import pytest
import SimpleITK as sitk
from pydicom import dcmread
from scipy.ndimage import map_coordinates

from adaptreg.geometry.grid import apply_matrix


def _run(program, *arguments):
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed")
    return subprocess.run([program, *map(str, arguments)], capture_output=True, text=True, errors="replace")


def dciodvfy_errors(path):
    done = _run("dciodvfy", path)
    errors = sorted({line for line in done.stderr.splitlines() if line.startswith(("Error", "Abort"))})
    return errors or ([f"exit status {done.returncode}"] if done.returncode else [])


def plastimatch(*arguments):
    done = _run("plastimatch", *arguments)
    assert done.returncode == 0, done.stdout + done.stderr


def itk_voxels(path):
    """The values [k, j, i] of an image file, and each voxel's position."""
    image = sitk.ReadImage(str(path))
    values = sitk.GetArrayFromImage(image)
    axes = np.reshape(image.GetDirection(), (3, 3)) * image.GetSpacing()
    return values, np.moveaxis(np.indices(values.shape)[::-1], 0, -1) @ axes.T + image.GetOrigin()


def on_grid(volume, grid):
    """The values of a box of a grid, on the whole of that grid."""
    start = grid.to_index(volume.grid.origin_mm)
    assert volume.grid.same_as(grid.box(start.round(), start.round() + volume.grid.size))
    start = start.round().astype(int)
    seen, (i, j, k) = volume.box(-start, grid.size - start).values, start.clip(0)
    whole = np.zeros(grid.shape, seen.dtype)
    whole[k : k + seen.shape[0], j : j + seen.shape[1], i : i + seen.shape[2]] = seen
    return whole


def dice(one, other):
    return 2 * np.count_nonzero(one & other) / (np.count_nonzero(one) + np.count_nonzero(other))


def encloses(polygons, points):
    """By the even-odd rule, for (n, 2) points."""
    x, y = np.transpose(points)
    inside = np.zeros(len(points), bool)
    for polygon in polygons:
        for (x0, y0), (x1, y1) in zip(polygon, np.roll(polygon, -1, 0), strict=True):
            if y0 != y1:
                inside ^= ((y0 > y) != (y1 > y)) & (x < x0 + (y - y0) * (x1 - x0) / (y1 - y0))
    return inside


def polygon_area(polygon):
    x, y = polygon[:, :2].T
    return abs(x @ np.roll(y, -1) - y @ np.roll(x, -1)) / 2


def through_deformable_reg(path, registered_mm, source_frame_uid):
    """Points of the registered frame in the source frame, by PS3.3 C.20.3: Post (Pre x + vector at x)."""
    entries = dcmread(path).DeformableRegistrationSequence
    (entry,) = (e for e in entries if e.SourceFrameOfReferenceUID == source_frame_uid)
    pre, post = (
        np.array(sequence[0].FrameOfReferenceTransformationMatrix, float).reshape(4, 4)
        for sequence in (
            entry.PreDeformationMatrixRegistrationSequence,
            entry.PostDeformationMatrixRegistrationSequence,
        )
    )
    (grid,) = entry.DeformableRegistrationGridSequence
    x, y = np.array(grid.ImageOrientationPatient, float).reshape(2, 3)
    along = (registered_mm - np.array(grid.ImagePositionPatient, float)) @ np.array([x, y, np.cross(x, y)]).T
    indices = (along / grid.GridResolution).T[::-1]
    vectors = np.frombuffer(grid.VectorGridData, "<f4").reshape(*grid.GridDimensions[::-1], 3)
    moved = np.column_stack([map_coordinates(vectors[..., c], indices, order=1, cval=np.nan) for c in range(3)])
    return apply_matrix(post, apply_matrix(pre, registered_mm) + moved)
