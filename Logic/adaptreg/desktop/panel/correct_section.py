"""Correcting a result: edit a contour or place point pairs, and refine."""

from __future__ import annotations

from functools import partial

import slicer

from adaptreg.desktop.panel import wording
from adaptreg.desktop.panel.review_section import ReviewSection
from adaptreg.desktop.panel.session import Session, State
from adaptreg.desktop.panel.structures_section import StructuresSection
from adaptreg.desktop.scene import corrections, edits, nodes
from adaptreg.desktop.scene.result import Result
from adaptreg.desktop.tasks.registering import refine

_IDLE = (
    "Wrong somewhere? Select one contour there and edit it, or add point pairs. Refine then moves the neighbours too."
)
_PROMPTS = {
    "from": "1 of 2: the views show the deformed {moving}. Click a spot that is easy to recognise.",
    "to": "2 of 2: the views show {fixed}. Click the same spot.",
}


class CorrectSection:
    def __init__(self, session: Session, review: ReviewSection, structures: StructuresSection) -> None:
        self._session, self._ui, self._review, self._structures = session, session.ui, review, structures
        self._observers = slicer.util.VTKObservationMixin()
        self._awaited = ""
        session.on_click(self._ui.editButton, self._edit, reports=False)
        session.on_click(self._ui.pairButton, self._toggle_pair, reports=False)
        session.on_click(self._ui.clearPairsButton, self._clear_pairs, reports=False)
        session.on_click(self._ui.refineButton, self._refine)

    def refresh(self, state: State) -> None:
        ui, result, flavour = self._ui, state.result, self._session.flavour
        if self._awaited and not (self._awaited in _PROMPTS and result and corrections.is_placing(result)):
            self.stop_pair()
        if result is None:
            return
        pairs = len(corrections.new_pairs_mm(result))
        ready = wording.corrections(list(edits.guiding(result, state.shapes).values()), pairs)
        names = {"fixed": flavour.fixed_label.lower(), "moving": flavour.moving_label.lower()}
        prompt = _PROMPTS.get(self._awaited, "").format(**names)
        ui.correctLabel.text = prompt or (f"Refine will follow {ready}." if ready else _IDLE)
        ui.correctLabel.styleSheet = wording.box_style("review") if prompt else ""
        ui.editButton.enabled = bool(self._structures.selected) and not prompt
        ui.pairButton.enabled = result.part("warped") is not None
        ui.pairButton.checked = bool(prompt)
        ui.clearPairsButton.visible = result.part("pairs") is not None and not prompt
        ui.refineButton.enabled = bool(ready) and not prompt

    def stop_pair(self) -> None:
        if self._awaited:
            self._awaited = ""
            self._observers.removeObservers()
            result = self._session.state.result
            if result is None or corrections.is_placing(result):
                corrections.stop_placing()
            self._review.show("after")

    def _edit(self) -> None:
        if result := self._session.state.result:
            self._review.show("after")
            corrections.open_editor(result, self._structures.selected)
            slicer.util.showStatusMessage(
                f"When the contour is right, go back to {self._session.flavour.title} and click Refine."
            )

    def _toggle_pair(self) -> None:
        result = self._session.state.result
        if self._awaited or result is None:
            self.stop_pair()
        else:
            corrections.start_pair(result)
            pairs = result.part("pairs")
            self._observers.addObserver(pairs, pairs.PointPositionDefinedEvent, self._placed)
            self._awaited = "from"
            self._review.show("fade", 1.0)
        self._session.refresh()

    def _placed(self, pairs: nodes.Node, _event: object) -> None:
        """Slicer is still handling the click, so placing ends at the refresh that this point brings on."""
        if self._awaited in _PROMPTS:
            corrections.name_new_point(pairs, first_of_pair=self._awaited == "from")
            self._awaited = "to" if self._awaited == "from" else "done"
            self._ui.fadeSlider.value = 0

    def _clear_pairs(self) -> None:
        if result := self._session.state.result:
            nodes.remove([result.part("pairs")])
        self._session.refresh()

    def _refine(self) -> None:
        if result := self._session.state.result:
            self._session.start(partial(refine, result), self._refined)

    def _refined(self, result: Result) -> None:
        self._session.parameters.choose_result(result)
        self._session.say("\n".join(result.report["notes"]), "review")
