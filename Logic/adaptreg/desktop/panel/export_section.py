"""What leaves the panel: the report, and DICOM."""

from __future__ import annotations

import tempfile
from functools import partial
from pathlib import Path

import qt
import slicer

from adaptreg.desktop.panel import wording
from adaptreg.desktop.panel.session import Session, State
from adaptreg.desktop.scene.nodes import Node
from adaptreg.desktop.scene.scans import dicom_source, scan_of
from adaptreg.desktop.tasks.exporting import export

_FAILED = "{} FAILED the checks, so contours may be badly wrong.\n\nExport anyway?"


class ExportSection:
    def __init__(self, session: Session) -> None:
        self._session, self._ui = session, session.ui
        self._opened: list[tempfile.TemporaryDirectory[str]] = []
        session.on_click(self._ui.reportButton, self._open_report)
        session.on_click(self._ui.exportButton, self._export)

    def refresh(self, state: State) -> None:
        self._ui.reportButton.enabled = bool(state.result and state.result.part("report"))

    def remove_opened_reports(self) -> None:
        while self._opened:
            self._opened.pop().cleanup()

    def _open_report(self) -> None:
        """The report is saved with the scene; the browser gets a private copy."""
        if result := self._session.state.result:
            self._opened.append(tempfile.TemporaryDirectory(prefix="adaptreg-", ignore_cleanup_errors=True))
            path = Path(self._opened[-1].name) / "report.html"
            path.write_text(result.part("report").GetText(), encoding="utf-8")
            if not qt.QDesktopServices.openUrl(qt.QUrl.fromLocalFile(str(path))):
                self._session.say(f"No web browser would open {path}", "fail")

    def _export(self) -> None:
        session, result = self._session, self._session.state.result
        if result is None:
            return
        result.check_intact()
        failed = result.report["verdict"] == "fail"
        unfixed = session.state.shapes.keys() - result.edited(session.state.shapes).keys()
        doubts = sum(found["verdict"] == "fail" for key, found in result.findings.items() if key in unfixed)
        what = "This registration" if failed else wording.count(doubts, "structure")
        if (failed or doubts) and not slicer.util.confirmOkCancelDisplay(_FAILED.format(what)):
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
