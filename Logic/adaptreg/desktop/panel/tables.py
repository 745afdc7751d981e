"""Filling a table of structures. Names stay text, whatever they look like."""

from __future__ import annotations

import html
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import qt

from adaptreg.desktop.panel.wording import COLOURS


@dataclass(frozen=True)
class Cell:
    text: str
    swatch: tuple[float, ...] | None = None
    verdict: str = ""
    number: bool = False


class Table:
    def __init__(self, widget: Any, stretched_column: int) -> None:
        self._widget = widget
        self._rows: list[Sequence[Cell]] = []
        widget.horizontalHeader().setSectionResizeMode(qt.QHeaderView.ResizeToContents)
        widget.horizontalHeader().setSectionResizeMode(stretched_column, qt.QHeaderView.Stretch)

    def fill(self, rows: list[Sequence[Cell]], selected: int | None) -> None:
        self._widget.blockSignals(True)
        if rows != self._rows:
            self._rows = rows
            self._widget.setRowCount(0)
            self._widget.setRowCount(len(rows))
            for row, cells in enumerate(rows):
                for column, cell in enumerate(cells):
                    self._widget.setItem(row, column, _item(cell))
        if selected is None:
            self._widget.clearSelection()
        elif selected != self._widget.currentRow():
            self._widget.setCurrentCell(selected, 0)
        self._widget.blockSignals(False)


def _item(cell: Cell) -> Any:
    item = qt.QTableWidgetItem(cell.text)
    item.setToolTip(f"<p>{html.escape(cell.text)}</p>")
    if cell.swatch:
        item.setData(qt.Qt.DecorationRole, qt.QColor.fromRgbF(*cell.swatch))
    if cell.verdict:
        background, text = (qt.QBrush(qt.QColor(colour)) for colour in COLOURS[cell.verdict])
        item.setBackground(background)
        item.setForeground(text)
    if cell.number:
        item.setTextAlignment(qt.Qt.AlignRight | qt.Qt.AlignVCenter)
    return item
