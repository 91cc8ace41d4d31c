"""Calibrating a forecaster's own quantiles on the backtest."""

import numpy as np
from scipy.special import ndtr

from rbfcast.core.arrays import spread_evenly
from rbfcast.core.forecast_batch import ForecastBatch
from rbfcast.core.quantile_table import MEDIAN, SIGNED_Z_GRID, USUAL
from rbfcast.selection.rolling_origin import FoldForecasts
from rbfcast.uncertainty.evaluation.context import EvaluationContext
from rbfcast.uncertainty.quantile_stretch import QuantileStretch

_WINDOWS, _STEPS = 24, 24  # that are scored
_FACTORS = np.geomspace(0.5, 2, 21)
_SCORED = slice(MEDIAN - USUAL - 1, MEDIAN + USUAL + 2)  # the bounds up to 90%
_CHANCES = ndtr(SIGNED_Z_GRID[_SCORED])[:, None]
_PRIOR_WINDOWS = 8  # separate ones, that the quantiles as they were trained count for
# A backtest shows no later change of the series, after which a 95% interval would cover 90%.
_TAIL_MARGIN = 0.035


def quantile_stretch(context: EvaluationContext, tested: FoldForecasts, target: int) -> QuantileStretch | None:
    """Return the stretch of a target's intervals that has the least pinball loss; None if it has no quantiles."""
    validator = context.validator
    whole, steps = validator.fit_cache.whole, validator.splits.horizon
    if context.pipeline.forecaster.quantiles(ForecastBatch.at_end(whole, context.pipeline.memory, 1), target) is None:
        return None
    if context.prepared.series.counted[target]:  # Its errors are from the mean, and not from the median.
        return QuantileStretch()
    head, windows = context.head(validator), spread_evenly(len(tested.truth), _WINDOWS)
    pasts = head.cleaner.clean(ForecastBatch.at(whole, tested.splits.origins[windows], head.memory, steps))
    leads = spread_evenly(steps, _STEPS)
    tried = [QuantileStretch(first, last, steps) for first in _FACTORS.tolist() for last in _FACTORS.tolist()]
    factors = np.array([stretch.at(leads + 1)[_SCORED] for stretch in tried])
    losses = np.zeros(len(tried))
    for row, window in enumerate(windows):
        table = head.forecaster.quantiles(pasts.shift_adjusted.one(row), target)
        if table is None:  # The earlier rows gave another model, so nothing can tune these quantiles.
            return None
        table = table[1:, leads, target]
        misses = -tested.errors[window, leads, target] - factors * (table[_SCORED] - table[MEDIAN])
        losses += np.nansum(misses * (_CHANCES - (misses < 0)), axis=(1, 2))
    best = tried[losses.argmin()] if np.ptp(losses) else QuantileStretch()
    separate = min(validator.splits.held / steps, _WINDOWS)
    belief = separate / (separate + _PRIOR_WINDOWS)
    last = max(best.last**belief, 1)  # A calm backtest says little of the later steps to come.
    return QuantileStretch(best.first**belief, last, steps, _TAIL_MARGIN)
