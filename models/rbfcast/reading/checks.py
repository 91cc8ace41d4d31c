"""The refusals that every way of reading shares."""

import numpy as np

from rbfcast.core.arrays import Floats
from rbfcast.core.errors import InputError, quoted
from rbfcast.core.options import MAX_MAGNITUDE, Limits

MOST_COLUMNS = 1000
_CELLS_PER_POINT = 10  # of the limit on values: what a table may hold in all


def too_long_error(count: int, limits: Limits, what: str) -> InputError:
    """Return the error for more of `what` than the limit on values allows."""
    return InputError(
        f"{what} number {count:,}; the limit is {limits.points:,} values, so send the newest ones, or a longer step",
        "series_too_long",
    )


def check_values(values: Floats, name: str | None = None) -> None:
    """Refuse a variable with no values, or with one that is too large. `name` is given for one of several."""
    if np.isnan(values).all():
        context = quoted(name) if name else "the series"
        raise InputError(f"{context} has no values; send at least one number", "empty_series")
    check_magnitude(values, name)


def check_magnitude(values: Floats, name: str | None) -> None:
    """Refuse values that are infinite or larger than MAX_MAGNITUDE."""
    if (huge := (values > MAX_MAGNITUDE) | (values < -MAX_MAGNITUDE)).any():
        where = f" of {quoted(name)}" if name else ""
        raise InputError(
            f"value {huge.argmax() + 1}{where} is {values[huge.argmax()]:g}; values must be finite and within "
            f"±{MAX_MAGNITUDE:g}, so rescale the series or send null for a gap",
            "invalid_value",
        )


def most_cells(limits: Limits) -> int:
    """Return the number of cells that a table may hold."""
    return _CELLS_PER_POINT * limits.points + 10_000


def check_cells(count: int, limits: Limits) -> None:
    """Refuse a table with too many cells."""
    if count > most_cells(limits):
        raise InputError(
            f"the table has over {_CELLS_PER_POINT * limits.points:,} cells, the limit; send only the time and the "
            "values",
            "series_too_long",
        )


def check_size(rows: int, columns: int, limits: Limits) -> None:
    """Refuse typed data with too many rows, columns or cells. Its shape is known before its content."""
    if rows > limits.points:
        raise too_long_error(rows, limits, "the series' values")
    if columns > MOST_COLUMNS:
        raise InputError(
            f"the table has {columns:,} columns; the limit is {MOST_COLUMNS:,}, and time runs down the rows",
            "series_too_long",
        )
    check_cells(rows * columns, limits)


def check_unpacked(size: int, limits: Limits, code: str = "file_too_large") -> None:
    """Refuse a file that unpacks to more bytes than the limit."""
    if size > limits.unpacked_bytes:
        raise InputError(
            f"the file unpacks to {size:,} bytes or more; the limit is {limits.unpacked_bytes:,}, so send only the "
            "time and the values",
            code,
        )
