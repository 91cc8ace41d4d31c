"""Reading a backtest's data so that no value after a cutoff settles a guess about those before it.

The reader guesses from the values which numbers are sentinels and what an absent row means. The truth is read with
the whole table's guesses. Where the rows up to a cutoff give others, the table is read again with those.
"""

from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from rbfcast.core.arrays import Flags, Floats, Integers
from rbfcast.core.errors import InputError
from rbfcast.core.options import FitOptions, Limits, ReadOptions
from rbfcast.core.options.backtesting import BacktestOptions
from rbfcast.core.series import Series
from rbfcast.forecasting.backtesting.panels import PanelBacktest
from rbfcast.forecasting.backtesting.schedule import Schedule, training_rows
from rbfcast.forecasting.backtesting.windows import at_cutoff, labels
from rbfcast.reading.absent import with_absent_rows
from rbfcast.reading.long_form import read_rows, settled
from rbfcast.reading.long_table import LongTable
from rbfcast.reading.picking import Readings
from rbfcast.reading.reader import without_markers


class _Guesses(NamedTuple):
    """What the reader takes some rows to mean."""

    absent_is_zero: bool
    markers: bytes  # a packed flag for each cell of the table: whether it marks a missing value


def read_for_backtest(
    source: Any,
    timestamps: Any,
    options: ReadOptions,
    limits: Limits,
    horizon: int | None,
    *,
    fit_options: FitOptions,
    backtest_options: BacktestOptions,
) -> Series | LongTable:
    """Read a series or a panel, with `rereadings` for the windows whose past would have been read otherwise."""
    rows = read_rows(source, timestamps, options, limits, horizon, backtest_options.compare)
    whole = settled(rows, options, limits)
    if isinstance(whole, Series):
        reference, schedule = whole, Schedule.of(whole, fit_options, backtest_options)
    else:
        planned = PanelBacktest.of(whole, fit_options, backtest_options)
        reference, schedule = planned.reference, planned.schedule
    table = _Table(rows, whole, options, limits)
    windows_by_guesses = dict[_Guesses, list[int]]()
    absent_is_zero = False
    for window, origin in enumerate(schedule.origins):
        is_past = table.rows_before(reference, training_rows(reference, origin))
        if window % schedule.windows_per_fit == 0:  # Until the next fit, history is read as this one's was.
            absent_is_zero = table.absent_is_zero(is_past)
        guesses = _Guesses(absent_is_zero, np.packbits(table.markers(is_past)).tobytes())
        windows_by_guesses.setdefault(guesses, []).append(window)
    windows_by_guesses.pop(_Guesses(whole.schema.absent_is_zero, np.packbits(table.all_markers).tobytes()), None)
    rereadings: Any = ()  # each of the same class as the whole
    for guesses, windows in windows_by_guesses.items():
        with at_cutoff(labels(reference, np.array([schedule.origins[windows[0]] - 1]))[0]):
            rereadings += ((tuple(windows), table.read_with(guesses)),)
    return replace(whole, rereadings=rereadings)


class _Table:
    """The rows that were sent, and the guesses that any part of them leads to."""

    def __init__(self, rows: Readings | LongTable, whole: Series | LongTable, options: ReadOptions, limits: Limits):
        self._rows, self._options, self._limits = rows, options, limits
        self._has_runs = "run_column" in rows.schema.reading
        is_panel = isinstance(whole, LongTable)
        self._bounds = rows.bounds if is_panel and isinstance(rows, LongTable) else np.array([0, len(rows.values)])
        self._spans = [slice(first, end) for first, end in pairwise(self._bounds.tolist())]
        self.all_markers = np.zeros(rows.values.shape, bool)
        for span in self._spans:
            self.all_markers[span] = self._markers_among(rows.values[span])

    def rows_before(self, reference: Series, origin: int) -> Flags:
        """Flag the rows that are no later than the last of the reference series' first `origin` steps."""
        rows, stamps = self._rows, self._rows.stamps
        later = len(reference) - origin
        if isinstance(rows, LongTable) and reference.joins:
            return np.asarray(np.arange(len(rows.values)) < rows.bounds[np.searchsorted(reference.run_edges, origin)])
        if stamps is not None and (calendar := reference.calendar):
            times = stamps.instants if calendar.absolute else stamps.wall
            return np.asarray(times <= calendar.times(np.array([calendar.moved(-later).last]))[0])
        is_past = np.zeros(len(rows.values), bool)
        has_target = np.asarray(~np.isnan(rows.values[:, : rows.schema.targets]).all(axis=1))
        numbers, step = np.arange(len(rows.values), dtype=float), 1.0
        if stamps is not None and stamps.numbers is not None and reference.numbering:
            numbers, step = stamps.numbers, reference.numbering.step
        for span in self._spans:  # Undated series end together.
            last = numbers[span][has_target[span]].max(initial=-np.inf)
            is_past[span] = numbers[span] < last - (later - 0.5) * step
        return is_past

    def absent_is_zero(self, is_past: Flags) -> bool:
        """Return whether these rows alone would be read as an export of sales."""
        rows = self._rows
        if self._options.absent or rows.stamps is None or self._has_runs:
            return self._options.absent == "zero" and not self._has_runs
        chosen = np.flatnonzero(is_past)
        past = Readings(rows.values[chosen], rows.stamps.take(chosen), rows.schema)
        bounds: Integers = np.searchsorted(chosen, self._bounds)
        return with_absent_rows(past, bounds, self._options, self._limits)[0].schema.absent_is_zero

    def markers(self, is_past: Flags) -> Flags:
        """Flag the cells that mark a missing value. For those of these rows, the later ones have no say."""
        markers = self.all_markers.copy()
        for span in self._spans:
            past = is_past[span]
            markers[span][past] = self._markers_among(self._rows.values[span][past])
        return markers

    def read_with(self, guesses: _Guesses) -> Series | LongTable:
        """Read the whole table with these guesses in place of its own."""
        rows = self._rows
        is_marker = np.unpackbits(np.frombuffer(guesses.markers, np.uint8), count=rows.values.size).astype(bool)
        values = np.where(is_marker.reshape(rows.values.shape), np.nan, rows.values)
        given: dict[str, Any] = {"sentinels": False, "absent": "zero" if guesses.absent_is_zero else "gap"}
        schema = replace(rows.schema, reading={**rows.schema.reading, **given})
        try:
            again = replace(rows, values=values, schema=schema, compared=None)
            return settled(again, self._options.model_copy(update=given), self._limits)
        except InputError as error:
            raise InputError(
                f"the rows so far do not show what a step with no row means, so give absent; with gaps, {error}",
                error.code,
            ) from error

    def _markers_among(self, values: Floats) -> Flags:
        return np.isnan(without_markers(values, self._rows.schema.sources, self._options)[0]) & ~np.isnan(values)
