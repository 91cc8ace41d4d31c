"""Reading and checking new history for a fitted model, and finding its phase in the seasons."""

from dataclasses import replace
from typing import Any

import numpy as np

from rbfcast.core.arrays import Floats
from rbfcast.core.calendar import Calendar
from rbfcast.core.errors import InputError, counted, quoted
from rbfcast.core.forecast_batch import ForecastBatch
from rbfcast.core.options import Limits
from rbfcast.core.series import Series
from rbfcast.forecasting.fitted import FittedModel
from rbfcast.preprocessing.calendar.adjustment import UNDATED
from rbfcast.reading.history import read_like
from rbfcast.uncertainty.forecast_origin import ForecastOrigin

_FARTHEST = 1e6  # ranges beyond the training range at which a history must be in other units


def read_history(fitted: FittedModel, source: Any, timestamps: Any, limits: Limits) -> Series:
    trained = fitted.history
    return checked_history(fitted, read_like(trained.schema, trained.calendar, source, timestamps, limits))


def checked_history(fitted: FittedModel, history: Series) -> Series:
    """Return the history on the model's calendar, or refuse it for its step, its length or its units."""
    trained = fitted.history
    if history.calendar and trained.calendar:
        history = replace(history, calendar=_same_step(history.calendar, trained.calendar))
    _check(fitted, history)
    return history


def batch_for(fitted: FittedModel, history: Series, steps: int) -> ForecastBatch:
    """Return the forecaster's input for `steps` after a history.

    Its place in the seasons comes from being the model's own series, or from its dates, or else from its shape.
    In that last case it gets no calendar effects.
    """
    trained, batch = fitted.latest, ForecastBatch.at_end(history, fitted.memory, steps)
    if history is trained:
        return batch
    batch = replace(batch, origins=np.array([trained.end]))
    if not fitted.uses_dates:
        return batch
    if history.calendar and trained.calendar:
        return replace(batch, origins=batch.origins + history.calendar.steps_after(trained.calendar))
    overlap = min(len(history), len(trained))
    if (history.values[-overlap:] == trained.values[-overlap:])[trained.observed[-overlap:]].all():
        return batch
    longer = ForecastBatch.at_end(history, min(len(history), len(trained) + fitted.memory), 0)
    phases = fitted.find_phases(replace(longer, origins=batch.origins, phases=UNDATED))
    return replace(batch, phases={**UNDATED, **phases})


def check_units(fitted: FittedModel, values: Floats, field: str) -> None:
    """Refuse values so far from the training range that they must be in other units. They are the last columns."""
    limits = fitted.limits
    variables = fitted.history.schema.variables
    first = len(variables) - values.shape[1]
    for column in (column for column in fitted.used_columns if column >= first):
        sent = values[:, column - first]
        low, high = limits.low[column], limits.high[column]
        if high > low and (distance := np.abs(sent - low)).max() / _FARTHEST > high - low:
            where = f" in {quoted(variables[column].name)}" if len(variables) > 1 else ""
            raise InputError(
                f"{field} holds {sent[distance.argmax()]:g}{where}, and the model was trained on {low:g} to {high:g}; "
                "send it in the same units, or fit it anew",
                "history_out_of_range" if field == "series" else "future_out_of_range",
            )


def check_last_run(fitted: FittedModel, history: Series) -> None:
    """Refuse to continue the last of several runs if it is shorter than the model's state."""
    if history.joins and (rows := len(history.last_run())) < (least := _least_history(fitted)):
        raise InputError(
            f"the last run has {counted(rows, 'value')}; this model needs at least {least}, so send the history to "
            "continue as series",
            "series_too_short",
        )


def _least_history(fitted: FittedModel) -> int:
    """Return the rows that a history needs. What is driven by inputs forgets how it began, so it may start from any."""
    schema = fitted.history.schema
    return 1 if schema.predicted < len(schema.variables) else fitted.forecaster.least_history


def _check(fitted: FittedModel, history: Series) -> None:
    if len(history) < (least := _least_history(fitted)):
        raise InputError(
            f"series has {counted(len(history), 'value')}; this model needs at least the last {least}",
            "series_too_short",
        )
    try:
        check_units(fitted, history.values[-fitted.memory :], "series")
    except InputError:  # unless it was an outlier, which the forecast ignores
        start = ForecastOrigin.of(fitted, fitted.history.schema, batch_for(fitted, history, 0))
        check_units(fitted, start.cleaned.past[0], "series")


def _step_text(calendar: Calendar) -> str:
    return f"{calendar.frequency} at open times" if calendar.unit == "open" else calendar.frequency


def _same_step(calendar: Calendar, trained: Calendar) -> Calendar:
    if (calendar.unit, calendar.step) != (trained.unit, trained.step):
        raise InputError(
            f"the history's step is {_step_text(calendar)} and the model's is {_step_text(trained)}; send history at "
            "the model's step, or fit it anew",
            "step_mismatch",
        )
    if (calendar.sessions, calendar.days) != (trained.sessions, trained.days):
        raise InputError(
            "the history has its values at other times of the week or month than the model; fit it anew",
            "step_mismatch",
        )
    # A few months may not show that they keep to business days.
    last = np.array([calendar.last])
    if trained.weekdays and trained.times(last) == calendar.times(last):
        return replace(calendar, day=trained.day, weekdays=trained.weekdays)
    return calendar
