"""Reading a table that holds many series, one below the other or mixed."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from rbfcast.core.arrays import Flags, Integers, spread_evenly
from rbfcast.core.errors import InputError, quoted
from rbfcast.core.options import Limits, ReadOptions
from rbfcast.core.schema import Schema, Source
from rbfcast.core.series import Series
from rbfcast.reading.checks import too_long_error
from rbfcast.reading.columns import SAMPLE, Column, TextColumn
from rbfcast.reading.history import pick_with_fit_options
from rbfcast.reading.ids import blanked, id_column, ids_in, run_column
from rbfcast.reading.long_table import LongTable
from rbfcast.reading.picking import locate_columns, pick, readings_for_roles, values_of
from rbfcast.reading.reader import first_table, read_values, to_even_series
from rbfcast.reading.roles import given_roles, infer_roles
from rbfcast.reading.runs import joined_runs
from rbfcast.reading.sources import as_tabular
from rbfcast.reading.table import Table, take_rows, varies
from rbfcast.reading.times.date_labels import check_oldest_first
from rbfcast.reading.times.time_columns import Timing, axis_at, find_time
from rbfcast.reading.values.categories import encode_column
from rbfcast.reading.values.numbers import is_missing

_TIME_NAME = re.compile("ds|t|time|step|period|year")
_TRIED = 20  # series that are looked at to settle what holds for all


def read_series_or_panel(
    source: Any, timestamps: Any, options: ReadOptions, limits: Limits, horizon: int | None = None
) -> Series | LongTable:
    """Read a source as `read` does, but return a `LongTable` if it holds many series."""
    if (data := as_tabular(source, timestamps)) is None:
        return read_values(source, timestamps, options, limits)
    table = first_table(data, options, limits)
    if (column := run_column(table)) is not None and len(table):
        return joined_runs(_read_long_table(table, "run_column", column, limits, horizon), options, limits)
    if (column := id_column(table)) is None or not len(table):
        return to_even_series(pick(table, options, limits, horizon), options, limits)
    return _with_calendar(_read_long_table(table, "id_column", column, limits, horizon))


def read_long_history(schema: Schema, sources: Sequence[Source], source: Any, field: str, limits: Limits) -> LongTable:
    """Read these variables from a new long table, as they were read from the one that left the schema."""
    name = schema.reading["id_column"]
    if (data := as_tabular(source, None)) is None:
        raise InputError(
            f"the model has many series, so {field} must be a table with the column {quoted(name)}", "missing_variable"
        )

    def read_table(table: Table) -> LongTable:
        ids_column, *columns = locate_columns(table, [Source(name), *sources], field)
        table, ids, codes = _extract_ids(table, ids_column, limits)
        timing = _find_time_as_at_fit(table, schema, set(columns))
        _check_labels(table, timing, set(columns), codes)
        faults = _series_faults(table, [*zip(columns, sources, strict=True)], timing, ids, codes)
        rows, bounds = _rows_by_series(table, columns, ids, codes, faults)
        table = take_rows(table, rows)
        timing = timing.take(rows)
        values = values_of(table, columns, sources, timing.axis, limits)
        return LongTable(tuple(ids), bounds, values, timing.stamps, schema, table.repairs, faults)

    return pick_with_fit_options(schema, data, limits, read_table)


def representative_series(table: Table, column: int, limits: Limits) -> Table:
    """Return the series that best shows the columns' roles, as a table of its own. `column` holds the ids."""
    table, _, codes = _extract_ids(table, column, limits)
    return _choose_representative(table, codes)[1]


def _choose_representative(table: Table, codes: Integers) -> tuple[Integers, Table]:
    """Return the rows and the table of the series that best shows the columns' roles.

    Among the longest series, it is the one with the most columns of numbers that can be read and that vary.
    """

    def score(sample: Table) -> int:
        count = 0
        for column in sample.measured():
            with suppress(InputError):
                is_varying = len(sample.numbers(column)) > 0 and varies(sample.columns[column])
                count += 3 if is_varying else 2
        return count

    longest = np.argsort(-np.bincount(codes[codes >= 0]), kind="stable")[:_TRIED]
    samples = (
        (rows, _with_fresh_samples(take_rows(table, rows)))
        for rows in (np.flatnonzero(codes == code) for code in longest)
    )
    return max(samples, key=lambda pair: score(pair[1]))


def _read_long_table(table: Table, option: str, column: int, limits: Limits, horizon: int | None) -> LongTable:
    """Read a long table for a fit. `column` holds the ids of its series or of its runs, as `option` says.

    One series shows which columns are the time and the variables, as a table of its own would.
    """
    names = {option: _column_reference(table, column)}
    form = table.form if option == "run_column" else "table"  # Each list of a run is a variable, as without runs.
    table, ids, codes = _extract_ids(table, column, limits)
    sample_rows, sample = _choose_representative(table, codes)
    given = given_roles(replace(table, form=form), table.options)
    if column in given:
        raise InputError(f"{quoted(names[option])} holds the ids; give it no other role", "conflicting_options")
    timing = _find_long_time(table, sample, set(given))
    _check_labels(table, timing, set(given), codes)
    roles, notices = infer_roles(replace(sample, form=form), timing.take(sample_rows), given, horizon)
    numeric = [(position, Source(None)) for position in roles if table.columns[position].kind == "number"]
    faults = _series_faults(table, numeric, timing, ids, codes)
    rows, bounds = _rows_by_series(table, list(roles), ids, codes, faults)
    readings = readings_for_roles(take_rows(table, rows), timing.take(rows), roles, notices, limits)
    if timing.axis:
        names["times"] = _column_reference(table, timing.axis.columns[0])
    first, *others = readings.schema.sources
    first = replace(first, name=first.name or _column_reference(table, next(iter(roles))))
    schema = Schema.of([first, *others], {**readings.schema.reading, **names})
    return LongTable(tuple(ids), bounds, readings.values, readings.stamps, schema, readings.repairs, faults)


def _extract_ids(table: Table, column: int, limits: Limits) -> tuple[Table, list[str], Integers]:
    """Return the table with its id column blanked, the ids, and the index of each row's id."""
    if len(table) > limits.points:
        raise too_long_error(len(table), limits, "the table's rows")
    ids, codes = ids_in(table, column)
    if not ids:
        raise InputError(f"column {table.label(column)} has no ids; send one in each row", "empty_series")
    columns = [_with_cached_cells(other) for other in blanked(table, column).columns]
    return replace(table, columns=columns, form="table"), ids, codes


def _find_long_time(table: Table, sample: Table, variables: set[int]) -> Timing:
    """Find the time of a long table, given one of its series as `sample`.

    Numbers that start again with each series look like a time only within one.
    """
    if table.of_kind("date", "clock"):
        return find_time(table, variables)
    timing = find_time(sample, variables)
    if timing.axis:
        return Timing(axis_at(table, timing.axis.columns[0], variables), timing.columns)
    named = [n for n in table.measured() if n not in variables and _TIME_NAME.fullmatch(table.columns[n].title)]
    if not (variables and named) or table.options.time_column:
        return timing
    return Timing(axis_at(table, named[0], variables), timing.columns | {named[0]})  # too few and shuffled to show it


def _find_time_as_at_fit(table: Table, schema: Schema, variables: set[int]) -> Timing:
    """Find the time of a new long table by the column that the schema names.

    A few rows of each series, or one of each at the same time, cannot show which column is the time.
    """
    if (name := schema.reading.get("times")) is None:
        return Timing(None, set())
    likely = table.of_kind("date", "clock")
    with suppress(InputError):
        likely = locate_columns(table, [Source(name)], "")
    if not (likely := [column for column in likely if column not in variables]):
        return Timing(None, set())
    if (axis := axis_at(table, likely[0], variables)) is None:
        raise InputError(f"column {table.label(likely[0])} holds no times; write them as at the fit", "invalid_time")
    return Timing(axis, set(axis.columns))


def _check_labels(table: Table, timing: Timing, variables: set[int], codes: Integers) -> None:
    """Refuse a table with no time column if its date-like labels do not rise within each series."""
    if timing.axis is None and table.options.time_column != "none":
        others = sorted(set(range(len(table.columns))) - variables)
        check_oldest_first(table, others, np.argsort(codes, kind="stable"), codes)


def _series_faults(
    table: Table, variables: list[tuple[int, Source]], timing: Timing, ids: list[str], codes: Integers
) -> dict[str, str]:
    """Return a message, by id, for each series with a cell that cannot be read.

    Where that is most of them, the table is refused.
    """
    faults = dict[str, str]()
    order = np.argsort(codes, kind="stable")
    for column, source in variables:
        try:
            encode_column(table, column, source)
        except InputError:
            series_rows = np.split(order, np.searchsorted(codes[order], range(len(ids))))[1:]
            for name, rows in zip(ids, series_rows, strict=True):
                try:
                    encode_column(take_rows(table, rows, only=column), column, source)
                except InputError as error:
                    faults.setdefault(name, str(error))
            if not 0 < len(faults) <= max(len(ids) // 2, 1) or len(faults) == len(ids):
                raise
    if timing.axis:
        for row in np.flatnonzero(~timing.axis.stamps.known & (codes >= 0)).tolist():
            faults.setdefault(ids[codes[row]], f"{table.place(row)} has no time like the others; mend it")
    if len(faults) == len(ids):
        raise InputError(faults[ids[0]], "invalid_value")
    return faults


def _rows_by_series(
    table: Table, variables: list[int], ids: list[str], codes: Integers, faults: dict[str, str]
) -> tuple[Integers, Integers]:
    """Return the rows of the series without faults, grouped by series, and where each series begins among them."""
    if len(strays := np.flatnonzero(codes < 0)):
        cells = table.columns[variables[0]].cells()
        if stray := [row for row in strays.tolist() if cells[row].strip()][:1]:
            raise InputError(
                f"{table.place(stray[0])} has a value and no id; write the id in every row", "invalid_value"
            )
    sound: Flags = np.array([*(name not in faults for name in ids), False])
    rows = np.flatnonzero(sound[codes])
    counts = np.bincount(codes[rows], minlength=len(ids))
    return rows[np.argsort(codes[rows], kind="stable")], np.append(0, np.cumsum(counts))


def _with_calendar(table: LongTable) -> LongTable:
    """Return the table with the calendar of the commonest step in a sample of its series.

    If none of those can be read, the table or the options are at fault, so it is refused.
    """
    samples = []
    refusals = []
    order = np.argsort(-table.lengths, kind="stable")
    for number in dict.fromkeys([int(order[0]), *order[spread_evenly(len(order), _TRIED)].tolist()]):
        try:
            samples.append(table.series(number))
        except InputError as error:
            message = f"series {quoted(table.ids[number])}: {error}"
            if error.code == "repeated_times":
                message += "; or, if two columns tell the series apart, join them into one"
            refusals.append(InputError(message, error.code))
    if not samples:
        raise refusals[0]
    if numbered := [series.numbering.step for series in samples if series.numbering]:
        reading = {**table.schema.reading, "time_step": max(numbered, key=numbered.count)}
        table = replace(table, schema=replace(table.schema, reading=reading))
    calendars = [series.calendar for series in samples]
    steps = [calendar and calendar.frequency for calendar in calendars]
    return replace(table, calendar=calendars[steps.index(max(steps, key=steps.count))])


def _column_reference(table: Table, column: int) -> str:
    """Return the column's header if that is unique, or else its position from 1."""
    name = table.columns[column].name
    return name if name and table.named(name) == [column] else str(column + 1)


def _with_cached_cells(column: Column) -> Column:
    return replace(column, cells=cache(column.cells)) if isinstance(column, TextColumn) else column


def _with_fresh_samples(table: Table) -> Table:
    """Return the table with each text column's sample drawn from its own rows, not from the whole long table."""

    def sampled(column: TextColumn) -> TextColumn:
        cells = column.cells()
        spread = (cells[row] for row in spread_evenly(len(cells), SAMPLE))
        return replace(column, sample=[cell for cell in spread if not is_missing(cell, table.options.missing or ())])

    return replace(
        table, columns=[sampled(column) if isinstance(column, TextColumn) else column for column in table.columns]
    )
