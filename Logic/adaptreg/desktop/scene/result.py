"""One registration in the scene: a hidden node that refers to its inputs and outputs, and holds its report."""

from __future__ import annotations

import json
from dataclasses import asdict
from functools import cached_property
from typing import Any

import numpy as np

from adaptreg.desktop.scene import fingerprints, space
from adaptreg.desktop.scene.inputs import ROLES, Inputs
from adaptreg.desktop.scene.nodes import ROLE, Node, of_class, remove
from adaptreg.desktop.scene.options import Options
from adaptreg.desktop.scene.segments import Shape, segments_of, shapes_of
from adaptreg.errors import InputError
from adaptreg.geometry.rigid import rigid_matrix

RESULT = "result"


class Result:
    def __init__(self, node: Node) -> None:
        self.node = node

    @classmethod
    def record(
        cls, node: Node, inputs: Inputs, options: Options, outputs: dict[str, Node], facts: dict[str, Any]
    ) -> Result:
        """`facts`: the report, method and `fingerprints`, and the guidance as `corrected` names and `pairs_mm`."""
        result = cls(node)
        for role, part in ({f"input.{role}": part for role, part in inputs.nodes().items()} | outputs).items():
            node.SetNodeReferenceID(role, part and part.GetID())
        contours = outputs.get("contours")
        shapes = shapes_of(contours)
        delivered = {
            key: {"name": s.GetName(), "shape": asdict(shapes[key])} for key, s in segments_of(contours).items()
        }
        used = [role for role, part in inputs.nodes().items() if part]
        node.SetParameter("Options", options.as_text())
        more = {"format_version": 1, "used": used, "delivered": delivered, "probes_mm": result._probes_mm()}
        node.SetParameter("Facts", json.dumps(facts | more))
        return result

    def part(self, role: str) -> Node:
        """An output, such as `transform`, `contours` or `warped`; None if there never was one, or it was deleted."""
        return self.node.GetNodeReference(role)

    @property
    def inputs(self) -> Inputs:
        return Inputs(*(self.part(f"input.{role}") for role in ROLES))

    @property
    def options(self) -> Options:
        return Options.from_text(self.node.GetParameter("Options"))

    @cached_property
    def facts(self) -> dict[str, Any]:
        return json.loads(self.node.GetParameter("Facts"))

    @property
    def report(self) -> dict[str, Any]:
        return self.facts["report"]

    @property
    def findings(self) -> dict[str, dict[str, Any]]:
        """The report's entry for each segment ID. Names may repeat, but both lists are in the input's order."""
        return dict(zip(self.facts["delivered"], self.report["structures"], strict=True))

    @property
    def rigid_part(self) -> np.ndarray:
        """Fixed to moving."""
        rigid = self.report["rigid"]
        return rigid_matrix(rigid["rotation_deg"], rigid["shift_mm"], space.volume_grid(self.inputs.fixed).centre_mm)

    def edited(self, shapes: dict[str, Shape]) -> dict[str, str]:
        """The IDs and first names of the segments whose present shapes are no longer the delivered ones."""
        return {
            key: segment["name"]
            for key, segment in self.facts["delivered"].items()
            if key in shapes and not shapes[key].same_as(Shape(**segment["shape"]))
        }

    def fault(self) -> str:
        """Why the report no longer describes what is in the scene; empty if it does."""
        inputs = self.inputs
        now, then = fingerprints.of_inputs(inputs), self.facts["fingerprints"]
        if not all(fingerprints.same(now[role], then[role]) for role in ("fixed", "moving")):
            return "A scan was changed, moved or deleted since this result was made. Register again."
        if not fingerprints.same(self._probes_mm(), self.facts["probes_mm"]):
            return "The transform was changed since this result was made. Register again."
        for node in filter(None, map(self.part, ("contours", "points", "dose"))):
            if not space.is_identity(space.matrix_between(node, inputs.fixed)):
                return f"Put “{node.GetName()}” under the same transform as “{inputs.fixed.GetName()}”."
        return ""

    def originals_changed(self) -> bool:
        """Whether the contours that were carried have been edited since."""
        inputs, then = self.inputs, self.facts["fingerprints"]["contours"]
        return bool(inputs.contours) and not fingerprints.same(fingerprints.of_inputs(inputs)["contours"], then)

    def check_intact(self, *needed: str) -> None:
        for role in self.facts["used"]:
            if role in needed and self.part(f"input.{role}") is None:
                raise InputError(f"The {role} input of this result was deleted. Register again.")
        if fault := self.fault():
            raise InputError(fault)

    def _probes_mm(self) -> list[float]:
        fixed, transform = space.volume_grid(self.inputs.fixed), self.part("transform").GetTransformFromParent()
        return space.mapped(transform, (fixed.corners_mm() + fixed.centre_mm) / 2).ravel().tolist()


def all_results() -> list[Result]:
    """Oldest first, without those that are half loaded, or whose image or transform has been deleted."""
    return [result for result in _recorded() if result.part("transform") and result.inputs.fixed]


def forget_deleted_results() -> None:
    """The hidden node names the patient, and the user cannot see it to delete it."""
    remove(result.node for result in _recorded() if not (result.part("transform") or result.part("contours")))


def _recorded() -> list[Result]:
    nodes = [node for node in of_class("vtkMRMLScriptedModuleNode") if node.GetAttribute(ROLE) == RESULT]
    return [Result(node) for node in nodes if node.GetParameter("Facts")]


def results_on(fixed: Node) -> list[Result]:
    return [result for result in all_results() if result.inputs.fixed is fixed]
