"""The table of carried structures, the doubtful ones first."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from adaptreg.desktop.panel import wording
from adaptreg.desktop.panel.review_section import ReviewSection
from adaptreg.desktop.panel.session import Session, State
from adaptreg.desktop.panel.tables import Cell, Table
from adaptreg.desktop.scene import edits, views
from adaptreg.desktop.scene.result import Result
from adaptreg.desktop.scene.segments import segments_of

_ORDER = ("fail", "review", "pass")
_CUT_OFF = 0.01
"""With this share outside the scan, a change of volume would pass the field of view off as shrinkage."""
_UNCHECKED = {
    "Edited": "Edited by hand since the automatic check.",
    "Added": "Added by hand, and so not checked.",
    "Outdated": "Built from a structure that was edited since. Refine builds it again.",
}
_NO_FINDING = {"verdict": "review", "volume_cc_before": None, "uncertainty_mm": None, "share_cut_off": 0.0}


@dataclass(frozen=True)
class _Row:
    segment_id: str
    verdict: str
    note: str
    cells: tuple[Cell, ...]


class StructuresSection:
    def __init__(self, session: Session, review: ReviewSection) -> None:
        self._session, self._ui, self._review = session, session.ui, review
        self._table = Table(self._ui.structuresTable, stretched_column=0)
        self._rows: list[_Row] = []
        self.selected = ""
        # The first is for the arrow keys; the second brings the views back to a row that is selected already.
        self._ui.structuresTable.connect("itemSelectionChanged()", self._select)
        self._ui.structuresTable.connect("cellClicked(int,int)", lambda row, column: self._select())

    def refresh(self, state: State) -> None:
        self._rows = sorted(_rows(state, state.result), key=lambda r: _ORDER.index(r.verdict)) if state.result else []
        index = next((n for n, row in enumerate(self._rows) if row.segment_id == self.selected), None)
        self._table.fill([row.cells for row in self._rows], index)
        self._ui.noteLabel.text = "Click a structure to go to it." if index is None else self._rows[index].note
        self._ui.structuresTable.visible = self._ui.noteLabel.visible = bool(self._rows)
        if index is None:
            self.selected = ""

    def _select(self) -> None:
        state = self._session.state
        self.selected = self._rows[self._ui.structuresTable.currentRow()].segment_id
        if state.result and (contours := state.result.part("contours")):
            self._review.restore()
            views.highlight(contours, self.selected)
            if inside_mm := state.shapes[self.selected].inside_mm:
                views.jump_to(contours, inside_mm)
        self._session.refresh()


def _rows(state: State, result: Result) -> list[_Row]:
    """One for each segment that an export would hold."""
    findings, shapes = result.findings, state.shapes
    statuses = {key: "Added" for key in shapes if key not in findings}
    statuses |= dict.fromkeys(result.edited(shapes), "Edited")
    statuses |= dict.fromkeys(edits.outdated(result, shapes), "Outdated")
    return [
        _row(key, segment, findings.get(key, _NO_FINDING), shapes[key].volume_cc, statuses.get(key, ""))
        for key, segment in segments_of(result.part("contours")).items()
    ]


def _row(key: str, segment: Any, found: dict[str, Any], volume_cc: float, status: str) -> _Row:
    before, error_mm = found["volume_cc_before"], found["uncertainty_mm"]
    change = f"{wording.signed(100 * (volume_cc / before - 1))}%" if before else ""
    verdict = "fail" if status == "Outdated" else found["verdict"]
    cells = (
        Cell(segment.GetName(), segment.GetColor()),
        Cell(status or verdict.capitalize(), verdict="" if status in ("Edited", "Added") else verdict),
        Cell("" if error_mm is None or status else f"±{error_mm:.1f} mm", number=True),
        Cell(f"{volume_cc:.1f} cc", number=True),
        Cell("cut off" if found["share_cut_off"] >= _CUT_OFF else change, number=True),
    )
    return _Row(key, verdict, f"{segment.GetName()}: {_UNCHECKED.get(status) or found['reason']}", cells)
