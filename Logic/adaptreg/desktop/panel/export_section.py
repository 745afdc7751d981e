"""What leaves the panel: the report, and DICOM."""

from __future__ import annotations

from functools import partial
from pathlib import Path

import qt
import slicer

from adaptreg.desktop.panel import wording
from adaptreg.desktop.panel.session import Session, State
from adaptreg.desktop.scene import edits
from adaptreg.desktop.scene.nodes import Node
from adaptreg.desktop.scene.result import Result
from adaptreg.desktop.scene.scans import dicom_source, scan_of
from adaptreg.desktop.scene.segments import shapes_of
from adaptreg.desktop.tasks import scratch
from adaptreg.desktop.tasks.exporting import export


class ExportSection:
    def __init__(self, session: Session) -> None:
        self._session, self._ui = session, session.ui
        self._opened: list[Path] = []
        session.on_click(self._ui.reportButton, self._open_report)
        session.on_click(self._ui.exportButton, self._export)

    def refresh(self, state: State) -> None:
        self._ui.reportButton.enabled = bool(state.result and state.result.part("report"))

    def remove_opened_reports(self) -> None:
        while self._opened:
            scratch.remove(self._opened.pop())

    def _open_report(self) -> None:
        """The report is saved with the scene; the browser gets a private copy."""
        if result := self._session.state.result:
            self._opened.append(scratch.make())
            path = self._opened[-1] / "report.html"
            path.write_text(result.part("report").GetText(), encoding="utf-8")
            if not qt.QDesktopServices.openUrl(qt.QUrl.fromLocalFile(str(path))):
                self._session.say(f"No web browser would open {path}", "fail")

    def _export(self) -> None:
        session, result = self._session, self._session.state.result
        if result is None:
            return
        result.check_intact()
        failed = result.report["verdict"] == "fail"
        doubts = _doubts(result)
        if doubts and not slicer.util.confirmOkCancelDisplay("\n\n".join([*doubts, "Export anyway?"])):
            return
        if not (fixed := self._source(result.inputs.fixed)):
            return
        moving = self._source(result.inputs.moving) if scan_of(result.inputs.moving).series_uid else None
        if parent := session.ask_for_folder("Choose where to export: a new folder is made there"):
            session.start(
                partial(export, result, fixed, moving, parent, failed), partial(self._exported, result.node.GetName())
            )

    def _source(self, image: Node) -> Path | None:
        return dicom_source(image) or self._session.ask_for_folder(f"Where are the DICOM files of “{image.GetName()}”?")

    def _exported(self, name: str, outcome: tuple[Path, list[str]]) -> None:
        folder, notes = outcome
        written = ", ".join(sorted(path.name for path in folder.iterdir()))
        self._session.say(
            "\n".join([f"Exported “{name}” to {folder}: {written}.", *notes]), "review" if notes else "pass"
        )


def _doubts(result: Result) -> list[str]:
    """Without names: Slicer copies a dialog's text to its log."""
    shapes, doubts = shapes_of(result.part("contours")), []
    unfixed = shapes.keys() - result.edited(shapes).keys()
    failed = sum(found["verdict"] == "fail" for key, found in result.findings.items() if key in unfixed)
    if failed or result.report["verdict"] == "fail":
        what = "This registration" if result.report["verdict"] == "fail" else wording.count(failed, "structure")
        doubts.append(f"{what} FAILED the checks, so contours may be badly wrong.")
    if outdated := len(edits.outdated(result, shapes)):
        doubts.append(f"Your edits have not reached {wording.count(outdated, 'rebuilt structure')}. Refine does that.")
    return doubts + [wording.ORIGINALS_CHANGED] * result.originals_changed()
