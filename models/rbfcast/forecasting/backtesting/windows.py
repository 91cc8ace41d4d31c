"""Fitting and forecasting at each cutoff of a backtest, for one series and for a panel."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from rbfcast.core.arrays import Integers
from rbfcast.core.errors import FitError, InputError
from rbfcast.core.notices import as_fields
from rbfcast.core.options import FitOptions, Limits
from rbfcast.core.reports.backtest import Cutoff
from rbfcast.core.series import Series
from rbfcast.forecasting.backtesting.baselines import seasonal_period
from rbfcast.forecasting.backtesting.past import as_it_stood
from rbfcast.forecasting.backtesting.schedule import Schedule, training_rows
from rbfcast.forecasting.forecast import Forecast
from rbfcast.forecasting.model import Model
from rbfcast.forecasting.panels.data import PanelSeries, Shard
from rbfcast.forecasting.panels.forecasting import forecast_panel
from rbfcast.forecasting.panels.shard_index import ShardIndex
from rbfcast.forecasting.panels.training import train_panel
from rbfcast.forecasting.training import train
from rbfcast.selection.cross_validation import Progress


@dataclass(frozen=True, eq=False)
class SeriesWindow:
    """One series' forecast from one cutoff."""

    id: str | None
    whole: Series
    origin: int  # how many of its rows lie before the window
    past: Series
    forecast: Forecast
    periods: list[float]  # of each target's seasonal baselines


@dataclass(frozen=True, eq=False)
class Window:
    cutoff: Cutoff
    series: list[SeriesWindow]


def series_windows(
    series: Series, options: FitOptions, schedule: Schedule, levels: Sequence[float], progress: Progress
) -> Iterator[Window]:
    """Yield the forecast of one series from each cutoff."""
    horizon = schedule.horizon
    model = None
    periods = list[float]()
    learnt = 0
    for origin, label, retrains, report in _cutoffs(series, schedule, progress):
        with _at_cutoff(label):
            rows = training_rows(series, origin)
            is_new_fit = model is None or (retrains and rows != learnt)  # The cutoffs in one run share a fit.
            if model is None or is_new_fit:
                learnt = rows
                past = as_it_stood(series, rows, horizon)
                model = Model(train(past.series, options, report))
                periods = _periods(past.series, options)
            if learnt != origin:
                past = as_it_stood(series, origin, horizon, model.schema)
            history = past.series.last_run()
            report(1, "forecasting")
            forecast = model.predict(horizon, levels, series=None if learnt == origin else history)
        warnings = as_fields((*forecast.warnings, *past.notices))
        cutoff = Cutoff(cutoff=label, retrained=is_new_fit, periods=list(periods), warnings=warnings)
        yield Window(cutoff, [SeriesWindow(None, series, origin, history, forecast, periods)])


def panel_windows(
    panel: Shard, reference: Series, options: FitOptions, schedule: Schedule, levels: list[float], progress: Progress
) -> Iterator[Window]:
    """Yield a panel's forecasts from each cutoff of `reference`, for the series that have values on both sides."""
    horizon = schedule.horizon
    index = None
    for reference_origin, label, retrains, report in _cutoffs(reference, schedule, progress):
        cut = dict[str, tuple[Series, int, Series]]()
        for member in panel.members:
            if whole := member.series:
                origin = _same_origin(whole, reference, reference_origin)
                if whole.scored[: max(origin, 0)].any():
                    past = as_it_stood(whole, min(origin, len(whole)), horizon, whole.schema)
                    cut[member.id] = (whole, origin, past.series)
        pasts = replace(panel, members=tuple(PanelSeries(name, past) for name, (_, _, past) in cut.items()))
        scored = [name for name, (whole, origin, _) in cut.items() if origin < len(whole)]
        with _at_cutoff(label):
            if index is None or retrains:
                index = ShardIndex(train_panel(pasts, options, report))
            report(1, "forecasting")
            forecasts = forecast_panel(index, Limits(), horizon, levels, scored, None if retrains else pasts, None, 0)
        windows = []
        for name, forecast in forecasts.items.items():
            whole, origin, history = cut[name]
            periods = _periods(history, options, index.fitted.report["seasons"])
            windows.append(SeriesWindow(name, whole, origin, history, forecast, periods))
        longest = max(windows, key=lambda window: len(window.past)).periods if windows else []
        warnings = as_fields(forecasts.warnings)
        yield Window(Cutoff(cutoff=label, retrained=retrains, periods=longest, warnings=warnings), windows)


def reference_series(panel: Shard) -> Series:
    """Return the series that sets a panel's cutoffs: the longest of those with the median end time."""
    every = [member.series for member in panel.members if member.series]
    if not every:
        raise InputError("no series of the table can be read; fit it to see why", "empty_series")
    ends = [int(series.calendar.wall_times(np.array([0]))[0]) if series.calendar else 0 for series in every]
    usual_end = sorted(ends)[len(ends) // 2]
    return max((series for series, end in zip(every, ends, strict=True) if end == usual_end), key=len)


def labels(series: Series, positions: Integers) -> list[str] | list[int]:
    """Return the times of these positions or, without dates, the positions themselves."""
    stamps = series.calendar.timestamps(positions + 1 - len(series)) if series.calendar else None
    return stamps or list[int](positions.tolist())


def _periods(past: Series, options: FitOptions, shared: Sequence[float] = ()) -> list[float]:
    return [seasonal_period(past, target, options, shared) for target in range(past.schema.targets)]


def _same_origin(series: Series, reference: Series, origin: int) -> int:
    """Return how many of a series' rows are no later than the reference's cutoff. Undated series end together."""
    if series.calendar is None or reference.calendar is None:
        return origin + len(series) - len(reference)
    cutoff = reference.calendar.times(np.array([reference.calendar.moved(origin - len(reference)).last]))
    step = series.calendar.nearest_steps(cutoff)
    is_later = series.calendar.times(series.calendar.last + step * series.calendar.step) > cutoff
    return len(series) + int(step[0]) - int(is_later[0])


def _cutoffs(series: Series, schedule: Schedule, progress: Progress) -> Iterator[tuple[int, str | int, bool, Progress]]:
    """Yield each cutoff's origin and label, whether it has a fit of its own, and where that fit's progress goes."""
    cutoffs: Sequence[str | int] = labels(series, np.array(schedule.origins) - 1)
    for number, label in enumerate(cutoffs):
        report = partial(_window_progress, progress, schedule, number)
        retrains = number % schedule.windows_per_fit == 0
        if retrains:
            report(0, "fitting")
        yield schedule.origins[number], label, retrains, report


def _window_progress(progress: Progress, schedule: Schedule, number: int, fraction: float, stage: str) -> None:
    fits_done = number // schedule.windows_per_fit
    progress((fits_done + fraction) / schedule.fits, f"window {number + 1} of {len(schedule.origins)}: {stage}")


@contextmanager
def _at_cutoff(label: str | int) -> Iterator[None]:
    try:
        yield
    except (InputError, FitError) as error:
        raise type(error)(f"at cutoff {label}, {error}", error.code) from error
