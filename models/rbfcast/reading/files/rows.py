"""From a file's text to rows of cells."""

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass

from rbfcast.core.errors import InputError
from rbfcast.core.notices import Notice
from rbfcast.core.options import Limits, ReadOptions
from rbfcast.reading.checks import check_cells, too_long_error
from rbfcast.reading.files.json_limits import check_json
from rbfcast.reading.files.packed_rows import Row
from rbfcast.reading.files.records import json_rows
from rbfcast.reading.files.separators import WHITESPACE, data_lines, find_separator
from rbfcast.reading.files.spaced_thousands import join_thousands
from rbfcast.reading.files.splitting import count_bytes, lines_of, split
from rbfcast.reading.values.cells import TypedNumber
from rbfcast.reading.values.packed_cells import to_bytes

__all__ = ["Row", "Rows", "cell_at", "filled_width", "is_filled", "text_rows"]

_SPARE_ROWS = 1000  # beyond the limit on values, for titles and footers
_PASTED_ARRAY = re.compile(r'\s*+(?:\w++ *(?:=|<-) *)?(?:[\w.]++\(\[?|\[)([^][(){}";]*+)[])]++;?\s*')
_FLOAT = re.compile(r"[-+]?[0-9]*\.[0-9]+([eE][-+]?[0-9]+)?")


@dataclass(frozen=True, eq=False)
class Rows:
    """A file's rows of cells, before the table among them is found."""

    rows: Sequence[Row]  # row n of the file is at n - 1
    separator: str | None = None  # None where the format has cells of its own
    repairs: tuple[Notice, ...] = ()


def text_rows(text: str, options: ReadOptions, limits: Limits) -> Rows:
    """Return the rows of a text file: delimited text, JSON, or an array pasted from a program."""
    text = re.sub(r"(?m)^ *\[\d+\] ", "", text) if re.match(r"\s*\[1\] ", text) else text  # as R prints a vector
    data = to_bytes(text)
    check_cells(sum(count_bytes(data, b",;\t|")), limits)
    if pasted := _PASTED_ARRAY.fullmatch(text):
        if (count := pasted[1].count(",")) > limits.points:
            raise too_long_error(count, limits, "the series' values")
        items = pasted[1].replace(",", " ").split()
        return Rows([(TypedNumber(item) if _FLOAT.fullmatch(item) else item,) for item in items])
    if re.match(r'\s*(\{\s*"|\[\s*[-\d\[\]{"n])', text):
        check_json(data, limits)
        return Rows(json_rows(text, limits))
    if (count := max(count_bytes(data, b"\n\r"))) > 2 * limits.points + _SPARE_ROWS:
        raise too_long_error(count, limits, "the file's rows")
    lines = lines_of(data)
    del data
    lines, repairs = join_thousands(lines, data_lines(lines), options)
    separator = find_separator(lines, options)
    if separator == WHITESPACE:
        check_cells(min(len(text) // 2, text.count(" ")), limits)
    try:
        return Rows(split(lines, separator), separator, repairs)
    except csv.Error as error:
        raise InputError(f"the file is not a table: {error}; look for an unclosed quote", "unreadable_file") from None


def cell_at(row: Row, column: int) -> str:
    """Return a cell without its surrounding spaces, or "" if the row is too short."""
    return row[column].strip() if column < len(row) else ""


def is_filled(row: Row) -> bool:
    """Return whether a row holds more than spaces, tabs and commas."""
    return bool("".join(row).strip(" ,\t"))


def filled_width(row: Row) -> int:
    """Return the number of cells up to the last filled one."""
    return next((count for count in range(len(row), 0, -1) if row[count - 1].strip(" ,")), 0)
