"""Calibrating a forecaster's own quantiles on the backtest, as conformalized quantile regression does."""

import numpy as np

from rbfcast.core.arrays import spread_evenly
from rbfcast.core.forecast_batch import ForecastBatch
from rbfcast.core.quantile_table import MEDIAN, USUAL
from rbfcast.selection.rolling_origin import FoldForecasts
from rbfcast.uncertainty.evaluation.context import EvaluationContext

_WINDOWS = 24
_PRIOR_WINDOWS = 4  # separate ones, that the quantiles as they were trained count for


def quantile_stretch(context: EvaluationContext, tested: FoldForecasts, target: int) -> float | None:
    """Return the factor at which a target's 80% intervals would have held 80%; None if it has no quantiles."""
    validator = context.validator
    whole, steps = validator.fit_cache.whole, validator.splits.horizon
    if context.pipeline.forecaster.quantiles(ForecastBatch.at_end(whole, context.pipeline.memory, 1), target) is None:
        return None
    if context.prepared.series.counted[target]:  # The coverage of whole numbers moves in jumps.
        return 1.0
    head, windows, ratios = context.head(validator), spread_evenly(len(tested.truth), _WINDOWS), []
    pasts = head.cleaner.clean(ForecastBatch.at(whole, tested.splits.origins[windows], head.memory, steps))
    for row, window in enumerate(windows):
        table = head.forecaster.quantiles(pasts.shift_adjusted.one(row), target)
        assert table is not None
        lower, median, upper = table[1:, :, target][[MEDIAN - USUAL, MEDIAN, MEDIAN + USUAL]]
        errors = -tested.errors[window, :steps, target]
        distances = np.where(errors < 0, lower, upper) - median
        ratios.append(errors / np.where(distances == 0, np.nan, distances))
    if not len(known := np.ravel(ratios)[~np.isnan(ratios).ravel()]):
        return 1.0
    separate = min(validator.splits.held / steps, _WINDOWS)
    return float(np.quantile(known, 0.8) ** (separate / (separate + _PRIOR_WINDOWS)))
