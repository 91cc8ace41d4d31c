"""Putting a series on the grid of its wall clock, so that 08:00 keeps its place in the day across summer time."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from rbfcast.core.arrays import Flags, Floats, Integers
from rbfcast.core.calendar import DAY, HOUR
from rbfcast.core.forecast_batch import ForecastBatch
from rbfcast.core.series import Series
from rbfcast.preprocessing.calendar.adjustment import Adjustment, future_positions, past_positions
from rbfcast.preprocessing.seasons.periods import seasonality_p_value

_Scalar = TypeVar("_Scalar", bound=np.generic)

_TESTED_DAYS = 28  # the last ones, which must show a daily season
_SIGNIFICANCE = 0.001  # the p-value that it needs
_COMPARED_DAYS = 14  # on either side of a change
_SUN_EVIDENCE = 1.0  # standard errors by which the sun must fit better


@dataclass(frozen=True, eq=False)
class LocalClock(Adjustment):
    """Counts positions by the wall clock of a named zone. At the calendar's last value they are the usual ones.

    An hour that comes twice is read the first time. One that is skipped is filled as on the day before.
    """

    @classmethod
    def of(cls, series: Series) -> "LocalClock | None":
        """Return the clock if the zone changes it and the first target has a daily season that may follow it."""
        calendar = series.calendar
        if calendar is None or calendar.zone is None or not calendar.absolute or HOUR % calendar.step:
            return None
        clock = cls(calendar, series.end)
        hour = HOUR // calendar.step
        day = 24 * hour
        if not clock._shifts(np.arange(series.start, series.end + 366 * day, day)).any():
            return None
        if seasonality_p_value(24, series.values[-_TESTED_DAYS * day :: hour, 0]) > _SIGNIFICANCE:
            return None
        return None if clock.keeps_to_sun(series) else clock

    def keeps_to_sun(self, series: Series) -> bool:
        """Return whether the first target's daily profile ignored the changes of the clocks that it has crossed."""
        day = self._day
        shifts = self._shifts(np.arange(series.start, series.end))
        values = series.values[:, 0]
        evidence = 0.0
        variance = 0.0
        for row in (np.flatnonzero(np.diff(shifts)) + 1).tolist():
            days = min(row // day, _COMPARED_DAYS)
            if not days:
                continue
            profile = values[row - days * day : row].reshape(days, day).mean(axis=0)
            after = values[row : row + _COMPARED_DAYS * day]
            places = np.arange(len(after))
            by_sun = profile[places % day]
            by_clock = profile[(places + shifts[row] - shifts[row - 1]) % day]
            contrast = by_sun - by_clock
            contrast -= contrast.mean()
            evidence += contrast @ (after - (by_sun + by_clock) / 2)
            variance += contrast @ contrast * min(np.var(after - by_sun), np.var(after - by_clock))
        return bool(evidence > _SUN_EVIDENCE * np.sqrt(variance))

    @cached_property
    def last_offset(self) -> int:
        """The zone's offset from UTC at the calendar's last value."""
        return int(self.calendar.local_times(np.zeros(1, np.int64))[0]) - self.calendar.last

    @property
    def memory(self) -> int:
        return self._day

    def wall_positions(self, positions: Integers) -> Integers:
        """Return where these positions lie on the wall clock's grid."""
        return positions + self._shifts(positions)

    def clock_changes(self, positions: Integers) -> Flags:
        return np.asarray(self._shifts(positions) != self._shifts(positions - 1))

    def enter(self, batch: ForecastBatch) -> ForecastBatch:
        if batch.phases:
            return batch
        positions = np.arange(batch.origins.min() - batch.known - self._day, batch.origins.max() + batch.steps + 1)
        shifts = self._shifts(positions)
        if not np.ptp(shifts):
            return replace(batch, origins=batch.origins + shifts[0])
        reached = np.maximum.accumulate(positions + shifts)
        origins = reached[batch.origins - 1 - positions[0]] + 1
        steps = int(self._future_rows(batch).max(initial=-1)) + 1
        slots = origins[:, None] + np.arange(-batch.known, steps)
        sources = np.searchsorted(reached, slots).clip(max=len(positions) - 1)
        rows = positions[sources] - batch.origins[:, None]  # from the origin
        past_rows = (rows[:, : batch.known] + batch.known).clip(0)
        past = _take(batch.past, past_rows)
        for origin, row in np.argwhere((reached[sources] != slots)[:, : batch.known]):
            self._fill_skipped(past[origin], row)
        future = _take(batch.future, rows[:, batch.known :].clip(0, batch.steps - 1))
        return replace(batch, past=past, observed=_take(batch.observed, past_rows), future=future, origins=origins)

    def leave(self, paths: Floats, batch: ForecastBatch) -> Floats:
        return paths if batch.phases else _take(paths, self._future_rows(batch))

    def restore(self, rows: Floats, batch: ForecastBatch, count: int) -> Floats:
        return _take(rows, (rows.shape[1] - self._ages(batch, count)).clip(0))

    def restore_flags(self, flags: Flags, batch: ForecastBatch) -> Flags:
        return _take(flags, (batch.known - self._ages(batch, batch.known)).clip(0))

    def rows_for(self, batch: ForecastBatch, count: int) -> int:
        return int(self._ages(batch, count).max())

    @property
    def _day(self) -> int:
        return DAY // self.calendar.step

    def _shifts(self, positions: Integers) -> Integers:
        """Return the steps by which the clock is ahead, at each position, of where it stands at the last value."""
        steps = self.steps_at(positions)
        offsets = self.calendar.local_times(steps) - (self.calendar.last + steps * self.calendar.step)
        return np.asarray((offsets - self.last_offset) // self.calendar.step)

    def _wall_origins(self, batch: ForecastBatch) -> Integers:
        """Return the first wall position that each past has not reached; shape (origins, 1)."""
        two_hours = self._day // 12  # no clock goes further back
        return np.asarray(self.wall_positions(past_positions(batch, two_hours + 1)).max(axis=1, keepdims=True) + 1)

    def _future_rows(self, batch: ForecastBatch) -> Integers:
        """Return the row of the entered future that stands for each step; shape (origins, steps)."""
        return (self.wall_positions(future_positions(batch)) - self._wall_origins(batch)).clip(0)

    def _ages(self, batch: ForecastBatch, count: int) -> Integers:
        """Return how many rows before the entered origin each of the last `count` lies; shape (origins, count)."""
        if batch.phases:
            return np.arange(count, 0, -1)[None]
        return self._wall_origins(batch) - self.wall_positions(past_positions(batch, count))

    def _fill_skipped(self, past: Floats, row: int) -> None:
        """Continue a past (time, variables) into a row that the clock skipped, by the change of the day before."""
        known = past[np.maximum([row - 1, row - self._day, row - self._day - 1], 0)]
        if row <= self._day:
            past[row] = known[0]
        else:
            past[row] = np.clip(known[0] + known[1] - known[2], known.min(axis=0), known.max(axis=0))


def _take(array: NDArray[_Scalar], rows: Integers) -> NDArray[_Scalar]:
    """Return these rows (origins, count) of an array (origins or paths, time, variables)."""
    return array[np.arange(len(array))[:, None], rows]
