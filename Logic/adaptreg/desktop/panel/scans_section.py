"""Loading and choosing the inputs."""

from __future__ import annotations

from functools import partial
from pathlib import Path

import qt
import slicer

from adaptreg.desktop.panel import wording
from adaptreg.desktop.panel.session import Session, State
from adaptreg.desktop.scene import views
from adaptreg.desktop.scene.inputs import ROLES
from adaptreg.desktop.scene.nodes import ROLE, Node, of_class
from adaptreg.desktop.scene.scans import scan_of
from adaptreg.desktop.tasks.loading import load_dicom


class ScansSection:
    def __init__(self, session: Session) -> None:
        self._session, self._ui = session, session.ui
        self._selectors = {role: getattr(self._ui, f"{role}Selector") for role in ROLES}
        for role, selector in self._selectors.items():
            selector.setMRMLScene(slicer.mrmlScene)
            # Only a click sends this signal; `currentNodeChanged` also comes when the scene changes.
            selector.connect("nodeActivated(vtkMRMLNode*)", self._chooser(role))
        self._ui.movingLabel.text = f"{session.flavour.moving_label}:"
        self._ui.fixedLabel.text = f"{session.flavour.fixed_label}:"
        session.on_click(self._ui.loadButton, self._ask_and_load)

    def refresh(self, state: State) -> None:
        derived = [volume.GetID() for volume in of_class("vtkMRMLScalarVolumeNode") if volume.GetAttribute(ROLE)]
        for role in ("fixed", "moving", "dose"):
            listed = self._selectors[role].sortFilterProxyModel()
            if list(listed.hiddenNodeIDs) != derived:
                listed.hiddenNodeIDs = derived
        for role, node in state.inputs.nodes().items():
            self._selectors[role].currentNodeID = node.GetID() if node else ""
        two_patients = len(state.inputs.patient_ids()) > 1
        for label, image in ((self._ui.movingScan, state.inputs.moving), (self._ui.fixedScan, state.inputs.fixed)):
            scan = image and scan_of(image)
            label.text = f"{wording.patient(scan)}\n{wording.study(scan)}" if scan else ""
            label.styleSheet = wording.box_style("fail") if two_patients else ""
            label.visible = bool(scan)
        self._ui.scansContent.enabled = not state.busy

    def _chooser(self, role: str) -> object:
        def choose(node: Node) -> None:
            self._session.parameters.choose(role, node)
            self._session.refresh()

        return choose

    def _ask_and_load(self) -> None:
        if folder := self._session.ask_for_folder("Choose a DICOM folder: a planning export, or a scan"):
            self._load(folder, {})

    def _load(self, folder: Path, choices: dict[str, str]) -> None:
        self._session.start(partial(load_dicom, folder, choices), self._loaded, partial(self._narrow, folder, choices))

    def _narrow(self, folder: Path, choices: dict[str, str], refusal: str) -> None:
        """Where the worker cannot tell which of several is meant, the user is asked."""
        widget = self._session.widget
        if "--series" in refusal:
            listed = refusal.partition("--series")[2].partition(": ")[2].replace("; ", "\n")
            question = f"This folder has several scans. Type the number of one:\n\n{listed}"
            option, answer = "--series", qt.QInputDialog.getText(widget, "Which scan?", question)
        elif "give the path of one" in refusal:
            caption = "This folder has several structure sets. Choose one"
            option, answer = "--contours", qt.QFileDialog.getOpenFileName(widget, caption, str(folder))
        else:
            return
        self._session.say("")
        if answer:
            self._load(folder, choices | {option: answer})

    def _loaded(self, loaded: tuple[Node, list[str]]) -> None:
        image, notes = loaded
        views.show_scan(image)
        self._session.say("\n".join(notes), "review")
