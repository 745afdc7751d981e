"""Looks up each Slicer, Qt and ctk name that the extension uses, in the sources that the desktop is built from.

    python -m slicer_host.check_names SLICER CTK PYTHONQT QT5_HEADERS

Run it in Testing/, once for each release of Slicer. It prints the names that it cannot find.
"""

import ast
import re
import sys
from pathlib import Path
from xml.etree import ElementTree

import slicer
import vtk

from slicer_host import members

CHECKOUT = Path(__file__).resolve().parents[2]
_APPLICATION = {
    "qSlicerApplication": "applicationLogic dicomDatabase startupCompleted",
    "qSlicerScriptedLoadableModule": "acknowledgementText categories contributors dependencies helpText icon title",
    "ctkDICOMDatabase": "fileForInstance isOpen",
}
_REACHED = (  # Through other objects, so the code never names them.
    "vtkMRMLScene vtkMRMLInteractionNode vtkMRMLSelectionNode vtkMRMLMarkupsDisplayNode vtkSlicerApplicationLogic "
    "vtkSegmentation vtkSegment vtkOrientedImageData"
)
_MACROS = re.compile(r"vtk(Get|Set|Boolean)\w*Macro\s*\(\s*(\w+)")


class Headers:
    def __init__(self, *folders):
        self.paths, self._bodies, self._bases = {}, {}, {}
        for path in (path for folder in folders for path in folder.rglob("*.h")):
            text = re.sub(r"//.*|/\*[\s\S]*?\*/", "", path.read_text(errors="replace"))
            for name, bases, body in re.findall(r"^class\s+(?:\w+\s+)?(\w+)\s*([^;{]*)\{([\s\S]*?)^\};", text, re.M):
                self.paths[name], self._bases[name] = path, re.findall(r"public\s+(\w+)", bases)
                self._bodies[name] = body + " ".join(f" {kind}{what}(" for kind, what in _MACROS.findall(body))

    def family(self, name):
        return [name, *(more for base in self._bases.get(name, ()) for more in self.family(base))]

    def text(self, name):
        return "\n".join(self._bodies.get(member, "") for member in self.family(name))

    def is_property(self, owner, name):
        return bool(re.search(rf"Q_PROPERTY\(\s*[\w:<>*]+\s+{name}\s", self.text(owner)))

    def section(self, owner, kind):
        return "\n".join(
            re.findall(
                rf"(?:{kind})\s*:([\s\S]*?)(?=^\s*(?:public|protected|private|Q_SIGNALS|signals)\b|\Z)",
                self.text(owner),
                re.M,
            )
        )

    def is_callable(self, owner, name):
        """PythonQt reaches slots, invokable methods, and what its generated wrappers list."""
        wrappers = "".join(self.text(f"PythonQtWrapper_{member}") for member in self.family(owner))
        invokable = "".join(re.findall(r"Q_INVOKABLE.*", self.text(owner)))
        return bool(
            re.search(rf"[\s_*&]{name}\(", wrappers + invokable + self.section(owner, "public (?:Q_SLOTS|slots)"))
        )


def qt_checks(headers):
    def each(table):
        return ((owner, name) for owner, names in table.items() for name in names.split())

    for owner, name in each(members.PROPERTIES):
        yield f"property {owner}.{name}", headers.is_property(owner, name)
    for owner, name in each(members.METHODS):  # A property hides a method of its name.
        yield f"method {owner}.{name}", headers.is_callable(owner, name) and not headers.is_property(owner, name)
    for owner, signature in each(members.SIGNALS):
        name, *kinds = re.findall(r"\w+", signature)
        pattern = rf"{name}\(" + "".join(rf"[^)]*\b{kind}\b" for kind in kinds)
        yield f"signal {owner}.{signature}", bool(re.search(pattern, headers.section(owner, "Q_SIGNALS|signals")))
    for owner in members.CLASSES:
        yield f"qt.{owner}", f"PythonQtWrapper_{owner}" in headers.paths
    for owner, name in each(members.CLASSES):
        wrappers = "".join(headers.text(f"PythonQtWrapper_{member}") for member in headers.family(owner))
        yield f"qt.{owner}.{name}", bool(re.search(rf"[\s_]{name}\b", wrappers + headers.text(owner)))
    for owner, name in each(_APPLICATION):
        signal = f" {name}(" in headers.section(owner, "Q_SIGNALS|signals")
        yield f"{owner}.{name}", signal or headers.is_property(owner, name) or headers.is_callable(owner, name)
    for widget in ElementTree.parse(CHECKOUT / "Resources/UI/Panel.ui").iter("widget"):
        owner = widget.get("class")
        for name in (item.get("name") for item in widget.findall("property") if owner != "Line"):
            yield f"Panel.ui {owner}.{name}", headers.is_property(owner, name)


def slicer_checks(headers, source):
    """A method must be in this release's headers for each class in use that has it in the tested core."""
    code = "\n".join(path.read_text(encoding="utf-8") for path in (CHECKOUT / "Logic/adaptreg/desktop").rglob("*.py"))
    utilities = (source / "Base/Python/slicer/util.py").read_text(encoding="utf-8")
    for name in set(re.findall(r"slicer\.util\.(\w+)", code)):
        yield f"slicer.util.{name}", bool(re.search(rf"^(def|class) {name}\b", utilities, re.M))
    for name in set(re.findall(r"slicer\.(vtk\w+)", code)):  # The desktop leaves these two libraries out of `slicer`.
        yield f"slicer.{name}", name in headers.paths and headers.paths[name].parent.name not in ("vtkITK", "vtkTeem")
    classes = {*re.findall(r"\bvtk(?:MRML|Teem|Segmentation)[A-Z]\w+", code), *_REACHED.split()}
    names = {
        node.attr for node in ast.walk(ast.parse(code)) if isinstance(node, ast.Attribute) and node.attr[0].isupper()
    }
    for owner in classes:
        tested = getattr(slicer, owner)
        outside = next(base for base in tested.__mro__ if hasattr(vtk, base.__name__))
        for name in (name for name in names if hasattr(tested, name) and not hasattr(outside, name)):
            yield f"{owner}.{name}", bool(re.search(rf"\b{name}\b", headers.text(owner)))


def main(source, *others):
    headers = Headers(source, *others)
    checks = dict([*qt_checks(headers), *slicer_checks(headers, source)])
    missing = sorted(name for name, found in checks.items() if not found)
    print(*missing, f"{len(checks) - len(missing)} of {len(checks)} names found", sep="\n")
    return bool(missing)


if __name__ == "__main__":
    sys.exit(main(*map(Path, sys.argv[1:])))
