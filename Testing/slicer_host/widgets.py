"""Small stand-ins for the ctk and qMRML widgets that the panel uses, bound to the real scene."""

from PySide6.QtCore import Property, QObject, Qt, Signal
from PySide6.QtUiTools import QUiLoader
from PySide6.QtWidgets import (
    QAbstractButton,
    QComboBox,
    QHBoxLayout,
    QStyle,
    QStyleOptionButton,
    QStylePainter,
    QWidget,
)

_HEADER = 26


def _stored(kind, name, on_change=lambda self: None):
    def write(self, value):
        setattr(self, f"_{name}", value)
        on_change(self)

    return Property(kind, lambda self: getattr(self, f"_{name}"), write)


class ctkCollapsibleButton(QAbstractButton):
    _collapsed = False

    def __init__(self, parent):
        super().__init__(parent)
        self.setContentsMargins(0, _HEADER, 0, 0)
        self.clicked.connect(lambda: self.setProperty("collapsed", not self._collapsed))

    def _fold(self):
        self.setMaximumHeight(_HEADER if self._collapsed else 16777215)
        for child in self.findChildren(QWidget, options=Qt.FindDirectChildrenOnly):
            child.setVisible(not self._collapsed)

    collapsed = _stored(bool, "collapsed", _fold)

    def showEvent(self, event):
        self._fold()

    def hitButton(self, position):
        return position.y() < _HEADER

    def paintEvent(self, event):
        option, painter = QStyleOptionButton(), QStylePainter(self)
        option.initFrom(self)
        option.rect.setHeight(_HEADER)
        painter.drawControl(QStyle.CE_PushButtonBevel, option)
        title = f"{'▸' if self._collapsed else '▾'}  {self.text()}"
        painter.drawText(option.rect.adjusted(8, 0, 0, 0), Qt.AlignVCenter, title)


class qMRMLSortFilterProxyModel(QObject):
    _hiddenNodeIDs = ()
    hiddenNodeIDs = _stored("QStringList", "hiddenNodeIDs", lambda self: self.parent().fill())


class qMRMLNodeComboBox(QWidget):
    nodeActivated = Signal(object)
    _nodeTypes, _showChildNodeTypes, _noneEnabled, _addEnabled, _removeEnabled = (), True, False, True, True
    nodeTypes = _stored("QStringList", "nodeTypes")
    showChildNodeTypes = _stored(bool, "showChildNodeTypes")
    noneEnabled = _stored(bool, "noneEnabled")
    addEnabled = _stored(bool, "addEnabled")
    removeEnabled = _stored(bool, "removeEnabled")

    def __init__(self, parent):
        super().__init__(parent)
        self.box, self._model, self._scene, self._observers = QComboBox(), qMRMLSortFilterProxyModel(self), None, []
        self.box.setSizeAdjustPolicy(QComboBox.AdjustToMinimumContentsLengthWithIcon)
        QHBoxLayout(self).addWidget(self.box)
        self.layout().setContentsMargins(0, 0, 0, 0)
        self.box.activated.connect(lambda: self.nodeActivated.emit(self.currentNode()))

    def setMRMLScene(self, scene):
        for observer in self._observers:
            self._scene.RemoveObserver(observer)
        events = (scene.NodeAddedEvent, scene.NodeRemovedEvent, scene.EndBatchProcessEvent) if scene else ()
        self._scene, self._observers = scene, [scene.AddObserver(event, lambda *_: self.fill()) for event in events]
        self.fill()

    def fill(self):
        current = self.box.currentData()
        self.box.clear()
        self.box.addItems(["None"] * self._noneEnabled)
        for node in map(self._scene.GetNthNode, range(self._scene.GetNumberOfNodes())) if self._scene else ():
            kinds = self._nodeTypes
            fits = any(map(node.IsA, kinds)) if self._showChildNodeTypes else node.GetClassName() in kinds
            if fits and not node.GetHideFromEditors() and node.GetID() not in self._model._hiddenNodeIDs:
                self.box.addItem(node.GetName(), node.GetID())
        self._select(current)

    def _select(self, node_id):
        self.box.setCurrentIndex(max(self.box.findData(node_id), 0))

    currentNodeID = Property(str, lambda self: self.box.currentData() or "", _select)

    def currentNode(self):
        return self._scene.GetNodeByID(self.box.currentData() or "")

    def sortFilterProxyModel(self):
        return self._model


class Loader(QUiLoader):
    def createWidget(self, class_name, parent=None, name=""):
        own = {kind.__name__: kind for kind in (ctkCollapsibleButton, qMRMLNodeComboBox)}.get(class_name)
        widget = own(parent) if own else super().createWidget(class_name, parent, name)
        widget.setObjectName(name)
        return widget
