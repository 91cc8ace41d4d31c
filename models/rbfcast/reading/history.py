"""Reading new history as the training series was read, going by the schema that it left."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from rbfcast.core.calendar import Calendar
from rbfcast.core.errors import InputError, listed, quoted
from rbfcast.core.notices import Notice
from rbfcast.core.options import FILE_OPTIONS, Limits, ReadOptions
from rbfcast.core.schema import Schema
from rbfcast.core.series import Series
from rbfcast.reading.absent import with_absent_rows
from rbfcast.reading.ids import blanked, ids_in
from rbfcast.reading.picking import Readings, pick, pick_again
from rbfcast.reading.reader import list_readings, table_of, to_even_series
from rbfcast.reading.repeats import with_transactions_marked
from rbfcast.reading.sources import NamedLists, Tabular, as_tabular
from rbfcast.reading.table import Table, take_rows
from rbfcast.reading.times.alignment import history_on_model_clock

_Picked = TypeVar("_Picked")

_TOO_LARGE = ("series_too_long", "file_too_large", "workbook_too_large")


def read_like(schema: Schema, calendar: Calendar | None, source: Any, timestamps: Any, limits: Limits) -> Series:
    """Read new history as a `Series`, with the training series' variables, options and clock."""
    table = as_tabular(source, timestamps)
    readings = _readings(schema, table, source, timestamps, limits)
    options = recorded_options(schema, *FILE_OPTIONS)
    if readings.stamps is None and (table is None or isinstance(table, NamedLists)):  # nothing to resample by
        options = recorded_options(schema, *FILE_OPTIONS, "frequency")
    if readings.stamps is not None and readings.stamps.dated and calendar is not None:
        readings = replace(readings, stamps=history_on_model_clock(readings.stamps, calendar))
    readings = replace(readings, schema=schema)
    if schema.absent_is_zero and readings.stamps is not None:
        readings, _ = with_absent_rows(readings, np.array([0, len(readings.values)]), options, limits, calendar)
    readings = with_transactions_marked(readings, np.array([0, len(readings.values)]), options)
    return to_even_series(readings, options, limits, calendar)


def readings_of(schema: Schema, source: Any, timestamps: Any, limits: Limits) -> Readings:
    """Return the readings of the schema's variables from a table or a list, not yet evenly spaced."""
    return _readings(schema, as_tabular(source, timestamps), source, timestamps, limits)


def _readings(schema: Schema, table: Tabular | None, values: Any, timestamps: Any, limits: Limits) -> Readings:
    """Return the readings from `table` or, if that is None, from the flat list of `values`."""
    if table is not None:
        return history_readings(schema, table, limits)
    if len(schema.sources) > 1:
        names = listed(source.name for source in schema.sources)
        raise InputError(f"series is one list; send one for each of {names}, by name", "missing_variable")
    return list_readings(values, timestamps, recorded_options(schema, *FILE_OPTIONS), limits)


def history_readings(schema: Schema, source: Tabular, limits: Limits) -> Readings:
    """Return the readings of the schema's variables from a table.

    A table need not be saved as the first one was, but its values must be the same variables.
    """
    if len(schema.sources) > 1:
        return pick_with_fit_options(schema, source, limits, lambda table: pick_again(table, schema, limits))

    def pick_column(options: ReadOptions, column: str | None) -> Readings:
        options = options.model_copy(update={"column": column and (column,), "inputs": (), "holidays": None})
        table = _table_as_at_fit(schema, source, options, limits)
        return pick(replace(table, form="table"), options, limits)

    name = schema.variables[0].name
    column = schema.reading.get("column", name)
    try:
        return _without_unused_notice(
            pick_column(recorded_options(schema), None if schema.reading.get("layout") == "rows" else column)
        )
    except InputError as error:
        if error.code in _TOO_LARGE:
            raise
        refusal = error
    fresh_options = recorded_options(schema, *FILE_OPTIONS, "date_order")
    with suppress(InputError):
        return _without_unused_notice(pick_column(fresh_options, column))
    for options in (
        recorded_options(schema, "time_column"),
        fresh_options,
    ):  # A line or two cannot show how they are written.
        with suppress(InputError):
            readings = pick_column(options, None)
            read_name = readings.schema.variables[0].name
            is_only_column = all(repair.code != "unused_columns" for repair in readings.repairs)
            if is_only_column and read_name not in schema.reading.get("unused", ()):
                message = (
                    f"The history has no column {quoted(name)}, so its only values, {quoted(read_name)}, were read."
                )
                notices = [Notice("other_column", message)] if name and read_name else []
                return replace(readings, repairs=(*readings.repairs, *notices))
    raise refusal


def pick_with_fit_options(
    schema: Schema, source: Tabular, limits: Limits, pick_from: Callable[[Table], _Picked]
) -> _Picked:
    """Pick from a table read with the fit's options or, if it was saved another way, without those on its format."""
    try:
        return pick_from(_table_as_at_fit(schema, source, recorded_options(schema), limits))
    except InputError as error:
        if error.code in (*_TOO_LARGE, "unknown_category"):
            raise
    return pick_from(
        _table_as_at_fit(
            schema,
            source,
            recorded_options(schema, "time_column", "decimal", "sheet", "encoding", "date_order"),
            limits,
        )
    )


def recorded_options(schema: Schema, *left_out: str) -> ReadOptions:
    """Return the reading options that the schema recorded, except those named."""
    kept = set(ReadOptions.model_fields) - set(left_out)
    return ReadOptions().model_copy(update={name: schema.reading[name] for name in kept & set(schema.reading)})


def runs_in(schema: Schema, source: Any, timestamps: Any, limits: Limits) -> list[str]:
    """Return the ids of the runs that a table names, for a model that was fitted with `run_column`."""
    if "run_column" not in schema.reading or (data := as_tabular(source, timestamps)) is None:
        return []
    table = table_of(data, recorded_options(schema, "sheet", "encoding"), limits)
    column = _run_column(schema, table)
    return [] if column is None else ids_in(table, column)[0]


def _run_column(schema: Schema, table: Table) -> int | None:
    """Return the position of the fit's `run_column`, if the table has it by its name."""
    named = table.named(schema.reading["run_column"]) if "run_column" in schema.reading else []
    return named[0] if named else None


def _last_run(schema: Schema, table: Table) -> Table:
    """Return the rows of the table's last run, which is the one that a forecast continues."""
    if (column := _run_column(schema, table)) is None:
        return table
    ids, codes = ids_in(table, column)
    if len(ids) > 1:
        notice = Notice("last_run", f"The history has {len(ids):,} runs; the last, {quoted(ids[-1])}, is continued.")
        table = take_rows(replace(table, repairs=(*table.repairs, notice)), np.flatnonzero(codes == len(ids) - 1))
    return blanked(table, column)


def _table_as_at_fit(schema: Schema, source: Tabular, options: ReadOptions, limits: Limits) -> Table:
    """Return the source as a table, with what the fit learnt of its time columns and its decimal mark."""
    table = replace(table_of(source, options, limits), parts=schema.reading.get("parts", ()))
    if table.options.id_names and not options.id_names:  # Its format says so, as Prometheus' does.
        raise InputError("the data has several series, and the model has one; send only that", "several_series")
    table = _last_run(schema, table)
    if options.decimal == "," and table.separator == "," and not _has_decimal_commas(table):
        table = replace(table, options=table.options.model_copy(update={"decimal": None}))  # It was saved another way.
    # A few numbers, late or repeated, cannot show that they are the time.
    name = schema.reading.get("numbered_by")
    if name and options.time_column is None and len(table.named(name)) == 1:
        return replace(table, options=table.options.model_copy(update={"time_column": name}))
    return table


def _has_decimal_commas(table: Table) -> bool:
    return any("," in cell for column in table.of_kind("number") for cell in table.columns[column].sample)


def _without_unused_notice(readings: Readings) -> Readings:
    """Drop the notice of unused columns, which the fit has already given."""
    return replace(readings, repairs=tuple(repair for repair in readings.repairs if repair.code != "unused_columns"))
