"""Learners that show another learner the series in a simpler form."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from rbfcast.forecasters.base import Forecaster
from rbfcast.forecasters.seasonal import Seasonal
from rbfcast.forecasters.transformed import Transformed
from rbfcast.learners.base import Learner
from rbfcast.series.seasons import Season, estimate_season
from rbfcast.series.series import Series
from rbfcast.series.transforms import Power, powers

_RECENT_ROWS, _RECENT_CYCLES = 10_000, 5  # a measured series changes, so older values add time and no accuracy


def suitable_powers(series: Series) -> dict[float, Power]:
    own = slice(series.schema.predicted)
    return powers(series.values[:, own], series.zeros[own])


def on_power_scale(exponent: float, series: Series, learn: Callable[[Series], Forecaster]) -> Forecaster:
    """On the plain scale instead, where these values do not suit the power."""
    if exponent == 1 or (power := suitable_powers(series).get(exponent)) is None:
        return learn(series)
    return Transformed(learn(series.mapped(power.forward)), power)


@dataclass(frozen=True)
class Powered(Learner):
    """On the square root for an exponent of 0.5, or on the logarithm for 0."""

    inner: Learner
    exponent: float

    def learn(self, series: Series) -> Forecaster:
        return on_power_scale(self.exponent, series, self.inner.learn)


@dataclass(frozen=True)
class Deseasonalized(Learner):
    """With a season taken out for each of the series' periods."""

    inner: Learner
    memory: float  # in cycles

    def learn(self, series: Series) -> Forecaster:
        # The longest first: its cycle holds the shorter ones whole, which then add only their recent change.
        periods = sorted((period for period in series.periods if period <= len(series)), reverse=True)
        if not periods:
            return self.inner.learn(series)
        rest, seasons = series.values.copy(), list[tuple[Season, ...]]()
        for values, observed in zip(rest.T[: series.schema.predicted], series.observed.T, strict=False):
            own = []
            for period in periods:
                season = estimate_season(values, observed, period, self.memory)
                values -= season.at(np.arange(len(values)))
                own.append(replace(season, start=season.start + series.start))
            seasons.append(tuple(own))
        return Seasonal(self.inner.learn(replace(series, values=rest)), tuple(seasons))


@dataclass(frozen=True)
class Recent(Learner):
    """On the end of a long series."""

    inner: Learner

    def learn(self, series: Series) -> Forecaster:
        return self.inner.learn(series.tail(int(max(_RECENT_ROWS, _RECENT_CYCLES * max(series.periods, default=0)))))
