"""Tables from typed data: DataFrames, arrays and lists."""

import datetime
import math
from collections.abc import Iterable
from dataclasses import replace
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from rbfcast.core.arrays import Floats
from rbfcast.core.errors import InputError, counted, quoted
from rbfcast.core.libraries import pa, pc, pd
from rbfcast.core.options import Limits, ReadOptions
from rbfcast.reading.checks import check_size
from rbfcast.reading.columns import Column, NumberColumn, TextColumn, TimeColumn, filled_sample, usual_kind
from rbfcast.reading.sources import NamedLists, flat
from rbfcast.reading.table import Table
from rbfcast.reading.times.numeric_times import is_reordered
from rbfcast.reading.times.stamps import Stamps, zone_name
from rbfcast.reading.values.cells import TypedNumber
from rbfcast.reading.values.packed_cells import Cells

_LONGEST_CELL = 200  # characters that are looked at


def frame_table(frame: "pd.DataFrame", options: ReadOptions, limits: Limits) -> Table:
    """Return a DataFrame as a table. The index comes first, unless it only numbers the rows."""
    check_size(*frame.shape, limits)
    columns = [_column(frame.iloc[:, n], options, names_of(label)) for n, label in enumerate(frame.columns)]
    index = frame.index
    dated = any(column.kind == "date" for column in columns)
    leftover = index.name is None and index.dtype.kind in "iu" and dated  # of filtering or sorting the rows
    is_default = isinstance(index, pd.RangeIndex) and index.name is None and index.step > 0
    if not (leftover or is_reordered(index) or is_default):
        levels = [index.get_level_values(n) for n in range(index.nlevels)]
        columns = [_column(level, options, names_of(level.name), is_index=True) for level in levels] + columns
    return Table(columns, np.arange(1, len(frame) + 1), options)


def array_table(array: Any, options: ReadOptions, limits: Limits) -> Table:
    """Return an array of shape (time, variables), or a record array, as a table."""
    if array.dtype.names:
        return frame_table(pd.DataFrame(array.ravel()), options, limits)
    if array.ndim not in (1, 2):
        raise InputError(f"the array has the shape {array.shape}; send one of time by variable", "invalid_value")
    array = array.reshape(-1, 1) if array.ndim == 1 or len(array) == 1 else array
    check_size(len(array), array.shape[1], limits)
    columns = [NumberColumn(numbers_of(column)) for column in array.T]
    return Table(columns, np.arange(1, len(array) + 1), options, form="array")


def lists_table(lists: NamedLists, options: ReadOptions, limits: Limits) -> Table:
    """Return named lists as a table.

    The timestamps come last, so that a variable's position is the same with them and without.
    """
    check_size(0, len(lists.columns), limits)
    given = {name: checked_list(name, values) for name, values in lists.columns.items()}
    if not given:
        raise InputError("the series has no variables; send at least one list of numbers", "empty_series")
    indexes = [values.index for values in given.values() if isinstance(values, pd.Series)]
    (first, rows), *others = ((name, len(values)) for name, values in given.items())
    for name, count in others:
        if count != rows:
            raise InputError(
                f"{quoted(name)} has {counted(count, 'value')} and {quoted(first)} has {rows:,}; send equally long "
                "lists, with null for a gap",
                "unequal_lengths",
            )
    if not all(index.equals(indexes[0]) for index in indexes):
        raise InputError("the variables' indexes differ; join them in one DataFrame", "invalid_time")
    check_size(rows, len(given), limits)
    timestamps = flat(lists.timestamps)
    if timestamps is None and indexes and not indexes[0].equals(pd.RangeIndex(rows)):
        timestamps = None if is_reordered(indexes[0]) else indexes[0]
    columns = [_column(values, options, names_of(name)) for name, values in given.items()]
    columns += _timestamp_columns(timestamps, rows, options)
    return Table(columns, np.arange(1, rows + 1), options, row_word="value", form="object")


def checked_list(name: object, values: Any) -> Any:
    """Return one variable's values as a flat sequence, or refuse them."""
    values = flat(values)
    if not _is_sequence(values):
        raise InputError(f"{quoted(name)} is {quoted(values)}; it should be a list, oldest first", "invalid_value")
    nested = isinstance(values, list | tuple) and {list, dict, tuple} & set(map(type, values))
    if nested or getattr(values, "ndim", 1) != 1:
        raise InputError(f"{quoted(name)} holds lists or objects; it should be a flat list", "invalid_value")
    return values


def values_table(values: Any, timestamps: Any, options: ReadOptions) -> Table:
    """Return a flat list as a table, with its timestamps or, if it is a pandas Series, with its index."""
    numbers = numbers_of(values)
    names = names_of(values.name if isinstance(values, pd.Series) else None)
    columns: list[Column] = [NumberColumn(numbers, names=names)]
    if timestamps is None and isinstance(values, pd.Series) and not values.index.equals(pd.RangeIndex(len(values))):
        timestamps = None if is_reordered(values.index) else values.index
    return Table(
        _timestamp_columns(timestamps, len(numbers), options) + columns,
        np.arange(1, len(numbers) + 1),
        options,
        row_word="value",
    )


def _timestamp_columns(timestamps: Any, rows: int, options: ReadOptions) -> list[Column]:
    """Return a list of the one column of timestamps, or an empty list if there are none."""
    if timestamps is None:
        return []
    if not hasattr(timestamps, "__len__") or isinstance(timestamps, str | dict) or len(timestamps) != rows:
        raise InputError(
            f"timestamps is {quoted(timestamps)}; send a list of {rows:,}, one for each value", "invalid_time"
        )
    column = _column(timestamps, options, names_of(getattr(timestamps, "name", None)), is_index=True)
    return [replace(column, is_timestamps=not isinstance(timestamps, pd.Index))]


def numbers_of(values: Any) -> Floats:
    """Return a flat list as floats, or refuse it. None and NaN are gaps."""
    if not _is_sequence(values):
        raise InputError("series must be a flat list of numbers, oldest first", "invalid_value")
    if getattr(getattr(values, "dtype", None), "kind", "O") in "fiu":
        return pd.Series(values).to_numpy(float, na_value=np.nan)
    kinds = set(map(type, values))
    if odd := {kind for kind in kinds if not _is_numeric(kind)}:
        position, value = next(pair for pair in enumerate(values, 1) if type(pair[1]) in odd)
        raise InputError(
            f"value {position} of the series is {quoted(value)}; send numbers, and null for a gap", "invalid_value"
        )
    try:
        return np.array([None if item is pd.NA else item for item in values] if type(pd.NA) in kinds else values, float)
    except OverflowError:
        raise InputError("the series holds a number above 1e308; rescale it", "invalid_value") from None


def names_of(label: object) -> tuple[str, ...]:
    """Return the names that a pandas label answers to: with several levels, all of them together, and each."""
    if not isinstance(label, tuple):
        return () if label is None else (str(label).strip(),)
    parts = [text for part in label if (text := str(part).strip())]
    return (" ".join(parts), *parts)


def _is_sequence(values: object) -> bool:
    return isinstance(values, list | tuple | range | np.ndarray | pd.Series | pd.Index)


def _is_numeric(kind: type) -> bool:
    return kind is type(pd.NA) or (kind is not bool and issubclass(kind, Real | Decimal | None))


def _column(data: Any, options: ReadOptions, names: tuple[str, ...], *, is_index: bool = False) -> Column:
    """Return one-dimensional data as a column of times, numbers or text, according to its type."""
    dtype = getattr(data, "dtype", None)
    kind = getattr(dtype, "kind", "O")
    if isinstance(dtype, pd.PeriodDtype):
        data = pd.PeriodIndex(data).to_timestamp()
        kind = "M"
    if kind == "M":
        return TimeColumn(Stamps.of(data), names=names, is_index=is_index)
    if kind == "m":
        elapsed = np.asarray(data, "timedelta64[us]").astype(np.int64)
        return TimeColumn(Stamps(elapsed, dated=False), names=names, is_index=is_index)
    if (cells := _arrow_cells(data)) is not None:
        return _text_column(cells, options, names, is_index)
    items = data if kind in "fiu" else _as_list(data)
    if kind in "fiu" or all(map(_is_numeric, set(map(type, items)))):
        numbers = numbers_of(items)
        is_large = (np.abs(numbers) >= 2**53).any() and kind != "f"
        exact = pd.Series(items, dtype=object).tolist() if is_large else None
        return NumberColumn(numbers, exact, names=names, is_index=is_index)
    return _text_column(Cells.of(_cell_texts(items)), options, names, is_index)


def _arrow_cells(data: Any) -> Cells | None:
    """Return the cells of text, or of categories of text, that pandas keeps in Arrow. Anything else gives None."""
    dtype = getattr(data, "dtype", None)
    if dtype is None or isinstance(dtype, np.dtype) or not isinstance(data, pd.Series | pd.Index) or data.isna().all():
        return None
    if isinstance(dtype, pd.CategoricalDtype):
        categories = _arrow_cells(dtype.categories)
        codes = pd.Categorical(data).codes.astype(np.int64)
        return categories and categories.followed_by(Cells.of(["nan"])).take(codes)  # -1 is the code of a gap
    if not isinstance(dtype, pd.StringDtype) or dtype.storage != "pyarrow":
        return None
    texts = pa.chunked_array(pa.array(data.array)).combine_chunks().fill_null(str(dtype.na_value))
    if pc.max(pc.binary_length(texts)).as_py() > _LONGEST_CELL:
        texts = pc.utf8_slice_codeunits(texts, 0, _LONGEST_CELL)
    return Cells.of_arrow(texts.cast(pa.large_string()))


def _text_column(cells: Cells, options: ReadOptions, names: tuple[str, ...], is_index: bool) -> TextColumn:
    sample = filled_sample(cells, options.missing or ())
    return TextColumn(lambda: cells, sample, usual_kind(sample), names=names, is_index=is_index)


def _as_list(data: Any) -> Any:
    return data.tolist() if hasattr(data, "tolist") else list(data)


def _cell_texts(items: Iterable[object]) -> list[str]:
    def text(item: object) -> str:
        if isinstance(item, datetime.datetime) and (zone := zone_name(item.tzinfo)):
            return f"{item}[{zone}]"
        if isinstance(item, float | np.floating | Decimal) and math.isfinite(item):
            return TypedNumber(item)
        if item is None:
            return ""
        return "…" if isinstance(item, list | dict | bytes) else str(item)

    return [item[:_LONGEST_CELL] if isinstance(item, str) else text(item) for item in items]
