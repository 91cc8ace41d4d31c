"""The two things that a Python caller can hand over: a data file, or values with their labels."""

import math
from decimal import Decimal
from io import IOBase
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rbfcast.arrays import Floats
from rbfcast.errors import InputError, quoted


def file_bytes(source: Any, timestamps: Any) -> bytes | None:
    """The content of a path, bytes, an open file or a DataFrame; None if the source is values."""
    if isinstance(source, str | PathLike):
        try:
            source = Path(source).read_bytes()
        except OSError as error:
            raise InputError(
                f"cannot read the file {quoted(str(source), 200)}: {error.strerror}", "unreadable_file"
            ) from None
    elif isinstance(source, IOBase):
        source = content.encode() if isinstance(content := source.read(), str) else content
    elif isinstance(source, pd.DataFrame):
        source = source.to_csv(index=not isinstance(source.index, pd.RangeIndex)).encode()
    if not isinstance(source, bytes):
        return None
    if timestamps is not None:
        raise InputError("a file brings its own times; leave out timestamps", "conflicting_options")
    return source


def numbers_of(values: Any) -> Floats:
    """None and NaN are gaps."""
    if not isinstance(values, list | tuple | range | np.ndarray | pd.Series) or getattr(values, "ndim", 1) != 1:
        raise InputError("series must be a flat list of numbers, oldest first", "invalid_value")
    if isinstance(values, np.ndarray | pd.Series) and values.dtype.kind in "fiu":
        return pd.Series(values).to_numpy(float, na_value=np.nan)
    odd = {kind for kind in set(map(type, values)) if kind is bool or not issubclass(kind, Real | Decimal | None)}
    if odd:
        position, value = next(pair for pair in enumerate(values, 1) if type(pair[1]) in odd)
        raise InputError(
            f"value {position} of the series is {quoted(value)}; send numbers, and null for a gap", "invalid_value"
        )
    try:
        return np.array(values, dtype=float)
    except OverflowError:
        raise InputError("the series holds a number above 1e308; rescale it", "invalid_value") from None


def labels_of(values: Any, timestamps: Any) -> Any:
    """The timestamps, or else a pandas Series' index unless that only counts from 0."""
    if timestamps is None and isinstance(values, pd.Series) and not values.index.equals(pd.RangeIndex(len(values))):
        timestamps = values.index
    if isinstance(timestamps, pd.TimedeltaIndex):
        return pd.Index(timestamps / pd.Timedelta(days=1e4))  # numbers too small to pass for years or epoch times
    return timestamps.to_timestamp() if isinstance(timestamps, pd.PeriodIndex) else timestamps


def plain_values(values: Any, timestamps: Any) -> dict[str, Any]:
    """`series` and `timestamps`, ready for JSON."""
    plain: dict[str, Any] = {"series": [None if math.isnan(value) else value for value in numbers_of(values).tolist()]}
    if (labels := labels_of(values, timestamps)) is not None:
        plain["timestamps"] = [
            float(label) if isinstance(label, Real) and math.isfinite(label) else str(label) for label in labels
        ]
    return plain
