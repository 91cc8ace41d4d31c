"""From what the user has to a `Series`: the one reader behind the API, the library and the command line."""

import datetime
from dataclasses import replace
from numbers import Real
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from rbfcast.arrays import distinct
from rbfcast.data.calendar import NO_TIME
from rbfcast.data.dates import is_date, parse_dates
from rbfcast.data.files import Readings, file_readings
from rbfcast.data.grid import Stamps, needs_dates, on_grid
from rbfcast.data.numbers import drop_markers
from rbfcast.data.numeric_times import numeric_stamps
from rbfcast.data.series import Repair, Series, check_values, fill_gaps, too_long
from rbfcast.data.sources import file_bytes, labels_of, numbers_of
from rbfcast.errors import InputError, quoted
from rbfcast.options import FILE_OPTIONS, Limits, ReadOptions

_NO_OPTIONS, _LIMITS = ReadOptions(), Limits()


def read_file(data: bytes, options: ReadOptions = _NO_OPTIONS, limits: Limits = _LIMITS) -> Series:
    """CSV, TSV, space-separated text, xlsx or JSON records."""
    return _series(file_readings(data, options, limits), options, limits)


def read(source: Any, timestamps: Any = None, options: ReadOptions = _NO_OPTIONS, limits: Limits = _LIMITS) -> Series:
    """Values, or a DataFrame or a data file given by its path, its bytes or an open file."""
    data = file_bytes(source, timestamps)
    return read_values(source, timestamps, options, limits) if data is None else read_file(data, options, limits)


def read_values(
    values: Any, timestamps: Any = None, options: ReadOptions = _NO_OPTIONS, limits: Limits = _LIMITS
) -> Series:
    """A list, an array or a pandas Series, which brings its index. None and NaN are gaps."""
    if unused := [name for name in FILE_OPTIONS if getattr(options, name) is not None]:
        raise InputError(f"{unused[0]} applies to files, and this is a list of values; leave it out", "invalid_option")
    numbers, timestamps = numbers_of(values), labels_of(values, timestamps)
    column = str(values.name) if isinstance(values, pd.Series) and values.name is not None else None
    if timestamps is None:
        return _series(Readings(numbers, None, column), options, limits)
    if not hasattr(timestamps, "__len__") or isinstance(timestamps, str | dict) or len(timestamps) != len(numbers):
        raise InputError(
            f"timestamps is {quoted(timestamps)}; send a list of {len(numbers):,}, one for each value", "invalid_time"
        )
    stamps = _stamps(timestamps, options) if len(numbers) else None
    if stamps is None:
        repairs = [Repair("row_order", "The labels are not dates, so the values are taken in the order sent.")]
        return _series(Readings(numbers, None, column, repairs), options, limits)
    if (lost := (stamps.wall == NO_TIME) & ~np.isnan(numbers)).any():
        position = int(lost.argmax())
        raise InputError(
            f"timestamp {position + 1} is {quoted(list(timestamps)[position])}; send ISO 8601, such as 2024-01-31 or "
            "2024-01-31T12:00:00",
            "invalid_time",
        )
    return _series(Readings(numbers, stamps, column), options, limits)


def _series(readings: Readings, options: ReadOptions, limits: Limits) -> Series:
    if len(readings.values) > limits.points:
        raise too_long(len(readings.values), limits, "the series' values")
    values, marked = drop_markers(readings.values, options.missing or (), options.sentinels is not False)
    check_values(values)
    calendar, repairs = None, readings.repairs + marked
    if readings.stamps is not None:
        values, calendar, moved = on_grid(values, readings.stamps, options.frequency, limits)
        repairs += moved
    elif options.frequency:
        raise needs_dates()
    series = fill_gaps(values)
    reading = options.model_dump(
        mode="json", exclude_none=True, include={"frequency", "missing", "sentinels", "date_order"}
    )
    return replace(
        series, calendar=calendar, column=readings.column, repairs=(*repairs, *series.repairs), reading=reading
    )


def _stamps(labels: Any, options: ReadOptions) -> Stamps | None:
    """None if the labels are not times."""
    if getattr(getattr(labels, "dtype", None), "kind", None) == "M":
        index = pd.DatetimeIndex(labels).as_unit("us")
        wall, instants = (one.to_numpy("datetime64[us]").astype(np.int64) for one in (index.tz_localize(None), index))
        zone = index.tz.key if isinstance(index.tz, ZoneInfo) else None
        return Stamps(wall, None if index.tz is None else wall - instants, zone)
    kinds = set(map(type, labels)) - {type(None)}
    if kinds and bool not in kinds and all(issubclass(kind, Real) for kind in kinds):
        numbers = numbers_of(list(labels))
        if (
            not np.isfinite(numbers).any()
            or np.nanmax(np.abs(numbers)) > 9e18
            or np.nanmin(numbers) == np.nanmax(numbers)
        ):
            return None
        stamps = numeric_stamps(numbers, str(getattr(labels, "name", None) or "").lower())
        # An index that restarts, as after joining two Series, only numbers the rows.
        return stamps if stamps.dated or len(distinct(numbers)) == len(numbers) else None
    texts = [str(label) if isinstance(label, str | datetime.date | np.datetime64) else "" for label in labels]
    sample = texts[:: len(texts) // 50 + 1]
    if 2 * sum(map(is_date, sample)) <= len(sample):
        return None
    return parse_dates(texts, options.date_order, lambda position: f"timestamp {position + 1}")
