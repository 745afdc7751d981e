"""What each module's four classes do. Slicer imports this at start-up, so the rest is imported when it is used."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

import qt
import slicer
from slicer.ScriptedLoadableModule import (
    ScriptedLoadableModuleLogic,
    ScriptedLoadableModuleTest,
    ScriptedLoadableModuleWidget,
)

from adaptreg.desktop.flavours import Flavour, resource

if TYPE_CHECKING:
    from adaptreg.desktop.panel.panel import Panel
    from adaptreg.desktop.scene.result import Result

_HELP = """<p>{purpose}</p>
<ol>
<li><b>Load</b> both scans and the contours. The inputs fill themselves in; check the patient and the dates.</li>
<li>Click <b>Register</b>.</li>
<li><b>Review</b> the verdict and each structure. The doubtful ones come first.</li>
<li>Where it is wrong, edit one contour or add point pairs, and click <b>Refine</b>.</li>
<li><b>Export DICOM</b> for the planning system.</li>
</ol>
<p>To try it, load “Synthetic {site}” from the Sample Data module.</p>
<p>Research software, not a medical device. A qualified person must check every contour.</p>"""


def describe(module: Any, flavour: Flavour) -> None:
    module.title = flavour.title
    module.categories = ["Registration"]
    module.dependencies = ["Markups", "SampleData", "Segmentations", "Texts", "Transforms", "Volumes"]
    module.contributors = ["The AdaptiveRegistration contributors"]
    module.helpText = _HELP.format(purpose=flavour.purpose, site=flavour.site)
    module.acknowledgementText = "The documentation credits the papers behind the methods, and the training data."
    module.icon = qt.QIcon(resource(f"Icons/{flavour.module}.png"))
    slicer.app.connect("startupCompleted()", lambda: _register_sample(flavour))


def _register_sample(flavour: Flavour) -> None:
    import SampleData

    def load(_source: object) -> None:
        slicer.util.selectModule(flavour.module)
        slicer.util.getModuleWidget(flavour.module).panel.load_sample()

    SampleData.SampleDataLogic.registerCustomSampleDataSource(
        category="AdaptiveRegistration",
        sampleName=f"Synthetic {flavour.site}",
        uris=[],  # It is made on this computer.
        fileNames=[],
        customDownloader=load,
        thumbnailFileName=resource(f"Icons/{flavour.module}Sample.png"),
    )


class Logic(ScriptedLoadableModuleLogic):
    """For scripts. Each call returns when its work is done."""

    flavour: Flavour

    def register(
        self, fixed: Any, moving: Any, contours: Any = None, points: Any = None, dose: Any = None, **options: Any
    ) -> Result:
        """Takes nodes, and the fields of `Options`. The result gives nodes, such as `part("contours")`."""
        from adaptreg.desktop.scene import views
        from adaptreg.desktop.scene.inputs import Inputs
        from adaptreg.desktop.scene.options import Options
        from adaptreg.desktop.tasks.registering import register

        inputs = Inputs(fixed, moving, contours, points, dose)
        result = self.run(partial(register, self.flavour.method, inputs, Options(**options)))
        views.show(result, "after")
        views.fit()
        return result

    def run(self, steps: Any) -> Any:
        from adaptreg.desktop.tasks import requirements, task, worker

        if not requirements.ensure():
            raise RuntimeError("The packages that the worker needs are not installed.")
        return task.Task(steps, worker.Worker()).wait()


class Widget(ScriptedLoadableModuleWidget):
    logic_class: type[Logic]
    panel: Panel

    def setup(self) -> None:
        from adaptreg.desktop.panel.panel import Panel

        super().setup()
        self.logic = self.logic_class()
        self.panel = Panel(self.logic.flavour, self.logic.getParameterNode)
        self.layout.addWidget(self.panel.widget)

    def enter(self) -> None:
        self.panel.enter()

    def exit(self) -> None:
        self.panel.exit()

    def cleanup(self) -> None:
        self.panel.close()


class SelfTest(ScriptedLoadableModuleTest):
    """Registers the synthetic patient, whose motion is known. What is in the scene already stays."""

    logic_class: type[Logic]
    spacing_mm = 2.0
    """The voxel size, and so also the tolerance. That and the Dice are TG-132's."""
    least_dice = 0.8
    least_cc_for_dice = 10.0
    """A smaller structure can miss that Dice with an error of one voxel, so its surface distance alone judges it."""

    def runTest(self) -> None:
        self.test_known_motion_is_recovered()

    def test_known_motion_is_recovered(self) -> None:
        from adaptreg.desktop.self_test import score

        self.delayDisplay("Registering the synthetic patient")
        scores = score(self.logic_class(), self.spacing_mm)
        before, after, contours = scores.error_before_mm, scores.error_mm, scores.contours
        self.assertLess(after, min(self.spacing_mm, before / 3), "mean landmark error, in mm")
        for name, match in contours.items():
            self.assertLess(match.surface_mm, self.spacing_mm, f"{name} against the true contour: surface distance")
            if match.volume_cc >= self.least_cc_for_dice:
                self.assertGreaterEqual(match.dice, self.least_dice, f"{name} against the true contour: Dice")
        self.assertGreater(scores.least_jacobian, 0, "the field is folded")
        self.assertNotEqual(scores.verdict, "fail")
        rows = (f"{name}: Dice {match.dice:.2f}, surface {match.surface_mm:.1f} mm" for name, match in contours.items())
        headline = f"Passed: the mean landmark error fell from {before:.1f} mm to {after:.1f} mm"
        self.delayDisplay("\n".join([headline, *rows]))
