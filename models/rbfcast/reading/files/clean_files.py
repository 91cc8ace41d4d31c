"""A faster way to the table of a long, clean CSV file with dates.

The layout is found as for any file, but in an excerpt. Arrow then parses the dates and the numbers of all the rows, and
so proves that they are like those of the excerpt. A file with one row that is not is left to the general reader.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np

from rbfcast.core.arrays import Floats, spread_evenly
from rbfcast.core.errors import InputError
from rbfcast.core.libraries import pa, pa_csv
from rbfcast.core.options import Limits, ReadOptions
from rbfcast.reading.checks import check_size
from rbfcast.reading.columns import SAMPLE, Column, TextColumn
from rbfcast.reading.files.layout import content_lines, find_table
from rbfcast.reading.files.packed_rows import PackedRows
from rbfcast.reading.files.rows import text_rows
from rbfcast.reading.files.splitting import lines_of, split
from rbfcast.reading.table import Table
from rbfcast.reading.times.stamps import Stamps
from rbfcast.reading.values.numbers import decimal_mark
from rbfcast.reading.values.packed_cells import Cells, to_text

_LEAST_BYTES = 2**18  # The general reader is as quick with less.
_LONGEST_LINE = 2**14  # bytes
_LINE = re.compile(rb"([^\r\n]{0,%d}+)\r?(?:\n|\Z)" % _LONGEST_LINE)
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d(\.\d{1,6})?)?)?")
_WHOLE = re.compile(r"-?\d{1,15}")
_MISSING = ["", "NA", "NaN", "nan", "null"]
_EARLIEST = np.datetime64("0001-01-01", "us").astype(np.int64)  # Arrow has a year 0.


def clean_table(data: bytes, options: ReadOptions, limits: Limits) -> Table | None:
    """Return the table that `find_table` would, with its dates and numbers parsed. Return None for any other file.

    The file is in UTF-8. It must be one header line at most, and then rows without quotes that each have an ISO date.
    """
    if len(data) >= _LEAST_BYTES and options.layout != "rows" and (lines := _excerpt(data)):
        with suppress(InputError, pa.ArrowInvalid):  # The general reader says what is wrong, and where.
            excerpt = find_table(text_rows("\n".join(lines), options, limits), options)
            if _is_plain(excerpt, len(lines)):
                return _whole_table(excerpt, data, limits)
    return None


def _excerpt(data: bytes) -> list[str]:
    """Return the first two lines, the last and some from all over, or none unless they have dates and no quotes."""
    last = data.rfind(b"\n", 0, -1)
    offsets = [0, *spread_evenly(last, SAMPLE - 3).tolist(), last]
    starts = {0, *(data.find(b"\n", offset, offset + _LONGEST_LINE) + 1 for offset in offsets)}
    matches = [_LINE.match(data, start) for start in sorted(starts)]
    lines = [to_text(match[1]) for match in matches if match]
    is_promising = len(lines) == len(matches) > SAMPLE // 2
    return lines if is_promising and all(_ISO_DATE.search(line) and '"' not in line for line in lines[1:]) else []


def _is_plain(excerpt: Table, lines: int) -> bool:
    """Return whether an excerpt of so many lines is rows below one header at most, which needed no repair."""
    has_every_row = excerpt.lines[0] <= 2 and len(excerpt) == lines + 1 - excerpt.lines[0]
    dates = excerpt.of_kind("date")
    has_dates = bool(dates) and all(map(_ISO_DATE.fullmatch, excerpt.columns[dates[0]].sample))
    # A column that is blank in the excerpt may have a few values elsewhere.
    has_every_column = all(column.sample for column in excerpt.columns)
    is_whole = has_every_row and has_every_column
    return is_whole and has_dates and not excerpt.repairs and excerpt.separator in tuple(",;\t|")


def _whole_table(excerpt: Table, data: bytes, limits: Limits) -> Table | None:
    """Return the excerpt's table with all the file's rows, or None if they are not all alike."""
    first = int(excerpt.lines[0])
    start = data.index(b"\n") + 1 if first > 1 else 0
    if data.find(b'"', start) >= 0 or (parsed := _parse(excerpt, data, start, limits)) is None:
        return None
    count = len(parsed[excerpt.of_kind("date")[0]].wall)  # type: ignore[union-attr]

    @cache
    def rows() -> PackedRows:
        return split(lines_of(data), str(excerpt.separator))[first - 1 : first - 1 + count]

    if 0 not in parsed and len(content_lines(rows())) < count:  # A comment may look like a row that begins with text.
        return None
    columns = [
        TextColumn(cache(partial(_cells, rows, n)), column.sample, column.kind, parsed.get(n), names=column.names)
        for n, column in enumerate(excerpt.columns)
    ]
    return replace(excerpt, columns=columns, lines=np.arange(first, first + count))


def _cells(rows: Callable[[], PackedRows], position: int) -> Cells:
    return rows().column(position)


def _parse(excerpt: Table, data: bytes, start: int, limits: Limits) -> dict[int, Floats | Stamps] | None:
    """Return by position the first column of dates and those of plain numbers, from the rows at `start` on."""
    key = excerpt.of_kind("date")[0]
    types = {n: _number_type(excerpt.columns[n], excerpt.options, data) for n in excerpt.of_kind("number")}
    types = {n: kind for n, kind in types.items() if kind is not None} | {key: pa.timestamp("us")}
    reader = pa_csv.open_csv(
        pa.BufferReader(_arrow_copy(memoryview(data)[start:])),
        pa_csv.ReadOptions(use_threads=False, column_names=[str(n) for n in range(len(excerpt.columns))]),
        pa_csv.ParseOptions(delimiter=excerpt.separator, quote_char=False, ignore_empty_lines=False),
        pa_csv.ConvertOptions(
            column_types={str(n): kind for n, kind in types.items()},
            include_columns=list(map(str, types)),
            null_values=_MISSING,
        ),
        pa.system_memory_pool(),  # Arrow's own pool would keep the memory afterwards.
    )
    # Pages that are never written take no memory, and each batch can use that of the one before.
    most = min(len(data) // (len("2000-01-01") + len(excerpt.columns) - 1), limits.points)
    columns: dict[int, Any] = {n: np.empty(most, "datetime64[us]" if n == key else float) for n in types}
    count = 0
    for batch in reader:
        count += len(batch)
        check_size(count, len(excerpt.columns), limits)
        if count > most:  # Some rows have no date.
            return None
        for n, array in zip(types, batch.columns, strict=True):
            values = array.to_numpy(zero_copy_only=False)
            gaps = 0 if n == key else array.null_count
            if np.count_nonzero(np.isfinite(values)) + gaps < len(values):
                return None
            columns[n][count - len(batch) : count] = values
    wall = columns.pop(key)[:count].view(np.int64)
    if wall.min() < _EARLIEST:
        return None
    return {key: Stamps(wall), **{n: values[:count] for n, values in columns.items()}}


def _arrow_copy(data: memoryview) -> Any:
    """Return the bytes in Arrow's own memory.

    Its reading thread may be the last to hold them. Freeing Python's bytes while Python exits would abort the process.
    """
    copy = pa.allocate_buffer(len(data), pa.system_memory_pool())
    pa.FixedSizeBufferWriter(copy).write(data)
    return copy


def _number_type(column: Column, options: ReadOptions, data: bytes) -> Any:
    """Return Arrow's type for a column of numbers, or None if only all its cells can tell what a mark means."""
    if all(map(_WHOLE.fullmatch, column.sample)):
        return None if any(x in data and b"0" + x in data for x in (b"x", b"X")) else pa.int64()  # Arrow reads 0x1F.
    return pa.float64() if (options.decimal or decimal_mark(column.sample[:50])) == "." else None
