"""Telling the transactions of one day, which add up, from repeated readings and duplicated rows, which do not."""

import re
from dataclasses import replace

import numpy as np

from rbfcast.core.arrays import Flags, Floats, Integers
from rbfcast.core.calendar import DAY
from rbfcast.core.errors import InputError, counted, quoted
from rbfcast.core.notices import Notice
from rbfcast.core.options import ReadOptions
from rbfcast.reading.picking import Readings
from rbfcast.reading.times.alignment import first_text
from rbfcast.reading.times.stamps import Stamps

_SALES_NAME = re.compile(r"(?<![a-z])(sales|sold|qty|quantity|units|orders|revenue|turnover)(?![a-z])", re.IGNORECASE)
_LEAST_OVERLAP = 3  # times in a row, each twice, that look like the overlap of two exports
_LEAST_LEVELS = 0.1  # the share of rows that differ from the one before, below which equal rows show nothing


def with_transactions_marked(readings: Readings, bounds: Integers, options: ReadOptions) -> Readings:
    """Return the readings with a schema that says to add up the rows of one time, if they are transactions.

    `bounds` has the first row of each series and the end.

    Raises:
        InputError: The values are amounts, and the table does not show whether they add up.
    """
    stamps, schema = readings.stamps, readings.schema
    if stamps is None or options.frequency or schema.sums_repeats or not _may_repeat(stamps, bounds):
        return readings
    series = np.repeat(np.arange(len(bounds) - 1), np.diff(bounds))
    rows = np.flatnonzero(stamps.known & ~np.isnan(readings.values[:, 0]))
    rows = rows[np.lexsort((stamps.instants[rows], series[rows]))]
    values = readings.values[rows, 0]
    is_repeat = (np.diff(series[rows]) == 0) & (np.diff(stamps.instants[rows]) == 0)
    if not is_repeat.any():
        return readings
    is_daily = stamps.dated and not np.ptp(stamps.wall[rows] % DAY)
    is_sales = schema.absent_is_zero or (is_daily and bool(_SALES_NAME.search(schema.variables[0].name or "")))
    if not (is_sales or (is_daily and _are_counts(values))):
        return readings
    differs = np.diff(values) != 0
    are_sold = ~is_repeat & (values[1:] != 0) & (values[:-1] != 0)
    by_chance = float(differs[are_sold].mean()) if are_sold.any() else 1.0
    if not differs[is_repeat].any() and by_chance >= _LEAST_LEVELS:  # duplicated rows
        return readings
    repeats = int(is_repeat.sum())
    are_unrelated = differs[is_repeat].mean() > by_chance / 2
    if is_sales and are_unrelated and not _is_overlap(is_repeat, len(bounds) - 1):
        notice = Notice("repeats_summed", f"Added {counted(repeats, 'row')} to another of its time, as sales add up.")
        schema = replace(schema, reading={**schema.reading, "repeats": "sum"})
        return replace(readings, schema=schema, repairs=(*readings.repairs, notice))
    example = first_text(stamps.take(rows[1:]), is_repeat)
    raise InputError(
        f"{repeats:,} of {len(rows):,} rows repeat a time, such as {quoted(example)}, and may be transactions, "
        "revisions or other series; give frequency with aggregate=sum to add them up or with aggregate=mean to average "
        "them, keep one row for each time, or name in id_column every column that tells series apart",
        "repeated_times",
    )


def _may_repeat(stamps: Stamps, bounds: Integers) -> bool:
    """Return False if every series runs strictly one way in time, as most do."""
    if stamps.even_step:
        return False
    strides = np.delete(np.diff(stamps.instants), bounds[(bounds > 0) & (bounds < len(stamps.wall))] - 1)
    return not ((strides > 0).all() or (strides < 0).all())


def _are_counts(values: Floats) -> bool:
    """Return whether values, oldest first, are whole, come down to 0 or 1, and jump from one to the next."""
    if (values % 1).any() or not 0 <= values.min() <= 1:
        return False
    return bool(np.abs(np.diff(values)).mean() >= np.abs(values - np.median(values)).mean())


def _is_overlap(is_repeat: Flags, series: int) -> bool:
    """Return whether the repeats are pairs at consecutive times, in about one stretch for each series.

    Joined exports and two measures under one name are like that, and transactions are not.
    """
    distances = np.diff(np.flatnonzero(is_repeat))
    stretches = 1 + int((distances != 2).sum())
    return stretches <= series and len(distances) + 1 >= _LEAST_OVERLAP * stretches
