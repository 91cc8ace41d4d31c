"""`backtest`: what would have been forecast at each of some past cutoffs."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from rbfcast.core.arrays import Floats
from rbfcast.core.errors import InputError
from rbfcast.core.options import FitOptions, Limits
from rbfcast.core.options.backtesting import MAX_SERIES_FITS, BacktestOptions, parse_backtest_options
from rbfcast.core.options.keywords import BacktestKeywords
from rbfcast.core.reports.backtest import BacktestResult
from rbfcast.core.series import Series
from rbfcast.forecasting.backtesting.baselines import baselines
from rbfcast.forecasting.backtesting.result import Backtest
from rbfcast.forecasting.backtesting.schedule import Schedule
from rbfcast.forecasting.backtesting.scores import scored
from rbfcast.forecasting.backtesting.windows import (
    SeriesWindow,
    Window,
    labels,
    panel_windows,
    reference_series,
    series_windows,
)
from rbfcast.forecasting.panels.data import PanelInput, Shard
from rbfcast.forecasting.panels.members import as_sent
from rbfcast.forecasting.panels.training import check_panel
from rbfcast.reading.long_form import read_series_or_panel
from rbfcast.reading.run_lists import series_or_runs
from rbfcast.reading.transport import floats_to_json
from rbfcast.selection.cross_validation import Progress


def backtest(
    series: Any = None,
    *,
    timestamps: Any = None,
    runs: Sequence[Any] | None = None,
    progress: Progress | None = None,
    **options: Unpack[BacktestKeywords],
) -> Backtest:
    """Fit and forecast at past cutoffs, seeing nothing after each, and compare with what then happened.

    Args:
        series: In any form that `fit` takes, a long table of many series too. Inputs take their true values after
            a cutoff.
        timestamps: One for each value, where the series does not bring its own.
        runs: In place of `series`, as in `fit`. Each window is forecast by a fit on the runs before its own.
        progress: Called with the fraction done and the stage.
        **options: Those of `fit`, where `horizon` is the length of a window, and:
            `windows`, how many cutoffs (by default up to 5); the last window ends with the series.
            `step`, the steps between cutoffs (by default the horizon).
            `retrain`: True fits at every cutoff (the default), False at the first alone, and N at every N-th.
            `level`, the coverage of each prediction interval, in percent.

    Raises:
        InputError: The series is too short for the windows, or it or an option cannot be used.

    Example:
        >>> import rbfcast
        >>> rbfcast.backtest([3.5] * 30, horizon=1, windows=2).to_frame()
           cutoff  ds    y  forecast
        0      27  28  3.5       3.5
        1      28  29  3.5       3.5
    """
    series, given = series_or_runs(series, timestamps, runs, options)
    backtest_options, fit_options, read_options = parse_backtest_options(given)
    sent = read_series_or_panel(series, timestamps, read_options, Limits(), fit_options.horizon)
    return Backtest(run_backtest(sent, fit_options, backtest_options, progress))


def check_backtest(
    sent: Series | PanelInput, options: FitOptions, backtest_options: BacktestOptions, limits: Limits
) -> None:
    """Refuse whatever can be refused without fitting, on a machine with these limits."""
    if isinstance(sent, Series):
        Schedule.of(sent, options, backtest_options).check_cost(sent, options, limits)
    else:
        check_panel(sent, options, limits)
        _, reference, schedule = _panel_schedule(sent, options, backtest_options)
        schedule.check_cost(reference, options, limits)


def run_backtest(
    sent: Series | PanelInput, options: FitOptions, backtest_options: BacktestOptions, progress: Progress | None = None
) -> BacktestResult:
    """Backtest a series or a panel that has been read, with checked options."""
    levels = backtest_options.levels
    report = progress or (lambda fraction, stage: None)
    if isinstance(sent, Series):
        schedule = Schedule.of(sent, options, backtest_options)
        options = options.model_copy(update={"horizon": schedule.horizon})
        windows = series_windows(sent, options, schedule, levels, report)
    else:
        panel, reference, schedule = _panel_schedule(sent, options, backtest_options)
        options = options.model_copy(update={"horizon": schedule.horizon})
        windows = panel_windows(panel, reference, options, schedule, levels, report)
    names = [variable.name for variable in sent.schema.variables[: sent.schema.targets]]
    return _result(windows, names, schedule, levels)


def _panel_schedule(
    sent: PanelInput, options: FitOptions, backtest_options: BacktestOptions
) -> tuple[Shard, Series, Schedule]:
    """Return the panel's series, the reference series that sets the cutoffs, and the schedule."""
    count = len(sent.ids)
    if count > MAX_SERIES_FITS:
        raise InputError(
            f"the table has {count:,} series; the limit is {MAX_SERIES_FITS:,}, so send some", "backtest_too_costly"
        )
    panel = Shard(tuple(as_sent(sent, number) for number in range(count)), sent.summary(), sent.calendar)
    reference = reference_series(panel)
    return panel, reference, Schedule.of_panel(reference, count, options, backtest_options)


def _result(
    windows: Iterable[Window], names: list[str | None], schedule: Schedule, levels: list[float]
) -> BacktestResult:
    """Score the windows of all series together, and list their forecasts."""
    horizon = schedule.horizon
    cutoffs = []
    table = defaultdict[str, list[Any]](list)
    truths, forecasts, bounds = [], [], []
    for window in windows:
        cutoffs.append(window.cutoff | {"rows": len(window.series) * len(names) * horizon})
        for series in window.series:
            targets: Sequence[Any] = series.forecast.variables or [series.forecast]
            truth = series.whole.truth(np.array([series.origin]), horizon)[0].T
            references = [baselines(series.past, *pair, horizon) for pair in enumerate(series.periods)]
            sides = np.array([[(band.lower, band.upper) for band in target.intervals] for target in targets])
            truths.append(truth)
            forecasts.append([[target.forecast, *others] for target, others in zip(targets, references, strict=True)])
            bounds.append(sides.reshape(len(names), len(levels), 2, horizon))
            _add_rows(table, series, names, truth, targets)
    by_target = zip(_windows_last(truths), _windows_last(forecasts), _windows_last(bounds), strict=True)
    scores = [scored(name, *arrays, levels) for name, arrays in zip(names, by_target, strict=True)]
    result = BacktestResult(
        horizon=horizon,
        step=schedule.step,
        cutoffs=cutoffs,
        overall=scores[0]["overall"],
        by_lead=scores[0]["by_lead"],
        table=dict(table),
    )
    if len(scores) > 1:
        result["variables"] = scores
    return result


def _windows_last(arrays: Sequence[ArrayLike]) -> Floats:
    """Stack one array for each window, so that the result ends in (windows, leads)."""
    return np.moveaxis(np.array(arrays), 0, -2)


def _add_rows(
    table: dict[str, list[Any]], series: SeriesWindow, names: list[str | None], truth: Floats, targets: Sequence[Any]
) -> None:
    """Append a row for each target and lead of one series' window."""
    horizon = truth.shape[1]
    cutoff, *times = labels(series.whole, series.origin + np.arange(-1, horizon))
    for name, values, target in zip(names, truth, targets, strict=True):
        if series.id is not None:
            table["id"] += [series.id] * horizon
        table["cutoff"] += [cutoff] * horizon
        table["ds"] += times
        if len(names) > 1:
            table["variable"] += [name] * horizon
        table["y"] += floats_to_json(values)
        table["forecast"] += target.forecast.tolist()
        for band in target.intervals:
            table[f"lower_{band.level}"] += band.lower.tolist()
            table[f"upper_{band.level}"] += band.upper.tolist()
