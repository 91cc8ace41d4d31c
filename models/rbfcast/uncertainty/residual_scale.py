"""Comparing the rolling mean absolute one-step error (MAE) at the end of a history with that of held-out rows."""

from dataclasses import dataclass, replace

import numpy as np

from rbfcast.core.arrays import Floats, Integers
from rbfcast.core.forecast_batch import ForecastBatch, Phases
from rbfcast.core.series import Series
from rbfcast.learners.forecaster import Forecaster
from rbfcast.preprocessing.cleaning.history_cleaner import CHECKED_ROWS
from rbfcast.uncertainty.error_quantiles import ErrorScale

_LEAST_ERRORS = 6  # in a window that has an MAE
_LEAST_WINDOWS = 8  # separate ones, to tell whether one large MAE foretells another
_OVER_WORST = 1.25  # times the largest MAE so far: up to here it may be chance
_OVER_TYPICAL = 1.8  # the same, times the typical MAE
_NARROWEST = 0.8  # the least widening, as calm seldom lasts as long as a forecast
_ALARMING = 1.5  # times the limit, for an error that matters
_ASTONISHING = 30  # times the limit, for a smaller one
_MATTERS = 0.005  # of the range
_NEGLIGIBLE = 1e-4  # of the range: no smaller error is alarming
_ROUNDING = 1e-16
_FROZEN = 5  # equal readings, at least


def recent_errors(
    one_step: Forecaster, series: Series, rows: Integers, phases: Phases, scales: list[ErrorScale]
) -> Floats:
    """Return each target's absolute one-step error in these rows; shape (rows, targets), and NaN at a gap."""
    forecasts = one_step.roll(replace(ForecastBatch.at(series, rows, one_step.memory, 1), phases=phases))[:, 0]
    errors = [
        scale.forward(forecasts[:, target]) - scale.forward(series.values[rows, target])
        for target, scale in enumerate(scales)
    ]
    has_past = rows - series.run_around(rows)[0] >= one_step.least_history
    return np.where(series.observed[rows, : len(scales)] & has_past[:, None], np.abs(errors).T, np.nan)


def rolling_mae(errors: Floats) -> Floats:
    """Return the mean of the last few of one target's errors, at each of them; NaN while they are too few."""
    window = np.ones(CHECKED_ROWS)
    sums, counts = (np.convolve(terms, window)[: len(errors)] for terms in (np.nan_to_num(errors), ~np.isnan(errors)))
    return np.asarray(sums / np.where(counts >= _LEAST_ERRORS, counts, np.nan) + _ROUNDING)


@dataclass(frozen=True, eq=False)
class ResidualScale:
    """The usual rolling MAE of one target, on the scale of its error quantiles. `rough` is always such an MAE."""

    typical: float
    limit: float  # of what is ordinary
    persistence: float  # the power of one window's MAE that the next tends to keep
    longest_run: int  # of equal readings

    @classmethod
    def of(cls, rough: Floats, learnt: Floats, values: Floats) -> "ResidualScale | None":
        """Learn it from the MAE on held-out rows, the final model's on its training rows, and the observed values."""
        if not len(logs := np.log(rough[~np.isnan(rough)])):
            return None
        typical = float(np.exp(np.median(logs)))
        windows = len(logs) / CHECKED_ROWS
        persistence = 0.0
        if windows >= _LEAST_WINDOWS and (variance := logs.var()) > 0:
            kept = np.cov(logs[:-CHECKED_ROWS], logs[CHECKED_ROWS:])[0, 1] / variance
            persistence = float(np.clip(kept - 1 / np.sqrt(windows), 0, 1))  # less its standard error
        limit = max(_OVER_WORST * float(np.nanmax([*rough, *learnt])), _OVER_TYPICAL * typical)
        runs = np.diff(np.flatnonzero(np.diff(values, prepend=np.nan, append=np.nan)))
        return cls(typical, limit, persistence, int(runs.max()))

    def widening(self, rough: Floats) -> Floats:
        """Return the factor on the errors to be expected after a window with this MAE."""
        ordinary = (np.minimum(rough, self.limit) / self.typical) ** self.persistence
        beyond = self._beyond(rough)
        factor = ordinary.clip(_NARROWEST) ** (1 - beyond) * (rough / self.typical) ** beyond
        return np.where(np.isnan(rough), 1, factor)

    def excess(self, rough: float) -> float:
        """Return the part of this MAE that is taken as a new regime: none at the limit, and all well past it."""
        return float(rough * self._beyond(np.array(rough))) if rough > self.limit else 0

    def _beyond(self, rough: Floats) -> Floats:
        """Return the weight, from 0 at the limit to 1 well past it, with which an MAE counts as a new regime."""
        return np.asarray(np.interp(rough / self.limit, (1, _ALARMING), (0, 1)))

    def alarming(self, rough: float) -> bool:
        """Return whether this MAE is far past the limit, and large enough to matter."""
        return rough > self.limit * (_ALARMING if rough > _MATTERS else _ASTONISHING) and rough > _NEGLIGIBLE

    def frozen(self, values: Floats) -> int:
        """Return how many readings at the end repeat the one before, if the series has never done the like; else 0."""
        run = int(np.argmax(np.append(values[::-1] != values[-1:], True)))
        return run - 1 if run >= max(_FROZEN, 2 * self.longest_run) else 0
