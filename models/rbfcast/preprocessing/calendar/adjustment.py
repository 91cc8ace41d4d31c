"""The interface of a reversible change that takes some part of the calendar out of a series."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

import numpy as np

from rbfcast.core.arrays import Flags, Floats, Integers
from rbfcast.core.calendar import Calendar
from rbfcast.core.forecast_batch import ForecastBatch, Phases
from rbfcast.core.series import Series

UNDATED: Phases = {0: 0}
"""The phases of a past that has no dates, before any season's are added. A batch with phases has no calendar."""


@dataclass(frozen=True, eq=False)
class Adjustment(ABC):
    """Takes a part of the calendar out of pasts, and puts it back into their forecasts."""

    calendar: Calendar
    end: int  # the position after the calendar's last value

    @property
    @abstractmethod
    def memory(self) -> int:
        """How many earlier rows it reads to adjust one."""

    @abstractmethod
    def enter(self, batch: ForecastBatch) -> ForecastBatch:
        """Return the adjusted batch, whose pasts have as many rows."""

    @abstractmethod
    def leave(self, paths: Floats, batch: ForecastBatch) -> Floats:
        """Undo the adjustment on paths from the entered batch. A batch of one origin may have many paths."""

    @abstractmethod
    def restore(self, rows: Floats, batch: ForecastBatch, count: int) -> Floats:
        """Return the last `count` rows of each past, given other values for the last rows of the entered one."""

    def restore_flags(self, flags: Flags, batch: ForecastBatch) -> Flags:
        """Return a flag for each value of each past, given those of the entered one."""
        return flags

    def rows_for(self, batch: ForecastBatch, count: int) -> int:
        """Return how many rows of the entered batch `restore` needs for the last `count`."""
        return count

    def clock_changes(self, positions: Integers) -> Flags:
        """Flag the positions at which a clock that it follows is put forward or back."""
        return np.zeros(positions.shape, bool)

    def adjust_series(self, series: Series) -> Series:
        """Return a training series as `enter` would show it."""
        entered = self.enter(as_batch(series))
        start = int(entered.origins[0]) - len(series)
        return replace(series, values=entered.past[0], observed=entered.observed[0], start=start)

    def steps_at(self, positions: Integers) -> Integers:
        """Return these positions as steps after the calendar's last value."""
        return positions - (self.end - 1)


def as_batch(series: Series) -> ForecastBatch:
    """Return the whole series as one past, with no future."""
    future = np.empty((1, 0, series.values.shape[1]))
    return ForecastBatch(
        series.values[None], series.observed[None], np.zeros(1, np.int64), future, np.array([series.end])
    )


def past_positions(batch: ForecastBatch, count: int) -> Integers:
    """Return the positions of the last `count` rows of each past; shape (origins, count)."""
    return batch.origins[:, None] + np.arange(-count, 0)


def future_positions(batch: ForecastBatch) -> Integers:
    """Return the position of each step of each future; shape (origins, steps)."""
    return batch.origins[:, None] + np.arange(batch.steps)
