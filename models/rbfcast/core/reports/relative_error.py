"""A backtest's error as a share of the values, which needs no units to be understood."""

import numpy as np

from rbfcast.core.arrays import Floats
from rbfcast.core.reports.fit import Accuracy

_ACCURATE = 0.1  # the WAPE up to which a cycle counts as accurately forecast


def with_wape(accuracy: Accuracy, forecasts: Floats, truth: Floats) -> Accuracy:
    """Return the accuracy with `wape` and `accurate_cycle`, given the backtest as (windows, steps) with NaN for a gap.

    A share of values that may be negative means nothing, so those get neither.
    """
    backtest = accuracy["backtest"].copy()
    forecasts, truth = forecasts[:, : backtest["horizon"]], truth[:, : backtest["horizon"]]
    is_known = ~np.isnan(truth - forecasts)
    actual = truth[is_known]
    if not actual.any() or actual.min() < 0:
        return accuracy
    errors = np.abs(forecasts[is_known] - actual)
    backtest["wape"] = float((errors / actual.max()).sum() / (actual / actual.max()).sum())
    if accuracy.get("matched_by") == "seasonal_mean" and backtest["wape"] <= _ACCURATE:
        backtest["accurate_cycle"] = True
    return accuracy | {"backtest": backtest}
