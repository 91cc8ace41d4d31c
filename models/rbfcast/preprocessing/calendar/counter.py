"""Counters that start again with the calendar, such as a month-to-date total, and their increments."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from rbfcast.core.arrays import Flags, Floats, Integers
from rbfcast.core.calendar import DAY, HOUR, WEEK, Calendar, month_numbers, month_starts
from rbfcast.core.forecast_batch import ForecastBatch
from rbfcast.core.gaps import interpolate_gaps
from rbfcast.core.series import Series
from rbfcast.preprocessing.calendar.adjustment import Adjustment, future_positions, past_positions

_RECENT_ROWS = 20_000
_LEAST_RISES = 20  # for a single reset to be believed; twice as many resets need half as many
_MOST_FALLS = 0.4  # the share of all steps; quarter-to-date months have a third
_STRAY_FALLS = 0.03  # the share of the steps between resets that may fall, as corrections do
_LEAST_RISING = 0.2  # the share of them that must rise
_LEAST_KEPT = 0.8  # the share of resets that must show as a fall
_FIRST_INCREMENT = 2  # times a large increment: the most at which a counter usually starts again
_TRIED_FALLS = 3  # the last ones, each of which proposes when the resets come
_PERIODS = {
    ("month", 12): "year",
    ("month", 3): "quarter",
    ("month", 1): "month",
    ("microsecond", WEEK): "week",
    ("microsecond", DAY): "day",
    ("microsecond", HOUR): "hour",
}


@dataclass(frozen=True)
class Reset:
    """When a counter starts again: `delay` after every `length` units from the unit `start`."""

    unit: str  # month or microsecond
    length: int
    start: int
    delay: int  # in microseconds
    is_local: bool  # whether it follows summer time

    @property
    def name(self) -> str:
        """The resets in words, with one of their times."""
        start = month_starts(np.array(self.start)) if self.unit == "month" else self.start
        time = np.datetime64(int(start) + self.delay, "us").astype("datetime64[m]")
        return f"of each {_PERIODS[self.unit, self.length]}, as counted from {time}"

    def at(self, calendar: Calendar, steps: Integers) -> Flags:
        """Flag the steps after the calendar's last that are the first of their period."""
        return np.asarray(self._periods(calendar, steps) > self._periods(calendar, steps - 1))

    def _periods(self, calendar: Calendar, steps: Integers) -> Integers:
        times = (calendar.local_times(steps) if self.is_local else calendar.wall_times(steps)) - self.delay
        units = month_numbers(times) if self.unit == "month" else times
        return (units - self.start) // self.length


@dataclass(frozen=True, eq=False)
class ResettingCounter(Adjustment):
    """Shows each counter as its increments. Without dates, a fall is taken for a reset, and none is foreseen."""

    resets: tuple[Reset | None, ...]  # of each predicted variable

    @classmethod
    def of(cls, series: Series) -> "ResettingCounter | None":
        """Return the adjustment if some predicted variable rises, and falls back only when a period begins."""
        if series.calendar is None:
            return None
        recent = series.tail(_RECENT_ROWS)
        columns = zip(recent.values.T[: series.schema.predicted], recent.observed.T, strict=False)
        resets = tuple(_find_reset(values, observed, series.calendar) for values, observed in columns)
        return cls(series.calendar, series.end, resets) if any(resets) else None

    @property
    def memory(self) -> int:
        return 1

    def enter(self, batch: ForecastBatch) -> ForecastBatch:
        past = batch.past.copy()
        observed = batch.observed.copy()
        rows = np.arange(batch.known)
        for column, reset in self._counters():
            starts = self._past_starts(reset, batch, column)
            past[..., column] -= _carried(batch.past[..., column], starts)
            has_previous = np.roll(batch.observed[..., column], 1, axis=1) & (rows > batch.absent[:, None])
            known = batch.observed[..., column] & (starts | has_previous) & (rows >= batch.absent[:, None])
            past[..., [column]] = [*map(interpolate_gaps, past[..., [column]], known[..., None])]
            observed[..., column] = known | (rows < batch.absent[:, None])
        return replace(batch, past=past, observed=observed)

    def leave(self, paths: Floats, batch: ForecastBatch) -> Floats:
        paths = paths.copy()
        for column, reset in self._counters():
            starts = reset.at(self.calendar, self.steps_at(future_positions(batch))) & (not batch.phases)
            increments = paths[..., column].clip(0)
            totals = batch.past[:, -1:, column] + increments.cumsum(axis=1)
            paths[..., column] = totals - np.maximum.accumulate(np.where(starts, totals - increments, 0), axis=1)
        return paths

    def restore(self, rows: Floats, batch: ForecastBatch, count: int) -> Floats:
        rows = rows.copy()
        for column, reset in self._counters():
            carried = _carried(batch.past[..., column], self._past_starts(reset, batch, column))
            rows[..., column] = rows[..., column].clip(0) + carried[:, -count:]
        return rows

    def _counters(self) -> list[tuple[int, Reset]]:
        return [(column, reset) for column, reset in enumerate(self.resets) if reset]

    def _past_starts(self, reset: Reset, batch: ForecastBatch, column: int) -> Flags:
        """Flag the rows of each past at which a counter starts again; shape (origins, time)."""
        if batch.phases:
            return np.asarray(np.diff(batch.past[..., column], prepend=-np.inf) < 0)
        return reset.at(self.calendar, self.steps_at(past_positions(batch, batch.known)))


def _carried(values: Floats, starts: Flags) -> Floats:
    """Return the count that each row of (origins, time) takes over from the one before."""
    return np.where(starts, 0, np.concatenate([values[:, :1], values[:, :-1]], axis=1))


def _find_reset(values: Floats, observed: Flags, calendar: Calendar) -> Reset | None:
    """Return the resets that explain one variable's falls best; None if it is no such counter."""
    rows = np.flatnonzero(observed[1:] & observed[:-1]) + 1
    changes = values[rows] - values[rows - 1]
    falls = changes < 0
    if not 0 < falls.sum() <= _MOST_FALLS * len(rows) or values.min() < 0:
        return None
    rises = changes[changes > 0]
    if len(rises) < max(_LEAST_RISING * len(rows), _LEAST_RISES / falls.sum()):
        return None
    if values[rows[falls]].min() > _FIRST_INCREMENT * rises.max():  # as in most series that grow
        return None
    restarts = falls & (values[rows] <= _FIRST_INCREMENT * np.quantile(rises, 0.9))
    if np.sum(falls & ~restarts) > _STRAY_FALLS * len(rows) + restarts.sum():
        return None
    steps = rows - (len(values) - 1)
    mismatches = {}
    for reset in dict.fromkeys(_proposals(calendar, steps[restarts][-_TRIED_FALLS:])):
        starts = reset.at(calendar, steps)
        if not starts.any() or falls[starts].mean() < _LEAST_KEPT or restarts[starts].mean() < 0.5:
            continue
        if np.sum(falls & ~starts) <= min(_STRAY_FALLS * len(rows), starts.sum() - 1):
            mismatches[reset] = np.sum(starts != falls)
    return min(mismatches, key=mismatches.__getitem__, default=None)


def _proposals(calendar: Calendar, steps: Integers) -> Iterator[Reset]:
    """Yield resets of every period that may fall on one of these steps, the plainest first."""
    for is_local in (True, False):
        times = calendar.local_times(steps) if is_local else calendar.wall_times(steps)
        for time, month in zip(times.tolist(), month_numbers(times).tolist(), strict=True):
            for unit, length in _PERIODS:
                if unit == "month":
                    for delay in (0, time - int(month_starts(np.array(month)))):
                        yield Reset(unit, length, month % length, delay, is_local)
                else:
                    yield Reset(unit, length, time % length, 0, is_local)
        if calendar.zone is None:
            return
