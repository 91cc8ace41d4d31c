"""From what the user has to a `Series`: the one reader behind the API, the library and the command line.

Every source becomes a `Table`. `pick` finds its variables and its time, and `on_grid` spaces them evenly.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from rbfcast.arrays import Floats
from rbfcast.errors import InputError, counted
from rbfcast.notices import Notice
from rbfcast.options import FILE_OPTIONS, MAX_HORIZON, Limits, ReadOptions
from rbfcast.reading.checks import check_values, too_long
from rbfcast.reading.columns import NumberColumn
from rbfcast.reading.files import file_table
from rbfcast.reading.frames import array_table, frame_table, values_table
from rbfcast.reading.grid import on_grid
from rbfcast.reading.numbers import drop_markers
from rbfcast.reading.picking import Readings, pick
from rbfcast.reading.resampling import needs_dates
from rbfcast.reading.sources import Tabular, flat, tabular
from rbfcast.reading.table import Table
from rbfcast.series.calendar import Calendar
from rbfcast.series.gaps import bridge
from rbfcast.series.series import Series

_NO_OPTIONS, _LIMITS = ReadOptions(), Limits()


def read(source: Any, timestamps: Any = None, options: ReadOptions = _NO_OPTIONS, limits: Limits = _LIMITS) -> Series:
    """Values, a DataFrame or an array, or a data file given by its path, its bytes or an open file."""
    found = tabular(source, timestamps)
    return read_values(source, timestamps, options, limits) if found is None else read_file(found, options, limits)


def read_file(data: Tabular, options: ReadOptions = _NO_OPTIONS, limits: Limits = _LIMITS) -> Series:
    """A file's content in any known format, or a table that is already in memory."""
    return even_series(table_readings(data, options, limits), options, limits)


def read_values(
    values: Any, timestamps: Any = None, options: ReadOptions = _NO_OPTIONS, limits: Limits = _LIMITS
) -> Series:
    """A list, an array or a pandas Series, which brings its index. None and NaN are gaps."""
    if unused := [name for name in FILE_OPTIONS if getattr(options, name) is not None]:
        raise InputError(f"{unused[0]} applies to tables, and this is a list of values; leave it out", "invalid_option")
    return even_series(list_readings(values, timestamps, options), options, limits)


def list_readings(values: Any, timestamps: Any, options: ReadOptions) -> Readings:
    return pick(values_table(flat(values), flat(timestamps), options), options)


def table_readings(source: Tabular, options: ReadOptions, limits: Limits) -> Readings:
    if options.layout == "rows" and (options.column or options.time_column):
        raise InputError("layout=rows reads every number, so leave out column and time_column", "conflicting_options")
    if isinstance(source, bytes):
        table = file_table(source, options, limits)
    elif isinstance(source, pd.DataFrame):
        table = frame_table(source, options, limits)
    else:
        table = array_table(source, options, limits)
    return pick(_row_by_row(table) if options.layout == "rows" and len(table.columns) > 1 else table, options)


def even_series(readings: Readings, options: ReadOptions, limits: Limits, expected: Calendar | None = None) -> Series:
    """`expected` is a calendar that the times are likely to keep, though they may be too few to show it."""
    if len(readings.values) > limits.points:
        raise too_long(len(readings.values), limits, "the series' values")
    values, calendar, repairs = readings.values.copy(), None, list(readings.repairs)
    for column in values.T:
        column[:], marked = drop_markers(column, options.missing or (), options.sentinels is not False)
        check_values(column)
        repairs += marked
    if readings.stamps is not None:
        values, calendar, moved = on_grid(values, readings.stamps, options, limits, expected)
        repairs += moved
    elif options.frequency:
        raise needs_dates()
    values, trailing, trimmed = _trimmed(values, readings.schema.targets)
    observed = ~np.isnan(values)
    if gaps := int((~observed).sum()):
        message = f"Filled {counted(gaps, 'gap')} by interpolation; none is trained on or scored."
        trimmed.append(Notice("gaps_filled", message))
    return Series(bridge(values, observed), observed, readings.schema, calendar, trailing, (*repairs, *trimmed))


def _row_by_row(table: Table) -> Table:
    columns = [table.numbers(n) for n, column in enumerate(table.columns) if not column.is_index]
    lines = np.repeat(table.lines, len(columns)).tolist()
    return replace(table, columns=[NumberColumn(np.array(columns).T.ravel())], lines=lines)


def _trimmed(values: Floats, targets: int) -> tuple[Floats, int, list[Notice]]:
    """Without the rows at either end that have no target, and how many of those were at the end."""
    real = np.flatnonzero(~np.isnan(values[:, :targets]).all(axis=1))
    leading, trailing = int(real[0]), int(len(values) - 1 - real[-1])
    if trailing > MAX_HORIZON:
        raise InputError(
            f"the series ends in {trailing:,} gaps; a forecast rolls through at most {MAX_HORIZON:,}, "
            "so leave them out",
            "too_many_gaps",
        )
    repairs = []
    if leading:
        repairs.append(Notice("leading_gaps_dropped", f"Dropped {counted(leading, 'gap')} at the start."))
    if trailing:
        message = f"Dropped {counted(trailing, 'gap')} at the end; step 1 follows the last position sent."
        repairs.append(Notice("trailing_gaps_dropped", message))
    return values[leading : real[-1] + 1], trailing, repairs
