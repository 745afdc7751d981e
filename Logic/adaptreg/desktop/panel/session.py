"""What the panel's sections share: the widgets, the parameters, and the one task that may run."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import qt
import slicer

from adaptreg.desktop.flavours import Flavour, resource
from adaptreg.desktop.panel import wording
from adaptreg.desktop.scene.inputs import Inputs
from adaptreg.desktop.scene.nodes import Node
from adaptreg.desktop.scene.options import Options
from adaptreg.desktop.scene.parameters import Parameters
from adaptreg.desktop.scene.result import Result
from adaptreg.desktop.scene.segments import Shape
from adaptreg.desktop.tasks import requirements
from adaptreg.desktop.tasks.task import Steps, Task
from adaptreg.desktop.tasks.worker import Spare
from adaptreg.errors import InputError


@dataclass(frozen=True)
class State:
    """What the scene held when the panel last looked."""

    inputs: Inputs
    options: Options
    result: Result | None
    shapes: dict[str, Shape]
    """Of the result's contours, as they are now."""
    busy: bool


class Session:
    def __init__(self, flavour: Flavour, parameter_node: Callable[[], Node], refresh: Callable[[], None]) -> None:
        self.flavour, self.refresh = flavour, refresh
        self.widget = slicer.util.loadUI(resource("UI/Panel.ui"))
        self.ui = slicer.util.childWidgetVariables(self.widget)
        self.state = State(Inputs(), Options(), None, {}, False)
        self.spare = Spare()
        self.task: Task | None = None
        self._parameter_node = parameter_node
        self.on_click(self.ui.cancelButton, self.cancel, reports=False)
        self.ui.progressRow.visible = False
        self.say("")

    @property
    def parameters(self) -> Parameters:
        return Parameters(self._parameter_node(), self.flavour.usual_moving)

    def change(self, **options: Any) -> None:
        self.parameters.change(**options)
        self.refresh()

    def on_click(self, button: Any, action: Callable[[], None], reports: bool = True) -> None:
        """A refusal is shown in the panel. Slicer's error dialog would also copy it, patient and all, to the log."""

        def guarded() -> None:
            if reports:
                self._report_near(button)
            try:
                action()
            except (InputError, OSError) as refusal:
                self.say(str(refusal), "fail")

        button.connect("clicked()", guarded)

    def say(self, text: str, tone: str = "pass") -> None:
        self.ui.messageLabel.text = wording.sentence(text)
        self.ui.messageLabel.styleSheet = wording.box_style(tone)
        self.ui.messageLabel.visible = bool(text)

    def ask_for_folder(self, caption: str) -> Path | None:
        chosen = qt.QFileDialog.getExistingDirectory(self.widget, caption)
        return Path(chosen) if chosen else None

    def start(
        self,
        steps: Callable[[Path], Steps],
        on_done: Callable[[Any], None],
        on_problem: Callable[[str], None] = lambda problem: None,
    ) -> None:
        if self.task or not self._has_requirements():
            return

        def follow(task: Task) -> None:
            self.ui.progressBar.value = round(100 * task.fraction)
            self.ui.stageLabel.text = f"{wording.STAGES.get(task.stage, task.stage.capitalize())}…"
            if task.running:
                return
            self.task = None
            if task.cancelled:
                self.say("Cancelled. Nothing was changed.", "review")
            elif task.problem:
                self.say(f"{wording.sentence(task.problem)} Nothing was changed.", "fail")
                on_problem(task.problem)
            else:
                on_done(task.take())
            self.refresh()

        self.say("")
        self.task = Task(steps, self.spare.take(), follow)
        follow(self.task)
        self.refresh()

    def cancel(self) -> None:
        if self.task:
            self.task.cancel()

    def _report_near(self, button: Any) -> None:
        """On a small screen the panel scrolls, and progress or a message at its other end would go unseen."""
        low = self.ui.reviewContent.isAncestorOf(button)
        layout = self.widget.layout()
        layout.removeWidget(self.ui.activity)
        layout.insertWidget(layout.indexOf(self.ui.reviewSection) + low, self.ui.activity)

    def _has_requirements(self) -> bool:
        if not requirements.missing():
            return True
        self.say("Setting up for the first run. This can take several minutes.", "review")
        self.widget.enabled = False  # Slicer keeps handling clicks while pip runs.
        try:
            installed = requirements.ensure()
            self.say("" if installed else "Nothing was installed, so nothing can run yet.", "review")
        except InputError as refusal:
            installed = False
            self.say(str(refusal), "fail")
        finally:
            self.widget.enabled = True
        return installed
