"""Where the patient is in a scan."""

from __future__ import annotations

import numpy as np
import torch
from scipy import ndimage

from adaptreg.geometry.filters import smooth

_IN_PLANE = np.pad(ndimage.generate_binary_structure(2, 1)[None], ((1, 1), (0, 0), (0, 0)))
_SMALLEST_PART = 0.25


def body_mask(tissue: np.ndarray, spacing_mm: float) -> np.ndarray:
    """All inside the skin, from an upright [k, j, i] mask of what is brighter than air.

    Thin things (couch, mask, wires) and parts much smaller than the trunk (arms) are left out.
    """
    solid = tissue & (smooth(torch.from_numpy(tissue).float(), 3.0 / spacing_mm).numpy() > 0.6)
    parts, count = ndimage.label(solid)
    if count == 0:
        return tissue
    sizes = np.bincount(parts.ravel())
    sizes[0] = 0
    return _fill_slices((sizes >= _SMALLEST_PART * sizes.max())[parts])


def _fill_slices(mask: np.ndarray) -> np.ndarray:
    """Holes are filled slice by slice, since a lung that the field of view cuts open is no hole in three dimensions."""
    gaps, count = ndimage.label(~mask, _IN_PLANE)
    outside = np.zeros(count + 1, bool)
    # Air around the patient reaches a corner of the slice; a lung cut by a narrow view reaches only a side.
    outside[gaps[:, [0, 0, -1, -1], [0, -1, 0, -1]]] = True
    outside[0] = False
    return ~outside[gaps]
