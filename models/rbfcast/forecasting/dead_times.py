"""The dead time of each input of a plant, as a step test of its fitted model shows it."""

from dataclasses import replace

import numpy as np

from rbfcast.core.forecast_batch import ForecastBatch
from rbfcast.core.reports.fit import Contribution
from rbfcast.forecasting.fitted import FittedModel

_LEAST_GAIN = 0.1  # of an input whose response is clear enough to time
_ORIGINS, _LEVELS = 12, 3  # the points of the log, and the input's values, that are tested
_RISE_STEPS = 30  # simulated beyond the oldest value that the model reads
_ONSET = 0.25  # of the response's steepest step: where it has begun


def with_dead_times(fitted: FittedModel) -> FittedModel:
    """Return a plant of one target with a `dead_time` in the contribution of each numeric input that clearly helps."""
    schema = fitted.history.schema
    if schema.targets > 1 or not schema.inputs:
        return fitted
    columns = {schema.variables[column].name: column for column in range(schema.predicted, schema.sent)}
    timed = list[Contribution]()
    for entry in fitted.report["contributions"]:
        is_clear = entry["name"] in columns and entry["gain"] >= _LEAST_GAIN
        timed.append({**entry, "dead_time": _dead_time(fitted, columns[entry["name"]])} if is_clear else entry)
    return replace(fitted, report={**fitted.report, "contributions": timed})


def _dead_time(fitted: FittedModel, column: int) -> int:
    """Return the steps after which different values of an input lead apart, with the others held as they are.

    The test is made at several points of the log and over the input's whole range. At any one, the plant may not
    answer, as when its pump is off or a valve has a dead band.
    """
    history = fitted.history
    inputs = slice(history.schema.predicted, None)
    origins = np.linspace(min(fitted.memory, len(history)), len(history), _ORIGINS).astype(np.int64)
    batch = ForecastBatch.at(history, origins, fitted.memory, fitted.forecaster.least_history + _RISE_STEPS)
    batch.future[..., inputs] = history.values[origins - 1, None, inputs]
    responses = []
    for level in np.linspace(fitted.limits.low[column], fitted.limits.high[column], _LEVELS):
        batch.future[..., column] = level
        responses.append(fitted.roll(batch)[..., 0])
    slopes = np.abs(np.diff(np.diff(responses, axis=0), prepend=0)).mean(axis=(0, 1))
    return int((slopes >= _ONSET * slopes.max()).argmax())
