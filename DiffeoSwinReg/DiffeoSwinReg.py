"""Liver registration. Keep this file ASCII: the Extension Wizard reads it in the system's encoding."""

import sys
from pathlib import Path
from typing import Any

from slicer.ScriptedLoadableModule import ScriptedLoadableModule

# An install has the package beside this file; a checkout has it in Logic/.
_CHECKOUT = Path(__file__).resolve().parents[1] / "Logic"
if (_CHECKOUT / "adaptreg").is_dir() and str(_CHECKOUT) not in sys.path:
    sys.path.insert(0, str(_CHECKOUT))

from adaptreg.desktop import flavours, module  # noqa: E402


class DiffeoSwinReg(ScriptedLoadableModule):
    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        module.describe(parent, flavours.DIFFEO_SWIN_REG)


class DiffeoSwinRegLogic(module.Logic):
    flavour = flavours.DIFFEO_SWIN_REG


class DiffeoSwinRegWidget(module.Widget):
    logic_class = DiffeoSwinRegLogic


class DiffeoSwinRegTest(module.SelfTest):
    logic_class = DiffeoSwinRegLogic
