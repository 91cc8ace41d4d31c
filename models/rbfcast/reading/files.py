"""A data file's values and their times."""

import re
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from rbfcast.arrays import Floats
from rbfcast.errors import InputError, quoted
from rbfcast.notices import Notice
from rbfcast.options import Limits, ReadOptions
from rbfcast.reading.dates import MONTHS
from rbfcast.reading.grid import Stamps
from rbfcast.reading.numbers import is_missing, is_number, parse_numbers
from rbfcast.reading.rows import read_rows
from rbfcast.reading.table import Table, find_table
from rbfcast.reading.time_columns import Axis, find_time
from rbfcast.series.calendar import NO_TIME, month_starts

_ID_NAME = re.compile(r"(unique|series|item|ts|sensor|station)[ _]?(id|name)?|id|variable|symbol|ticker", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Readings:
    """Values in the order sent, NaN where missing."""

    values: Floats
    stamps: Stamps | None = None
    column: str | None = None
    repairs: list[Notice] = field(default_factory=list)


def file_readings(data: bytes, options: ReadOptions, limits: Limits) -> Readings:
    if options.layout == "rows" and (options.column or options.time_column):
        raise InputError("layout=rows reads every number, so leave out column and time_column", "conflicting_options")
    table = find_table(read_rows(data, options, limits), options)
    if options.layout == "rows":
        return _every_number(table)
    if not options.column and not options.time_column and (grid := _year_by_month(table)) is not None:
        return grid

    named_y = [column for column in table.of_kind("number") if (table.name(column) or "").lower() == "y"]
    value = table.find("column", options.column) if options.column else named_y[0] if len(named_y) == 1 else None
    axis, timing = find_time(table, value)
    _refuse_long_form(table, axis, timing, value)
    value = _only_value_column(table, timing) if value is None else value
    values, repairs = table.numbers(value), list(table.repairs)
    if axis is not None and (lost := (axis.stamps.wall == NO_TIME) & ~np.isnan(values)).any():
        row = int(lost.argmax())
        text = " ".join(table.cells(column)[row].strip() for column in axis.columns)
        raise InputError(
            f"row {table.lines[row]} has the time {quoted(text)}, which is not a time like the others; mend it, or "
            "give time_column=none to take the rows in order",
            "invalid_time",
        )
    if len(table.kinds) > 1 and (axis is None or not axis.stamps.dated):
        source = f"the order of column {table.label(axis.columns[0])}" if axis else "their order in the file"
        repairs.append(Notice("row_order", f"No column was read as dates, so the rows are taken in {source}."))
    return Readings(values, axis.stamps if axis else None, table.name(value), repairs)


def _only_value_column(table: Table, timing: set[int]) -> int:
    numeric = [column for column in table.of_kind("number") if column not in timing]
    varying = [column for column in numeric if len(set(table.sample(column))) > 1 or len(set(table.cells(column))) > 2]
    if len(candidates := varying or numeric) == 1:
        return candidates[0]
    if not candidates:
        choices = table.listing(range(len(table.kinds)))
        raise InputError(f"no column holds values to forecast; the columns are {choices}", "empty_series")
    remedy = "name one with column"
    if not timing:
        remedy += ", or give layout=rows to read every number, row by row"
        remedy += ", or decimal=',' if the comma is a decimal mark" * (table.separator == "," and len(table.kinds) == 2)
    raise InputError(
        f"the columns {table.listing(candidates)} could each be the values; {remedy}",
        "ambiguous_column",
        choices=[{"column": column + 1, "name": table.name(column)} for column in candidates],
    )


def _refuse_long_form(table: Table, axis: Axis | None, timing: set[int], value: int | None) -> None:
    """Several series in one table would otherwise be averaged, or joined end to end."""
    times = None if axis is None else pd.Series(axis.stamps.instants)
    repeats = 0 if times is None else int(times[times != NO_TIME].duplicated().sum())
    numeric = [column for column in table.of_kind("number") if column not in timing]
    for column in table.of_kind("text") + numeric * (len(numeric) > 1):
        named, sample = bool(_ID_NAME.fullmatch(table.name(column) or "")), table.sample(column)
        if column == value or not (named or repeats > 2) or len(set(sample)) > 0.7 * len(sample):
            continue
        ids = pd.Series(table.cells(column)).str.strip()
        separated = (
            times is not None
            and repeats > 2
            and pd.DataFrame({"id": ids, "time": times}).duplicated().sum() <= repeats / 20
        )
        if 1 < (count := ids[ids != ""].nunique()) <= len(ids) / 3 and (separated or named):
            raise InputError(
                f"the table holds {count:,} series, told apart by column {table.label(column)}; a model takes one, "
                "so send only its rows; or give time_column=none if the rows are one series",
                "several_series",
            )


def _every_number(table: Table) -> Readings:
    rows = [row[: max((n for n, cell in enumerate(row, 1) if cell.strip()), default=0)] for row in table.rows]
    cells, ends = [cell for row in rows for cell in row], np.cumsum([len(row) for row in rows])

    def place(position: int) -> str:
        return f"row {table.lines[int(np.searchsorted(ends, position, 'right'))]}"

    return Readings(
        parse_numbers(cells, table.decimal(cells), table.options.missing or (), place), repairs=table.repairs
    )


def _year_by_month(table: Table) -> Readings | None:
    """A row for each year and a column for each month, as climate indices come."""
    if len(table.kinds) < 13 or table.kinds[0] != "number":
        return None
    rows = [n for n, cell in enumerate(table.cells(0)) if re.fullmatch(r"\s*[12]\d{3}(\.0)?\s*", cell)]
    strays = sum(len(row) > 3 for row in table.rows) > len(rows)  # short rows are a footer's odds and ends
    years = np.array([int(float(table.rows[n][0])) for n in rows], np.int64)
    if strays or not len(years) or len(set(years)) < len(years) or np.ptp(years) >= 2 * len(years):
        return None
    for header in table.headers:
        names = [name.strip().lower() for name in header[1:13]]
        alike = sum(
            name[:1] == month[0] or re.findall(r"[1-9]\d?", name) == [str(n)]
            for n, (name, month) in enumerate(zip(names, MONTHS, strict=False), 1)
        )
        if alike >= 10:
            break
    else:
        if len(table.kinds) != 13 or any(
            not all(is_number(name) or is_missing(name) for name in h) for h in table.headers
        ):
            return None
    values = np.column_stack([table.numbers(column)[rows] for column in range(1, 13)]).ravel()
    stamps = Stamps(month_starts(np.add.outer((years - 1970) * 12, np.arange(12)).ravel()))
    return Readings(
        values,
        stamps,
        None,
        [*table.repairs, Notice("year_by_month", "Read a row for each year and a column for each month.")],
    )
