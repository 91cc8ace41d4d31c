"""Delay embedding: the state that predicts a step is a few values from before it."""

from dataclasses import dataclass

import numpy as np

from rbfcast.core.arrays import Floats, Integers, spread_evenly
from rbfcast.core.schema import Schema
from rbfcast.core.series import Series


@dataclass(frozen=True, eq=False)
class Taps:
    """Which values make a state: for each entry its variable, and how many steps before the predicted one it lies."""

    columns: Integers
    ages: Integers

    def __len__(self) -> int:
        return len(self.ages)

    @property
    def reach(self) -> int:
        """How many past rows a state stretches over."""
        return int(self.ages.max())

    def offsets(self, variables: int) -> Integers:
        """Return each entry's index in a flattened (time, variables) array, from the start of the predicted row."""
        return self.columns - self.ages * variables

    def states(self, values: Floats, times: Integers) -> Floats:
        """Return the states that predict these rows of `values`; shape (len(times), len(self))."""
        return np.asarray(values.take(np.add.outer(times * values.shape[1], self.offsets(values.shape[1]))))

    def training_times(self, series: Series, most: int) -> Integers:
        """Return up to `most` rows with a state within their own run, and whose predicted variables were observed.

        States that hold a filled value are left out too while a third of the others remain: a straight
        line across a gap lies off the attractor, and would teach the network dynamics that do not exist.
        """
        observed = series.observed
        times = (
            np.flatnonzero(series.rows_into_run >= self.reach) if series.joins else np.arange(self.reach, len(series))
        )
        if not observed.all():
            real = observed[times, : series.schema.predicted].all(axis=1)
            times = times[real] if real.any() else times
            whole = np.ones(len(times), bool)
            for column, age in zip(self.columns, self.ages, strict=True):
                whole &= observed[times - age, column]
            if 3 * whole.sum() >= len(times):
                times = times[whole]
        return times[spread_evenly(len(times), most)]


@dataclass(frozen=True)
class Embedding:
    """The state [x(t), x(t - delay), …], with `dimension` values of each variable, predicts the row t + lead."""

    dimension: int
    delay: int = 1
    lead: int = 1

    def __post_init__(self) -> None:
        if min(self.dimension, self.delay, self.lead) < 1:
            raise ValueError("an embedding's dimension, delay and lead are at least 1")

    @property
    def lags(self) -> Integers:
        """How far each value of a state lies before its newest: 0, delay, 2 delay, and so on."""
        return np.arange(self.dimension) * self.delay

    @property
    def span(self) -> int:
        """How many consecutive rows a state stretches over."""
        return (self.dimension - 1) * self.delay + 1

    def taps(self, schema: Schema) -> Taps:
        """Return the entries of the state, variable by variable and newest first.

        An input is known ahead, so its newest value is the predicted row's.
        """
        columns = np.arange(len(schema.variables))
        ages = np.add.outer(self.lead * (columns < schema.predicted), self.lags)
        return Taps(columns.repeat(self.dimension), ages.ravel())


def decorrelation_time(values: Floats) -> int:
    """Return the first lag at which one variable's autocorrelation is below 1/e: its natural unit of time."""
    centered = values[-20_000:] - values[-20_000:].mean()
    covariance = np.fft.irfft(np.abs(np.fft.rfft(centered, 2 * len(centered))) ** 2)[: len(centered)]
    return max(int(np.argmax(covariance < covariance[0] / np.e)), 1)
