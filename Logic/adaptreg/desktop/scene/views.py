"""What the slice views show of a result."""

from __future__ import annotations

from collections.abc import Collection

import slicer

from adaptreg.desktop.scene import overlays, space
from adaptreg.desktop.scene.inputs import DRAWN_ON
from adaptreg.desktop.scene.nodes import Node, of_class
from adaptreg.desktop.scene.result import Result, all_results
from adaptreg.desktop.scene.segments import segments_of

VIEWS = ("after", "before", "fade", "checkerboard", "grid", "jacobian", "uncertainty")
_NEEDS = {
    "before": "input.moving",
    "fade": "warped",
    "checkerboard": "warped",
    "after": "transform",
    "grid": "transform",
}
_BANDS = {"jacobian": overlays.JACOBIAN_BANDS, "uncertainty": overlays.UNCERTAINTY_BANDS}
_MEASURE_OPACITY = 0.45
_HIGHLIGHT_OPACITY = 0.25


def available(result: Result, view: str) -> bool:
    return result.part(_NEEDS.get(view, view)) is not None


def shows(result: Result) -> bool:
    """Whether the views have the result's own image, and no other result's contours."""
    others = (other.part("contours") for other in all_results() if other.node is not result.node)
    backgrounds = {layers.GetBackgroundVolumeID() for layers in of_class("vtkMRMLSliceCompositeNode")}
    return backgrounds == {result.inputs.fixed.GetID()} and not any(n and n.GetDisplayVisibility() for n in others)


def hide_results(spared_scans: Collection[str] = ()) -> None:
    """Contours are drawn over whichever image is shown, so only those of the result under review may be visible."""
    overlays.clear()
    for result in all_results():
        if result.inputs.fixed.GetID() not in spared_scans:
            for role in ("contours", "points", "pairs"):
                _set_visible(result.part(role), False)


def show(result: Result, view: str, fade: float = 0.5) -> None:
    hide_results()
    # Another structure set of the planning scan would pass for carried contours.
    foreign = [
        n for n in of_class("vtkMRMLSegmentationNode") if n.GetNodeReference(DRAWN_ON) is not result.inputs.fixed
    ]
    for node in (*foreign, result.inputs.contours, result.inputs.points):
        _set_visible(node, False)
    for role in ("contours", "points", "pairs"):
        _set_visible(result.part(role), view in ("after", "fade") or (role == "contours" and view in _BANDS))
    foreground, opacity = None, 0.0
    if view == "fade":
        foreground, opacity = result.part("warped"), fade
    elif view == "checkerboard":
        foreground, opacity = overlays.checkerboard(result.part("warped")), 1.0
    elif view == "before":
        foreground, opacity = overlays.rigidly_placed(result), fade
    elif view == "grid":
        overlays.deformation_grid(result)
    elif view in _BANDS:
        foreground, opacity = overlays.in_bands(result.part(view), _BANDS[view], result.inputs.fixed), _MEASURE_OPACITY
    set_layers(result.inputs.fixed, foreground, opacity)


def show_scan(image: Node) -> None:
    """A scan that has just been loaded, with its own contours and no others."""
    hide_results()
    for node in of_class("vtkMRMLSegmentationNode") + of_class("vtkMRMLMarkupsFiducialNode"):
        if home := node.GetNodeReference(DRAWN_ON):
            _set_visible(node, home is image)
    set_layers(image)
    fit()


def set_layers(background: Node, foreground: Node = None, opacity: float = 0.0) -> None:
    for layers in of_class("vtkMRMLSliceCompositeNode"):
        layers.SetBackgroundVolumeID(background.GetID())
        layers.SetForegroundVolumeID(foreground and foreground.GetID())
        layers.SetLabelVolumeID(None)
        layers.SetCompositing(layers.Alpha)
    set_fade(opacity)


def set_fade(opacity: float) -> None:
    for layers in of_class("vtkMRMLSliceCompositeNode"):
        layers.SetForegroundOpacity(opacity)


def fit() -> None:
    """Also turns the views onto an oblique image's own slices, where contours can be edited."""
    slicer.app.applicationLogic().FitSliceToBackground()


def jump_to(contours: Node, inside_mm: tuple[float, ...]) -> None:
    world = space.flipped(space.mapped(space.between(contours, None), inside_mm))[0]
    for view in of_class("vtkMRMLSliceNode"):
        view.JumpSliceByCentering(*world.tolist())


def highlight(contours: Node, segment_id: str) -> None:
    display = contours.GetDisplayNode()
    modifying = display.StartModify()
    display.SetOpacity2DFill(_HIGHLIGHT_OPACITY)
    for key in segments_of(contours):
        display.SetSegmentVisibility2DFill(key, key == segment_id)
    display.SetSegmentVisibility(segment_id, True)
    display.EndModify(modifying)


def _set_visible(node: Node, visible: bool) -> None:
    if node and node.GetDisplayNode():
        node.GetDisplayNode().SetVisibility(visible)
