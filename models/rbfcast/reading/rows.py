"""From a file's bytes to rows of text cells, whatever it was saved as."""

import csv
import io
import json
import re
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import chardet

from rbfcast.errors import InputError, quoted
from rbfcast.notices import Notice
from rbfcast.options import Limits, ReadOptions
from rbfcast.reading.checks import too_long
from rbfcast.reading.json_limits import check_json

Row = tuple[str, ...]

WHITESPACE = " "
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252", "cp1251", "gb18030"]
_SPARE_ROWS = 1000  # beyond the limit on values, for titles and footers
_CELLS_PER_POINT = 10  # of the limit on values: what a table may hold in all
_PLAIN_NUMBER = re.compile(r"\s*[-+]?[\d.\s]+(,\d+)*(\.\d+)?([eE][-+]?\d+)?\s*")
_NUMERIC_START = re.compile(r"""[\s"',;|]*[-+.]?\d""")
_PASTED_ARRAY = re.compile(r'\s*+(?:\w++ *(?:=|<-) *)?(?:[\w.]++\(\[?|\[)([^][(){}";]*+)[])]++;?\s*')
_WORD = re.compile(r'"([^"]*)"|([^ \t]+)')


@dataclass(frozen=True, eq=False)
class Rows:
    rows: Sequence[Row]  # row n of the file is at n - 1
    separator: str | None = None  # None where the format has cells of its own
    repairs: tuple[Notice, ...] = ()


def read_rows(data: bytes, options: ReadOptions, limits: Limits) -> Rows:
    if data.startswith(b"PK\x03\x04"):
        return _workbook(data, options, limits)
    if options.sheet:
        raise InputError("sheet applies to xlsx workbooks, and this file is none; leave it out", "invalid_option")
    text = data.decode(chardet.detect(data, include_encodings=_ENCODINGS)["encoding"] or "utf-8", "replace")
    if "\0" in text:
        raise InputError("the file is not text or an xlsx workbook; unpack it, or save it as CSV", "unreadable_file")
    text = text.lstrip("\ufeff")
    if sum(map(text.count, ",;\t")) > _CELLS_PER_POINT * limits.points + 10_000:
        raise _too_many_cells(limits)
    if pasted := _PASTED_ARRAY.fullmatch(text):
        if (count := pasted[1].count(",")) > limits.points:
            raise too_long(count, limits, "the series' values")
        return Rows([(number,) for number in pasted[1].replace(",", " ").split()])
    text = re.sub(r"(?m)^ *\[\d+\] ", "", text) if re.match(r"\s*\[1\] ", text) else text  # as R prints a vector
    if re.match(r'\s*(\{\s*"|\[\s*[-\d\[\]{"n])', text):
        check_json(text.encode(), limits)
        return Rows(_records(text, limits))
    if (count := max(text.count("\n"), text.count("\r"))) > 2 * limits.points + _SPARE_ROWS:
        raise too_long(count, limits, "the file's rows")
    lines = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n").split("\n")
    separator = _separator(lines, options)
    if separator == WHITESPACE and len(text) > 2 * _CELLS_PER_POINT * limits.points < 2 * text.count(" "):
        raise _too_many_cells(limits)
    try:
        return Rows(split(lines, separator), separator)
    except csv.Error as error:
        raise InputError(f"the file is not a table: {error}; look for an unclosed quote", "unreadable_file") from None


def split(lines: list[str], separator: str) -> list[Row]:
    if separator == WHITESPACE:
        return [tuple(line.split()) if line.isascii() and '"' not in line else _words(line) for line in lines]
    rows, reader = list[Row](), partial(csv.reader, delimiter=separator, skipinitialspace=True)
    for number, line in enumerate(lines):
        if number < len(rows):
            continue
        if '"' not in line:
            rows.append(tuple(line.split(separator)) if line else ())
            continue
        if len(parts := line.split('"')) % 2 and separator not in "".join(parts[1::2]) and '"""' not in line:
            rows.append(tuple("".join(parts).split(separator)))
            continue
        # A quoted cell may span a few lines, but an unclosed quote in a title must not swallow the table.
        try:
            ahead = reader(lines[number : number + 20] if line.count('"') % 2 else [line], strict=True)
            rows += [tuple(next(ahead)), *[()] * (ahead.line_num - 1)]
        except csv.Error:
            rows.append(tuple(next(reader([line]))))
    return rows


def _words(line: str) -> Row:
    return tuple(inner or bare for inner, bare in _WORD.findall(line))


def _separator(lines: list[str], options: ReadOptions) -> str:
    """Judged on lines with a digit from all over the file, since the first ones may be prose."""
    spread = [line for line in lines[:: len(lines) // 300 + 1] if re.search(r"\d", line) and line.lstrip()[0] != "#"]
    sample = [line for line in spread if _NUMERIC_START.match(line)]
    sample = sample if 2 * len(sample) > len(spread) else spread
    unquoted = [re.sub(r'"[^"]*"', "x", line) for line in sample]

    def usual(pattern: str) -> bool:
        return 2 * sum(bool(re.search(pattern, line.strip(" "))) for line in unquoted) > len(unquoted)

    for separator in "\t;|":
        if usual(re.escape(separator)):
            return separator
    if not usual(","):
        return WHITESPACE if usual(r"\S +\S") else ";"
    # Commas that are all inside numbers are decimal or thousands marks, unless a header or a counter says otherwise.
    above = next((a for a, b in pairwise(lines[:100]) if not _NUMERIC_START.match(a) and _NUMERIC_START.match(b)), None)
    if re.search(r"\S,\S", above or "") or usual(r",(\d\d?|\d{4,})\.\d"):
        return ","
    if not usual(r"[^\d],|,[^\d]|,$|[-/:][^ ,]*\d,|,[^ ]*[:/]|,\d+-") and usual(r"\d +[-+]?\d"):
        return WHITESPACE
    if all(_PLAIN_NUMBER.fullmatch(line) for line in unquoted) and not usual(r"\.\d+,\d+\.|,.*,\d\d?(,|$)"):
        wholes = [int(found[1]) for line in lines[-50:] if (found := re.match(r"\s*(\d{1,18}),", line))]
        steps = [b - a for a, b in pairwise(wholes)]
        padded = any(re.search(r",0\d+\s*$", line) for line in unquoted)  # 05 is a fraction, not a value
        counting = len(steps) > 1 and steps[0] != 0 and steps.count(steps[0]) > 0.8 * len(steps) and not padded
        titled = above is not None and re.search(r"\w", above) and "," not in above and above.lstrip()[0] != "#"
        if (
            (options.decimal == "," or padded or titled or not all("," in line for line in unquoted))
            and not counting
            and len(sample) > 1
        ):
            return ";"
    return ","


def _too_many_cells(limits: Limits) -> InputError:
    most = _CELLS_PER_POINT * limits.points
    return InputError(
        f"the table has over {most:,} cells, the limit; send only the time and the values", "series_too_long"
    )


def _cell(value: Any) -> str:
    return "" if value is None else str(value)


def _records(text: str, limits: Limits) -> list[Row]:
    """A list of records or values, one record a line, or an object of columns or around such a list."""
    try:
        if re.match(r"\s*\{[^\n]*\}\s*\n\s*\{", text):
            text = "[" + ",".join(filter(str.strip, text.split("\n"))) + "]"
        document = json.loads(text, parse_int=str, parse_float=str, parse_constant=str)
    except ValueError as error:
        raise InputError(f"the file looks like JSON, but is not valid: {error}", "unreadable_file") from None
    if isinstance(document, dict):
        lists = [value for value in document.values() if isinstance(value, list)]
        if len(lists) == 1 and lists[0] and isinstance(lists[0][0], dict | list):
            document = lists[0]
        elif len(lists) == len(names := [key for key in document if key != "name"]) and len(set(map(len, lists))) == 1:
            document = [names, *map(list, zip(*lists, strict=True))]
        elif document and all(isinstance(column, dict) for column in document.values()):  # as pandas writes it
            labels = dict.fromkeys(label for column in document.values() for label in column)
            if len(labels) * len(document) > _CELLS_PER_POINT * limits.points:
                raise _too_many_cells(limits)
            body = ([label, *(column.get(label) for column in document.values())] for label in labels)
            document = [["index", *document], *body]
        elif not any(isinstance(value, list | dict) for value in document.values()):
            document = [list(pair) for pair in document.items()]
        else:
            raise InputError(
                f"the JSON object with the keys {', '.join(map(quoted, list(document)[:5]))} is neither records "
                "nor columns; send a list of records, or send a request as 'Content-Type: application/json'",
                "unreadable_file",
            )
    if document and all(isinstance(record, dict) for record in document):
        names = list(dict.fromkeys(name for record in document for name in record))
        if len(names) * len(document) > _CELLS_PER_POINT * limits.points:
            raise _too_many_cells(limits)
        document = [names, *([record.get(name) for name in names] for record in document)]
    rows = [item if isinstance(item, list) else [item] for item in document]
    return [
        tuple("null" if cell is None else "…" if isinstance(cell, list | dict) else str(cell) for cell in row)
        for row in rows
    ]


def _workbook(data: bytes, options: ReadOptions, limits: Limits) -> Rows:
    import openpyxl  # a tenth of a second that few files need

    try:
        # zipfile never yields more than a member's declared size, so this sum can be trusted.
        if (
            size := sum(member.file_size for member in zipfile.ZipFile(io.BytesIO(data)).infolist())
        ) > limits.unpacked_bytes:
            raise InputError(
                f"the workbook unpacks to {size:,} bytes; the limit is {limits.unpacked_bytes:,}, so save it as CSV",
                "workbook_too_large",
            )
        book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
        sheets = {sheet.title: sheet for sheet in book.worksheets if options.sheet or sheet.sheet_state == "visible"}
        if options.sheet and options.sheet not in sheets:
            raise InputError(
                f"sheet is {quoted(options.sheet)}; the sheets are {', '.join(map(quoted, sheets))}", "invalid_option"
            )
        filled = {
            name: _sheet_rows(sheets[name], limits, 200) for name in ([options.sheet] if options.sheet else sheets)
        }
        numeric = [
            name for name, rows in filled.items() if sum(any(map(_PLAIN_NUMBER.fullmatch, row)) for row in rows) >= 10
        ]
        if len(numeric) > 1:
            raise InputError(
                f"the sheets {', '.join(map(quoted, numeric))} all hold numbers; name one with sheet", "ambiguous_sheet"
            )
        name = numeric[0] if numeric else max(filled, key=lambda one: len(filled[one]))
        repairs = (Notice("sheet_chosen", f"Read the sheet {quoted(name)}."),) * (len(filled) > 1)
        return Rows(_sheet_rows(sheets[name], limits, None), None, repairs)
    except InputError:
        raise
    except Exception as error:  # openpyxl passes on whatever the zip and XML libraries raise
        raise InputError(
            "the file is a zip archive, but no readable xlsx workbook; save it as CSV", "unreadable_file"
        ) from error


def _sheet_rows(sheet: Any, limits: Limits, most: int | None) -> list[Row]:
    sheet.reset_dimensions()  # many programs declare a wrong size
    rows, cells = [], 0
    for row in sheet.iter_rows(values_only=True):
        rows.append(tuple(map(_cell, row)) or ("",))
        if (cells := cells + max(len(row), 5)) > _CELLS_PER_POINT * limits.points + 10_000:
            raise _too_many_cells(limits)
        if len(rows) == most:
            break
    return rows
