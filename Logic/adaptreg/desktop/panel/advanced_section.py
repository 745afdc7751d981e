"""The settings that are folded away, and commissioning."""

from __future__ import annotations

from functools import partial
from pathlib import Path

import qt

from adaptreg.desktop.panel import wording
from adaptreg.desktop.panel.session import Session, State
from adaptreg.desktop.tasks.exporting import commission
from adaptreg.settings import DEVICES, STAGES

_DEVICES = {"auto": "Automatic", "cpu": "Processor (CPU)", "cuda": "NVIDIA graphics card", "mps": "Apple graphics"}


class AdvancedSection:
    def __init__(self, session: Session) -> None:
        self._session, self._ui = session, session.ui
        ui, self._stops = session.ui, ("", *STAGES[session.flavour.method][:-1])
        ui.deviceBox.addItems([_DEVICES[device] for device in DEVICES])
        ui.stopBox.addItems(["All stages", *(f"Stop after {wording.STAGES[s].lower()}" for s in self._stops[1:])])
        ui.deviceBox.connect("activated(int)", lambda index: session.change(device=DEVICES[index]))
        ui.stopBox.connect("activated(int)", lambda index: session.change(stop_after=self._stops[index]))
        ui.weightsEdit.connect("textEdited(QString)", lambda text: session.change(weights=text))
        ui.patientsBox.connect("clicked(bool)", lambda checked: session.change(different_patients=checked))
        session.on_click(ui.weightsButton, self._choose_weights)
        session.on_click(ui.commissionButton, self._commission)

    def refresh(self, state: State) -> None:
        ui, options = self._ui, state.options
        ui.deviceBox.currentIndex = DEVICES.index(options.device)
        ui.stopBox.currentIndex = self._stops.index(options.stop_after)
        if ui.weightsEdit.text != options.weights:
            ui.weightsEdit.text = options.weights
        ui.patientsBox.checked = options.different_patients
        # A folded section must not hide that the run is not the usual one.
        unusual = {
            "stops early": options.stop_after,
            "own weights": options.weights,
            "different patients": options.different_patients,
        }
        named = ", ".join(name for name, setting in unusual.items() if setting)
        ui.advancedSection.text = f"Advanced: {named}" if named else "Advanced"
        ui.advancedContent.enabled = not state.busy

    def _choose_weights(self) -> None:
        if path := qt.QFileDialog.getOpenFileName(
            self._session.widget, "Choose weights", "", "Weights (*.safetensors)"
        ):
            self._session.change(weights=path)

    def _commission(self) -> None:
        if parent := self._session.ask_for_folder("Choose where to file the commissioning report"):
            steps = partial(commission, self._session.flavour.method, self._session.state.options, parent)
            self._session.start(steps, self._commissioned)

    def _commissioned(self, outcome: tuple[Path, str]) -> None:
        folder, verdict = outcome
        self._session.say(f"Commissioning: {verdict.upper()}. The report is in {folder}", verdict)
        qt.QDesktopServices.openUrl(qt.QUrl.fromLocalFile(str(folder / "report.html")))
