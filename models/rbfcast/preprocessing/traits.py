"""Tests of what kind of quantity one variable is, from its observed values."""

import numpy as np

from rbfcast.core.arrays import Floats

_RECENT_ROWS = 2000
_MANY_ZEROS = 1 / 3  # the share from which the median lies well below the mean
_REGULAR = 0.6  # the autocorrelation from which zeros keep to a timetable or come in spells, as nights do
_LEAST_VISITS = 4  # separate ones to a bound
_NEIGHBORS = 8  # the distinct values next to a bound, which must each be much rarer than it
_PILE_UP = 3  # times as rare
_SMALL_COUNT = 3  # a median up to this; the median of larger counts is about their mean
_CLEAR_FALL = 4  # standard errors by which a fall is clear
_NEW_LOW = 0.3  # of a fall, that must lie below all earlier values: a swing may well touch its old low
_UNSLOWED = 0.75  # of the earlier pace
_PARTS = 8  # of a series, whose level and swing are compared
_MIN_RANK_CORRELATION = 0.9  # of those with time, which chance gives 1 time in 200
_MIN_CHANGE = 0.25  # deviations of the level, or the logarithm of the swing


def small_counts(values: Floats) -> bool:
    """Return whether these are whole numbers that are often zero, as intermittent demand is.

    Their median is of little use, as it does not add up to a total.
    """
    recent = values[-_RECENT_ROWS:]
    return bool(recent.min() == 0 < recent.max() and np.median(recent) <= _SMALL_COUNT and is_whole(recent))


def is_whole(values: Floats) -> bool:
    """Return whether the recent values are all whole numbers."""
    return not (values[-_RECENT_ROWS:] % 1).any()


def is_intermittent(values: Floats) -> bool:
    """Return whether the mean should be forecast: for small counts, and for any amounts among many irregular zeros."""
    recent = values[-_RECENT_ROWS:]
    if recent.min() != 0:
        return False
    if small_counts(values):
        return True
    is_zero = recent == 0
    if is_zero.all() or is_zero.mean() < _MANY_ZEROS:
        return False
    power = np.abs(np.fft.rfft(is_zero - is_zero.mean(), 2 * len(recent))) ** 2
    autocovariances = np.fft.irfft(power)[: len(recent)]
    return bool(autocovariances[1:].max() < _REGULAR * autocovariances[0])


def ceiling_of(values: Floats) -> float:
    """Return the maximum if values pile up exactly on it again and again, as at a capacity; else infinity."""
    top = values.max()
    is_top = values[-_RECENT_ROWS:] == top
    if np.count_nonzero(is_top[1:] & ~is_top[:-1]) < _LEAST_VISITS:
        return np.inf
    counts = np.unique(values[-_RECENT_ROWS:], return_counts=True)[1]
    if len(counts) <= _NEIGHBORS or counts[-1] <= _PILE_UP * counts[-1 - _NEIGHBORS : -1].max():
        return np.inf
    return float(top)


def floor_of(values: Floats) -> float:
    """Return the minimum if values pile up exactly on it again and again; else minus infinity."""
    return -ceiling_of(-values)


def stays_above_zero(values: Floats) -> bool:
    """Return whether the values have never been negative, and are not falling straight toward that."""
    return bool(values.min() >= 0) and not falls_through_zero(values)


def falls_through_zero(values: Floats) -> bool:
    """Whether positive values are coming down to zero as if nothing were there.

    A quantity that cannot be negative slows as it nears zero, or has been there before and has stayed above.
    """
    if values.min() <= 0 or len(values) < 12 or not (values % 1).any():  # whole numbers count something
        return False
    values = values / values.max()
    # The longest fall first, as its pace is known best.
    for rows in (len(values) // parts for parts in (3, 8, 24) if len(values) >= 4 * parts):
        slope, standard_error, level = _fit_line(values[-rows:])
        if level + 2 * len(values) * slope >= 0:
            continue
        earlier_slope, _, _ = _fit_line(values[-2 * rows : -rows])
        lowest = level - 2 * rows * slope * _NEW_LOW <= values[: -2 * rows].min()
        if lowest and slope < min(-_CLEAR_FALL * standard_error, _UNSLOWED * earlier_slope):
            return True
    return False


def drifts(values: Floats) -> bool:
    """Whether the range that an oscillation keeps to moves from one quarter of the series to another."""
    if len(values) < 100:
        return False
    low, high = np.transpose([np.quantile(part, [0.02, 0.98]) for part in np.array_split(values, 4)])
    together = np.minimum(np.abs(np.subtract.outer(low, low)), np.abs(np.subtract.outer(high, high)))
    alike = np.subtract.outer(low, low) * np.subtract.outer(high, high) > 0
    return bool((together * alike).max() > 0.25 * np.median(high - low))


def transient(values: Floats) -> bool:
    """Whether the level or the swing changes steadily from start to end, as in a ring-down. For values from 0 to 1."""
    if len(values) < 4 * _PARTS:
        return False
    parts = np.array_split(values, _PARTS)
    for statistic in (
        np.array([part.mean() for part in parts]) / (values.std() + 1e-12),
        np.log([part.std() + 1e-12 for part in parts]),
    ):
        ranks = statistic.argsort().argsort()
        if (
            abs(statistic[-1] - statistic[0]) > _MIN_CHANGE
            and abs(np.corrcoef(ranks, np.arange(_PARTS))[0, 1]) > _MIN_RANK_CORRELATION
        ):
            return True
    return False


def _fit_line(values: Floats) -> tuple[float, float, float]:
    """Return the least-squares line's slope, the slope's standard error, and the line's last value."""
    times = np.arange(len(values)) - (len(values) - 1) / 2
    mean, spread = values.sum() / len(values), times @ times
    slope = times @ values / spread
    residuals = values - mean - slope * times
    variance = residuals @ residuals / (len(values) - 2)
    return float(slope), float(np.sqrt(variance / spread)), float(mean + slope * times[-1])
