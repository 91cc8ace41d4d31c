"""Delay embedding: a series' state at time t is a few of its past values."""

from dataclasses import dataclass

import numpy as np

from rbfcast.arrays import Flags, Floats, Integers, spread_evenly


@dataclass(frozen=True)
class Embedding:
    """The state at t is [x(t), x(t - delay), …, x(t - (dimension - 1) delay)]."""

    dimension: int
    delay: int = 1

    def __post_init__(self) -> None:
        if self.dimension < 1 or self.delay < 1:
            raise ValueError("an embedding's dimension and delay are at least 1")

    @property
    def lags(self) -> Integers:
        return np.arange(self.dimension) * self.delay

    @property
    def span(self) -> int:
        """How many consecutive values a state stretches over."""
        return (self.dimension - 1) * self.delay + 1

    def states(self, values: Floats, times: Integers) -> Floats:
        """Shape (len(times), dimension)."""
        return values.take(np.subtract.outer(times, self.lags))

    def training_times(self, observed: Flags, lead: int, most: int) -> Integers:
        """Up to `most` times whose state is complete and whose target, `lead` later, was really observed.

        States that hold a filled value are left out too while a third of the others remain: a straight
        line across a gap lies off the attractor, and would teach the network dynamics that do not exist.
        """
        times = np.arange(self.span - 1, len(observed) - lead)
        if not observed.all():
            times = times[observed[times + lead]]
            whole = np.ones(len(times), bool)
            for lag in self.lags:
                whole &= observed[times - lag]
            if 3 * whole.sum() >= len(times):
                times = times[whole]
        return times[spread_evenly(len(times), most)]


def decorrelation_time(values: Floats) -> int:
    """The first lag at which the autocorrelation is below 1/e: the series' own unit of time."""
    centered = values[-20_000:] - values[-20_000:].mean()
    covariance = np.fft.irfft(np.abs(np.fft.rfft(centered, 2 * len(centered))) ** 2)[: len(centered)]
    return max(int(np.argmax(covariance < covariance[0] / np.e)), 1)
