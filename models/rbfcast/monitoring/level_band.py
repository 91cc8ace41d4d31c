"""Slow drift: whether a series that kept its level in training has left it.

One-step forecasts follow a slow drift, so neither the errors nor the anomaly scores show it.
"""

from dataclasses import dataclass

import numpy as np

from rbfcast.core.arrays import Floats, compiled
from rbfcast.learners.limits import UNFAMILIAR
from rbfcast.monitoring.drift import PARTS, RECOVERED

_PART_ROWS = 32  # whose mean is a level
LEVEL_ROWS = PARTS * _PART_ROWS  # the latest readings that are tested
_LEAST_ROWS = 4 * _PART_ROWS  # of training, to tell a steady series from one that wanders
_LAGS = 20, 3  # the training rows over the shortest and over the longest lag at which values are compared
_STRETCHES = 5  # of the training series, whose means are compared
_STEADY = 0.7  # deviations, within which those means lie if the series keeps its level
_MARGIN = 3  # deviations beyond the levels of training


@dataclass(frozen=True, eq=False)
class LevelBand:
    """The levels that each target may have. The reach is infinite for one that trended or wandered in training."""

    centers: Floats
    reaches: Floats

    @classmethod
    def of(cls, training: Floats) -> "LevelBand":
        """Set the band from the cleaned targets, of shape (rows, targets)."""
        return cls(*np.array([*map(_center_and_reach, training.T)]).T.copy())

    def or_else(self, earlier: "LevelBand | None") -> "LevelBand":
        """Return it with an earlier band's levels for each target that has since moved, which may be a drift."""
        if earlier is None:
            return self
        is_steady = np.isfinite(self.reaches)
        return LevelBand(*np.where(is_steady, (self.centers, self.reaches), (earlier.centers, earlier.reaches)))

    def is_left(self, live: Floats, was_stale: bool) -> bool:
        """Return whether some target's latest cleaned readings, of shape (rows, targets), lie outside it."""
        bands = zip(live.T, self.centers, self.reaches, strict=True)
        return any(has_left(values.copy(), center, reach, was_stale) for values, center, reach in bands)


@compiled
def has_left(values: Floats, center: float, reach: float, was_stale: bool) -> bool:
    """Return whether all parts but one of the latest values lie out of reach, on one side of the center."""
    if len(values) < LEVEL_ROWS:
        return False
    limit = reach * (RECOVERED if was_stale else 1)
    above = 0
    below = 0
    for start in range(len(values) - LEVEL_ROWS, len(values), _PART_ROWS):
        distance = values[start : start + _PART_ROWS].mean() - center
        if distance > limit:
            above += 1
        elif distance < -limit:
            below += 1
    return max(above, below) >= PARTS - 1


def _center_and_reach(values: Floats) -> tuple[float, float]:
    """Return the middle of a target's levels in training, and how far from it they may go."""
    low, extent = float(values.min()), float(np.ptp(values))
    if len(values) < _LEAST_ROWS or not extent > 0:
        return 0, np.inf
    scaled = (values - low) / extent
    lag, deviation = _closest_lag(scaled)
    length = len(values) // _LAGS[1] // lag * lag  # whole seasons, if the lag is one
    starts = np.linspace(0, len(values) - length, _STRETCHES).astype(np.int64)
    if np.ptp([scaled[start : start + length].mean() for start in starts]) > _STEADY * deviation:
        return 0, np.inf
    levels = np.convolve(scaled, np.ones(_PART_ROWS) / _PART_ROWS, "valid")
    reach = np.ptp(levels) / 2 + max(_MARGIN * deviation, UNFAMILIAR)
    return low + extent * float(levels.min() + levels.max()) / 2, extent * float(reach)


def _closest_lag(values: Floats) -> tuple[int, float]:
    """Return the long lag at which values differ least, and the standard deviation that those differences imply.

    That is the minimum of the variogram. In a seasonal series the lag is a whole number of seasons, so the deviation
    leaves them out.
    """
    count = len(values)
    centered = values - values.mean()
    lags = np.arange(count // _LAGS[0], count // _LAGS[1] + 1)
    products = np.fft.irfft(np.abs(np.fft.rfft(centered, 2 * count)) ** 2)[lags]
    squares = np.cumsum(centered**2)
    of_earlier, of_later = squares[count - 1 - lags], squares[-1] - squares[lags - 1]
    variances = (of_earlier + of_later - 2 * products) / (2 * (count - lags))
    return int(lags[variances.argmin()]), float(np.sqrt(max(variances.min(), 0)))
