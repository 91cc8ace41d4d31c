"""The dead time of each input of a plant, as a step test of its fitted model shows it."""

from dataclasses import replace

import numpy as np

from rbfcast.core.reports.fit import Contribution
from rbfcast.forecasting.fitted import FittedModel
from rbfcast.forecasting.new_history import batch_for

_LEAST_GAIN = 0.1  # of an input whose response is clear enough to time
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
    """Return the steps after which a high and a low value of an input lead apart, with the others held as they are."""
    history, low, high = fitted.history, fitted.limits.low[column], fitted.limits.high[column]
    inputs = slice(history.schema.predicted, None)
    batch = batch_for(fitted, history, fitted.forecaster.least_history + _RISE_STEPS)
    batch.future[0, :, inputs] = history.values[-1, inputs]
    responses = []
    for share in (0.25, 0.75):
        batch.future[0, :, column] = low + share * (high - low)
        responses.append(fitted.roll(batch)[0, :, 0])
    slopes = np.abs(np.diff(responses[1] - responses[0], prepend=0))
    return int((slopes >= _ONSET * slopes.max()).argmax())
