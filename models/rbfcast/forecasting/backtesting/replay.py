"""`backtest`: what would have been forecast at each of some past cutoffs."""

from collections.abc import Sequence
from typing import Any, Unpack

from rbfcast.core.options import FitOptions, Limits
from rbfcast.core.options.backtesting import BacktestOptions, parse_backtest_options
from rbfcast.core.options.keywords import BacktestKeywords
from rbfcast.core.reports.backtest import BacktestResult
from rbfcast.core.series import Series
from rbfcast.forecasting.backtesting.panels import PanelBacktest
from rbfcast.forecasting.backtesting.rereading import read_for_backtest
from rbfcast.forecasting.backtesting.result import Backtest
from rbfcast.forecasting.backtesting.rows import result_of, rows_of_window
from rbfcast.forecasting.backtesting.schedule import Schedule
from rbfcast.forecasting.backtesting.windows import (
    series_windows,
)
from rbfcast.forecasting.panels.data import PanelInput
from rbfcast.forecasting.panels.training import check_panel
from rbfcast.reading.run_lists import series_or_runs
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
            `compare`, a column with your own forecast, which is scored too and which no fit sees.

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
    sent = read_for_backtest(
        series,
        timestamps,
        read_options,
        Limits(),
        fit_options.horizon,
        fit_options=fit_options,
        backtest_options=backtest_options,
    )
    return Backtest(run_backtest(sent, fit_options, backtest_options, progress))


def check_backtest(
    sent: Series | PanelInput, options: FitOptions, backtest_options: BacktestOptions, limits: Limits
) -> None:
    """Refuse whatever can be refused without fitting, on a machine with these limits."""
    if isinstance(sent, Series):
        Schedule.of(sent, options, backtest_options).check_cost(sent, options, limits)
    else:
        check_panel(sent, options, limits)
        planned = PanelBacktest.of(sent, options, backtest_options)
        planned.schedule.check_cost(planned.reference, options, limits)


def run_backtest(
    sent: Series | PanelInput, options: FitOptions, backtest_options: BacktestOptions, progress: Progress | None = None
) -> BacktestResult:
    """Backtest a series or a panel that has been read, with checked options."""
    report = progress or (lambda fraction, stage: None)
    if not isinstance(sent, Series):
        return PanelBacktest.of(sent, options, backtest_options).run(report)
    levels = backtest_options.levels
    schedule = Schedule.of(sent, options, backtest_options)
    options = options.model_copy(update={"horizon": schedule.horizon})
    windows = series_windows(sent, options, schedule, levels, report)
    rows = (rows_of_window(window, schedule.horizon) for window in windows)
    return result_of(rows, sent.schema, schedule.horizon, schedule.step, levels)
