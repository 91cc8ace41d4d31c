"""What a Python caller can hand over: a data file, a table, or values with their times."""

import json
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from io import IOBase
from os import PathLike
from pathlib import Path
from typing import Any, Union

import numpy as np

from rbfcast.core.errors import InputError, quoted
from rbfcast.core.libraries import pd


@dataclass(frozen=True, eq=False)
class NamedLists:
    """Variables by name, not yet checked."""

    columns: Mapping[Any, Any]
    timestamps: Any = None


Tabular = Union[bytes, "pd.DataFrame", np.ndarray[Any, Any], NamedLists]


def as_tabular(source: Any, timestamps: Any) -> Tabular | None:
    """Return the source as a file's content, a pandas frame, named lists or an array of several columns.

    Flat values give None.
    """
    if is_prometheus_answer(source):
        source = _as_json(source)
    if isinstance(source, Mapping):
        return NamedLists(source, timestamps)
    source = as_pandas(source)
    if isinstance(source, str | PathLike):
        try:
            source = Path(source).read_bytes()
        except OSError as error:
            raise InputError(
                f"cannot read the file {quoted(str(source), 200)}: {error.strerror}", "unreadable_file"
            ) from None
    elif isinstance(source, IOBase):
        content = source.read()
        source = content.encode() if isinstance(content, str) else content
    if not isinstance(source, bytes):  # A file is spared the import of pandas.
        if isinstance(source, pd.Series) and source.index.nlevels > 1 and timestamps is None:
            source = source.to_frame("" if source.name is None else source.name)
        has_columns = isinstance(source, np.ndarray) and (source.dtype.names or flat(source).ndim != 1)
        if not (has_columns or isinstance(source, pd.DataFrame)):
            return None
    if timestamps is not None and isinstance(source, np.ndarray) and source.ndim == 2 and not source.dtype.names:
        return NamedLists(dict(enumerate(np.asarray(source).T, 1)), timestamps)
    if timestamps is not None:
        raise InputError("a file or a table brings its own times; leave out timestamps", "conflicting_options")
    data: Tabular = source
    return data


def is_prometheus_answer(source: Any) -> bool:
    """Return whether a source is an answer of Prometheus, or its `data`, that has been parsed."""
    if not isinstance(source, dict):
        return False
    data = source.get("data", source)
    return isinstance(source.get("errorType"), str) or (
        isinstance(data, dict) and isinstance(data.get("resultType"), str)
    )


def _as_json(answer: dict[str, Any]) -> bytes:
    try:
        return json.dumps(answer).encode()
    except (TypeError, ValueError) as error:
        raise InputError(f"Prometheus' answer should be plain JSON data: {error}", "unreadable_file") from None


def flat(values: Any) -> Any:
    """Return an array of one row or one column as one-dimensional, and anything else as `as_pandas` does."""
    if isinstance(values, np.ndarray) and values.ndim == 2 and 1 in values.shape:
        return np.asarray(as_pandas(values)).ravel()
    return as_pandas(values)


def as_pandas(source: Any) -> Any:
    """Convert the frames and series of polars, Arrow and the like, and masked arrays. Anything else stays as it is."""
    if isinstance(source, np.ma.MaskedArray):
        return _with_gaps(source)
    if isinstance(source, bytes):
        return source
    if type(source).__module__.partition(".")[0] in {*sys.builtin_module_names, "numpy", "pandas", "pathlib"}:
        return source
    import narwhals

    wrapped = narwhals.from_native(source, pass_through=True, allow_series=True)
    wrapped = wrapped.collect() if isinstance(wrapped, narwhals.LazyFrame) else wrapped
    too_wide = (narwhals.Int128, narwhals.UInt128)  # Arrow has no such integers, and text keeps all their digits
    if isinstance(wrapped, narwhals.DataFrame):
        names = [name for name, dtype in wrapped.schema.items() if dtype in too_wide]
        wrapped = wrapped.with_columns(narwhals.col(names).cast(narwhals.String)) if names else wrapped
    elif isinstance(wrapped, narwhals.Series) and wrapped.dtype in too_wide:
        return pd.Series(wrapped.to_list(), name=wrapped.name, dtype=object)
    return wrapped.to_pandas() if hasattr(wrapped, "to_pandas") else source


def _with_gaps(array: Any) -> Any:
    """Return a masked array's data, with a gap for each masked value."""
    if array.dtype.names:
        return pd.DataFrame({name: _with_gaps(array[name].ravel()) for name in array.dtype.names})
    if not np.ma.is_masked(array):
        return array.data
    if array.dtype.kind in "mM":
        return array.filled(array.dtype.type("NaT"))
    if array.dtype.kind in "fiu":
        return array.astype(float).filled(np.nan)
    return np.where(array.mask, np.array(None), array.data)
