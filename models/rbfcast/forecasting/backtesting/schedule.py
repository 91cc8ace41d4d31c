"""Where the cutoffs lie, and whatever can be refused without fitting."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from rbfcast.core.errors import InputError, counted, quoted
from rbfcast.core.options import MIN_POINTS, FitOptions, Limits, checked_horizon
from rbfcast.core.options.backtesting import (
    MAX_CELLS,
    MAX_FITS,
    MAX_HISTORIES,
    MAX_SERIES_FITS,
    USUAL_WINDOWS,
    BacktestOptions,
)
from rbfcast.core.schema import spans
from rbfcast.core.series import Series
from rbfcast.forecasting.backtesting.past import as_it_stood
from rbfcast.forecasting.panels.global_model import LEAST_VALUES
from rbfcast.selection.requirements import check, check_cost, default_horizon, least_rows


@dataclass(frozen=True)
class Schedule:
    """A backtest's cutoffs, from the series' length and the options alone. The last window ends with the series."""

    origins: Sequence[int]  # how many rows each window has before it
    horizon: int
    step: int
    windows_per_fit: int

    @classmethod
    def of(cls, series: Series, options: FitOptions, backtest_options: BacktestOptions) -> "Schedule":
        least = max(MIN_POINTS, 2 * least_rows(options), int(np.ceil(2 * max(options.season or (0,)))))
        plan = cls._in_later_runs if series.joins else cls._after
        schedule = plan(least, series, options, backtest_options)
        schedule._check_size(series, len(backtest_options.level), 1)
        schedule._check_first(series, options)
        return schedule

    @classmethod
    def of_panel(
        cls, reference: Series, count: int, options: FitOptions, backtest_options: BacktestOptions
    ) -> "Schedule":
        """Return the schedule of a panel of `count` series, in the rows of the `reference` series."""
        schedule = cls._after(LEAST_VALUES, reference, options, backtest_options)
        if count * len(schedule.origins) > MAX_SERIES_FITS:
            raise InputError(
                f"{counted(len(schedule.origins), 'window')} of {count:,} series are too many; the limit on their "
                f"product is {MAX_SERIES_FITS:,}, so ask for fewer windows, or send some of the series",
                "backtest_too_costly",
            )
        schedule._check_size(reference, len(backtest_options.level), count)
        return schedule

    @classmethod
    def _after(cls, least: int, series: Series, options: FitOptions, backtest_options: BacktestOptions) -> "Schedule":
        """Return the schedule whose first fit has at least so many rows."""
        horizon = default_horizon(series, options)
        step = backtest_options.step or horizon
        last = len(series) - horizon
        in_later_half = (last - max(least, len(series) // 2)) // step + 1
        windows = backtest_options.windows or min(max(in_later_half, 1), USUAL_WINDOWS)
        if (first := last - (windows - 1) * step) < least:
            room = (last - least) // step + 1
            remedy = f"ask for at most {counted(room, 'window')}, or lower step" if room > 0 else "lower the horizon"
            raise InputError(
                f"series has {counted(len(series), 'value')}; {counted(windows, 'window')} of horizon {horizon} at "
                f"step {step}, after the {least} that a fit needs, take {len(series) - first + least:,}, so send more "
                f"or {remedy}",
                "series_too_short",
            )
        return cls(range(first, last + 1, step), horizon, step, _windows_per_fit(windows, backtest_options))

    @classmethod
    def _in_later_runs(
        cls, least: int, series: Series, options: FitOptions, backtest_options: BacktestOptions
    ) -> "Schedule":
        """Return the schedule of runs that have so many rows before them. Each run's last window ends with it."""
        horizon = default_horizon(series, options)
        step = backtest_options.step or horizon
        past = max(series.longest_state, least_rows(options))
        origins: list[int] = []
        for first, end in pairwise(series.run_edges.tolist()):
            if first >= least and first + past < end:
                origins += reversed(range(max(end - horizon, first + past), first + past - 1, -step))
        in_later_half = sum(origin >= len(series) // 2 for origin in origins)
        windows = backtest_options.windows or min(max(in_later_half, 1), USUAL_WINDOWS)
        if windows > len(origins):
            raise InputError(
                f"the runs after the {least} values that a fit needs hold {counted(len(origins), 'window')} of horizon "
                f"{horizon} at step {step}; send more runs, or ask for fewer windows",
                "series_too_short",
            )
        return cls(origins[-windows:], horizon, step, _windows_per_fit(windows, backtest_options))

    @property
    def fits(self) -> int:
        return len(self.origins[:: self.windows_per_fit])

    def check_cost(self, series: Series, options: FitOptions, limits: Limits) -> None:
        """Refuse a backtest whose fits together cost more than the limits allow one fit."""
        checked_horizon(self.horizon, limits.horizon)
        longest = series.head(self.origins[:: self.windows_per_fit][-1])
        check_cost(longest, options, limits)
        try:
            check_cost(longest, options, replace(limits, work=limits.work / self.fits))
        except InputError:
            raise InputError(
                f"{self.fits} fits with these options would together take over {limits.work:.0e} multiplications a "
                "network; ask for fewer windows, retrain less often, or lower centers and dimension",
                "backtest_too_costly",
            ) from None

    def _check_size(self, series: Series, levels: int, count: int) -> None:
        windows, targets = len(self.origins), series.schema.targets
        if self.fits > MAX_FITS:
            raise InputError(
                f"{windows:,} windows would take {self.fits:,} fits; the limit is {MAX_FITS}, so ask for fewer, or "
                f"for retrain={-(-windows // MAX_FITS)}",
                "backtest_too_costly",
            )
        columns = (5 if targets > 1 else 4) + 2 * levels
        if (cells := count * windows * self.horizon * targets * columns) > MAX_CELLS:
            raise InputError(
                f"{counted(windows, 'window')} of horizon {self.horizon} with {counted(targets, 'target')} and "
                f"{counted(levels, 'level')} make a table of {cells:,} cells; the limit is {MAX_CELLS:,}, so ask for "
                "fewer windows, steps or levels",
                "backtest_too_large",
            )
        if windows * series.values.size > MAX_HISTORIES:
            raise InputError(
                f"{windows:,} windows are too many for {series.values.size:,} values; ask for at most "
                f"{MAX_HISTORIES // series.values.size:,}, or send the recent part",
                "backtest_too_costly",
            )

    def _check_first(self, series: Series, options: FitOptions) -> None:
        """Refuse a first cutoff before which gaps leave too few values. Later cutoffs have more."""
        first = training_rows(series, self.origins[0])
        remedy = "fewer windows or a lower step move that cutoff later"
        for source, columns in spans(series.schema.sources):
            if not series.observed[:first, columns].any():
                raise InputError(f"{quoted(source.name)} has no values by the first cutoff; {remedy}", "empty_series")
        try:
            check(as_it_stood(series, first, self.horizon).series, options)
        except InputError as error:
            raise InputError(f"at the first cutoff, {error}; {remedy}", error.code) from None


def training_rows(series: Series, origin: int) -> int:
    """Return how many rows the fit for a cutoff learns from: those before it or, of several runs, before its run."""
    return int(series.run_around(np.array([origin]))[0][0]) if series.joins else origin


def _windows_per_fit(windows: int, backtest_options: BacktestOptions) -> int:
    return windows if backtest_options.retrain is False else int(backtest_options.retrain or 1)
