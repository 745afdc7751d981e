"""PySide6 objects that behave as PythonQt's do, and no more kindly."""

import inspect
import sys
import types

import shiboken6
from PySide6 import QtCore, QtGui, QtWidgets

from slicer_host.members import CLASSES, METHODS, PROPERTIES, SIGNALS

faults = []
"""What PythonQt would only have printed: exceptions in slots, and signals that do not exist."""


def wrap(value):
    if isinstance(value, list):
        return [wrap(item) for item in value]
    return Proxy(value) if isinstance(value, shiboken6.Shiboken.Object) else value


def unwrap(value):
    return value._real if isinstance(value, Proxy) else value


def _allows(table, real, name):
    return any(name in table.get(base.__name__, "").split() for base in type(real).__mro__)


def _without_keywords(function):
    return lambda *arguments: wrap(function(*map(unwrap, arguments)))


class Proxy:
    def __init__(self, real):
        object.__setattr__(self, "_real", real)

    def __getattr__(self, name):
        real = self._real
        if name == "name" and isinstance(real, QtCore.QObject):
            return real.objectName()
        if _allows(PROPERTIES, real, name):
            return real.property(name)
        if _allows(METHODS, real, name):
            return _without_keywords(getattr(real, name))
        raise AttributeError(f"{type(real).__name__} has no {name} that is known to exist in Slicer")

    def __setattr__(self, name, value):
        if not _allows(PROPERTIES, self._real, name):
            raise AttributeError(f"{type(self._real).__name__} has no property {name} that is known to exist in Slicer")
        kind = type(self._real.property(name))
        if not isinstance(value, (int, float) if kind is float else kind) or not self._real.setProperty(name, value):
            raise AttributeError(f"{name} cannot be set to {value!r}")

    def connect(self, signature, slot):
        if not _allows(SIGNALS, self._real, signature):
            faults.append(AttributeError(f"{type(self._real).__name__} has no signal {signature}"))
            return False
        name, _, parameters = signature.rstrip(")").partition("(")
        sent = len(parameters.split(",")) if parameters else 0
        # PythonQt passes as many of the signal's arguments as the slot can take, optional ones too.
        taken = min(sent, len(inspect.signature(slot).parameters))

        def call(first=None, second=None):
            try:
                slot(*(first, second)[:taken])
            except Exception as error:
                faults.append(error)

        getattr(self._real, name).connect((lambda first: call(first)) if sent == 1 else call)
        return True


class _Class:
    def __init__(self, name, real):
        self._name, self._real = name, real

    def __call__(self, *arguments):
        return wrap(self._real(*map(unwrap, arguments)))

    def __getattr__(self, name):
        if name not in CLASSES[self._name].split():
            raise AttributeError(f"qt.{self._name}.{name} is not known to exist in Slicer")
        member = getattr(self._real, name)
        return _without_keywords(member) if callable(member) else member


def install_qt(replacements):
    """Makes `import qt` work. `replacements` stand in for classes that would open a window."""
    module = sys.modules["qt"] = types.ModuleType("qt")
    for name in CLASSES:
        found = (getattr(place, name) for place in (QtCore, QtGui, QtWidgets) if hasattr(place, name))
        setattr(module, name, _Class(name, replacements.get(name) or next(found)))
