"""Finding the rows before a launch or of a warm-up, which are unlike the series that is to be forecast."""

import numpy as np

from rbfcast.core.arrays import Floats
from rbfcast.core.series import Series

_LEAST_IDLE = 10  # equal rows at the start that mean nothing was running yet
_IDLE_OVER_LATER = 3  # times the longest such run later on
_WARM_UP_SHARE = 0.3  # of the series, at most
_OUTSIDE = 0.3  # of the later range: how far outside it a warm-up starts
_STEADY = 0.15  # of the later range: how far its ends may move, and a settled value may lie outside it
_LEAST_STRETCH = 12  # rows


def without_idle_start(series: Series, least: int) -> Series:
    """Return the series without an idle start or a warm-up, which would hide the rest.

    At least `least` observed rows remain.
    """
    values = series.values[:, 0] / (np.abs(series.values[:, 0]).max() or 1)
    start = idle_rows(series.values)
    has_inputs = series.schema.predicted < series.values.shape[1]
    if not start and not has_inputs:
        start = _warm_up_rows(values)
    if not start:
        return series
    real = np.flatnonzero(series.observed[:, 0])
    first = int(min(real[np.searchsorted(real, start)], real[-least:][0]))
    return series.tail(len(series) - first)


def idle_rows(values: Floats) -> int:
    """Return how many rows of (time, variables) pass before anything moves; 0 if such pauses are usual."""
    if (values[:_LEAST_IDLE] != values[:1]).any():
        return 0
    changes = np.flatnonzero((values[1:] != values[:-1]).any(axis=1)) + 1
    if not len(changes):
        return 0
    longest_pause = np.diff(changes, append=len(values)).max()
    return int(changes[0]) if changes[0] >= max(_LEAST_IDLE, _IDLE_OVER_LATER * longest_pause) else 0


def _warm_up_rows(values: Floats) -> int:
    """Return how many rows pass before one variable settles into a range that it keeps; 0 if it starts there."""
    early = int(_WARM_UP_SHARE * len(values))
    first, second = np.array_split(values[early:], 2)
    if early < _LEAST_STRETCH:
        return 0
    low, high = np.quantile(first, [0.01, 0.99])
    later = np.quantile(second, [0.01, 0.99])
    extent = high - low
    strayed = np.maximum(low - values[:early], values[:early] - high)
    if np.abs(later - (low, high)).max() > _STEADY * extent or np.quantile(strayed[:5], 0.5) <= _OUTSIDE * extent:
        return 0
    # It has settled once it stays inside for as long again as it has taken.
    outside = np.flatnonzero(strayed > _STEADY * extent)
    settled = np.diff(outside, append=2 * len(values)) > np.maximum(outside, _LEAST_STRETCH)
    end = int(outside[settled.argmax()]) + 1
    return end + end // 2 if end < early else 0
