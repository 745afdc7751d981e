"""A patient's size and posture: the map between the patient and the template that organs are drawn in."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from adaptreg.phantoms.noise import ramp


@dataclass(frozen=True, eq=False)
class Build:
    """Each axial slice is stretched and moved on its own, so the map has an exact inverse."""

    scale: np.ndarray
    waves: np.ndarray
    """Amplitude, wavelength and phase along the body, for the width, the depth, the lean and the stoop."""
    taper: float
    """The share by which the trunk narrows towards the top of the chest, and less towards the waist."""

    @classmethod
    def random(cls, rng: np.random.Generator, taper: float) -> Build:
        amplitudes = rng.uniform(0.2, 1, 4) * (0.04, 0.04, 4.0, 6.0)
        waves = np.stack([amplitudes, rng.uniform(350, 700, 4), rng.uniform(0, 2 * np.pi, 4)], 1)
        return cls(rng.uniform(0.9, 1.03) * rng.uniform(0.94, 1.05, 3), waves, taper * rng.uniform(0.6, 1.4))

    def to_template(self, x: Tensor, y: Tensor, z: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The coordinates need only broadcast against each other."""
        width, depth, lean, stoop = self._at_height(z)
        return (x - lean) / width, (y - stoop) / depth, z / self.scale[2]

    def to_patient(self, x: Tensor, y: Tensor, z: Tensor) -> Tensor:
        """Points (..., 3) in LPS millimetres."""
        z = z * self.scale[2]
        width, depth, lean, stoop = self._at_height(z)
        return torch.stack(torch.broadcast_tensors(x * width + lean, y * depth + stoop, z), -1)

    def place(self, template_points: np.ndarray | tuple[float, ...]) -> np.ndarray:
        return self.to_patient(*torch.tensor(template_points, dtype=torch.float64).unbind(-1)).numpy()

    def _at_height(self, z: Tensor) -> tuple[Tensor, ...]:
        width, depth, lean, stoop = (a * torch.sin(z * (2 * np.pi / length) + phase) for a, length, phase in self.waves)
        chest, waist = self.taper * ramp(z, 10, 260), self.taper * ramp(z, 0, -170)
        # The waist narrows from behind: that is the hollow of the back.
        width, depth, stoop = width - chest - 0.4 * waist, depth - chest - 0.4 * waist, stoop + 50 * chest - 70 * waist
        return (1 + width) * self.scale[0], (1 + depth) * self.scale[1], lean, stoop
