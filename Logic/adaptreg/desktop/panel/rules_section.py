"""The rule for each structure."""

from __future__ import annotations

from pathlib import Path

import qt

from adaptreg.desktop.panel import wording
from adaptreg.desktop.panel.session import Session, State
from adaptreg.desktop.panel.tables import Cell, Table
from adaptreg.desktop.scene.segments import kind_of, segments_of
from adaptreg.propagation import rules
from adaptreg.propagation.rules import ACTIONS, OPERATIONS, Rule, name_key

_FILES = "Rules (*.json)"


class RulesSection:
    def __init__(self, session: Session) -> None:
        self._session, self._ui = session, session.ui
        self._table = Table(self._ui.rulesTable, stretched_column=1)
        self._listed: list[Rule] = []
        self._selected = self._shown = ""
        self._ui.actionBox.addItems([wording.ACTIONS[action] for action in ACTIONS])
        self._ui.operationBox.addItems(["alone", *(wording.OPERATIONS[operation] for operation in OPERATIONS)])
        self._ui.rulesTable.connect("itemSelectionChanged()", self._select)
        for box in (self._ui.actionBox, self._ui.sourceBox, self._ui.operationBox):
            box.connect("activated(int)", lambda _: self._edit())
        self._ui.othersList.connect("itemSelectionChanged()", self._edit)
        self._ui.marginBox.connect("valueChanged(double)", lambda _: self._edit())
        session.on_click(self._ui.loadRulesButton, self._load)
        session.on_click(self._ui.saveRulesButton, self._save)

    def refresh(self, state: State) -> None:
        chosen, segments = state.options.rules, list(segments_of(state.inputs.contours).values())
        names = [segment.GetName() for segment in segments]
        self._listed = [rules.rule_for(chosen, s.GetName(), kind_of(s)) for s in segments]
        # A rebuild makes its structure if there is none, so it is in force even then.
        absent = [r for r in chosen if r.action == "rebuild" and name_key(r.structure) not in map(name_key, names)]
        self._listed += absent
        names += [rule.structure for rule in absent]
        swatches = [segment.GetColor() for segment in segments] + [None] * len(absent)
        rows = zip(names, swatches, self._listed, strict=True)
        row = next((n for n, rule in enumerate(self._listed) if rule.structure == self._selected), None)
        self._table.fill([(Cell(name, swatch), Cell(wording.rule(rule))) for name, swatch, rule in rows], row)
        special = sum(rule.action != "deform" for rule in self._listed)
        self._ui.rulesSection.text = f"Structure rules: {f'{special} not deformed' if special else 'all deform'}"
        self._ui.rulesContent.enabled = not state.busy
        self._ui.actionBox.enabled = row is not None
        self._show(Rule("") if row is None else self._listed[row], names)

    def _show(self, rule: Rule, names: list[str]) -> None:
        ui = self._ui
        candidates = list(dict.fromkeys([name for name in names if name != rule.structure] + list(rule.sources)))
        ui.actionBox.currentIndex = ACTIONS.index(rule.action)
        ui.rebuildForm.visible = rule.action == "rebuild"
        for widget in (ui.othersList, ui.marginBox):
            widget.blockSignals(True)
        if candidates != [ui.sourceBox.itemText(n) for n in range(ui.sourceBox.count)]:
            for widget in (ui.sourceBox, ui.othersList):
                widget.clear()
                widget.addItems(candidates)
        ui.sourceBox.currentIndex = candidates.index(rule.sources[0]) if rule.sources else 0
        if len(rule.sources) > 1 or rule.structure != self._shown:
            ui.operationBox.currentIndex = OPERATIONS.index(rule.operation) + 1 if len(rule.sources) > 1 else 0
        self._shown = rule.structure
        for n, name in enumerate(candidates):
            ui.othersList.item(n).setSelected(name in rule.sources[1:])
        ui.othersList.visible = ui.operationBox.currentIndex > 0
        if ui.marginBox.value != rule.margin_mm:
            ui.marginBox.value = rule.margin_mm
        for widget in (ui.othersList, ui.marginBox):
            widget.blockSignals(False)

    def _select(self) -> None:
        self._selected = self._listed[self._ui.rulesTable.currentRow()].structure
        self._session.refresh()

    def _edit(self) -> None:
        ui, kept = self._ui, self._session.state.options.rules
        action, operation = ACTIONS[ui.actionBox.currentIndex], ui.operationBox.currentIndex
        edited = [Rule(self._selected, action)] if action in ("rigid", "skip") else []
        if action == "rebuild" and ui.sourceBox.count:
            others = [item.text() for item in ui.othersList.selectedItems()] if operation else []
            sources = tuple(dict.fromkeys([ui.sourceBox.currentText, *others]))
            edited = [Rule(self._selected, action, sources, OPERATIONS[max(operation - 1, 0)], ui.marginBox.value)]
        self._session.change(rules=(*(rule for rule in kept if rule.structure != self._selected), *edited))

    def _load(self) -> None:
        if path := qt.QFileDialog.getOpenFileName(self._session.widget, "Load rules", "", _FILES):
            self._session.change(rules=rules.read_rules(path))

    def _save(self) -> None:
        if path := qt.QFileDialog.getSaveFileName(self._session.widget, "Save rules", "rules.json", _FILES):
            rules.write_rules(Path(path), self._session.state.options.rules)
