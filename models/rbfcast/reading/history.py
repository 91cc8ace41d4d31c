"""Reading new history as the training series was read, going by the schema that it left."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from rbfcast.errors import InputError, quoted
from rbfcast.notices import Notice
from rbfcast.options import FILE_OPTIONS, Limits, ReadOptions
from rbfcast.reading.picking import Readings
from rbfcast.reading.reader import even_series, list_readings, table_readings
from rbfcast.reading.sources import Tabular, tabular
from rbfcast.series.calendar import Calendar
from rbfcast.series.schema import Schema
from rbfcast.series.series import Series


def read_like(schema: Schema, calendar: Calendar | None, source: Any, timestamps: Any, limits: Limits) -> Series:
    options, found = _options(schema, *FILE_OPTIONS), tabular(source, timestamps)
    readings = list_readings(source, timestamps, options) if found is None else readings_like(schema, found, limits)
    if readings.stamps is None and found is None:  # nothing to resample by
        options = _options(schema, *FILE_OPTIONS, "frequency")
    return even_series(replace(readings, schema=schema), options, limits, calendar)


def readings_like(schema: Schema, source: Tabular, limits: Limits) -> Readings:
    """A table need not be saved as the first one was, but its values must be the same variable."""
    name = schema.variables[0].name
    column = {"column": schema.reading.get("column", name)}
    alike = _options(schema).model_copy(update={} if schema.reading.get("layout") == "rows" else column)
    try:
        return _without_notice(table_readings(source, alike, limits))
    except InputError as error:
        if error.code in ("series_too_long", "file_too_large", "workbook_too_large"):
            raise
        refusal = error
    afresh = _options(schema, *FILE_OPTIONS, "date_order")
    with suppress(InputError):
        return _without_notice(table_readings(source, afresh.model_copy(update=column), limits))
    with suppress(InputError):
        readings = table_readings(source, afresh, limits)
        other = readings.schema.variables[0].name
        alone = all(repair.code != "unused_columns" for repair in readings.repairs)
        if alone and other not in schema.reading.get("unused", ()):
            message = f"The history has no column {quoted(name)}, so its only values, {quoted(other)}, were read."
            notices = [Notice("other_column", message)] if name and other else []
            return replace(readings, repairs=(*readings.repairs, *notices))
    raise refusal


def _options(schema: Schema, *left_out: str) -> ReadOptions:
    kept = set(ReadOptions.model_fields) - set(left_out)
    return ReadOptions().model_copy(update={name: schema.reading[name] for name in kept & set(schema.reading)})


def _without_notice(readings: Readings) -> Readings:
    """The fit has said which columns it does not use."""
    return replace(readings, repairs=tuple(one for one in readings.repairs if one.code != "unused_columns"))
