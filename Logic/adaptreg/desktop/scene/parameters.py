"""All that the panel remembers. It lives in the module's parameter node, and so is saved with the scene."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from adaptreg.desktop.scene import autofill
from adaptreg.desktop.scene.inputs import ROLES, Inputs
from adaptreg.desktop.scene.nodes import Node
from adaptreg.desktop.scene.options import Options
from adaptreg.desktop.scene.result import Result, results_on

_NODE, _NONE = "node", "none"


class Parameters:
    def __init__(self, node: Node, usual_moving: str) -> None:
        self._node, self._usual_moving = node, usual_moving

    @property
    def options(self) -> Options:
        return Options.from_text(self._node.GetParameter("Options"))

    def change(self, **changes: Any) -> None:
        self._node.SetParameter("Options", replace(self.options, **changes).as_text())

    def inputs(self) -> Inputs:
        """The user's choices, and for the rest what the scene suggests now."""
        self._notice_new_scan()
        chosen = {}
        for role in ROLES:
            node, choice = self._node.GetNodeReference(role), self._node.GetParameter(f"Chosen.{role}")
            if choice == _NONE or (choice == _NODE and node):
                chosen[role] = node
        inputs = autofill.fill(chosen, self._usual_moving)
        if any(node is not self._node.GetNodeReference(role) for role, node in inputs.nodes().items()):
            self.change(different_patients=False)  # That was said of other scans.
            for role, node in inputs.nodes().items():
                self._node.SetNodeReferenceID(role, node and node.GetID())
                if role not in chosen:
                    self.release(role)
        return inputs

    def _notice_new_scan(self) -> None:
        """Once today's scan has its result, the next one to be loaded is tomorrow's."""
        scans, known = {scan.GetID() for scan in autofill.images()}, set(self._node.GetParameter("Scans").split())
        if known and scans - known and results_on(self._node.GetNodeReference("fixed")):
            self.release("fixed")
        self._node.SetParameter("Scans", " ".join(sorted(scans)))

    def choose(self, role: str, node: Node) -> None:
        if node is not self._node.GetNodeReference(role):
            self.change(different_patients=False)
            if role == "moving":
                self.release("contours", "points", "dose")
        self._node.SetNodeReferenceID(role, node and node.GetID())
        self._node.SetParameter(f"Chosen.{role}", _NODE if node else _NONE)

    def release(self, *roles: str) -> None:
        """Lets these fill themselves in again."""
        for role in roles:
            self._node.SetParameter(f"Chosen.{role}", "")

    def result(self, fixed: Node) -> Result | None:
        """Only ever a result on this image: yesterday's verdict must not stand beside today's scan."""
        results, chosen = results_on(fixed), self._node.GetNodeReference("result")
        return next((result for result in results if result.node is chosen), results[-1] if results else None)

    def choose_result(self, result: Result) -> None:
        self._node.SetNodeReferenceID("result", result.node.GetID())
        for role, node in result.inputs.nodes().items():
            if node and role in ("fixed", "moving"):
                self.choose(role, node)
