"""Every Qt, ctk and qMRML member that the host lets the modules use.

PySide6 has much that Slicer's PythonQt (Qt 5.15) lacks, so a name is added here only once `check_names.py` finds it.
"""

PROPERTIES = {
    "QWidget": "enabled styleSheet visible",
    "QAbstractButton": "checked text",
    "QAbstractSlider": "value",
    "QComboBox": "count currentIndex currentText",
    "QDoubleSpinBox": "value",
    "QLabel": "text",
    "QLineEdit": "text",
    "QProgressBar": "value",
    "ctkCollapsibleButton": "collapsed",
    "qMRMLNodeComboBox": "currentNodeID",
    "qMRMLSortFilterProxyModel": "hiddenNodeIDs",
}
METHODS = {
    "QObject": "blockSignals children",
    "QAbstractItemView": "clearSelection",
    "QBoxLayout": "insertWidget",
    "QByteArray": "data",
    "QComboBox": "addItems clear itemText",
    "QFile": "exists open",
    "QHeaderView": "setSectionResizeMode",
    "QIODevice": "waitForReadyRead write",
    "QLayout": "addWidget indexOf removeWidget",
    "QListWidget": "addItems clear item selectedItems",
    "QListWidgetItem": "setSelected text",
    "QProcess": "closeWriteChannel kill readAllStandardError readAllStandardOutput setWorkingDirectory start state"
    " waitForFinished",
    "QTableView": "horizontalHeader",
    "QTableWidget": "currentRow setCurrentCell setItem setRowCount",
    "QTableWidgetItem": "setBackground setData setForeground setTextAlignment setToolTip",
    "QTimer": "setSingleShot start stop",
    "QUiLoader": "load",
    "QWidget": "isAncestorOf layout",
    "qMRMLNodeComboBox": "currentNode setMRMLScene sortFilterProxyModel",
}
SIGNALS = {
    "QAbstractButton": "clicked() clicked(bool)",
    "QAbstractSlider": "valueChanged(int)",
    "QComboBox": "activated(int)",
    "QDoubleSpinBox": "valueChanged(double)",
    "QLineEdit": "textEdited(QString)",
    "QListWidget": "itemSelectionChanged()",
    "QTableWidget": "cellClicked(int,int) itemSelectionChanged()",
    "QTimer": "timeout()",
    "qMRMLNodeComboBox": "nodeActivated(vtkMRMLNode*)",
}
CLASSES = {
    "QBrush": "",
    "QColor": "fromRgbF",
    "QDesktopServices": "openUrl",
    "QFile": "ReadOnly",
    "QFileDialog": "getExistingDirectory getOpenFileName getSaveFileName",
    "QHeaderView": "ResizeToContents Stretch",
    "QIcon": "",
    "QInputDialog": "getText",
    "QProcess": "NotRunning",
    "Qt": "AlignRight AlignVCenter DecorationRole",
    "QTableWidgetItem": "",
    "QTimer": "",
    "QUiLoader": "",
    "QUrl": "fromLocalFile",
}
"""What `qt` holds, with each class's static members."""
