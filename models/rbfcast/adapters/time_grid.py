"""The evenly spaced times on which the rows of an integer, period or datetime index lie.

A step is a number of integers or periods, or else a pandas offset.
"""

from typing import Any

import numpy as np
import pandas as pd

from rbfcast.core.errors import InputError
from rbfcast.core.options import MAX_POINTS

_SAMPLED_TRIPLES = 50  # of neighboring dates, from which frequencies are proposed


def find_step(times: Any) -> Any:
    """Return the step of sorted, distinct times that may skip some steps, or None for dates with no frequency."""
    if isinstance(times, pd.DatetimeIndex):
        return _frequency(times)
    if isinstance(times, pd.PeriodIndex):
        ordinals = [period.ordinal for period in times]
        return int(np.gcd.reduce(np.diff(ordinals))) if len(times) > 1 else times[0].freq.n
    return int(np.gcd.reduce(np.diff(times))) or 1


def steps_from(first: Any, count: int, step: Any) -> Any:
    """Return `count` times, starting with `first`."""
    if isinstance(first, pd.Timestamp):
        return pd.date_range(first, periods=count, freq=step)
    if isinstance(first, pd.Period):
        return pd.PeriodIndex.from_ordinals(first.ordinal + step * np.arange(count), freq=first.freq)
    return pd.Index(first + step * np.arange(count))


def with_skipped_steps(times: Any, step: Any) -> Any:
    """Return every step from the first of these sorted times to the last."""
    if _approximate_steps(times, step) > MAX_POINTS:
        message = f"{times[0]} to {times[-1]} is over {MAX_POINTS:,} steps; check the index"
        raise InputError(message, "series_too_long")
    grid = _spanning(times, step)
    if len(strays := times.difference(grid)):
        raise InputError(f"{strays[0]} lies between two steps of the series; check the index", "irregular_times")
    return grid


def _spanning(times: Any, step: Any) -> Any:
    if isinstance(times, pd.DatetimeIndex):
        return pd.date_range(times[0], times[-1], freq=step)
    return steps_from(times[0], int(_approximate_steps(times, step)) + 1, step)


def _approximate_steps(times: Any, step: Any) -> float:
    """Count the steps from the first time to the last without making them. Only dates make this inexact."""
    if isinstance(times, pd.PeriodIndex):
        return float((times[-1].ordinal - times[0].ordinal) / step)
    if isinstance(times, pd.DatetimeIndex):
        mean_step = (times[0] + 10 * step - times[0]) / 10
        return float((times[-1] - times[0]) / mean_step)
    return float((times[-1] - times[0]) / step)


def _frequency(times: pd.DatetimeIndex) -> Any:
    """Return the frequency that holds every date with the fewest gaps, if the dates fill half of its steps."""
    starts = range(0, len(times) - 2, len(times) // _SAMPLED_TRIPLES + 1)
    proposed = [pd.DatetimeIndex(times[start : start + 3], freq="infer").freq for start in starts]
    lengths = {}
    for step in dict.fromkeys(filter(None, [*proposed, pd.offsets.BusinessDay()])):
        if _approximate_steps(times, step) <= 2 * len(times):
            grid = _spanning(times, step)
            if times.isin(grid).all():
                lengths[step] = len(grid)
    return min(lengths, key=lengths.__getitem__, default=None)
