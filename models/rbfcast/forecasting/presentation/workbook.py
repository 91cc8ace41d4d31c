"""Excel workbooks in which users' text stays text."""

import io
import re
from collections.abc import Collection, Mapping
from datetime import datetime
from typing import Any

from rbfcast.core.errors import InputError

MAX_CELL_TEXT = 32_000  # characters; Excel holds 32,767

_MAX_CELLS = 2_000_000  # of one sheet, which with two columns or more is within Excel's 1,048,576 rows
_MAX_COLUMNS = 16_384
_FIRST_DATE = datetime(1900, 3, 1)  # spreadsheets have no earlier dates, or disagree on them
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_WIDTH = 20  # characters, which show a date with its time
_MOST_WIDTH = 100  # characters; longer text is wrapped


def workbook_bytes(sheets: Mapping[str, Mapping[str, list[Any]]], time_columns: Collection[str] = ()) -> bytes:
    """Return an xlsx file with these sheets, each given as its columns by name.

    The ISO 8601 text in `time_columns` becomes dates where a spreadsheet can hold them.
    """
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.styles import Alignment
    from openpyxl.utils import get_column_letter

    def cell(sheet: Any, value: Any) -> Any:
        if not isinstance(value, str):
            return value
        text = WriteOnlyCell(sheet, _NOT_IN_XML.sub(" ", value))
        text.data_type = "s"  # openpyxl would make "=1+1" a formula and "#N/A" an error
        text.quotePrefix = True  # and a spreadsheet would, once the cell is edited
        if len(value) > _MOST_WIDTH:
            text.alignment = Alignment(wrap_text=True)
        return text

    for columns in sheets.values():
        _check_size(columns)
    workbook = Workbook(write_only=True)
    for title, columns in sheets.items():
        sheet = workbook.create_sheet(title)
        sheet.freeze_panes = "A2"
        for number, (name, column) in enumerate(columns.items(), 1):
            sheet.column_dimensions[get_column_letter(number)].width = _width([name, *column])
        sheet.append([cell(sheet, name) for name in columns])
        values = [_as_dates(column) if name in time_columns else column for name, column in columns.items()]
        for row in zip(*values, strict=True):
            sheet.append([cell(sheet, value) for value in row])
    file = io.BytesIO()
    workbook.save(file)
    return file.getvalue()


def fits_in_sheet(rows: int, columns: int) -> bool:
    """Return whether a table of this size is within the limits of one sheet."""
    return rows * columns <= _MAX_CELLS and columns <= _MAX_COLUMNS


def _width(cells: list[Any]) -> int:
    """Return the width of a column that shows its text."""
    longest = max(len(cell) for cell in cells if isinstance(cell, str))
    return min(max(longest + 1, _WIDTH), _MOST_WIDTH)


def _check_size(columns: Mapping[str, list[Any]]) -> None:
    cells = sum(map(len, columns.values()))
    if not fits_in_sheet(cells // len(columns), len(columns)):
        raise InputError(
            f"the table has {cells:,} cells in {len(columns):,} columns; the limit for a workbook is {_MAX_CELLS:,} "
            f"cells in {_MAX_COLUMNS:,} columns, so ask for less or for CSV",
            "workbook_too_large",
        )


def _as_dates(column: list[Any]) -> list[Any]:
    """Return the column as dates, or unchanged if any time has an offset, is too early or is finer than a second."""
    times = {text: datetime.fromisoformat(text) for text in set(column) if isinstance(text, str)}
    if any(time.tzinfo or time < _FIRST_DATE or "." in text for text, time in times.items()):
        return column
    dates = {text: time if "T" in text else time.date() for text, time in times.items()}
    return [dates.get(value, value) for value in column]
