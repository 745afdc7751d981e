"""A volume as a SimpleITK image."""

from __future__ import annotations

import numpy as np
import SimpleITK as sitk

from adaptreg.geometry.volume import Volume


def to_itk(volume: Volume) -> sitk.Image:
    values = volume.values.view(np.uint8) if volume.values.dtype == bool else volume.values
    image = sitk.GetImageFromArray(values, isVector=values.ndim == 4)
    image.SetOrigin(volume.grid.origin_mm.tolist())
    image.SetSpacing(volume.grid.spacing_mm.tolist())
    image.SetDirection(volume.grid.direction.ravel().tolist())
    return image
