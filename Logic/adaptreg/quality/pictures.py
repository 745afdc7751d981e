"""Slices through the result, in the patient's own planes and the radiological convention."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image
from scipy import ndimage

from adaptreg.geometry.grid import Grid
from adaptreg.geometry.sampling import grid_points
from adaptreg.geometry.structure import Structure
from adaptreg.geometry.transform import Transform
from adaptreg.geometry.volume import Volume
from adaptreg.stages.scan import Pair, Scan

_ROW_PIXELS = 1300
_SQUARE_MM = 30.0
_CT_WINDOW_HU = (-200.0, 300.0)
# For each plane: the directions of the picture's right and down, and what lies at its top and at its left.
_PLANES = {
    "Axial": ((1, 0, 0), (0, 1, 0), "A", "R"),
    "Coronal": ((1, 0, 0), (0, 0, -1), "S", "R"),
    "Sagittal": ((0, 1, 0), (0, 0, -1), "S", "A"),
}


@dataclass(frozen=True)
class ColourScale:
    """The stops lie at equal distances on the bar."""

    stops: tuple[float, ...]
    colours: tuple[tuple[int, int, int], ...]

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return np.stack([np.interp(values, self.stops, c) for c in zip(*self.colours, strict=True)], -1) / 255


@dataclass(frozen=True, eq=False)
class Slice:
    """Pictures are [row, column], from 0 to 1."""

    name: str
    top: str
    left: str
    grid: Grid
    fixed: np.ndarray
    warped: np.ndarray

    def fusion(self) -> Image.Image:
        return _image(np.stack([self.warped, self.fixed, self.warped], -1))

    def checkerboard(self) -> Image.Image:
        rows, columns = (np.indices(self.fixed.shape) * self.grid.spacing_mm[0] // _SQUARE_MM).astype(int)
        return _image(np.where((rows + columns) % 2, self.warped, self.fixed))

    def contours(self, structures: Sequence[Structure]) -> Image.Image:
        colours = np.repeat(self.fixed[..., None], 3, -1)
        for structure in structures:
            if structure.occupancy is not None:
                corners = self.grid.to_index(structure.occupancy.grid.padded(1).corners_mm())
                part = Volume(colours[None], self.grid).box(
                    np.ceil(corners.min(0)).astype(int), np.floor(corners.max(0)).astype(int) + 1
                )
                if part.grid.voxel_count:
                    region = _cut(structure.occupancy, grid_points(part.grid).numpy()[0], "grid-constant") >= 0.5
                    part.values[0][region & ~ndimage.binary_erosion(region, iterations=2)] = structure.colour
        return _image(colours)

    def wash(self, volume: Volume, seen: Volume, scale: ColourScale) -> Image.Image:
        """The fixed image, coloured by a map wherever that was measured."""
        points, grey = grid_points(self.grid).numpy()[0], self.fixed[..., None]
        coloured = scale(_cut(volume, points, "nearest")) * (0.65 + 0.35 * grey)
        return _image(np.where(_cut(seen, points, "grid-constant")[..., None] >= 0.5, coloured, grey))


def three_planes(pair: Pair, fixed_to_moving: Transform, view: Grid, through_mm: np.ndarray) -> list[Slice]:
    """The axial, coronal and sagittal slices through a point, all at one scale and of one height."""
    box = Grid.around(view.corners_mm(), 1.0)
    width, depth, height = box.extent_mm
    pixel_mm = max(2 * width + depth, 2.4 * max(depth, height)) / _ROW_PIXELS
    fixed_window, moving_window, slices = _window(pair.fixed), _window(pair.moving), []
    for name, (right, down, top, left) in _PLANES.items():
        normal = np.cross(right, down)
        size = np.ceil(np.array([box.extent_mm @ right, max(depth, height), pixel_mm / 2]) / pixel_mm)
        centre = box.centre_mm + normal * (normal @ (through_mm - box.centre_mm))
        grid = Grid.centred(size, pixel_mm, centre, np.column_stack([right, down, normal]))
        fixed = _grey(pair.fixed, grid_points(grid).numpy()[0], fixed_window)
        warped = _grey(pair.moving, fixed_to_moving.map_grid(grid).numpy()[0], moving_window)
        warped *= pair.fixed.sees(grid_points(grid)).numpy()[0]
        slices.append(Slice(name, top, left, grid, fixed, warped))
    return slices


def _cut(volume: Volume, points_mm: np.ndarray, beyond: str) -> np.ndarray:
    """SciPy reads any type of voxel where it lies, so a large image is not copied for the sake of one slice."""
    indices = np.moveaxis(volume.grid.to_index(points_mm)[..., ::-1], -1, 0)
    return np.nan_to_num(ndimage.map_coordinates(volume.values, indices, np.float32, order=1, mode=beyond))


def _grey(scan: Scan, points_mm: np.ndarray, window: tuple[float, float]) -> np.ndarray:
    grid = scan.image.grid
    within = (np.abs(grid.to_index(points_mm) + 0.5 - np.divide(grid.size, 2)) <= np.divide(grid.size, 2)).all(-1)
    return ((_cut(scan.image, points_mm, "nearest") - window[0]) / (window[1] - window[0])).clip(0, 1) * within


def _window(scan: Scan) -> tuple[float, float]:
    return _CT_WINDOW_HU if scan.is_ct else scan._window


def _image(values: np.ndarray) -> Image.Image:
    return Image.fromarray((255 * values.clip(0, 1)).astype(np.uint8))
