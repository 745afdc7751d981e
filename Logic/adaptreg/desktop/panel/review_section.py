"""The verdict, and the ways to look at a result."""

from __future__ import annotations

from functools import partial

from adaptreg.desktop.panel import wording
from adaptreg.desktop.panel.session import Session, State
from adaptreg.desktop.scene import autofill, corrections, views
from adaptreg.desktop.scene.nodes import Node
from adaptreg.desktop.scene.result import Result, results_on
from adaptreg.desktop.scene.scans import scan_of

_REASONS_SHOWN = 3


class ReviewSection:
    def __init__(self, session: Session) -> None:
        self._session, self._ui = session, session.ui
        self._shown: Node = None
        self._fixed: Node = None
        self._results: list[Result] = []
        self._scans: set[str] = set()
        self._hidden = False
        self._buttons = {view: getattr(self._ui, f"{view}Button") for view in views.VIEWS}
        self.view = "after"
        for view, button in self._buttons.items():
            session.on_click(button, partial(self.show, view), reports=False)
        self._ui.fadeSlider.connect("valueChanged(int)", lambda percent: views.set_fade(percent / 100))
        self._ui.fadeFixedLabel.text = session.flavour.fixed_label
        self._ui.fadeMovingLabel.text = session.flavour.moving_label
        self._ui.resultBox.connect("activated(int)", self._choose)

    def refresh(self, state: State) -> None:
        ui, result = self._ui, state.result
        ui.reviewSection.visible = result is not None
        if (result and result.node) is not self._shown:
            self._follow(state)
        if result is None:
            return
        self._list_results(result)
        report, scan = result.report, scan_of(result.inputs.fixed)
        verdict, reasons = ("stale", [fault]) if (fault := result.fault()) else (report["verdict"], report["reasons"])
        ui.banner.styleSheet = wording.box_style(verdict)
        ui.headlineLabel.text = wording.HEADLINES[verdict]
        if len(reasons) > _REASONS_SHOWN:
            reasons = [*reasons[:_REASONS_SHOWN], "The report has more."]
        ui.reasonsLabel.text = "\n".join([f"{wording.patient(scan)} · {wording.study(scan)}", *reasons])
        ui.rigidLabel.text = wording.rigid_part(report["rigid"])
        for view, button in self._buttons.items():
            button.enabled = views.available(result, view)
        ui.reviewContent.enabled = not state.busy

    def show(self, view: str, fade: float = 0.5) -> None:
        ui, result, flavour = self._ui, self._session.state.result, self._session.flavour
        if result is None:
            return
        self.view, self._hidden = view, False
        for name, button in self._buttons.items():
            button.checked = name == view
        fade = 0.0 if view == "before" else fade  # Only the contours change, so Before and After can be compared.
        ui.fadeSlider.value = round(100 * fade)
        ui.fadeRow.visible = view in ("fade", "before")
        names = {"fixed": flavour.fixed_label.lower(), "moving": flavour.moving_label.lower()}
        ui.captionLabel.text = wording.CAPTIONS[view].format(**names)
        views.show(result, view, fade)

    def restore(self) -> None:
        """Loading a scan, or another module, may have put something else beside this verdict."""
        result = self._session.state.result
        if result and (self._hidden or not views.shows(result)):
            self.show("after")

    def note_scans(self) -> set[str]:
        """The IDs of the scans that came since the last call."""
        known, self._scans = self._scans, {scan.GetID() for scan in autofill.images()}
        return self._scans - known

    def make_way_for_new_scans(self) -> None:
        """Another module shows the scan that it loads, and earlier results would pass for that scan's contours."""
        if new := self.note_scans():
            views.hide_results(spared_scans=new)
            self._hidden = True

    def _follow(self, state: State) -> None:
        """The views show the result that the panel describes, and no other."""
        self._shown = state.result and state.result.node
        self._ui.scansSection.collapsed = state.result is not None
        if state.result:
            self.show("after")
            corrections.follow_with_editor(state.result)
            if state.inputs.fixed is not self._fixed:  # After Refine, the user is still looking at the right place.
                views.fit()
        elif state.inputs.fixed:
            views.show_scan(state.inputs.fixed)
        else:
            views.hide_results()
        self._fixed = state.result and state.inputs.fixed

    def _list_results(self, shown: Result) -> None:
        box, self._results = self._ui.resultBox, results_on(shown.inputs.fixed)
        names = [f"Result {number}: {wording.origin(result.facts)}" for number, result in enumerate(self._results, 1)]
        if names != [box.itemText(n) for n in range(box.count)]:
            box.clear()
            box.addItems(names)
        box.currentIndex = [result.node for result in self._results].index(shown.node)
        box.visible = len(names) > 1

    def _choose(self, index: int) -> None:
        self._session.parameters.choose_result(self._results[index])
        self._session.refresh()
