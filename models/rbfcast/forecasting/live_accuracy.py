"""A model's one-step errors on its observations, from the readings and forecasts that its feed has stored."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from numbers import Integral
from typing import cast

import numpy as np

from rbfcast.core.arrays import Flags, Floats
from rbfcast.core.errors import InputError, quoted
from rbfcast.core.options import checked_levels
from rbfcast.core.reports.fit import Accuracy
from rbfcast.core.reports.live_accuracy import (
    MAX_PERIODS,
    FirstStepBacktest,
    ItemLiveAccuracy,
    LiveAccuracy,
    LiveCoverage,
    LiveErrors,
    LivePeriod,
    PanelLiveAccuracy,
    TargetLiveAccuracy,
)
from rbfcast.forecasting.fitted import FittedModel, held_rows
from rbfcast.forecasting.forecast_result import interval_bounds

Levels = float | Iterable[float] | None

_USUAL_PERIODS = 30  # at most
_WINDOWS = (20, 50, 100, 200, 500)  # to choose from


@dataclass(frozen=True, eq=False)
class _Residuals:
    """One target's outcomes at consecutive positions. NaN is a reading that is missing or had no forecast."""

    errors: Floats  # the forecast less the reading
    naive_errors: Floats
    covered: Flags  # (levels, positions)

    def between(self, first: int, end: int) -> "_Residuals":
        return _Residuals(self.errors[first:end], self.naive_errors[first:end], self.covered[:, first:end])

    def summary(self, levels: list[float]) -> LiveErrors:
        """Return the mean errors and the coverage of each level."""
        known = ~np.isnan(self.errors)
        both = known & ~np.isnan(self.naive_errors)
        errors = self.errors[known]
        naive_mae = _mean(np.abs(self.naive_errors[both]))
        return LiveErrors(
            readings=len(errors),
            mae=_mean(np.abs(errors)),
            rmse=float(np.hypot.reduce(errors, initial=0) / np.sqrt(len(errors))) if len(errors) else None,
            bias=_mean(errors),
            naive_mae=naive_mae,
            versus_naive=float(np.abs(self.errors[both]).mean() / naive_mae) if naive_mae else None,
            coverage=[
                LiveCoverage(level=level, covered=_mean(100.0 * covered[known]))
                for level, covered in zip(levels, self.covered, strict=True)
            ],
        )


def live_accuracy(fitted: FittedModel, level: Levels, window: int | None) -> LiveAccuracy:
    """Return the errors and the coverage of the latest observations, as a whole and for each `window` of steps."""
    levels = checked_levels(level)
    start, end = _live_span(fitted)
    edges = _period_edges(fitted, start, end, window)
    state = fitted.monitor_state
    times = None
    if state and state.calendar and end > start:
        times = state.calendar.timestamps(np.array(edges[:-1]) + 1 - fitted.history.end)
    targets = []
    for target, variable in enumerate(fitted.history.schema.variables[: fitted.history.schema.targets]):
        residuals = _residuals(fitted, target, levels)
        periods = [
            LivePeriod(
                start=first,
                end=last,
                timestamp=times[number] if times else None,
                **residuals.between(first - start, last - start).summary(levels),
            )
            for number, (first, last) in enumerate(pairwise(edges))
        ]
        backtest = _backtest(fitted, target)
        live = residuals.summary(levels)
        targets.append(TargetLiveAccuracy(variable=variable.name, backtest=backtest, live=live, periods=periods))
    accuracy = cast(LiveAccuracy, {"start": start, "end": end, "stale": bool(state and state.stale), **targets[0]})
    if len(targets) > 1:
        accuracy["variables"] = targets
    return accuracy


def panel_live_accuracy(
    report: Accuracy, members: Iterable[tuple[str, FittedModel]], level: Levels
) -> PanelLiveAccuracy:
    """Return the accuracy of a panel's series together, and that of each. `report` is the panel's."""
    levels = checked_levels(level)
    items = []
    errors, naive_errors, covered = [np.empty(0)], [np.empty(0)], [np.empty((len(levels), 0), bool)]
    for name, fitted in members:
        residuals = _residuals(fitted, 0, levels)
        if not (live := residuals.summary(levels))["readings"]:
            continue
        stale = bool(fitted.monitor_state and fitted.monitor_state.stale)
        items.append(ItemLiveAccuracy(id=name, stale=stale, backtest=_backtest(fitted, 0), live=live))
        if unit := _mean_change(fitted, 0):
            errors.append(residuals.errors / unit)
            naive_errors.append(residuals.naive_errors / unit)
            covered.append(residuals.covered)
    together = _Residuals(np.concatenate(errors), np.concatenate(naive_errors), np.hstack(covered))
    items.sort(key=lambda item: (item["live"]["mae"] or 0) / (item["backtest"]["mae"] or 1e-300), reverse=True)
    return PanelLiveAccuracy(backtest=_first_step(report, 1), live=together.summary(levels), items=items)


def _live_span(fitted: FittedModel) -> tuple[int, int]:
    """Return the positions of the latest observations, as many as a model holds."""
    trained = fitted.first_observation
    if (state := fitted.monitor_state) is None:
        return trained, trained
    return max(trained, state.rows.start, state.points - held_rows(fitted.history)), state.points


def _period_edges(fitted: FittedModel, start: int, end: int, window: int | None) -> list[int]:
    """Return where periods begin, and the end. They count from the fit, so that later readings do not move them."""
    if window is None:
        window = next((size for size in _WINDOWS if end - start <= size * _USUAL_PERIODS), _WINDOWS[-1])
    elif isinstance(window, bool) or not isinstance(window, Integral) or window < 1:
        raise InputError(f"window is {quoted(window)}; give a whole number of steps, from 1", "invalid_option")
    if end - start > window * MAX_PERIODS:
        raise InputError(
            f"that makes over {MAX_PERIODS:,} periods; give a window of at least {-((start - end) // MAX_PERIODS)}",
            "answer_too_large",
        )
    if start == end:
        return []
    second = start + window - (start - fitted.first_observation) % window
    return [start, *range(second, end, window), end]


def _residuals(fitted: FittedModel, target: int, levels: list[float]) -> _Residuals:
    start, end = _live_span(fitted)
    if (state := fitted.monitor_state) is None or start == end:
        return _Residuals(np.empty(0), np.empty(0), np.empty((len(levels), 0), bool))
    live = state.rows.between(start, end)
    sent, expected = live.sent[:, target], live.expected[:, target]
    lag = _backtest(fitted, target)["naive_period"]
    earlier = state.rows.between(start - lag, end - lag)
    naive = np.full(len(live), np.nan)
    naive[len(live) - len(earlier) :] = earlier.sent[:, target]
    return _Residuals(expected - sent, naive - sent, _covered(fitted, target, sent, expected, levels))


def _covered(fitted: FittedModel, target: int, sent: Floats, expected: Floats, levels: list[float]) -> Flags:
    """Flag the readings that lie in each interval of the backtest's first-step errors around what was expected."""
    if not levels:
        return np.empty((0, len(sent)), bool)
    uncertainty = fitted.intervals.by_target[target]
    centers = np.nan_to_num(expected)
    table = uncertainty.bands.around(centers, uncertainty.bands.offsets(np.ones(1, np.int64)))
    lower, upper = interval_bounds(table, centers, levels, np.array(uncertainty.has_whole_bounds))
    return np.asarray((lower <= sent) & (sent <= upper))


def _backtest(fitted: FittedModel, target: int) -> FirstStepBacktest:
    if "panel" in fitted.report:  # The series is pooled.
        return _first_step(fitted.report, _mean_change(fitted, target))
    return _first_step(fitted.report["variables"][target] if "variables" in fitted.report else fitted.report, 1)


def _first_step(accuracy: Accuracy, unit: float) -> FirstStepBacktest:
    backtest = accuracy["backtest"]
    return FirstStepBacktest(
        mae=unit * backtest["mae_by_step"][0],
        naive_mae=unit * backtest["naive_mae_by_step"][0],
        naive_period=backtest["naive_period"],
    )


def _mean_change(fitted: FittedModel, target: int) -> float:
    return _mean(np.abs(np.diff(fitted.history.values[:, target]))) or 0


def _mean(values: Floats) -> float | None:
    return float(values.mean()) if len(values) else None
