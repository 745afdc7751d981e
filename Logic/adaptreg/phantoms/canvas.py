"""Painting shapes into a label map, with the share of each voxel that they cover."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import ArrayLike

from adaptreg.geometry.grid import Grid
from adaptreg.phantoms.build import Build
from adaptreg.phantoms.noise import smooth_noise
from adaptreg.phantoms.shapes import Shape, ellipsoid, rod
from adaptreg.phantoms.tissues import Tissue

Box = tuple[slice, ...]


class Canvas:
    """Each voxel keeps its two largest tissues, so surfaces lie between voxel centres and show no staircase."""

    def __init__(self, box: Grid, spacing_mm: float, rng: np.random.Generator, taper: float = 0.0) -> None:
        self.grid, self.rng, self.build = box.with_spacing(spacing_mm), rng, Build.random(rng, taper)
        self.labels, self.second = np.zeros((2, *self.grid.shape), np.uint8)
        self.second_share = np.zeros(self.grid.shape, np.float32)
        self.landmarks: dict[str, np.ndarray] = {}
        self._voxel_mm = float(spacing_mm)
        x, y, z = (o + spacing_mm * torch.arange(n) for o, n in zip(self.grid.origin_mm, self.grid.size, strict=True))
        self._template = [t.float().numpy() for t in self.build.to_template(x, y[:, None], z[:, None, None])]
        self._lumps = smooth_noise(box, self.grid, 11.0, rng)[0].clamp_(-2, 2).numpy()

    def near(self, point: ArrayLike, mm: ArrayLike) -> np.ndarray:
        return np.add(point, self.rng.uniform(-1, 1, np.shape(point)) * np.asarray(mm))

    def blob(self, centre: ArrayLike, radii: ArrayLike, name: str = "", wander_mm: float = 2.0) -> Shape:
        """An ellipsoid whose place and size vary between patients. With a name, its centre is a landmark."""
        middle = self.near(centre, wander_mm)
        if name:
            self.mark(name, middle)
        return ellipsoid(middle, np.multiply(radii, self.rng.uniform(0.86, 1.14, 3)))

    def mark(self, name: str, point: ArrayLike) -> None:
        self.landmarks[name] = self.build.place(np.asarray(point))

    def paint(
        self,
        shape: Shape,
        tissue: Tissue,
        *cores: tuple[float, Tissue],
        fat_mm: float = 0.0,
        lumps_mm: float = 0.0,
        over: Sequence[Tissue] = (),
    ) -> None:
        """Paint a shape with a plane of fat around it, and other tissues from given depths on.

        With `over`, it replaces only those tissues.
        """
        box = self._box(shape, fat_mm + 2 * lumps_mm + self._voxel_mm)
        if box is None:
            return
        (k, j, i), (x, y, z) = box, self._template
        distance = shape.distance(x[k, :, i], y[k, j], z[k])
        if lumps_mm:
            distance = distance + lumps_mm * self._lumps[box]
        if over:
            allowed = np.isin(np.arange(len(Tissue)), over)
            distance = np.where(allowed.take(self.labels[box]), distance, np.inf)
        for depth, layer in ([(-fat_mm, Tissue.FAT)] if fat_mm else []) + [(0.0, tissue), *cores]:
            self._fill(box, distance, float(-depth), int(layer))

    def tube(
        self,
        path: ArrayLike,
        radius: float,
        tissue: Tissue,
        core: tuple[float, Tissue] | None = None,
        tall: float = 1.0,
        over: Sequence[Tissue] = (),
    ) -> None:
        for depth, layer in [(0.0, tissue)] + ([core] if core else []):
            for start, end in itertools.pairwise(np.asarray(path)):
                self.paint(rod(start, end, radius - depth, tall), layer, over=(*over, tissue) if over else ())

    def tree(
        self, root: ArrayLike, step: ArrayLike, radius: float, levels: int, tissue: Tissue, within: Tissue
    ) -> list[np.ndarray]:
        """A branching vessel. Returns its forks."""
        fork = np.add(root, step)
        self.paint(rod(root, fork, radius), tissue, over=(within, tissue))
        if levels == 1:
            return []
        aside = np.cross(np.asarray(step), self.rng.normal(size=3))
        aside *= np.linalg.norm(step) / np.linalg.norm(aside)
        forks = [fork]
        for side in (1, -1):
            onward = self.rng.uniform(0.55, 0.8) * np.asarray(step) + side * self.rng.uniform(0.3, 0.6) * aside
            forks += self.tree(fork, onward, 0.74 * radius, levels - 1, tissue, within)
        return forks

    def _box(self, shape: Shape, margin: float) -> Box | None:
        spans: list[slice] = []
        for axis in (2, 1, 0):
            values = self._template[axis][spans[0]] if spans else self._template[axis]
            hit = (values >= shape.low[axis] - margin) & (values <= shape.high[axis] + margin)
            used = np.nonzero(hit)[2 - axis]
            if not len(used):
                return None
            spans.append(slice(used.min(), used.max() + 1))
        return tuple(spans)

    def _fill(self, box: Box, distance: np.ndarray, surface: float, tissue: int) -> None:
        labels, second, share = self.labels[box], self.second[box], self.second_share[box]
        whole = distance <= surface - self._voxel_mm / 2
        np.copyto(labels, tissue, where=whole)
        np.copyto(share, 0, where=whole)
        edge = np.unravel_index(np.flatnonzero((distance < surface + self._voxel_mm / 2) ^ whole), labels.shape)
        cover = 0.5 - (distance[edge] - surface) / self._voxel_mm
        first, other, mix = labels[edge], second[edge], share[edge]
        cover = np.maximum(cover, np.where(first == tissue, 1 - mix, mix * (other == tissue)))
        rest = np.where(first == tissue, other, first)
        wins, shows = cover >= 0.5, cover >= mix
        labels[edge] = np.where(wins, tissue, first)
        second[edge] = np.where(wins, rest, np.where(shows, tissue, other))
        share[edge] = np.where(wins, 1 - cover, np.maximum(cover, mix))
