"""The rolling-origin backtest: train on the past, forecast from many later origins, compare."""

from dataclasses import dataclass, replace

import numpy as np

from rbfcast.arrays import Flags, Floats, Integers, spread_evenly
from rbfcast.committee import Member


@dataclass(frozen=True, eq=False)
class Backtest:
    values: Floats
    observed: Flags
    cut: int  # candidates train on the values before this
    origins: Integers  # where each window's first step lies
    horizon: int

    @classmethod
    def plan(cls, values: Floats, observed: Flags, horizon: int, least_training: int) -> "Backtest":
        real = np.flatnonzero(observed)
        cut = max(int(real[len(real) * 3 // 4]), least_training)
        horizon = max(min(horizon, (len(values) - cut) // 2), 1)
        starts = np.arange(cut, len(values) - horizon + 1)
        return cls(values, observed, cut, starts[spread_evenly(len(starts), 40)], horizon)

    def everywhere(self, first: int) -> "Backtest":
        """The same with origins all over the series, for judging networks that were trained on all of it."""
        starts = np.arange(first, len(self.values) - self.horizon + 1)
        return replace(self, origins=starts[spread_evenly(len(starts), 100)])

    def errors(self, member: Member) -> Floats:
        """Forecast minus truth, of shape (windows, horizon); NaN where the truth was filled."""
        histories = self.values[self.origins[:, None] + np.arange(-member.memory, 0)]
        times = self.origins[:, None] + np.arange(self.horizon)
        truth = np.where(self.observed[times], self.values[times], np.nan)
        return member.forecast(histories, self.horizon) - truth


def score(errors: Floats) -> float:
    """The mean log of the worst error so far: it rewards staying close for long, on every scale of error."""
    return float(np.nanmean(np.log(np.fmax.accumulate(np.abs(errors), axis=1) + 1e-15)))
