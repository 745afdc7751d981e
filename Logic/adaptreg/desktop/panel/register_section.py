"""The Register button, and why it cannot be clicked."""

from __future__ import annotations

from functools import partial

from adaptreg.desktop.panel import wording
from adaptreg.desktop.panel.session import Session, State
from adaptreg.desktop.scene.inputs import ROLES, Inputs
from adaptreg.desktop.scene.result import Result
from adaptreg.desktop.scene.segments import segments_of
from adaptreg.desktop.tasks.registering import register
from adaptreg.errors import InputError
from adaptreg.propagation.rules import check_rules


class RegisterSection:
    def __init__(self, session: Session) -> None:
        self._session, self._ui = session, session.ui
        session.on_click(self._ui.registerButton, self._register)

    def refresh(self, state: State) -> None:
        ui, obstacle = self._ui, _obstacle(state)
        ui.registerButton.text = "Register again" if state.result else "Register"
        ui.registerButton.enabled = not (obstacle or state.busy)
        ui.registerButton.styleSheet = "font-weight: normal;" if state.result else ""
        ui.progressRow.visible = state.busy
        ui.obstacleLabel.text = obstacle or _remark(state)
        ui.obstacleLabel.visible = bool(ui.obstacleLabel.text) and not state.busy

    def _register(self) -> None:
        session = self._session
        shown = Inputs(*(getattr(self._ui, f"{role}Selector").currentNode() for role in ROLES))
        for role, node in shown.nodes().items():  # What is shown is what runs, even if a script set a selector.
            if node is not getattr(session.state.inputs, role):
                session.parameters.choose(role, node)
        session.refresh()
        state = session.state
        if state.inputs == shown and not _obstacle(state):
            session.start(partial(register, session.flavour.method, state.inputs, state.options), self._registered)

    def _registered(self, result: Result) -> None:
        self._session.parameters.choose_result(result)
        self._session.say("\n".join(result.report["notes"]), "review")


def _obstacle(state: State) -> str:
    obstacle = state.inputs.obstacle(state.options.different_patients)
    if not obstacle and (segments := segments_of(state.inputs.contours)):
        try:
            check_rules(state.options.rules, [segment.GetName() for segment in segments.values()])
        except InputError as refusal:
            return wording.sentence(f"Structure rules: {refusal}")
    return obstacle


def _remark(state: State) -> str:
    if state.result and (state.result.inputs != state.inputs or state.result.options != state.options):
        return "The result below was made with other inputs, rules or settings than those above."
    if state.result and state.result.originals_changed():
        return f"{wording.ORIGINALS_CHANGED} Register again to carry the new ones."
    return "" if state.inputs.contours else "No contours are chosen, so none will be carried."
