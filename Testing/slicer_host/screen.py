"""A module's panel as a person meets it: only what is visible and enabled can be clicked."""

import slicer
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QWidget

from slicer_host.application import CHECKOUT


class Screen:
    def __init__(self, app, name="PatchRegNet", folder=None):
        if name not in app.modules:
            app.load((folder or CHECKOUT / name) / f"{name}.py")
        app.select(name)
        self.app, self.name, self.window, self.panel = app, name, app.windows[name], app.widgets[name].panel
        app.run_events()

    def __getitem__(self, name):
        return self.window.findChild(QWidget, name)

    @property
    def state(self):
        return self.panel.session.state

    def usable(self, name):
        return self[name].isVisible() and self[name].isEnabled()

    def text(self, name):
        return self[name].text() if self[name].isVisible() else ""

    def rows(self, name):
        table = self[name]
        return [[table.item(r, c).text() for c in range(table.columnCount())] for r in range(table.rowCount())]

    def click(self, name, answers=(), wait=True):
        """`answers` are for the dialogs that follow."""
        assert self.usable(name), f"{name} cannot be clicked"
        self.app.user.answers[:] = answers
        QTest.mouseClick(self[name], Qt.LeftButton, pos=QPoint(10, 10))
        self.app.raise_faults()
        if wait:
            self.wait()
            assert not self.app.user.answers, "a dialog that was expected did not come"

    def wait(self):
        self.app.run_until(lambda: self.panel.session.task is None)
        self.app.run_events()

    def unfold(self, section):
        if self[f"{section}Section"].property("collapsed"):
            self.click(f"{section}Section")

    def pick(self, name, text):
        assert self.usable(name), f"{name} cannot be used"
        box = getattr(self[name], "box", self[name])
        index = box.findText(text, Qt.MatchStartsWith)
        assert index >= 0, f"{name} does not offer {text}"
        box.setCurrentIndex(index)
        box.activated.emit(index)
        self.app.run_events()

    def click_row(self, name, text):
        assert self.usable(name), f"{name} cannot be used"
        item = self[name].findItems(text, Qt.MatchExactly)[0]
        self[name].scrollToItem(item)
        QTest.mouseClick(self[name].viewport(), Qt.LeftButton, pos=self[name].visualItemRect(item).center())
        self.app.run_events()

    def click_in_view(self, ras_mm):
        """What a click in a slice view does in Slicer's place mode."""
        interaction, selection = self.app.core.logic.GetInteractionNode(), self.app.core.logic.GetSelectionNode()
        assert interaction.GetCurrentInteractionMode() == interaction.Place
        slicer.mrmlScene.GetNodeByID(selection.GetActivePlaceNodeID()).AddControlPointWorld(list(ras_mm))
        self.app.run_events()
