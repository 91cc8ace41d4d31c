"""A caller's data in the forms that cross a network, with its types and its time zone kept."""

import io
import math
from typing import Any

import numpy as np
import pandas as pd

from rbfcast.arrays import Floats
from rbfcast.options import Limits, ReadOptions
from rbfcast.reading.columns import Column, NumberColumn, TextColumn, TimeColumn
from rbfcast.reading.frames import array_table, frame_table, values_table
from rbfcast.reading.sources import Tabular, flat
from rbfcast.reading.stamps import Stamps

_NO_OPTIONS, _LIMITS = ReadOptions(), Limits()


def as_file(source: Tabular) -> bytes:
    """A file that reads as the source does: an array as npy, and a frame as Parquet."""
    if isinstance(source, bytes):
        return source
    file = io.BytesIO()
    if isinstance(source, np.ndarray) and not source.dtype.names:
        table = array_table(source, _NO_OPTIONS, _LIMITS)
        np.save(file, np.column_stack([table.numbers(column) for column in range(len(table.columns))]))
        return file.getvalue()
    given = pd.DataFrame(source)
    columns = frame_table(given, _NO_OPTIONS, _LIMITS).columns
    index, data = ([column for column in columns if column.is_index == side] for side in (True, False))
    frame = pd.DataFrame(dict(enumerate(map(_typed, data))))
    names = pd.Series([column.name or "" for column in data], dtype=object)
    frame.columns = pd.Index(names.where(~names.duplicated(), names + "." + names.index.astype(str)))
    if given.columns.nlevels > 1 and given.columns.is_unique:
        frame.columns = pd.MultiIndex.from_tuples([tuple(map(str, label)) for label in given.columns])
    if index:
        levels = pd.MultiIndex.from_arrays([_typed(one) for one in index], names=[one.name for one in index])
        frame.index = levels if len(index) > 1 else levels.get_level_values(0)
    frame.to_parquet(file)
    return file.getvalue()


def plain_values(values: Any, timestamps: Any) -> dict[str, Any]:
    """`series` and `timestamps`, ready for JSON."""
    table = values_table(flat(values), flat(timestamps), _NO_OPTIONS)
    *index, _ = table.columns
    numbers = table.numbers(len(index))
    if not index or isinstance(index[0], TimeColumn):
        return plain_readings(numbers, table.dates(0) if index else None)
    labels = _listed(index[0].values) if isinstance(index[0], NumberColumn) else index[0].cells()
    return {"series": _listed(numbers), "timestamps": labels}


def plain_readings(values: Floats, stamps: Stamps | None) -> dict[str, Any]:
    if stamps is None:
        return {"series": _listed(values)}
    if stamps.dated:
        return {"series": _listed(values), "timestamps": stamps.texts()}
    elapsed = np.where(stamps.known, stamps.wall, np.nan)
    # Numbers too small to pass for years or epoch times.
    return {"series": _listed(values), "timestamps": _listed(elapsed / (np.nanmax(np.abs(elapsed), initial=1)))}


def _listed(values: Floats) -> list[float | None]:
    return [None if math.isnan(value) else value for value in values.tolist()]


def _typed(column: Column) -> Any:
    if isinstance(column, NumberColumn):
        return column.values
    if isinstance(column, TextColumn) or (column.stamps.offsets is not None and not column.stamps.zone):
        return column.cells()
    stamps = column.stamps
    times = pd.Index(stamps.instants.astype("datetime64[us]" if stamps.dated else "timedelta64[us]"))
    return pd.DatetimeIndex(times).tz_localize("UTC").tz_convert(stamps.zone) if stamps.zone else times
