"""Holt's smoothing of a level and a slope, where the slope dies away."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from rbfcast.core.series import Series
from rbfcast.learners.base import MOST_ROWS, Learner, SearchContext
from rbfcast.learners.forecaster import Forecaster
from rbfcast.learners.stochastic.averaged_smoothing import has_own_window, separately
from rbfcast.learners.stochastic.exponential_smoothing import linear_form, sweep

_GRID = product((1, 0.7, 0.45, 0.25, 0.1), (0.03, 0.1, 0.25, 0.6), (0.8, 0.88, 0.94, 0.98))
_SETTINGS = np.array([(gain, gain * share, damping) for gain, share, damping in _GRID]).T.copy()
_RECENT = 500  # rows that choose among them
_LONGEST = 200  # rows of a window


def offers(context: SearchContext) -> list[Learner]:
    return [DampedTrend(context.horizon)] if has_own_window(context) else []


@dataclass(frozen=True)
class DampedTrend(Learner):
    horizon: int

    def learn(self, series: Series) -> Forecaster:
        recent, rows, window = series.tail(_RECENT), min(self.horizon, MOST_ROWS), min(len(series), _LONGEST)
        lead, blocks, chosen = max(min(self.horizon // 2, len(recent) // 8), 1), [], []
        for column in range(series.schema.predicted):
            values, real = recent.values[:, column], recent.observed[:, column]
            level = np.full(_SETTINGS.shape[1], values[0])
            swept = sweep(values[1:], real[1:].astype(float), _SETTINGS, level, 0 * level, lead)
            chosen.append(_SETTINGS[:, [(swept.near * swept.far).argmin()]])
            blocks.append(linear_form(chosen[-1], np.zeros(1), window, 1, rows)[0])
        return separately(blocks, series, smoothing=float(chosen[0][0, 0]), damping=float(chosen[0][2, 0]))
