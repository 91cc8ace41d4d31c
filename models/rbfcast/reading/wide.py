"""Tables whose time runs along the rows, wholly or in part."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest

import numpy as np

from rbfcast.core.arrays import Floats, Integers
from rbfcast.core.calendar import DAY, NO_TIME, SECOND, month_numbers, month_starts
from rbfcast.core.errors import InputError
from rbfcast.core.notices import Notice
from rbfcast.reading.checks import MOST_COLUMNS
from rbfcast.reading.choices import ROW_BY_ROW
from rbfcast.reading.columns import Column, NumberColumn, TimeColumn
from rbfcast.reading.files.rows import Row, filled_width
from rbfcast.reading.table import Table
from rbfcast.reading.times.clocks import END_OF_DAY, is_clock, parse_clocks
from rbfcast.reading.times.dates import is_date
from rbfcast.reading.times.fiscal import calendar_months, spans_two_years
from rbfcast.reading.times.months import MONTHS, month_number
from rbfcast.reading.times.stamps import Stamps
from rbfcast.reading.times.time_columns import find_time
from rbfcast.reading.times.time_parts import PARTS
from rbfcast.reading.values.numbers import is_missing, is_number

_YEAR = r"(?:1[6-9]|20)\d\d"
_LONG = 16  # cells in a row that could be a series


def transposed(all_rows: Sequence[Row], lines: Integers) -> list[Row] | None:
    """Return the rows transposed if time runs along them, or else None.

    It does where the header is a row of times, or the file is one long row of values, perhaps below one of labels.
    """
    if not 0 < len(lines) <= MOST_COLUMNS:
        return None
    rows = [all_rows[n] for n in lines]
    widest = max(map(filled_width, rows))
    long = [row for row in rows if 2 * filled_width(row) > widest]
    if widest < _LONG:
        return None
    if not (len(long) > 1 and _is_times(long[0])):
        if len(long) > 4 or len(rows) > len(long) + 10:
            return None
        _check_one_row([row for row in rows if 2 * sum(map(is_number, row[:50])) > len(row[:50])])
    return list(zip_longest(*long, fillvalue=""))


def _is_times(row: Row) -> bool:
    """Return whether a row holds dates, or consecutive years, behind a few labels."""
    cells = [cell.strip() for cell in row[: filled_width(row)]][-_LONG + 1 : -1]
    if all(re.fullmatch(_YEAR, cell) for cell in cells):
        return set(np.diff(list(map(int, cells))).tolist()) in ({1}, {-1})
    return all(is_date(cell) and not is_number(cell) for cell in cells)


def _check_one_row(numeric: list[Row]) -> None:
    """Refuse several long rows of numbers, unless they are a row of rising times and a row of values."""
    if len(numeric) == 2 and len(numeric[0]) == len(numeric[1]):
        times = [
            float(cell.replace(",", ".")) for cell in numeric[0][1:] if re.fullmatch(r"\s*-?\d+([.,]\d+)?\s*", cell)
        ]
        if times and (np.diff(times) > 0).all():
            return
    if len(numeric) > 1:
        raise InputError(
            f"the numbers stand in {len(numeric)} long rows; give layout=rows to read them in turn, or send "
            "only one row",
            "ambiguous_layout",
            [ROW_BY_ROW],
        )


def unpivot(table: Table) -> Table | None:
    """Return a wide table as one column of times and one of values, or None if it is not wide.

    A wide table has a row for each period and a column for each of its parts.
    """
    for read_layout in (_year_by_month, _month_by_year, _months_under_years, _period_by_part):
        if (long := read_layout(table)) is not None:
            return long
    return None


def _month_by_year(table: Table) -> Table | None:
    """Unpivot a table with a row for each month and a column for each year."""
    years = {n: int(column.title) for n, column in enumerate(table.columns) if re.fullmatch(_YEAR, column.title)}
    if len(years) < 2 or len(table) != 12:
        return None
    months = np.array([month_number(cell) or 0 for cell in table.columns[0].cells()])
    if not months.all() or (np.diff(months) % 12 != 1).any():
        return None
    wall, fiscal = calendar_months(month_starts(np.add.outer((np.array([*years.values()]) - 1970) * 12, months - 1)))
    notice = Notice("columns_unfolded", "Read a row for each month and a column for each year.")
    return _time_value_table(
        table, wall.T, np.column_stack([table.numbers(n) for n in years]), table.lines, notice, *fiscal
    )


def _months_under_years(table: Table) -> Table | None:
    """Read a pivot table that has each year, perhaps with its total, in a row above its months."""
    first = table.columns[0]
    if first.kind != "text" or table.measured() != [1] or not any(re.fullmatch(_YEAR, c) for c in first.sample):
        return None
    cells = [cell.strip() for cell in first.cells()]
    months = {}
    year = None
    if not re.fullmatch(_YEAR, cells[0]):  # with no total, it was taken for a line above the table
        year = next((int(text) for text in re.findall(rf"(?m)^({_YEAR})\s*\Z", table.preamble)), None)
    for row, cell in enumerate(cells):
        if re.fullmatch(_YEAR, cell):
            year = int(cell)
        elif year and (month := month_number(cell)):
            months[row] = (year - 1970) * 12 + month - 1
        else:
            return None
    wall, fiscal = calendar_months(month_starts(np.array([*months.values()], np.int64))[:, None])
    notice = Notice("rows_skipped", "Read each year's row as the heading of its months.")
    return _time_value_table(table, wall, table.numbers(1)[[*months]], table.lines[[*months]], notice, *fiscal)


def _period_by_part(table: Table) -> Table | None:
    """Unpivot a table with a row for each year, month or day, and a column for each of its parts."""
    if (header_parts := _parts_in_header(table)) is None:
        return None
    part, numbers = header_parts
    axis = find_time(table, set(numbers)).axis
    if axis is None or not axis.stamps.dated or not axis.stamps.known.all():
        return None
    starts = axis.stamps.wall
    months = month_numbers(starts)
    if part == "second":
        whole = starts % DAY == 0
    else:
        whole = starts == month_starts(months if part == "day" else months // 12 * 12)
    if not whole.all():
        return None
    wall = np.column_stack([PARTS[part].advance(starts, np.full(len(table), number)) for number in numbers.values()])
    values = np.column_stack([table.numbers(column) for column in numbers])
    values[wall == NO_TIME] = np.nan  # whatever pads a short month
    fiscal: tuple[Notice, ...] = ()
    if part in ("month", "quarter") and (wall != NO_TIME).all():
        wall, fiscal = calendar_months(wall, spans_two_years(table.columns[axis.columns[0]].sample))
    part_name = "time of day" if part == "second" else part
    notice = Notice("columns_unfolded", f"Read a column for each {part_name}, row by row.")
    return _time_value_table(table, wall, values, table.lines, notice, *fiscal)


def _time_value_table(table: Table, wall: Integers, values: Floats, lines: Integers, *notices: Notice) -> Table:
    """Return a table of one time column and one value column, from arrays of shape (rows, parts)."""
    columns: list[Column] = [TimeColumn(Stamps(wall.ravel()), is_index=True), NumberColumn(values.ravel())]
    repeated = np.repeat(lines, wall.shape[1])
    return replace(table, columns=columns, lines=repeated, repairs=(*table.repairs, *table.guesses, *notices))


def _parts_in_header(table: Table) -> tuple[str, dict[int, float]] | None:
    """Return the part of the time that the columns' names give, and its number for each column."""
    titles = {n: table.columns[n].title for n in table.of_kind("number", "empty")}
    if len(titles) < 4:
        return None

    def numbered(pattern: str) -> dict[int, float]:
        return {n: int(match[1]) for n, title in titles.items() if (match := re.fullmatch(pattern, title))}

    timed = {n: title for n, title in titles.items() if is_clock(title) or END_OF_DAY.fullmatch(title)}
    clocks = {n: parse_clocks([title])[0][0] / SECOND for n, title in timed.items()}
    candidates = [
        ("quarter", numbered(r"(?:q|qtr|quarter) ?(\d)"), [4]),
        ("day", numbered(r"(?:d|day)?[ _]?(\d\d?)"), [31]),
        ("second", {n: 3600 * hour for n, hour in numbered(r"(?:he?|hr|hour)[ _]?(\d\d?)").items()}, [24]),
        ("second", clocks, range(4, MOST_COLUMNS)),
    ]
    if len(titles) >= 12:
        candidates.append(("month", {n: month for n, title in titles.items() if (month := month_number(title))}, [12]))
    for part, numbers, counts in candidates:
        if len(set(numbers.values())) == len(numbers) in counts and min(numbers.values()) >= 0:
            return part, numbers
    return None


def _year_by_month(table: Table) -> Table | None:
    """Unpivot a table of years and twelve columns, as climate indices come.

    It may have no header, and odds and ends below.
    """
    if len(table.columns) < 13 or table.columns[0].kind != "number" or len(table) > 10_000:
        return None
    cells = table.columns[0].cells()
    rows = [n for n, cell in enumerate(cells) if re.fullmatch(r"\s*[12]\d{3}(\.0)?\s*", cell)]
    years = np.array([int(float(cells[n])) for n in rows], np.int64)
    strays = sum(bool(cell.strip()) for cell in table.columns[3].cells()) > len(rows)
    if strays or not len(years) or len(set(years)) < len(years) or np.ptp(years) >= 2 * len(years):
        return None
    headers = list(zip(*(column.names for column in table.columns[1:13]), strict=False))
    unnamed = len(table.columns) == 13 and all(is_number(name) or is_missing(name) for row in headers for name in row)
    if not (unnamed or any(map(_names_months, headers))):
        return None
    values = np.column_stack([table.numbers(column)[rows] for column in range(1, 13)])
    wall = month_starts(np.add.outer((years - 1970) * 12, np.arange(12)))
    notice = Notice("year_by_month", "Read a row for each year and a column for each month.")
    return _time_value_table(table, wall, values, table.lines[rows], notice)


def _names_months(names: Sequence[str]) -> bool:
    """Return whether at least ten of twelve headers have their month's initial or number."""
    pairs = enumerate(zip(names, MONTHS, strict=True), 1)
    alike = sum(name.lower()[:1] == month[0] or re.findall(r"[1-9]\d?", name) == [str(n)] for n, (name, month) in pairs)
    return alike >= 10
