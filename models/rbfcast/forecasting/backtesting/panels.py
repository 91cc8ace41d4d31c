"""A panel's backtest. Each of its fits, with the windows that it serves, may run on a different machine."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rbfcast.core.errors import InputError
from rbfcast.core.notices import as_fields
from rbfcast.core.options import FitOptions, Limits
from rbfcast.core.options.backtesting import MAX_FITTED_VALUES, MAX_SERIES_FITS, BacktestOptions
from rbfcast.core.reports.backtest import BacktestResult, Cutoff
from rbfcast.core.series import Series
from rbfcast.forecasting.backtesting.past import as_it_stood, origin_in, same_origin
from rbfcast.forecasting.backtesting.rows import WindowRows, result_of, rows_of_window
from rbfcast.forecasting.backtesting.schedule import Schedule
from rbfcast.forecasting.backtesting.windows import SeriesWindow, Window, at_cutoff, baseline_periods, labels
from rbfcast.forecasting.panels.data import FittedPanel, PanelInput, PanelSeries, Shard, ShardTask
from rbfcast.forecasting.panels.forecasting import forecast_panel
from rbfcast.forecasting.panels.index import PanelIndex
from rbfcast.forecasting.panels.members import as_sent
from rbfcast.forecasting.panels.training import fit_shards, plan_fit
from rbfcast.reading.long_table import LongTable
from rbfcast.selection.cross_validation import Progress, within


@dataclass(frozen=True, eq=False)
class PanelBacktest:
    """The series and the cutoffs of a panel's backtest. Its fits are numbered from 0."""

    panel: Shard
    reference: Series  # which sets the cutoffs
    schedule: Schedule
    options: FitOptions
    levels: list[float]
    rereadings: Sequence[tuple[tuple[int, ...], LongTable]] = ()  # see `read_for_backtest`

    @classmethod
    def of(cls, sent: PanelInput, options: FitOptions, backtest_options: BacktestOptions) -> "PanelBacktest":
        """Read every series and lay out the cutoffs, or refuse a backtest that is too large."""
        count = len(sent.ids)
        if count > MAX_SERIES_FITS:
            raise InputError(
                f"the table has {count:,} series; the limit is {MAX_SERIES_FITS:,}, so send some", "backtest_too_costly"
            )
        panel = Shard(tuple(as_sent(sent, number) for number in range(count)), sent.summary(), sent.calendar)
        reference = _reference_series(panel)
        schedule = Schedule.of_panel(reference, count, options, backtest_options)
        values = int(panel.lengths.sum()) * len(sent.schema.variables)
        if schedule.fits * values > MAX_FITTED_VALUES:
            raise InputError(
                f"{schedule.fits} fits of {values:,} values are too many; the limit on their product is "
                f"{MAX_FITTED_VALUES:,}, so ask for fewer windows, or retrain less often",
                "backtest_too_costly",
            )
        options = options.model_copy(update={"horizon": schedule.horizon})
        rereadings = sent.rereadings if isinstance(sent, LongTable) else ()
        return cls(panel, reference, schedule, options, backtest_options.levels, rereadings)

    def run(self, progress: Progress) -> BacktestResult:
        """Do every fit here, one after the other."""
        windows = []
        fits = self.schedule.fits
        for fit in range(fits):
            report = self._labelled(within(progress, fit / fits, (fit + 1) / fits), fit)
            head, tasks = self.plan(fit, within(report, 0, 0.2))
            fitted = fit_shards(head, tasks, within(report, 0.2, 1))
            report(1, "forecasting")
            windows += self.windows(fit, fitted)
        return self.result(windows)

    def plan(self, fit: int, progress: Progress) -> tuple[FittedPanel, list[ShardTask]]:
        """Begin one of the fits, as `plan_fit` does, on the series as they stood at its cutoff."""
        window = fit * self.schedule.windows_per_fit
        with at_cutoff(self._labels[window]):
            return plan_fit(self._pasts(self._cut(window), window), self.options, progress)

    def windows(self, fit: int, fitted: FittedPanel) -> list[WindowRows]:
        """Forecast the windows that one fit serves: that of its own cutoff, and any up to the next fit."""
        first = fit * self.schedule.windows_per_fit
        numbers = range(len(self._labels))[first : first + self.schedule.windows_per_fit]
        index = PanelIndex(fitted)
        return [
            rows_of_window(self._window(number, index, number == first), self.schedule.horizon) for number in numbers
        ]

    def result(self, windows: Sequence[WindowRows]) -> BacktestResult:
        """Score the windows of all the fits."""
        return result_of(windows, self.panel.schema, self.schedule.horizon, self.schedule.step, self.levels)

    def _window(self, number: int, index: PanelIndex, is_fitted: bool) -> Window:
        """Forecast the series that have values on both sides of a cutoff."""
        cut = self._cut(number)
        scored = [name for name, (whole, origin, _) in cut.items() if origin < len(whole)]
        history = None if is_fitted else self._pasts(cut, number)
        with at_cutoff(self._labels[number]):
            forecasts = forecast_panel(index, Limits(), self.schedule.horizon, self.levels, scored, history, None, 0)
        series = []
        for name, forecast in forecasts.items.items():
            whole, origin, past = cut[name]
            periods = baseline_periods(past, self.options, index.fitted.report["seasons"])
            series.append(SeriesWindow(name, whole, origin, past, forecast, periods))
        longest = max(series, key=lambda window: len(window.past)).periods if series else []
        warnings = as_fields(forecasts.warnings)
        return Window(
            Cutoff(cutoff=self._labels[number], retrained=is_fitted, periods=longest, warnings=warnings), series
        )

    def _cut(self, window: int) -> dict[str, tuple[Series, int, Series]]:
        """Return by id each series that has begun by a cutoff, how many of its rows lie before that, and its past."""
        cut = {}
        table = self._rereading(window)
        for number, member in enumerate(self.panel.members):
            whole = member.series
            known = whole if table is None else as_sent(table, number).series
            if whole and known:
                origin = same_origin(whole, self.reference, self.schedule.origins[window])
                rows = origin if known is whole else origin_in(known, whole, origin)
                if origin > 0 and known.scored[: max(rows, 0)].any():
                    end = rows if origin < len(whole) else min(rows, len(known))
                    past = as_it_stood(known, end, self.schedule.horizon, known.schema)
                    cut[member.id] = (whole, origin, past.series)
        return cut

    def _rereading(self, window: int) -> LongTable | None:
        return next((table for windows, table in self.rereadings if window in windows), None)

    def _pasts(self, cut: dict[str, tuple[Series, int, Series]], window: int) -> Shard:
        table = self._rereading(window)
        members = tuple(PanelSeries(name, past) for name, (_, _, past) in cut.items())
        return replace(self.panel, members=members, about=self.panel.about if table is None else table.summary())

    def _labelled(self, progress: Progress, fit: int) -> Progress:
        window = f"window {fit * self.schedule.windows_per_fit + 1} of {len(self._labels)}"
        return lambda fraction, stage: progress(fraction, f"{window}: {stage}")

    @cached_property
    def _labels(self) -> Sequence[str | int]:
        return labels(self.reference, np.array(self.schedule.origins) - 1)


def _reference_series(panel: Shard) -> Series:
    """Return the series that sets a panel's cutoffs: the longest of those with the median end time."""
    every = [member.series for member in panel.members if member.series]
    if not every:
        raise InputError("no series of the table can be read; fit it to see why", "empty_series")
    ends = [int(series.calendar.wall_times(np.array([0]))[0]) if series.calendar else 0 for series in every]
    usual_end = sorted(ends)[len(ends) // 2]
    return max((series for series, end in zip(every, ends, strict=True) if end == usual_end), key=len)
