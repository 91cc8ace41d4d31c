"""From what the user has to a `Series`: the one reader behind the API, the library and the command line.

Every source becomes a `Table`. `pick` finds its variables and its time, and `on_grid` spaces them evenly.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rbfcast.core.arrays import Floats, distinct
from rbfcast.core.calendar import Calendar
from rbfcast.core.errors import InputError, counted, quoted
from rbfcast.core.gaps import interpolate_gaps, observed_lengths
from rbfcast.core.libraries import pd
from rbfcast.core.notices import Notice
from rbfcast.core.numbering import Numbering
from rbfcast.core.options import FILE_OPTIONS, Limits, ReadOptions
from rbfcast.core.schema import Schema, Source, Variable, spans
from rbfcast.core.series import Series
from rbfcast.reading.absent import with_absent_rows
from rbfcast.reading.ahead import future_in_row_order, future_on_steps, holiday_column
from rbfcast.reading.checks import check_values, too_long_error
from rbfcast.reading.columns import NumberColumn
from rbfcast.reading.files.formats import file_table
from rbfcast.reading.flags import history_without_blanks, plan_without_blanks
from rbfcast.reading.frames import array_table, frame_table, lists_table, values_table
from rbfcast.reading.ids import id_columns
from rbfcast.reading.picking import Readings, pick, rows_ahead
from rbfcast.reading.repeats import with_transactions_marked
from rbfcast.reading.sources import NamedLists, Tabular, as_tabular, flat
from rbfcast.reading.table import Table
from rbfcast.reading.times.grid import on_grid
from rbfcast.reading.times.numeric_steps import resample_numbers
from rbfcast.reading.times.resampling import needs_dates
from rbfcast.reading.values.sentinels import drop_markers

_NO_OPTIONS = ReadOptions()
_LIMITS = Limits()
_MOST_TRAILING = 10_000


def read(
    source: Any,
    timestamps: Any = None,
    options: ReadOptions = _NO_OPTIONS,
    limits: Limits = _LIMITS,
    horizon: int | None = None,
) -> Series:
    """Read one series from values, named lists, a DataFrame, an array or a data file.

    A file is given by its path, as its bytes or as an open file.
    """
    if (data := as_tabular(source, timestamps)) is None:
        return read_values(source, timestamps, options, limits)
    return read_file(data, options, limits, horizon)


def read_file(
    data: Tabular, options: ReadOptions = _NO_OPTIONS, limits: Limits = _LIMITS, horizon: int | None = None
) -> Series:
    """Read one series from a file's content in any known format, or from a table that is already in memory."""
    table = first_table(data, options, limits)
    if options.run_column:
        raise InputError("run_column applies to a fit; leave it out", "invalid_option")
    if id_columns(table):
        raise InputError(
            "the table holds many series, and this takes one; send the rows of one, or give id_column=none if they "
            "are one series",
            "several_series",
        )
    readings = pick(table, options, limits, horizon)
    del table  # Its text is most of the memory.
    return to_new_series(readings, options, limits)


def first_table(data: Tabular, options: ReadOptions, limits: Limits) -> Table:
    """Return the source of a fit as a table. Unlike `table_of`, it refuses options for files beside named lists."""
    if isinstance(data, NamedLists):
        _refuse_options(options, ("layout", "sheet", "encoding"), "files, and these are named lists")
    return table_of(data, options, limits)


def read_values(
    values: Any, timestamps: Any = None, options: ReadOptions = _NO_OPTIONS, limits: Limits = _LIMITS
) -> Series:
    """Read one series from a list, an array or a pandas Series, which brings its index. None and NaN are gaps."""
    return to_new_series(new_list_readings(values, timestamps, options, limits), options, limits)


def new_list_readings(values: Any, timestamps: Any, options: ReadOptions, limits: Limits) -> Readings:
    """Return the readings of a flat list that is to be fitted. Unlike `list_readings`, it refuses options for files."""
    _refuse_options(options, FILE_OPTIONS, "tables, and this is a list of values")
    return list_readings(values, timestamps, options, limits)


def list_readings(values: Any, timestamps: Any, options: ReadOptions, limits: Limits) -> Readings:
    """Return the readings of a flat list and its timestamps."""
    return pick(values_table(flat(values), flat(timestamps), options), options, limits)


def table_of(source: Tabular, options: ReadOptions, limits: Limits) -> Table:
    """Return a file's content, a DataFrame, named lists or an array as a table."""
    if options.layout == "rows" and (options.column or options.inputs or options.covariates or options.time_column):
        raise InputError(
            "layout=rows reads every number, so leave out column, inputs, covariates and time_column",
            "conflicting_options",
        )
    if isinstance(source, bytes):
        table = file_table(source, options, limits)
    elif isinstance(source, pd.DataFrame):
        table = frame_table(source, options, limits)
    elif isinstance(source, NamedLists):
        table = lists_table(source, options, limits)
    else:
        table = array_table(source, options, limits)
    return _flatten_rows(table) if options.layout == "rows" and len(table.columns) > 1 else table


def to_new_series(readings: Readings, options: ReadOptions, limits: Limits) -> Series:
    """Return the readings of a lone series that is to be fitted, once it is settled what its absent rows mean."""
    readings, bounds = with_absent_rows(readings, np.array([0, len(readings.values)]), options, limits)
    return to_even_series(with_transactions_marked(readings, bounds, options), options, limits)


def to_even_series(
    readings: Readings, options: ReadOptions, limits: Limits, expected: Calendar | None = None
) -> Series:
    """Return the readings as an evenly spaced `Series`. Inputs after the last target become its future.

    `expected` is a calendar that the times are likely to keep, though they may be too few to show it.
    """
    if len(readings.values) > limits.points:
        raise too_long_error(len(readings.values), limits, "the series' values")
    readings = with_markers_as_gaps(_without_blank_flags(readings), options)
    series = _on_steps(readings, options, limits, expected)
    if readings.compared is None:
        return series
    return replace(series, compared=_compared_on_steps(readings, options, limits, expected)[: len(series)])


def _without_blank_flags(readings: Readings) -> Readings:
    """Return the readings with 0 for each blank flag, in the history and in the planned rows that end it."""
    schema = readings.schema
    if not schema.flag_columns:
        return readings
    values, notices = history_without_blanks(readings.values, schema)
    if (ahead := rows_ahead(values[:, : schema.targets], readings.stamps)).any():
        values = values.copy()
        values[ahead, schema.predicted :], planned = plan_without_blanks(values[ahead, schema.predicted :], schema)
        notices = notices or planned
    return replace(readings, values=values, repairs=(*readings.repairs, *notices))


def _compared_on_steps(readings: Readings, options: ReadOptions, limits: Limits, expected: Calendar | None) -> Floats:
    """Return the user's forecast, resampled as the targets are. It is NaN at a step where some row lacks it."""
    assert readings.compared is not None
    values = np.column_stack([np.nan_to_num(readings.compared), np.isnan(readings.compared)])
    values[np.isnan(readings.values[:, : readings.schema.targets]).all(axis=1)] = np.nan
    schema = Schema((Variable("forecast"), Variable("is missing")))
    series = _on_steps(Readings(values, readings.stamps, schema), options, limits, expected)
    return np.where(series.observed[:, 0] & (series.values[:, 1] == 0), series.values[:, 0], np.nan)


def _on_steps(readings: Readings, options: ReadOptions, limits: Limits, expected: Calendar | None) -> Series:
    if not isinstance(options.frequency, float):
        return _with_future(readings, options, limits, expected)
    values, times, notices = resample_numbers(readings.values, readings.stamps, readings.schema, options, limits)
    readings = replace(readings, values=values, stamps=None, repairs=(*readings.repairs, *notices))
    series = _with_future(readings, options.model_copy(update={"frequency": None}), limits, None)
    return replace(series, numbering=Numbering(float(times[0]), options.frequency))


def with_markers_as_gaps(readings: Readings, options: ReadOptions) -> Readings:
    """Return the readings without their markers of a missing value, which the schema then records."""
    schema = readings.schema
    values, marker_notices = without_markers(readings.values, schema.sources, options)
    _check_sources(values, schema)
    if marker_notices:  # A few observations could not show that these are codes.
        dropped = np.where(np.isnan(values), readings.values, np.nan)
        markers = (distinct(column[~np.isnan(column)]) for column in dropped.T)
        codes = {str(column): numbers.tolist() for column, numbers in enumerate(markers) if len(numbers)}
        schema = replace(schema, reading={**schema.reading, "codes": codes})
    return replace(readings, values=values, schema=schema, repairs=(*readings.repairs, *marker_notices))


def _with_future(readings: Readings, options: ReadOptions, limits: Limits, expected: Calendar | None) -> Series:
    """Return the series up to the last target, with any later inputs as its future."""
    schema = readings.schema
    stamps = readings.stamps
    values = readings.values
    if values.shape[1] == schema.targets:
        return _past_series(readings, options, limits, expected)
    ahead = rows_ahead(values[:, : schema.targets], stamps)
    inputs = values[:, schema.predicted :]
    if np.isnan(inputs[ahead]).all():
        ended = replace(readings, values=np.where(ahead[:, None], np.nan, values))
        return _past_series(ended, options, limits, expected)
    before = np.flatnonzero(~ahead)
    after = np.flatnonzero(ahead)
    past = replace(readings, values=values[before], stamps=stamps and stamps.take(before))
    series = _past_series(past, options, limits, expected)
    if series.calendar and stamps:  # every row, as the step that is under way has some on either side
        future = future_on_steps(inputs, stamps, series.calendar, options.alias)
    else:
        future = future_in_row_order(inputs[after], stamps and stamps.take(after))
    future = future[: observed_lengths(future).max()]
    return replace(series, trailing=0, future=future if len(future) else None)


def without_markers(values: Floats, sources: Sequence[Source], options: ReadOptions) -> tuple[Floats, list[Notice]]:
    """Return a copy of the values with missing-value markers and sentinels as NaN, and a notice for each."""
    values = values.copy()
    repairs = []
    for source, columns in spans(sources):
        if not source.categories:
            notices = drop_markers(values[:, columns.start], options.missing or (), options.sentinels is not False)
            where = f"{quoted(source.name)}: " if len(sources) > 1 else ""
            repairs += [replace(notice, message=where + notice.message) for notice in notices]
    return values, repairs


def _refuse_options(options: ReadOptions, names: Sequence[str], reason: str) -> None:
    if unused := [name for name in names if getattr(options, name) not in (None, ())]:
        raise InputError(f"{unused[0]} applies to {reason}; leave it out", "invalid_option")


def _check_sources(values: Floats, schema: Schema) -> None:
    for source, columns in spans(schema.sources):
        check_values(values[:, columns.start], source.name if len(schema.sources) > 1 else None)


def _past_series(readings: Readings, options: ReadOptions, limits: Limits, expected: Calendar | None) -> Series:
    """Return the series from the first target to the last, with its gaps interpolated and its holidays added."""
    values = readings.values
    schema = readings.schema
    calendar = None
    repairs = list(readings.repairs)
    if readings.stamps is not None:
        values, calendar, grid_notices = on_grid(values, readings.stamps, schema, options, limits, expected)
        repairs += grid_notices
    elif options.frequency:
        raise needs_dates()
    values, trailing, notices = _trim_gaps(values, schema.targets)
    if calendar and trailing:  # the last target fell into a step that was left out
        calendar = calendar.moved(-trailing)
        trailing = 0
    observed = ~np.isnan(values)
    for source, columns in spans(schema.sources):
        if not observed[:, columns].any():
            raise InputError(
                f"{quoted(source.name)} has no values from the first target to the last; send some, or leave it out",
                "empty_series",
            )
    if gaps := int((~observed).any(axis=1).sum()):
        message = f"Filled {counted(gaps, 'gap')} by interpolation; none is trained on or scored."
        notices.append(Notice("gaps_filled", message))
    if schema.holidays:
        holidays, holiday_notices = holiday_column(schema, calendar, np.arange(1 - len(values), 1))
        values = np.column_stack([values, holidays])
        observed = ~np.isnan(values)
        notices = notices + holiday_notices
    series = Series(interpolate_gaps(values, observed), observed, schema, calendar, trailing, (*repairs, *notices))
    return replace(series, numbering=_numbering(readings, len(values)))


def _numbering(readings: Readings, rows: int) -> Numbering | None:
    """Return the numbering of the rows from the first target to the last, where the times are plain numbers."""
    if readings.stamps is None or readings.stamps.numbers is None or readings.stamps.dated or rows < 2:
        return None
    numbers = readings.stamps.numbers[~np.isnan(readings.values[:, : readings.schema.targets]).all(axis=1)]
    return Numbering(float(numbers.min()), float(np.ptp(numbers)) / (rows - 1))


def _flatten_rows(table: Table) -> Table:
    """Return the table as one column of all its numbers, row by row."""
    columns = [table.numbers(n) for n, column in enumerate(table.columns) if not column.is_index]
    lines = np.repeat(table.lines, len(columns))
    repairs = (*table.repairs, *table.guesses)
    return replace(table, columns=[NumberColumn(np.array(columns).T.ravel())], lines=lines, repairs=repairs)


def _trim_gaps(values: Floats, targets: int) -> tuple[Floats, int, list[Notice]]:
    """Drop the rows at either end that have no target. Return the rest, the count dropped at the end, and notices."""
    has_target = np.asarray(~np.isnan(values[:, :targets]).all(axis=1))
    if not has_target.any():
        raise InputError("no whole step has a value to forecast; send more", "empty_series")
    leading = int(has_target.argmax())
    trailing = int(has_target[::-1].argmax())
    if trailing > _MOST_TRAILING:
        raise InputError(
            f"the series ends in {trailing:,} gaps; a forecast rolls through at most {_MOST_TRAILING:,}, "
            "so leave them out",
            "too_many_gaps",
        )
    repairs = []
    if leading:
        repairs.append(Notice("leading_gaps_dropped", f"Dropped {counted(leading, 'gap')} at the start."))
    if trailing:
        message = f"Dropped {counted(trailing, 'gap')} at the end; step 1 follows the last position sent."
        repairs.append(Notice("trailing_gaps_dropped", message))
    return values[leading : len(values) - trailing], trailing, repairs
