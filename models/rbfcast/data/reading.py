"""From what the user has to a `Series`."""

import io
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from rbfcast.arrays import Floats
from rbfcast.data.series import Series, fill_gaps
from rbfcast.errors import InputError, quoted
from rbfcast.options import MAX_POINTS, ReadOptions

_DEFAULTS = ReadOptions()


def read_values(
    values: Any, timestamps: Any = None, options: ReadOptions = _DEFAULTS, *, max_points: int = MAX_POINTS
) -> Series:
    """A list, an array or a pandas Series. None and NaN are gaps."""
    if timestamps is not None or options != _DEFAULTS:
        raise InputError("send the values alone, evenly spaced and oldest first", "invalid_option")
    return fill_gaps(_numbers(values, max_points))


def read_file(data: bytes, options: ReadOptions = _DEFAULTS, *, max_points: int = MAX_POINTS) -> Series:
    """A plain CSV file: one column of values, or a header that `column` picks from."""
    try:
        table = pd.read_csv(io.BytesIO(data), header=None, dtype=str, skip_blank_lines=False)
    except ValueError as error:
        raise InputError(f"the file is not a CSV table: {error}", "unreadable_file") from None
    first = table.iloc[0]
    if (pd.to_numeric(first, errors="coerce").isna() & first.notna()).any():
        table = table.iloc[1:].set_axis(list(first), axis=1)
    names = [str(name) for name in table.columns]
    if options.column not in names and (options.column or len(names) > 1):
        raise InputError(f"the columns are {', '.join(names)}; name one with column", "ambiguous_column")
    cells = table.iloc[:, names.index(options.column) if options.column else 0]
    stray = pd.to_numeric(cells, errors="coerce").isna() & cells.notna()
    if stray.any():
        row = int(stray.idxmax())
        raise InputError(f"row {row + 1} holds {quoted(cells[row])}, which is not a number", "invalid_value")
    return fill_gaps(_numbers(cells.astype(float), max_points), column=options.column)


def _numbers(values: Any, max_points: int) -> Floats:
    if not isinstance(values, list | tuple | range | np.ndarray | pd.Series) or getattr(values, "ndim", 1) != 1:
        raise InputError("series must be a flat list of numbers, oldest first", "invalid_value")
    if len(values) > max_points:
        raise InputError(
            f"series has {len(values):,} values; the limit is {max_points:,}, so send the newest ones",
            "series_too_long",
        )
    if isinstance(values, np.ndarray | pd.Series) and values.dtype.kind in "fiu":
        return pd.Series(values).to_numpy(float, na_value=np.nan)
    odd = {kind for kind in set(map(type, values)) if kind is bool or not issubclass(kind, Real | None)}
    if odd:
        position, value = next(pair for pair in enumerate(values, 1) if type(pair[1]) in odd)
        raise InputError(
            f"value {position} of the series is {quoted(value)}; send numbers, and null for a gap",
            "invalid_value",
        )
    try:
        return np.array(values, dtype=float)
    except OverflowError:
        raise InputError("the series holds a number above 1e308; rescale it", "invalid_value") from None
