"""The rows of an xlsx workbook's one sheet of numbers."""

import io
import zipfile
from typing import Any

from rbfcast.errors import InputError, quoted
from rbfcast.notices import Notice
from rbfcast.options import Limits, ReadOptions
from rbfcast.reading.checks import check_cells, check_unpacked
from rbfcast.reading.choices import sheet_choices
from rbfcast.reading.numbers import is_number
from rbfcast.reading.rows import Row, Rows


def workbook_rows(data: bytes, options: ReadOptions, limits: Limits) -> Rows:
    import openpyxl  # a tenth of a second that few files need

    try:
        # zipfile never yields more than a member's declared size, so this sum can be trusted.
        size = sum(member.file_size for member in zipfile.ZipFile(io.BytesIO(data)).infolist())
        check_unpacked(size, limits, "workbook_too_large")
        book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
        sheets = {sheet.title: sheet for sheet in book.worksheets if options.sheet or sheet.sheet_state == "visible"}
        if options.sheet and options.sheet not in sheets:
            raise InputError(
                f"sheet is {quoted(options.sheet)}; the sheets are {', '.join(map(quoted, sheets))}", "invalid_option"
            )
        filled = {
            name: _sheet_rows(sheets[name], limits, 200) for name in ([options.sheet] if options.sheet else sheets)
        }
        numeric = [name for name, rows in filled.items() if sum(any(map(is_number, row)) for row in rows) >= 10]
        if len(numeric) > 1:
            raise InputError(
                f"the sheets {', '.join(map(quoted, numeric))} all hold numbers; name one with sheet",
                "ambiguous_sheet",
                sheet_choices(numeric),
            )
        name = numeric[0] if numeric else max(filled, key=lambda one: len(filled[one]))
        repairs = (Notice("sheet_chosen", f"Read the sheet {quoted(name)}."),) * (len(filled) > 1)
        return Rows(_sheet_rows(sheets[name], limits, None), None, repairs)
    except InputError:
        raise
    except Exception as error:  # openpyxl passes on whatever the zip and XML libraries raise
        raise InputError("the file is no readable xlsx workbook; save it as CSV", "unreadable_file") from error


def _sheet_rows(sheet: Any, limits: Limits, most: int | None) -> list[Row]:
    sheet.reset_dimensions()  # many programs declare a wrong size
    rows, cells = [], 0
    for row in sheet.iter_rows(values_only=True):
        rows.append(tuple("" if cell is None else str(cell) for cell in row) or ("",))
        check_cells(cells := cells + max(len(row), 5), limits)
        if len(rows) == most:
            break
    return rows
