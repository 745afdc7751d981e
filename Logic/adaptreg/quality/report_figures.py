"""The report's pictures, with their titles, orientation marks and colour bars."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
from PIL import Image
from scipy import ndimage

from adaptreg.geometry.volume import Volume
from adaptreg.methods.registration import Registration
from adaptreg.quality.page import Html, badge, join, picture, tag
from adaptreg.quality.pictures import ColourScale, Slice, cut_slice, three_planes
from adaptreg.quality.structures import doubtful_first, is_target, voxels_mm
from adaptreg.quality.verdict import Assessment

_MOST_CLOSE_UPS = 12
_JACOBIAN = ColourScale(
    (0.5, 0.8, 1.0, 1.25, 2.0), ((170, 20, 40), (245, 165, 130), (250, 250, 250), (140, 195, 225), (30, 90, 170))
)
_ERROR_MM = ColourScale(
    (0, 2, 3, 5, 8), ((40, 110, 190), (130, 205, 210), (255, 240, 150), (245, 140, 50), (190, 20, 40))
)


def figures(registration: Registration, assessment: Assessment) -> list[Html]:
    carried, seen = [s.structure for s in assessment.structures], assessment.seen
    through, where = _focus(registration, assessment)
    shown = seen if assessment.uncertainty_mm is not None else Volume(np.ones_like(seen.values), seen.grid)
    slices = three_planes(registration.pair, registration.fixed_to_moving, voxels_mm(shown, 100_000), through)

    def row(title: str, hint: str, draw: Callable[[Slice], Image.Image], *legend: Html) -> Html:
        planes = tag("div", *(_plane(one, draw(one)) for one in slices), class_="planes")
        return tag("div", tag("h3", title), planes, *legend, tag("p", hint, class_="hint"), class_="whole")

    return [
        row(
            "Contours on the fixed image" if carried else "The fixed image",
            f"All slices pass through {where}. Positions are DICOM patient coordinates.",
            lambda s: s.contours(carried),
        ),
        _close_ups(registration, assessment),
        row("Overlay", "Green: the fixed image. Magenta: the registered moving image.", Slice.fusion),
        row("Checkerboard", "Edges should run on unbroken from square to square.", Slice.checkerboard),
        row(
            "Estimated error (mm)",
            "From the images alone. Grey parts were not measured.",
            lambda s: s.wash(assessment.uncertainty, seen, _ERROR_MM),
            _bar(_ERROR_MM),
        ),
        row(
            "Jacobian determinant",
            "Volume in the moving image over volume in the fixed image. Red tissue grew on its way to the fixed "
            "image, and blue tissue shrank. Zero or less would be a fold.",
            lambda s: s.wash(assessment.jacobian, seen, _JACOBIAN),
            _bar(_JACOBIAN),
        ),
    ]


def _close_ups(registration: Registration, assessment: Assessment) -> Html:
    solid = [
        (s, mask) for s in doubtful_first(assessment.structures) if (mask := s.structure.mask) and s.volume_cc_after
    ]
    tiles = []
    for judged, mask in solid[:_MOST_CLOSE_UPS]:
        points, middle = voxels_mm(mask, 20_000), _middle_mm(mask)
        near = points[np.abs(points[:, 2] - middle[2]) <= 8]
        middle[:2], side = (near.min(0) + near.max(0))[:2] / 2, max(60.0, 1.4 * np.ptp(near, axis=0).max())
        one = cut_slice(registration.pair, registration.fixed_to_moving, "Axial", middle, (side, side), side / 240)
        caption = tag(
            "div",
            tag("div", judged.name),
            badge(judged.verdict),
            tag("span", f" z = {middle[2]:z.0f} mm", class_="hint"),
        )
        tiles.append(tag("div", picture(one.contours([judged.structure])), caption))
    title = "Each structure, axial" if len(solid) == len(tiles) else f"The {len(tiles)} most doubtful structures, axial"
    return tag("div", tag("h3", title), tag("div", *tiles, class_="tiles"), class_="whole") if tiles else Html()


def _focus(registration: Registration, assessment: Assessment) -> tuple[np.ndarray, str]:
    """The smallest target; failing that the most doubtful structure; failing that the middle of the anatomy."""
    solid = [s for s in assessment.structures if s.volume_cc_after and s.uncertainty_mm is not None]
    targets = [s for s in solid if is_target(s.structure)]
    if solid:
        chosen = (
            min(targets, key=lambda s: s.volume_cc_after)
            if targets
            else max(solid, key=lambda s: s.uncertainty_mm or 0)
        )
        if (mask := chosen.structure.mask) is not None:
            why = "a target" if targets else "the structure with the largest estimated error"
            return _middle_mm(mask), f"{chosen.name}, {why}"
    if assessment.seen.values.any():
        return _middle_mm(assessment.seen), "the middle of the anatomy that both scans show"
    return registration.pair.fixed.grid.centre_mm, "the middle of the fixed image"


def _middle_mm(mask: Volume) -> np.ndarray:
    """Its voxel nearest to its centre of mass, which itself lies outside a curved structure such as the mandible."""
    inner = ndimage.binary_erosion(mask.values) if mask.grid.voxel_count < 1e6 else mask.values
    points = voxels_mm(Volume(inner, mask.grid) if inner.any() else mask, 20_000)
    return points[np.linalg.norm(points - points.mean(0), axis=1).argmin()]


def _plane(one: Slice, image: Image.Image) -> Html:
    axis = int(np.abs(one.grid.direction[:, 2]).argmax())
    place = f"{one.name}, {'xyz'[axis]} = {one.grid.origin_mm[axis]:z.0f} mm"
    marks = (tag("span", text, class_=c) for c, text in (("top", one.top), ("side", one.left), ("place", place)))
    return tag("div", picture(image), *marks, style=f"flex: {image.width}")


def _bar(scale: ColourScale) -> Html:
    colours: Sequence[str] = [f"rgb{colour}" for colour in scale.colours]
    bar = tag("div", class_="bar", style=f"background: linear-gradient(to right, {', '.join(colours)})")
    return tag("div", bar, tag("div", join(tag("span", f"{s:g}") for s in scale.stops), class_="ticks"), class_="scale")
