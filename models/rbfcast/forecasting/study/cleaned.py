"""A stretch of a model's series as its forecaster sees it."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rbfcast.core.arrays import Floats
from rbfcast.core.forecast_batch import ForecastBatch
from rbfcast.core.gaps import interpolate_gaps
from rbfcast.core.series import Series
from rbfcast.forecasting.fitted import FittedModel


class Cleaned(NamedTuple):
    series: Series  # with outliers as gaps, and on its last level
    shifts: Floats  # what was added to each value to bring it to that level


def cleaned(fitted: FittedModel, series: Series) -> Cleaned:
    """Clean a series that has the model's positions, run by run. What the fit set aside is a gap."""
    observed = series.observed.copy()
    positions, columns = fitted.set_aside.T
    inside = (positions >= series.start) & (positions < series.end)
    observed[positions[inside] - series.start, columns[inside]] = False
    batches = []
    for run in replace(series, observed=observed).runs():
        run_values = interpolate_gaps(run.values, run.observed)
        batch = ForecastBatch.at_end(run, len(run), 0)
        batches.append(fitted.cleaner.clean(replace(batch, past=run_values[None])))
    before = np.concatenate([batch.cleaned.past[0] for batch in batches])
    after = np.concatenate([batch.shift_adjusted.past[0] for batch in batches])
    kept = np.concatenate([batch.cleaned.observed[0] for batch in batches])
    return Cleaned(replace(series, values=after, observed=kept), after - before)
