"""Readings that have been given their positions."""

from dataclasses import dataclass, replace

import numpy as np

from rbfcast.core.arrays import Flags, Floats, Integers
from rbfcast.core.calendar import Calendar
from rbfcast.core.notices import Notice
from rbfcast.core.numbering import Numbering


@dataclass(frozen=True, eq=False, kw_only=True)
class ReadingBatch:
    positions: Integers
    values: Floats  # (readings, the columns that users send); NaN changes nothing
    end: int  # the series is at least this long after them
    offset: int | None = None  # from UTC, of the latest, if that moves the feed on
    numbering: Numbering | None = None  # where their times are plain numbers
    in_repeated_hour: Flags | None = None  # which may be from the second pass of the hour that ends summer time
    skipped: int = 0  # new steps before `end` that have no reading
    notices: tuple[Notice, ...] = ()

    @classmethod
    def following(cls, points: int, values: Floats) -> "ReadingBatch":
        """Return a batch of consecutive readings after a series of `points` steps."""
        return cls(positions=points + np.arange(len(values)), values=values, end=points + len(values))

    def split_at(self, position: int | None) -> tuple["ReadingBatch", "ReadingBatch | None"]:
        """Return the readings before a position, and the rest, if the batch takes the series beyond it."""
        if position is None or self.end <= position:
            return self, None
        is_before = self.positions < position
        return self._take(is_before, position), self._take(~is_before, self.end)

    def _take(self, rows: Flags, end: int) -> "ReadingBatch":
        repeated = None if self.in_repeated_hour is None else self.in_repeated_hour[rows]
        return replace(
            self, positions=self.positions[rows], values=self.values[rows], end=end, in_repeated_hour=repeated
        )

    def on_its_clock(self, calendar: Calendar | None) -> Calendar | None:
        """The feed's calendar after this batch. One with an offset and no named zone follows the readings' offset."""
        if calendar is None or calendar.offset is None or calendar.zone or self.offset is None:
            return calendar
        return replace(calendar, offset=self.offset)
