"""From what the user has to a `Series`: the one reader behind the API, the library and the command line."""

import datetime
from numbers import Real
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from rbfcast.arrays import Floats, distinct
from rbfcast.errors import InputError, counted, quoted
from rbfcast.notices import Notice
from rbfcast.options import FILE_OPTIONS, MAX_HORIZON, Limits, ReadOptions
from rbfcast.reading.checks import check_values, too_long
from rbfcast.reading.dates import is_date, parse_dates
from rbfcast.reading.files import Readings, file_readings
from rbfcast.reading.grid import Stamps, needs_dates, on_grid
from rbfcast.reading.numbers import drop_markers
from rbfcast.reading.numeric_times import numeric_stamps
from rbfcast.reading.sources import file_bytes, labels_of, numbers_of
from rbfcast.series.calendar import NO_TIME
from rbfcast.series.gaps import bridge
from rbfcast.series.schema import Schema, Variable
from rbfcast.series.series import Series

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
        repairs = [Notice("row_order", "The labels are not dates, so the values are taken in the order sent.")]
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
    values, trailing, trimmed = _trimmed(values)
    observed = ~np.isnan(values)[:, None]
    if gaps := int((~observed).sum()):
        message = f"Filled {counted(gaps, 'gap')} by interpolation; none is trained on or scored."
        trimmed.append(Notice("gaps_filled", message))
    reading = options.model_dump(
        mode="json", exclude_none=True, include={"frequency", "missing", "sentinels", "date_order"}
    )
    schema = Schema((Variable(readings.column),), reading)
    return Series(bridge(values[:, None], observed), observed, schema, calendar, trailing, (*repairs, *trimmed))


def _trimmed(values: Floats) -> tuple[Floats, int, list[Notice]]:
    """Without the gaps (NaN) at either end, and how many of those were at the end."""
    real = np.flatnonzero(~np.isnan(values))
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
