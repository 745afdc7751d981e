"""Adding nodes to the scene so that a failure takes all of them out again."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import slicer

Node = Any
"""A MRML node. Slicer ships no type stubs."""

ROLE = "AdaptiveRegistration.Role"
"""The attribute of each node that is derived from others, and so is never picked as a scan."""


def of_class(class_name: str) -> list[Node]:
    """In the order in which they came into the scene."""
    scene = slicer.mrmlScene
    return [scene.GetNthNodeByClass(n, class_name) for n in range(scene.GetNumberOfNodesByClass(class_name))]


def in_scene(node: Node) -> bool:
    return bool(node and slicer.mrmlScene.IsNodePresent(node))


def add(class_name: str, name: str, role: str = "", saved: bool = True) -> Node:
    scene = slicer.mrmlScene
    node = scene.CreateNodeByClass(class_name)
    node.UnRegister(None)  # Python's reference is the only owner until the scene has it.
    node.SetName(scene.GenerateUniqueName(name))
    node.SetSaveWithScene(saved)
    if role:
        node.SetAttribute(ROLE, role)
    return scene.AddNode(node)


def remove(nodes: Iterable[Node]) -> None:
    for node in filter(in_scene, reversed(list(nodes))):
        parts = []
        if node.IsA("vtkMRMLDisplayableNode"):
            parts = [node.GetNthDisplayNode(n) for n in range(node.GetNumberOfDisplayNodes())]
        slicer.mrmlScene.RemoveNode(node)
        remove(parts)


def put_in_folder(name: str, nodes: Iterable[Node]) -> None:
    """As the Data module shows them."""
    hierarchy = slicer.vtkMRMLSubjectHierarchyNode.GetSubjectHierarchyNode(slicer.mrmlScene)
    folder = hierarchy.CreateFolderItem(hierarchy.GetSceneItemID(), name)
    for node in nodes:
        hierarchy.CreateItem(folder, node)
    hierarchy.SetItemExpanded(folder, False)


class NewNodes:
    """Nodes added in a `with` block stay only if the block ends well: not on an error, and not on Cancel."""

    def __init__(self) -> None:
        self.nodes: list[Node] = []

    def add(self, class_name: str, name: str, role: str = "") -> Node:
        self.nodes.append(add(class_name, name, role))
        return self.nodes[-1]

    def __enter__(self) -> NewNodes:
        return self

    def __exit__(self, error_type: type | None, *_: object) -> None:
        if error_type:
            remove(self.nodes)
