"""A caller's data in the forms that cross a network, with its types and its time zone kept."""

import io
import math
from itertools import zip_longest
from numbers import Integral
from typing import Any

import numpy as np

from rbfcast.core.arrays import Floats
from rbfcast.core.libraries import pd
from rbfcast.core.options import Limits, ReadOptions
from rbfcast.core.schema import Schema
from rbfcast.reading.columns import Column, NumberColumn, TextColumn, TimeColumn
from rbfcast.reading.frames import array_table, frame_table, lists_table, values_table
from rbfcast.reading.picking import Readings
from rbfcast.reading.plans import Plan
from rbfcast.reading.sources import NamedLists, flat
from rbfcast.reading.times.numeric_steps import plain_times
from rbfcast.reading.times.stamps import Stamps
from rbfcast.reading.values.categories import decode_columns
from rbfcast.reading.values.cells import TypedNumber

_NO_OPTIONS = ReadOptions()
_LIMITS = Limits()


def as_file(source: "bytes | pd.DataFrame | np.ndarray[Any, Any]") -> bytes:
    """Return a file that reads as the source does: an array as npy, and a frame as Parquet."""
    if isinstance(source, bytes):
        return source
    file = io.BytesIO()
    if isinstance(source, np.ndarray) and not source.dtype.names:
        table = array_table(source, _NO_OPTIONS, _LIMITS)
        np.save(file, np.column_stack([table.numbers(column) for column in range(len(table.columns))]))
        return file.getvalue()
    given = pd.DataFrame(source)
    columns = frame_table(given, _NO_OPTIONS, _LIMITS).columns
    index = [column for column in columns if column.is_index]
    data = [column for column in columns if not column.is_index]
    frame = pd.DataFrame(dict(enumerate(map(_parquet_column, data))))
    names = pd.Series([column.name or "" for column in data], dtype=object)
    frame.columns = pd.Index(names.where(~names.duplicated(), names + "." + names.index.astype(str)))
    if given.columns.nlevels > 1 and given.columns.is_unique:
        frame.columns = pd.MultiIndex.from_tuples([tuple(map(str, label)) for label in given.columns])
    if index:
        levels = pd.MultiIndex.from_arrays(
            [_parquet_column(level) for level in index], names=[level.name for level in index]
        )
        frame.index = levels if len(index) > 1 else levels.get_level_values(0)
    frame.to_parquet(file)
    return file.getvalue()


def values_to_json(values: Any, timestamps: Any) -> dict[str, Any]:
    """Return a flat list and its times as `series` and `timestamps`, ready for JSON."""
    table = values_table(flat(values), flat(timestamps), _NO_OPTIONS)
    *index, _ = table.columns
    return {"series": floats_to_json(table.numbers(len(index))), **(_json_index(index[0]) if index else {})}


def lists_to_json(lists: NamedLists) -> dict[str, Any]:
    """Return named lists and their times as `series` and `timestamps`, ready for JSON."""
    columns = lists_table(lists, _NO_OPTIONS, _LIMITS).columns
    named = {column.name or "": _json_cells(column) for column in columns if not column.is_index}
    return {"series": named, **(_json_index(columns[-1]) if columns[-1].is_index else {})}


def readings_to_json(readings: Readings, schema: Schema) -> dict[str, Any]:
    """Return readings that were picked from a table as `series` and `timestamps`, ready for JSON."""
    several = len(schema.sources) > 1
    series = decode_columns(schema.sources, readings.values) if several else floats_to_json(readings.values[:, 0])
    if isinstance(schema.reading.get("frequency"), float):  # It is in the units of the times as they were written.
        return {"series": series, "timestamps": floats_to_json(plain_times(readings.stamps))}
    return {"series": series, **_json_stamps(readings.stamps)}


def plan_to_json(plan: Plan, schema: Schema) -> dict[str, Any]:
    """Return a plan as `future`, ready for JSON. Its times go by a name that no input has."""
    lists = decode_columns(schema.inputs, plan.values)
    name = "timestamps"
    if name in map(str.lower, lists):
        name += "_" * max(map(len, lists))
    if plan.stamps is None:
        return lists
    return lists | {name: [text + "Z" if text and plan.stamps.utc else text for text in plan.stamps.texts()]}


def _json_cells(column: Column) -> list[Any]:
    if not isinstance(column, NumberColumn):
        return [float(cell) if isinstance(cell, TypedNumber) else cell for cell in column.cells()]
    return [
        int(exact) if isinstance(exact, Integral) else number
        for exact, number in zip_longest(column.exact or (), floats_to_json(column.values))
    ]


def _json_index(column: Column) -> dict[str, Any]:
    return _json_stamps(column.stamps) if isinstance(column, TimeColumn) else {"timestamps": _json_cells(column)}


def _json_stamps(stamps: Stamps | None) -> dict[str, Any]:
    if stamps is None:
        return {}
    if stamps.utc:
        return {"timestamps": floats_to_json(np.where(stamps.known, stamps.wall, np.nan))}
    if stamps.dated:
        return {"timestamps": stamps.texts()}
    elapsed = np.where(stamps.known, stamps.wall, np.nan)
    # Numbers too small to pass for years or epoch times.
    return {"timestamps": floats_to_json(elapsed / (np.nanmax(np.abs(elapsed), initial=1)))}


def floats_to_json(values: Floats) -> list[float | None]:
    """Return the values as a list, with None for NaN."""
    return [None if math.isnan(value) else value for value in values.tolist()]


def _parquet_column(column: Column) -> Any:
    """Return a column's data in a type that Parquet stores and that reads back alike."""
    if isinstance(column, NumberColumn):
        return column.values if column.exact is None else pd.array(_json_cells(column))
    if column.kind == "number":  # Parquet has no column of both numbers and text
        return [cell.without_mark() if isinstance(cell, TypedNumber) else cell for cell in column.cells()]
    if isinstance(column, TextColumn) or (column.stamps.offsets is not None and not column.stamps.zone):
        return list(column.cells())
    stamps = column.stamps
    times = pd.Index(stamps.instants.astype("datetime64[us]" if stamps.dated else "timedelta64[us]"))
    return pd.DatetimeIndex(times).tz_localize("UTC").tz_convert(stamps.zone) if stamps.zone else times
