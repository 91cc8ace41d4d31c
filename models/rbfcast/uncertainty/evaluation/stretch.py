"""Calibrating a forecaster's own quantiles on the backtest."""

import numpy as np
from scipy.special import ndtr

from rbfcast.core.arrays import spread_evenly
from rbfcast.core.forecast_batch import ForecastBatch
from rbfcast.core.quantile_table import MEDIAN, SIGNED_Z_GRID, USUAL
from rbfcast.selection.rolling_origin import FoldForecasts
from rbfcast.uncertainty.evaluation.context import EvaluationContext

_WINDOWS = 24
_FACTORS = np.geomspace(0.5, 2, 29)
_SCORED = slice(MEDIAN - USUAL - 1, MEDIAN + USUAL + 2)  # the bounds up to 90%
_CHANCES = ndtr(SIGNED_Z_GRID[_SCORED])[:, None]
_PRIOR_WINDOWS = 8  # separate ones, that the quantiles as they were trained count for


def quantile_stretch(context: EvaluationContext, tested: FoldForecasts, target: int) -> float | None:
    """Return the factor on a target's intervals that has the least pinball loss; None if it has no quantiles."""
    validator = context.validator
    whole, steps = validator.fit_cache.whole, validator.splits.horizon
    if context.pipeline.forecaster.quantiles(ForecastBatch.at_end(whole, context.pipeline.memory, 1), target) is None:
        return None
    if context.prepared.series.counted[target]:  # Its errors are from the mean, and not from the median.
        return 1.0
    head, windows = context.head(validator), spread_evenly(len(tested.truth), _WINDOWS)
    pasts = head.cleaner.clean(ForecastBatch.at(whole, tested.splits.origins[windows], head.memory, steps))
    losses = np.zeros(len(_FACTORS))
    for row, window in enumerate(windows):
        table = head.forecaster.quantiles(pasts.shift_adjusted.one(row), target)
        assert table is not None
        distances = table[1:, :, target][_SCORED] - table[1 + MEDIAN, :, target]
        misses = -tested.errors[window, :steps, target] - _FACTORS[:, None, None] * distances
        losses += np.nansum(misses * (_CHANCES - (misses < 0)), axis=(1, 2))
    separate = min(validator.splits.held / steps, _WINDOWS)
    best = _FACTORS[losses.argmin()] if np.ptp(losses) else 1
    return float(best ** (separate / (separate + _PRIOR_WINDOWS)))
