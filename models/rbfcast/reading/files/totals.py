"""A total that stands below a column with no label to say so."""

from collections.abc import Collection, Sequence

import numpy as np

from rbfcast.core.arrays import Floats, Integers, spread_evenly
from rbfcast.core.errors import InputError
from rbfcast.reading.files.packed_rows import PackedRows
from rbfcast.reading.files.rows import cell_at
from rbfcast.reading.values.cells import TypedNumber
from rbfcast.reading.values.numbers import bare_number, parse_numbers

_MOST_SUMMARIES = 4  # a mean or a count may stand beside the total


def summary_rows(all_rows: PackedRows, lines: Integers, columns: Sequence[int], markers: Collection[str]) -> int:
    """Return how many of the last lines sum up the rest."""
    ends = range(1, min(_MOST_SUMMARIES, len(lines) - 3) + 1)
    apart = next((n for n in ends if lines[-n] - lines[-n - 1] > 1), 0)
    count = apart or 1
    if not ends:
        return 0
    for column in columns:
        for decimal in ".,":
            try:
                if _adds_up(all_rows, lines, count, column, decimal, markers, bool(apart)):
                    return count
            except InputError:  # the other decimal mark, or a fault that is refused when the column is read
                continue
    return 0


def _adds_up(
    all_rows: PackedRows,
    lines: Integers,
    count: int,
    column: int,
    decimal: str,
    markers: Collection[str],
    apart: bool,
) -> bool:
    """Return whether one of the last `count` lines holds the sum of the column above them."""

    def numbers(chosen: Integers) -> Floats:
        values = parse_numbers(all_rows.take(chosen).column(column), decimal, markers, str)
        return values[np.abs(values) < 1e100]

    sample = numbers(lines[spread_evenly(len(lines) - count, 50)])
    totals = numbers(lines[-count:])
    # With no empty row above it, only its size makes a value suspect; a series that doubles is always its own sum.
    totals = totals[np.abs(totals) > (1 if apart else 4) * np.abs(sample).max(initial=0)]
    if not len(totals):
        return False
    values = numbers(lines[:-count])
    last = [cell_at(all_rows[n], column) for n in lines[-count - 20 :]]
    places = max(
        len(bare_number(cell).partition("." if isinstance(cell, TypedNumber) else decimal)[2]) for cell in last
    )
    # The total may be of the values before they were rounded.
    slack = np.minimum(10.0**-places * np.sqrt(len(values)), 1e-3 * np.abs(totals))
    return bool(np.count_nonzero(values) >= 3 and (np.abs(totals - values.sum()) <= slack).any())
