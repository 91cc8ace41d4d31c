"""Calibrating a forecaster's own quantiles on the backtest."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
from scipy.special import ndtr

from rbfcast.core.arrays import Floats, Integers, spread_evenly
from rbfcast.core.forecast_batch import ForecastBatch
from rbfcast.core.quantile_table import MEDIAN, SIGNED_Z_GRID, USUAL
from rbfcast.learners.pipeline import Pipeline
from rbfcast.selection.rolling_origin import FoldForecasts
from rbfcast.uncertainty.evaluation.context import EvaluationContext
from rbfcast.uncertainty.quantile_stretch import QuantileStretch

_WINDOWS, _STEPS = 24, 24  # that are scored
_FACTORS = np.geomspace(0.5, 2, 21)
_SCORED = slice(MEDIAN - USUAL - 1, MEDIAN + USUAL + 2)  # the bounds up to 90%
_CHANCES = ndtr(SIGNED_Z_GRID[_SCORED])
_PRIOR_WINDOWS = 8  # separate ones, that the quantiles as they were trained count for
# A backtest shows no later change of the series, after which a 95% interval would cover 90%.
_TAIL_MARGIN = 0.035


def quantile_stretches(context: EvaluationContext, tested: FoldForecasts) -> list[QuantileStretch | None]:
    """Return the stretch of each target's intervals that has the least pinball loss; None if it has no quantiles."""
    backtest = _Backtest(context, tested)
    return [backtest.best_stretch(target) for target in context.targets]


@dataclass(frozen=True, eq=False)
class _Backtest:
    """The windows and the leads on which the quantiles are scored, which all targets share."""

    context: EvaluationContext
    tested: FoldForecasts

    def best_stretch(self, target: int) -> QuantileStretch | None:
        pipeline, validator = self.context.pipeline, self.context.validator
        at_end = ForecastBatch.at_end(validator.fit_cache.whole, pipeline.memory, 1)
        if pipeline.forecaster.quantiles(at_end, target) is None:
            return None
        if self.context.prepared.series.counted[target]:  # Its errors are from the mean, and not from the median.
            return QuantileStretch()
        if (losses := self._losses(target)) is None:
            return None
        best = self._tried[losses.argmin()] if np.ptp(losses) else QuantileStretch()
        separate = min(validator.splits.held / self._steps, _WINDOWS)
        belief = separate / (separate + _PRIOR_WINDOWS)
        last = max(best.last**belief, 1)  # A calm backtest says little of the later steps to come.
        return QuantileStretch(best.first**belief, last, self._steps, _TAIL_MARGIN)

    def _losses(self, target: int) -> Floats | None:
        """Return the pinball loss of each stretch; None if the earlier rows gave a model with no quantiles."""
        losses = np.zeros(len(self._tried))
        for row, window in enumerate(self._windows):
            table = self._head.forecaster.quantiles(self._pasts.one(row), target)
            if table is None:
                return None
            truth = -self.tested.errors[window, self._leads, target]
            is_known = ~np.isnan(truth)
            table = table[1:, self._leads[is_known], target]
            misses = truth[is_known] - self._factors[:, None, is_known] * (table[_SCORED] - table[MEDIAN])
            losses += misses.sum(axis=2) @ _CHANCES - np.minimum(misses, 0).sum(axis=(1, 2))
        return losses

    @property
    def _steps(self) -> int:
        return self.context.validator.splits.horizon

    @cached_property
    def _leads(self) -> Integers:
        return spread_evenly(self._steps, _STEPS)

    @cached_property
    def _windows(self) -> Integers:
        return spread_evenly(len(self.tested.truth), _WINDOWS)

    @cached_property
    def _head(self) -> Pipeline:
        return self.context.head(self.context.validator)

    @cached_property
    def _pasts(self) -> ForecastBatch:
        origins = self.tested.splits.origins[self._windows]
        batch = ForecastBatch.at(self.context.validator.fit_cache.whole, origins, self._head.memory, self._steps)
        return self._head.cleaner.clean(batch).shift_adjusted

    @cached_property
    def _tried(self) -> list[QuantileStretch]:
        return [QuantileStretch(first, last, self._steps) for first, last in product(_FACTORS.tolist(), repeat=2)]

    @cached_property
    def _factors(self) -> Floats:
        """Those of each stretch at each lead, which with no tail margin are the same for every quantile."""
        return np.array([stretch.at(self._leads + 1)[MEDIAN] for stretch in self._tried])
