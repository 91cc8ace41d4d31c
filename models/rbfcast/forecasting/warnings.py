"""The reasons to doubt a forecast."""

from collections.abc import Sequence

import numpy as np

from rbfcast.core.arrays import Floats
from rbfcast.core.errors import counted, figure, listed, quoted
from rbfcast.core.notices import Notice
from rbfcast.core.reports.fit import Accuracy, Report
from rbfcast.core.series import Series
from rbfcast.forecasting.fitted import FittedModel
from rbfcast.forecasting.forecast_result import ForecastResult
from rbfcast.forecasting.presentation.summary import beats_naive, rival_of
from rbfcast.learners.limits import UNFAMILIAR
from rbfcast.preprocessing.cleaning.report import describe_outliers, set_aside

_BOUNDS_ROWS = 10  # A few may pass a bound by noise.


def forecast_warnings(run: ForecastResult, horizon: int, inputs: Floats) -> tuple[Notice, ...]:
    """Return the warnings for the first `horizon` steps of a run, whose inputs these are."""
    fitted, history = run.fitted, run.history
    found = [
        *_out_of_bounds(run),
        *_below_zero(run, horizon),
        *report_warnings(fitted.report, horizon + history.trailing),
        *_no_timestamps(history, horizon),
        *_outliers(run),
    ]
    if history is not fitted.history:
        found += [
            *history.repairs,
            *_short(fitted, history),
            *_unfamiliar(fitted, run.cleaned),
            *_shifted(run),
            *_misfit(run),
            *_unseen(run),
        ]
    if fitted.monitor_state and fitted.monitor_state.stale:
        reason = "The model's errors on its feed have outgrown the backtest's, or the level has drifted. Refit it."
        found.append(Notice("stale_model", reason))
    return (*found, *_stale(run), *_untried(fitted, inputs), *_untried_together(run, len(inputs)))


def report_warnings(report: Report, horizon: int) -> tuple[Notice, ...]:
    """Return the warnings that every forecast of so many steps gets, whatever its history."""
    return (*_beyond_useful_steps(report, horizon), *_no_better_than_naive(report))


def missing_paths(asked: int, given: Floats | None) -> list[Notice]:
    """Return a warning if there are fewer sample paths than were asked for."""
    if given is None or len(given) >= asked:
        return []
    reason = "This model was stored by release 0.1, and gives only its free run as a path. Fit it again for more."
    return [Notice("paths_need_refit", reason)]


def _beyond_useful_steps(report: Report, steps: int) -> list[Notice]:
    targets = report.get("variables", [])
    accuracies: Sequence[Accuracy] = targets or [report]
    if not (doubted := [each for each in accuracies if not each["backtest"].get("accurate_cycle")]):
        return []
    weakest = min(doubted, key=lambda accuracy: accuracy["useful_steps"])
    useful = weakest["useful_steps"]
    if steps <= useful:
        return []
    if weakest["useful_steps_is_lower_bound"]:
        reason = f"The backtest could check only {counted(useful, 'step')} ahead; later ones are untested."
    else:
        reach = f"beyond {counted(useful, 'step')} ahead" if useful else "from the first step on"
        reason = f"In the backtest, {reach} {rival_of(weakest)} did about as well."
    names = [target["name"] for target in targets if target["useful_steps"] == useful]
    if 0 < len(names) < len(targets):
        reason += f" That is for {listed(names)}; the report has each target's."
    return [Notice("beyond_useful_steps", reason)]


def _no_timestamps(history: Series, horizon: int) -> list[Notice]:
    if history.calendar is None or history.calendar.can_date(history.trailing + horizon):
        return []
    return [Notice("no_timestamps", "The forecast runs past the year 9999, so it has no timestamps.")]


def _no_better_than_naive(report: Report) -> list[Notice]:
    names = [target["name"] for target in report.get("variables", []) if beats_naive(target) is False]
    if not names and beats_naive(report) is not False:
        return []
    which = f", for {listed(names)}" if names else ""
    reason = f"In the backtest the model did not clearly do better than repeating the last value or season{which}."
    return [Notice("no_better_than_naive", reason)]


def _outliers(run: ForecastResult) -> list[Notice]:
    start = run.distribution.start
    if start.cleaned is start.batch:
        return []
    outliers = set_aside(run.history.tail(len(run.cleaned)), run.cleaned)
    if not outliers["count"]:
        return []
    reason = f"The forecast ignores {describe_outliers(outliers)}."
    if outliers["readings"][-1]["position"] == run.history.end - 1:
        reason += " If the last begins a new level, this forecast is wrong, and the next readings will show it."
    return [Notice("set_aside", reason)]


def _out_of_bounds(run: ForecastResult) -> list[Notice]:
    recent = run.history.values[-_BOUNDS_ROWS:, : run.history.schema.targets]
    if (run.fitted.limits.clip(recent) == recent).any(axis=0).all():
        return []
    reason = "The last values all lie outside the minimum or maximum that was given, and the forecast is held to it."
    return [Notice("history_out_of_bounds", reason)]


def _below_zero(run: ForecastResult, horizon: int) -> list[Notice]:
    limits, targets = run.fitted.limits, slice(run.history.schema.targets)
    if limits.minimum[targets].min() > -np.inf:
        return []
    if not ((limits.low[targets] >= 0) & (run.forecast[:horizon].min(axis=0) < 0)).any():
        return []
    reason = (
        "The series has never been negative, but was falling straight toward zero. If it must stop, fit with minimum=0."
    )
    return [Notice("below_zero", reason)]


def _misfit(run: ForecastResult) -> list[Notice]:
    found, variables = [], run.history.schema.variables
    for variable, diagnosis in zip(variables, run.distribution.diagnoses, strict=False):
        of = f" of {quoted(variable.name)}" if len(variables) > 1 else ""
        if diagnosis.frozen:
            reason = (
                f"The last {diagnosis.frozen + 1:,} readings{of} are equal, which the training series never was for so "
                "long. If the sensor is stuck the forecast is wrong, so the intervals are widened."
            )
            found.append(Notice("history_stuck", reason))
        elif diagnosis.alarming:
            reason = (
                f"The model's errors on the last readings{of} are {figure(diagnosis.ratio, 2)} times those of its "
                "backtest, so the intervals are widened. Check that the history is in order; if the system changed, "
                "fit it again."
            )
            found.append(Notice("history_unlike_training", reason))
    return found


def _unseen(run: ForecastResult) -> list[Notice]:
    if not run.distribution.starts_unseen:
        return []
    reason = (
        "The history ends in a state that the training series never came near, so the forecast may be wrong from its "
        "first step, and the intervals are widened. Fit it again on data that holds such states."
    )
    return [Notice("unseen_state", reason)]


def _shifted(run: ForecastResult) -> list[Notice]:
    if not run.distribution.start.shifted:
        return []
    shifts = set_aside(run.cleaned, run.cleaned, run.fitted.cleaner.detectors)["shifts"]
    reason = "The history's level jumped at position {:,}, and the forecast goes on from the new level."
    return [Notice("level_shift", reason.format(position)) for position in shifts[-1:]]


def _stale(run: ForecastResult) -> list[Notice]:
    schema, late = run.history.schema, dict[str | None, int]()
    for column in run.fitted.used_columns:
        if column >= schema.targets and not run.history.observed[-1, column]:
            late[schema.variables[column].source or schema.variables[column].name] = int(
                run.distribution.start.unread[column]
            )
    reason = "{} has no value in the last {}, so the forecast starts from a guess at it."
    return [Notice("stale_variable", reason.format(quoted(name), counted(rows, "row"))) for name, rows in late.items()]


def _short(fitted: FittedModel, history: Series) -> list[Notice]:
    if len(history) >= (least := fitted.forecaster.least_history):
        return []
    reason = (
        f"The history has {counted(len(history), 'row')} and the model reads {least:,}, so the earlier ones were "
        "assumed. The first steps may be off."
    )
    return [Notice("short_history", reason)]


def _unfamiliar(fitted: FittedModel, history: Series) -> list[Notice]:
    found, recent = [], history.values[-fitted.forecaster.least_history :]
    for column in fitted.used_columns:
        if spans := _outside(fitted, column, recent[:, column]):
            name = f" of {quoted(history.schema.variables[column].name)}" if recent.shape[1] > 1 else ""
            found.append(Notice("history_outside_training", f"The history's last values{name} {spans}. Fit it again."))
    return found


def _untried(fitted: FittedModel, inputs: Floats) -> list[Notice]:
    schema, found = fitted.history.schema, []
    for column in (column for column in fitted.used_columns if column >= schema.predicted):
        if spans := _outside(fitted, column, inputs[:, column - schema.predicted]):
            reason = f"The future values of {quoted(schema.variables[column].name)} {spans}. Beyond that it guesses."
            found.append(Notice("future_outside_training", reason))
    return found


def _untried_together(run: ForecastResult, steps: int) -> list[Notice]:
    """Return a warning that names the farthest of the plan's combinations of inputs, if it is unlike those logged."""
    future = run.distribution.start.batch.future[0, :steps]
    excesses = {group: group.excess(future) for group in run.fitted.intervals.input_groups}
    group = max(excesses, key=lambda group: excesses[group].max(), default=None)
    if group is None or excesses[group].max() <= UNFAMILIAR:
        return []
    farthest, variables = future[excesses[group].argmax()], run.history.schema.variables
    values = " with ".join(f"{quoted(variables[column].name)} at {farthest[column]:g}" for column in group.columns)
    reason = f"The future has {values}, and the model was trained on no such combination. There it guesses."
    return [Notice("future_outside_training", reason)]


def _outside(fitted: FittedModel, column: int, values: Floats) -> str | None:
    """The two ranges in words, if these values leave the one that the model has seen."""
    if not fitted.limits.is_unfamiliar(column, values):
        return None
    low, high = fitted.limits.low[column], fitted.limits.high[column]
    return f"span {values.min():g} to {values.max():g}, and the model was trained on {low:g} to {high:g}"
