"""The intervals and paths of a pooled counter, which are sums of paths of its increments."""

from dataclasses import replace

import numpy as np

from rbfcast.core.forecast_batch import ForecastBatch
from rbfcast.forecasting.forecast import Forecast
from rbfcast.forecasting.future_inputs import FutureInputs
from rbfcast.forecasting.model import Model
from rbfcast.forecasting.panels.drawn import DRAWS, drawn_target, with_draws
from rbfcast.preprocessing.calendar.counter import ResettingCounter


def with_summed_spread(
    forecast: Forecast,
    increments: Model,
    counter: ResettingCounter,
    future_inputs: FutureInputs,
    levels: list[float],
    count: int,
) -> Forecast:
    """Return a counter's forecast with the intervals and paths that the model of its `increments` gives."""
    history = future_inputs.history
    steps = history.trailing + forecast.horizon
    ahead = replace(future_inputs, history=replace(increments.fitted.latest, trailing=0))
    drawn = increments.predict_checked(ahead, steps, [], max(count, DRAWS))
    paths = np.zeros((max(count, DRAWS), steps, history.values.shape[1]))
    for column, target in enumerate(drawn.targets):
        paths[..., column] = target.paths
    totals = counter.leave(paths, ForecastBatch.at_end(history, 1, steps))[:, history.trailing :]
    targets = [
        drawn_target(target.name, target.forecast, totals[1:, :, column], levels, count)
        for column, target in enumerate(forecast.targets)
    ]
    for column, target in enumerate(forecast.targets):
        if target.distribution:
            targets[column] = replace(with_draws(targets[column], totals[1:, :, column]), components=target.components)
    return forecast.with_targets(targets)
