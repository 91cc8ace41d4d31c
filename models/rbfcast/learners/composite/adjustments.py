"""Learners that show another learner the series in a simpler form."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from rbfcast.core.arrays import Flags, Floats
from rbfcast.core.gaps import interpolate_gaps
from rbfcast.core.series import Series
from rbfcast.learners.base import Learner
from rbfcast.learners.composite.gap_filled import GapFilled
from rbfcast.learners.composite.seasonal import Seasonal
from rbfcast.learners.composite.transformed import Transformed
from rbfcast.learners.forecaster import Forecaster
from rbfcast.preprocessing.seasons.profiles import Cycle, estimate_season
from rbfcast.preprocessing.transforms import Power, powers

# A stochastic series changes, so values older than both of these add time and no accuracy.
_RECENT_ROWS = 10_000
_RECENT_CYCLES = 5
_MEMORY_SHARES = np.array([1, 1 / 3, 1 / 6, 1 / 12])


def suitable_powers(series: Series) -> dict[float, Power]:
    """Return, by exponent, the Box-Cox transforms that suit the predicted variables."""
    if series.counts:  # on any other scale, the mean would be lost
        return {1: Power()}
    predicted = slice(series.schema.predicted)
    return series.cached("powers", lambda: powers(series.values[:, predicted], series.zeros[predicted]))


def on_power_scale(exponent: float, series: Series, learn: Callable[[Series], Forecaster]) -> Forecaster:
    """Return what `learn` fits on a Box-Cox scale, or on the plain scale if the values do not suit that power."""
    if exponent == 1 or (power := suitable_powers(series).get(exponent)) is None:
        return learn(series)
    return Transformed(learn(series.cached(power, lambda: series.mapped(power.forward))), power)


@dataclass(frozen=True)
class PowerTransformed(Learner):
    """Fits a learner on a Box-Cox scale: the square root for an exponent of 0.5, or the logarithm for 0."""

    inner: Learner
    exponent: float

    def learn(self, series: Series) -> Forecaster:
        return on_power_scale(self.exponent, series, self.inner.learn)


@dataclass(frozen=True)
class Deseasonalized(Learner):
    """Fits a learner to the seasonally adjusted series, with a season taken out for each of its periods."""

    inner: Learner
    memory: float  # in cycles; a season whose shape is changing gets a shorter one

    def learn(self, series: Series) -> Forecaster:
        rest, seasons = series.cached(("seasons", self.memory), lambda: self._split(series))
        return Seasonal(GapFilled(self.inner.learn(rest)), seasons) if any(seasons) else self.inner.learn(series)

    def _split(self, series: Series) -> tuple[Series, tuple[tuple[Cycle, ...], ...]]:
        """Return the seasonally adjusted series, and the cycles of each predicted variable."""
        rest = series.values.copy()
        columns = zip(rest.T[: series.schema.predicted], series.observed.T, strict=False)
        seasons = tuple(tuple(self._subtract_cycles(values, observed, series)) for values, observed in columns)
        return replace(series, values=interpolate_gaps(rest, series.observed)), seasons

    def _subtract_cycles(self, values: Floats, observed: Flags, series: Series) -> Iterator[Cycle]:
        """Yield one variable's cycles, and subtract each from `values` in place."""
        times = np.arange(len(values))
        # The longest first: its cycle holds the shorter ones whole, which then add only their recent change.
        for period in sorted((period for period in series.periods if period <= len(series)), reverse=True):
            season = estimate_season(values, observed, period, *(self.memory * _MEMORY_SHARES))
            values -= season.at(times)
            yield replace(season, start=season.start + series.start)


@dataclass(frozen=True)
class TrailingWindow(Learner):
    """Fits a learner to the end of a long series."""

    inner: Learner

    def learn(self, series: Series) -> Forecaster:
        return self.inner.learn(_tail(series, int(max(_RECENT_ROWS, _RECENT_CYCLES * max(series.periods, default=0)))))


def _tail(series: Series, rows: int) -> Series:
    return series.cached(("tail", rows), lambda: series.tail(rows))
