"""The panel: its sections, kept in step with the scene."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from functools import partial
from typing import Any

import qt
import slicer
import vtk

from adaptreg.desktop.flavours import Flavour
from adaptreg.desktop.panel.advanced_section import AdvancedSection
from adaptreg.desktop.panel.correct_section import CorrectSection
from adaptreg.desktop.panel.export_section import ExportSection
from adaptreg.desktop.panel.register_section import RegisterSection
from adaptreg.desktop.panel.review_section import ReviewSection
from adaptreg.desktop.panel.rules_section import RulesSection
from adaptreg.desktop.panel.scans_section import ScansSection
from adaptreg.desktop.panel.session import Session, State
from adaptreg.desktop.panel.structures_section import StructuresSection
from adaptreg.desktop.scene import overlays, segments, views
from adaptreg.desktop.scene.inputs import Inputs
from adaptreg.desktop.scene.nodes import Node
from adaptreg.desktop.scene.result import forget_deleted_results
from adaptreg.desktop.tasks import requirements, scratch
from adaptreg.desktop.tasks.loading import load_patient
from adaptreg.errors import InputError

_SETTLE_MS = 50
_SAMPLE_SPACING_MM = 1.5


class Panel:
    def __init__(self, flavour: Flavour, parameter_node: Callable[[], Node]) -> None:
        self.session = session = Session(flavour, parameter_node, self.refresh)
        self.widget = session.widget
        self._review = ReviewSection(session)
        structures = StructuresSection(session, self._review)
        self._correct, self._export = CorrectSection(session, self._review, structures), ExportSection(session)
        self._sections: list[Any] = [ScansSection(session), RulesSection(session), AdvancedSection(session)]
        self._sections += [RegisterSection(session), self._review, structures, self._correct, self._export]
        # Loading adds a node first and its patient later, so the panel looks again once changes have settled.
        self._settle = qt.QTimer()
        self._settle.setSingleShot(True)
        self._settle.connect("timeout()", self._settled)
        self._of_scene, self._of_nodes = slicer.util.VTKObservationMixin(), slicer.util.VTKObservationMixin()
        scene = slicer.mrmlScene
        for event in (scene.NodeAddedEvent, scene.NodeRemovedEvent, scene.EndBatchProcessEvent):
            self._of_scene.addObserver(scene, event, self._changed)
        self._of_scene.addObserver(scene, scene.StartCloseEvent, self._closing)
        scratch.remove_abandoned()
        self._open = True  # Reloading a module sets it up again without entering it.
        self.refresh()

    def enter(self) -> None:
        self._open = True
        self.refresh()
        self._review.restore()

    def exit(self) -> None:
        self._correct.stop_pair()
        if self._review.view == "before":  # Elsewhere, nothing would say that these are not the carried contours.
            self._review.show("after")
        self._open = False
        self._review.note_scans()
        if self.session.state.result is None:  # Otherwise the user may be editing a contour, and about to refine.
            self.session.spare.release()

    def close(self) -> None:
        self._correct.stop_pair()
        self._open = False
        self._settle.stop()
        self._of_scene.removeObservers()
        self._of_nodes.removeObservers()
        self.session.cancel()
        self.session.spare.release()
        self._export.remove_opened_reports()

    def load_sample(self) -> None:
        def loaded(patient: Inputs) -> None:
            for role in ("moving", "fixed"):
                self.session.parameters.choose(role, getattr(patient, role))
            views.show_scan(patient.moving)

        self.session.start(partial(load_patient, self.session.flavour.site, _SAMPLE_SPACING_MM), loaded)

    def refresh(self) -> None:
        if not self._open or slicer.mrmlScene.IsBatchProcessing():
            return
        forget_deleted_results()
        session, parameters = self.session, self.session.parameters
        busy = session.task is not None
        # A running task adds its nodes one by one; they count once it is done.
        inputs = session.state.inputs if busy else parameters.inputs()
        result = session.state.result if busy else parameters.result(inputs.fixed)
        shapes = segments.shapes_of(result and result.part("contours"))
        session.state = State(inputs, parameters.options, result, shapes, busy)
        for section in self._sections:
            section.refresh(session.state)
        parts = map(result.part, ("contours", "pairs", "transform")) if result else ()
        self._watch([*inputs.nodes().values(), *parts])
        if inputs.moving and not busy and not requirements.missing():
            with contextlib.suppress(InputError):  # Register will say so.
                session.spare.warm()

    def _watch(self, nodes: list[Node]) -> None:
        self._of_nodes.removeObservers()
        hierarchy = slicer.vtkMRMLSubjectHierarchyNode.GetSubjectHierarchyNode(slicer.mrmlScene)
        for node in {*filter(None, nodes), hierarchy, slicer.app.applicationLogic().GetInteractionNode()}:
            self._of_nodes.addObserver(node, vtk.vtkCommand.AnyEvent, self._changed)

    def _changed(self, *_: object) -> None:
        if self.session.task is None or not self._open:
            self._settle.start(_SETTLE_MS)

    def _settled(self) -> None:
        if self._open:
            self.refresh()
        elif not slicer.mrmlScene.IsBatchProcessing():
            self._review.make_way_for_new_scans()

    def _closing(self, *_: object) -> None:
        self.session.cancel()
        self.session.say("")
        self._export.remove_opened_reports()
        overlays.clear()
