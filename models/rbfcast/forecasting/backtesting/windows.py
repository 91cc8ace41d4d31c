"""Fitting and forecasting at each cutoff of a backtest of one series."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

import numpy as np

from rbfcast.core.arrays import Integers
from rbfcast.core.errors import FitError, InputError
from rbfcast.core.notices import as_fields
from rbfcast.core.options import FitOptions
from rbfcast.core.reports.backtest import Cutoff
from rbfcast.core.series import Series
from rbfcast.forecasting.backtesting.baselines import seasonal_period
from rbfcast.forecasting.backtesting.past import as_it_stood, origin_in
from rbfcast.forecasting.backtesting.schedule import Schedule, training_rows
from rbfcast.forecasting.forecast import Forecast
from rbfcast.forecasting.model import Model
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
    for window, (origin, label, retrains, report) in enumerate(_cutoffs(series, schedule, progress)):
        known = next((reread for windows, reread in series.rereadings if window in windows), series)
        with at_cutoff(label):
            rows = training_rows(series, origin)
            is_new_fit = model is None or (retrains and rows != learnt)  # The cutoffs in one run share a fit.
            if model is None or is_new_fit:
                learnt = rows
                past = as_it_stood(known, origin_in(known, series, rows), horizon)
                model = Model(train(past.series, options, report))
                periods = baseline_periods(past.series, options)
            if learnt != origin:
                past = as_it_stood(known, origin_in(known, series, origin), horizon, model.schema)
            history = past.series.last_run()
            report(1, "forecasting")
            forecast = model.predict(horizon, levels, series=None if learnt == origin else history)
        warnings = as_fields((*forecast.warnings, *past.notices))
        cutoff = Cutoff(cutoff=label, retrained=is_new_fit, periods=list(periods), warnings=warnings)
        yield Window(cutoff, [SeriesWindow(None, series, origin, history, forecast, periods)])


def labels(series: Series, positions: Integers) -> list[str] | list[int]:
    """Return the times of these positions or, without dates, the positions themselves."""
    stamps = series.calendar.timestamps(positions + 1 - len(series)) if series.calendar else None
    return stamps or list[int](positions.tolist())


def baseline_periods(past: Series, options: FitOptions, shared: Sequence[float] = ()) -> list[float]:
    """Return the period of each target's seasonal baselines."""
    return [seasonal_period(past, target, options, shared) for target in range(past.schema.targets)]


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
def at_cutoff(label: str | int) -> Iterator[None]:
    """Name the cutoff in any error of a fit or a forecast."""
    try:
        yield
    except (InputError, FitError) as error:
        raise type(error)(f"at cutoff {label}, {error}", error.code) from error
