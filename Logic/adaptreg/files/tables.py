"""CSV files as spreadsheets save them, and CSV files that are safe to open in one."""

from __future__ import annotations

import csv
import io
import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from adaptreg.errors import InputError
from adaptreg.files.text import read_text

_DELIMITERS = ",;\t"
_LINES_ABOVE_HEADER = 50
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


@dataclass(frozen=True)
class Row:
    file: Path
    line: int
    header: tuple[str, ...]
    cells: tuple[str, ...]
    decimal_comma: bool = False

    def __getitem__(self, column: str) -> str:
        """The cell's text, or "" where there is none. A row that overruns the header is refused only here."""
        if any(self.cells[len(self.header) :]):
            raise self.error(f"{len(self.cells)} values under {len(self.header)} columns; quote values with commas")
        return dict(zip(self.header, self.cells, strict=False)).get(column, "")

    def path(self, column: str) -> Path | None:
        """Relative to the table's folder. Explorer's quotes and Windows' backslashes are understood."""
        text = self[column].strip('"').replace("\\", "/")
        return self.file.parent / Path(text).expanduser() if text else None

    def number(self, column: str) -> float:
        text = self[column].replace("\N{MINUS SIGN}", "-")
        try:
            value = float(text.replace(",", ".") if self.decimal_comma else text)
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise self.error(f"{column} is {self[column]!r}; expected a number such as -12.5")
        return value

    def error(self, cause: str) -> InputError:
        return InputError(f"{self.file}, line {self.line}: {cause}")


def read_table(path: Path | str, required: Sequence[str], alternatives: Sequence[Sequence[str]] = ()) -> list[Row]:
    """The rows below the first line that names the required columns, or one of the alternative sets.

    Column names are matched in lower case, with underscores for spaces. Empty rows and `#` comments are left out.
    """
    path, text = Path(path), read_text(path)
    try:
        for delimiter in _DELIMITERS:
            reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
            for _, cells in zip(range(_LINES_ABOVE_HEADER), reader, strict=False):
                header = _column_names(cells)
                if not any(set(columns) <= set(header) for columns in (required, *alternatives)):
                    continue
                if twice := [name for name in header if name and header.count(name) > 1]:
                    raise InputError(f"{path}, line {reader.line_num}: two columns are named {twice[0]}")
                rows = [Row(path, reader.line_num, header, tuple(map(str.strip, c)), delimiter != ",") for c in reader]
                return [row for row in rows if _holds_data(row)]
    except csv.Error as error:
        raise InputError(f"{path}: not a CSV file: {error}") from None
    wanted = " or ".join(",".join(columns) for columns in (required, *alternatives))
    raise InputError(f"{path}: found no header row with the columns {wanted}")


def write_table(path: Path | str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Text that a spreadsheet would run as a formula gets an apostrophe before it. None is an empty cell."""
    with Path(path).open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file).writerows([_as_text(cell) for cell in row] for row in (header, *rows))


def _column_names(cells: Sequence[str]) -> tuple[str, ...]:
    without_unit = (re.sub(r"[\s_]*[(\[]?(?<![a-z])mm[)\]]?$", "", cell.strip("# \t\xa0").lower()) for cell in cells)
    return tuple(re.sub(r"[\s-]+", "_", name) for name in without_unit)


def _holds_data(row: Row) -> bool:
    comment = bool(row.cells) and row.cells[0].startswith("#") and not any(row.cells[1:])
    return any(row.cells) and not comment and _column_names(row.cells) != row.header


def _as_text(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip(" ").startswith(_FORMULA_STARTS) else cell
