"""Giving readings their positions in a series."""

import time
from dataclasses import dataclass

import numpy as np

from rbfcast.arrays import distinct
from rbfcast.errors import InputError, counted
from rbfcast.live.batch import Batch
from rbfcast.live.rows import spans_of
from rbfcast.options import MAX_HORIZON, Limits
from rbfcast.options.limits import MAX_FEED, MAX_GAPS, MAX_READINGS
from rbfcast.reading.observations import in_sequence, is_dated, on_calendar
from rbfcast.reading.picking import Readings
from rbfcast.series.calendar import DAY, SECOND, Calendar

_LONG_GAP = 100  # steps. One that ends in the future is no outage, but a slip that would move the feed there for good


@dataclass(frozen=True)
class Place:
    """Where a feed stands."""

    calendar: Calendar | None
    anchor: int  # the position after the calendar's last
    points: int

    def batch(self, readings: Readings, limits: Limits) -> Batch:
        """Dated readings go by their times, and others follow the last. A dated row of inputs alone is a plan."""
        if self.calendar is None or not is_dated(readings):
            batch = Batch.following(self.points, in_sequence(readings, limits))
        else:
            steps, values, calendar = on_calendar(readings, self.calendar, limits)
            positions, blank = steps + self.anchor - 1, np.isnan(values)
            happened = ~blank[:, : readings.schema.predicted].all(axis=1) | blank.all(axis=1)
            end = int(positions[happened].max(initial=-1)) + 1
            batch = Batch(positions, values, end, calendar if end > self.points else None)
        self._check(batch, readings.schema.targets, limits)
        return batch

    def _check(self, batch: Batch, targets: int, limits: Limits) -> None:
        def named(position: int) -> str:
            steps = np.array([position + 1 - self.anchor])
            return ((self.calendar and self.calendar.timestamps(steps)) or [f"position {position:,}"])[0]

        first, last = int(batch.positions.min()), int(batch.positions.max())
        if first < 0:
            raise InputError(
                f"the series begins at {named(0)}, and a reading is earlier; check its time", "invalid_time"
            )
        new = distinct(np.append(batch.positions[batch.positions >= self.points], self.points - 1))
        if (strides := np.diff(new)).max(initial=0) > MAX_HORIZON:
            raise InputError(
                f"a reading comes {counted(int(strides.max()), 'step')} after {named(new[strides.argmax()])}; the "
                f"limit is {MAX_HORIZON:,}, so check its time, or fit anew",
                "too_many_gaps",
            )
        if self.calendar and batch.end - self.points > _LONG_GAP:
            before, after = self.calendar.walls(np.array([self.points, batch.end]) - self.anchor)
            if before < time.time() * SECOND + DAY < after and strides.max() > _LONG_GAP:
                raise InputError(
                    f"{named(batch.end - 1)} has not come yet, and is long after the last reading; check its time",
                    "invalid_time",
                )
        partial = np.isnan(batch.values[:, :targets]) & (batch.positions < batch.end)[:, None]
        blank = partial.min(axis=1)
        if (gaps := int((strides > 1).sum() + (partial.any(axis=1) & ~blank).sum()) + len(spans_of(blank))) > MAX_GAPS:
            raise InputError(
                f"the readings have {gaps:,} separate gaps; the limit is {MAX_GAPS:,} at a time, so send them in parts",
                "too_many_gaps",
            )
        if (span := last + 1 - min(first, self.points)) > (most := min(MAX_READINGS, limits.points)):
            raise InputError(
                f"the readings span {span:,} steps; the limit is {most:,} at a time, so send them in parts",
                "series_too_long",
            )
        if last >= MAX_FEED:
            raise InputError(f"a feed ends after {MAX_FEED:,} readings; fit its end anew", "series_too_long")
