"""The two ways to say where a result is wrong: an edited contour, and pairs of points."""

from __future__ import annotations

import numpy as np
import slicer

from adaptreg.desktop.scene import nodes, space
from adaptreg.desktop.scene.from_files import beside
from adaptreg.desktop.scene.nodes import Node
from adaptreg.desktop.scene.result import Result
from adaptreg.desktop.scene.to_files import placed_points

_EDITOR = "SegmentEditor"


def open_editor(result: Result, segment_id: str) -> None:
    scene = slicer.mrmlScene
    editor = scene.GetSingletonNode(_EDITOR, "vtkMRMLSegmentEditorNode")
    if editor is None:
        editor = slicer.vtkMRMLSegmentEditorNode()
        editor.SetSingletonTag(_EDITOR)
        editor = scene.AddNode(editor)
    editor.SetAndObserveSegmentationNode(result.part("contours"))
    editor.SetAndObserveSourceVolumeNode(result.inputs.fixed)
    slicer.util.selectModule(_EDITOR)
    # The editor picks the first segment when it meets a segmentation, so these come last.
    editor.SetSelectedSegmentID(segment_id)
    # Its default takes what is painted away from every other structure, such as a PTV or the body.
    editor.SetOverwriteMode(editor.OverwriteNone)


def follow_with_editor(result: Result) -> None:
    """Left on an earlier result, the Segment Editor would put the next edits where they are never exported."""
    editor = slicer.mrmlScene.GetSingletonNode(_EDITOR, "vtkMRMLSegmentEditorNode")
    contours, edited = result.part("contours"), editor and editor.GetSegmentationNode()
    if contours and edited and edited is not contours and edited.GetAttribute(nodes.ROLE):
        editor.SetAndObserveSegmentationNode(contours)
        editor.SetAndObserveSourceVolumeNode(result.inputs.fixed)


def start_pair(result: Result) -> None:
    """The next click in a view marks a spot in the warped image, as "1 from"; the one after it is "1 to"."""
    pairs = result.part("pairs")
    if pairs is None:
        pairs = nodes.add("vtkMRMLMarkupsFiducialNode", f"{result.node.GetName()} point pairs", "pairs")
        beside(result.inputs.fixed, pairs).CreateDefaultDisplayNodes()
        result.node.SetNodeReferenceID("pairs", pairs.GetID())
    selection, interaction = _application_nodes()
    selection.SetReferenceActivePlaceNodeClassName(pairs.GetClassName())
    selection.SetActivePlaceNodeID(pairs.GetID())
    interaction.SetPlaceModePersistence(True)
    interaction.SetCurrentInteractionMode(interaction.Place)


def name_new_point(pairs: Node, first_of_pair: bool) -> None:
    """Labels tie a pair together, so that deleting one point cannot shift the partners of the others."""
    placed = range(pairs.GetNumberOfControlPoints())
    newest = max(n for n in placed if pairs.GetNthControlPointPositionStatus(n) == pairs.PositionDefined)
    numbers = [label.removesuffix(" from") for label, _ in placed_points(pairs) if label.endswith(" from")]
    last = max((int(number) for number in numbers if number.isdecimal()), default=0)
    pairs.SetNthControlPointLabel(newest, f"{last + 1} from" if first_of_pair else f"{last} to")


def is_placing(result: Result) -> bool:
    selection, interaction = _application_nodes()
    pairs = result.part("pairs")
    active = pairs is not None and selection.GetActivePlaceNodeID() == pairs.GetID()
    return active and interaction.GetCurrentInteractionMode() == interaction.Place


def stop_placing() -> None:
    interaction = _application_nodes()[1]
    interaction.SetPlaceModePersistence(False)
    interaction.SetCurrentInteractionMode(interaction.ViewTransform)


def new_pairs_mm(result: Result) -> np.ndarray:
    """The complete pairs, each as a fixed point and then its moving point."""
    pairs = result.part("pairs")
    placed = dict(placed_points(pairs))
    numbers = [label.removesuffix(" to") for label in placed if label.endswith(" to")]
    complete = [(placed[f"{number} to"], placed[f"{number} from"]) for number in numbers if f"{number} from" in placed]
    if not complete:
        return np.zeros((0, 6))
    to, warped = space.mapped(space.between(pairs, result.inputs.fixed), complete).reshape(-1, 2, 3).swapaxes(0, 1)
    return np.hstack([to, space.mapped(result.part("transform").GetTransformFromParent(), warped)])


def _application_nodes() -> tuple[Node, Node]:
    logic = slicer.app.applicationLogic()
    return logic.GetSelectionNode(), logic.GetInteractionNode()
