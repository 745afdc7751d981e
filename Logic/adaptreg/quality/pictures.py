"""Slices through the result, in the patient's own planes and the radiological convention."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from PIL import Image
from scipy import ndimage
from torch import Tensor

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
    pair: Pair
    fixed_to_moving: Transform

    @cached_property
    def fixed(self) -> np.ndarray:
        return _grey(self.pair.fixed, grid_points(self.grid)[0])

    @cached_property
    def warped(self) -> np.ndarray:
        in_view = self.pair.fixed.sees(grid_points(self.grid)[0]).numpy()
        return _grey(self.pair.moving, self.fixed_to_moving.map_grid(self.grid)[0]) * in_view

    def fusion(self) -> Image.Image:
        return _image(np.stack([self.warped, self.fixed, self.warped], -1))

    def checkerboard(self) -> Image.Image:
        rows, columns = (np.indices(self.fixed.shape) * self.grid.spacing_mm[0] // _SQUARE_MM).astype(int)
        return _image(np.where((rows + columns) % 2, self.warped, self.fixed))

    def contours(self, structures: Sequence[Structure]) -> Image.Image:
        colours = np.repeat(0.8 * self.fixed[..., None], 3, -1)
        for structure in structures:
            if structure.occupancy is not None:
                corners = self.grid.to_index(structure.occupancy.grid.padded(1).corners_mm())
                part = Volume(colours[None], self.grid).box(
                    np.ceil(corners.min(0)).astype(int), np.floor(corners.max(0)).astype(int) + 1
                )
                if part.grid.voxel_count:
                    region = _cut(structure.occupancy, grid_points(part.grid).numpy()[0], "grid-constant") >= 0.5
                    part.values[0][region & ~ndimage.binary_erosion(region, iterations=3)] = structure.colour
        return _image(colours)

    def wash(self, volume: Volume, seen: Volume, scale: ColourScale) -> Image.Image:
        """The fixed image, coloured by a map wherever that was measured."""
        points, grey = grid_points(self.grid).numpy()[0], self.fixed[..., None]
        coloured = scale(_cut(volume, points, "nearest")) * (0.65 + 0.35 * grey)
        return _image(np.where(_cut(seen, points, "grid-constant")[..., None] >= 0.5, coloured, grey))


def three_planes(pair: Pair, fixed_to_moving: Transform, anatomy_mm: np.ndarray, through_mm: np.ndarray) -> list[Slice]:
    """The axial, coronal and sagittal slices through a point, at one scale and height, each cropped to the anatomy."""
    frames = {}
    for name, (right, down, _, _) in _PLANES.items():
        normal = np.cross(right, down)
        heights = (anatomy_mm - through_mm) @ normal
        near = np.abs(heights) <= np.abs(heights).min() + 8
        on_plane = anatomy_mm[near] - np.outer(heights[near], normal)
        frames[name] = Grid.around(on_plane, 1.0, np.column_stack([right, down, normal])).padded((15, 15, 0))
    height = max(frame.extent_mm[1] for frame in frames.values())
    widths = {name: max(frame.extent_mm[0], 0.7 * height) for name, frame in frames.items()}
    pixel_mm = sum(widths.values()) / _ROW_PIXELS
    return [
        cut_slice(pair, fixed_to_moving, name, frame.centre_mm, (widths[name], height), pixel_mm)
        for name, frame in frames.items()
    ]


def cut_slice(
    pair: Pair, fixed_to_moving: Transform, name: str, centre_mm: np.ndarray, size_mm: Sequence[float], pixel_mm: float
) -> Slice:
    right, down, top, left = _PLANES[name]
    axes = np.column_stack([right, down, np.cross(right, down)])
    return Slice(
        name,
        top,
        left,
        Grid.centred((*np.ceil(np.divide(size_mm, pixel_mm)), 1), pixel_mm, centre_mm, axes),
        pair,
        fixed_to_moving,
    )


def _cut(volume: Volume, points_mm: np.ndarray, beyond: str) -> np.ndarray:
    """SciPy reads any type of voxel where it lies, so a large image is not copied for the sake of one slice."""
    indices = np.moveaxis(volume.grid.to_index(points_mm)[..., ::-1], -1, 0)
    return np.nan_to_num(ndimage.map_coordinates(volume.values, indices, np.float32, order=1, mode=beyond))


def _grey(scan: Scan, points_mm: Tensor) -> np.ndarray:
    low, high = _CT_WINDOW_HU if scan.is_ct else scan.window
    values = (_cut(scan.image, points_mm.numpy(), "nearest") - low) / (high - low)
    return values.clip(0, 1) * scan.sees(points_mm).numpy()


def _image(values: np.ndarray) -> Image.Image:
    return Image.fromarray((255 * values.clip(0, 1)).astype(np.uint8))
