"""What a Python caller can hand over: a data file, a table, or values with their times."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass
from io import IOBase
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rbfcast.errors import InputError, quoted


@dataclass(frozen=True, eq=False)
class Lists:
    """Variables by name, not yet checked."""

    columns: Mapping[Any, Any]
    timestamps: Any = None


Tabular = bytes | pd.DataFrame | np.ndarray[Any, Any] | Lists


def tabular(source: Any, timestamps: Any) -> Tabular | None:
    """A file's content, a pandas frame, named lists or an array of several columns; None for flat values."""
    if isinstance(source, Mapping):
        return Lists(source, timestamps)
    source = as_pandas(source)
    if isinstance(source, str | PathLike):
        try:
            source = Path(source).read_bytes()
        except OSError as error:
            raise InputError(
                f"cannot read the file {quoted(str(source), 200)}: {error.strerror}", "unreadable_file"
            ) from None
    elif isinstance(source, IOBase):
        source = content.encode() if isinstance(content := source.read(), str) else content
    elif isinstance(source, pd.Series) and source.index.nlevels > 1 and timestamps is None:
        source = source.to_frame("" if source.name is None else source.name)
    several = isinstance(source, np.ndarray) and (source.dtype.names or flat(source).ndim != 1)
    if not (several or isinstance(source, bytes | pd.DataFrame)):
        return None
    if timestamps is not None and isinstance(source, np.ndarray) and source.ndim == 2 and not source.dtype.names:
        return Lists(dict(enumerate(np.asarray(source).T, 1)), timestamps)
    if timestamps is not None:
        raise InputError("a file or a table brings its own times; leave out timestamps", "conflicting_options")
    found: Tabular = source
    return found


def flat(values: Any) -> Any:
    """An array of one row or one column is a list."""
    if isinstance(values, np.ndarray) and values.ndim == 2 and 1 in values.shape:
        return (np.asarray(values) if isinstance(values, np.matrix) else values).ravel()
    return as_pandas(values)


def as_pandas(source: Any) -> Any:
    """The frames and series of polars, Arrow and the like. Anything else stays as it is."""
    if type(source).__module__.partition(".")[0] in {*sys.builtin_module_names, "numpy", "pandas", "pathlib"}:
        return source
    import narwhals

    wrapped = narwhals.from_native(source, pass_through=True, allow_series=True)
    wrapped = wrapped.collect() if isinstance(wrapped, narwhals.LazyFrame) else wrapped
    return wrapped.to_pandas() if hasattr(wrapped, "to_pandas") else source
