"""Giving readings their positions in a series."""

from dataclasses import dataclass, replace

import numpy as np

from rbfcast.core.arrays import Flags, Floats, Integers, distinct
from rbfcast.core.calendar import HOUR, Calendar
from rbfcast.core.errors import InputError, counted
from rbfcast.core.notices import Notice
from rbfcast.core.numbering import Numbering
from rbfcast.core.options import MAX_HORIZON, Limits
from rbfcast.core.options.limits import MAX_FEED, MAX_GAPS, MAX_READINGS
from rbfcast.core.zones import comes_twice
from rbfcast.monitoring.readings.absent import with_skipped_as_zero
from rbfcast.monitoring.readings.batch import ReadingBatch
from rbfcast.monitoring.readings.slips import refuse_slips
from rbfcast.monitoring.rows import spans_of
from rbfcast.reading.observations import align_to_calendar, is_dated, order_undated_readings
from rbfcast.reading.picking import Readings
from rbfcast.reading.times.alignment import OFF_STEP, nearest_steps, to_model_clock
from rbfcast.reading.times.stamps import Stamps

_ORDER_NOTICES = "row_order", "time_unit_assumed"  # which say nothing true of times that are matched as numbers


@dataclass(frozen=True)
class FeedAxis:
    """A feed's time axis: its length, and the calendar or the numbering that gives each position a time."""

    calendar: Calendar | None
    anchor: int  # the position after the calendar's last
    points: int
    numbering: Numbering | None = None

    def batch(self, readings: Readings, limits: Limits) -> ReadingBatch:
        """Align readings by their times; those with none follow the last. A timed row of inputs alone is a plan."""
        stamps = readings.stamps
        notices = list(readings.repairs)
        notices += [notice for notice in (stamps.repairs if stamps else ()) if notice not in notices]
        if self.calendar and is_dated(readings):
            batch = self._by_date(readings, self.calendar, limits)
        elif self.numbering and stamps and stamps.numbers is not None:
            batch = self._by_number(readings, stamps.numbers, self.numbering)
            notices = [notice for notice in notices if notice.code not in _ORDER_NOTICES]
        else:
            batch = self._in_order(readings, limits)
        self._check(batch, readings.schema.targets, limits)
        self._refuse_clashes(batch)
        if readings.schema.absent_is_zero:
            batch = with_skipped_as_zero(batch, self.points, readings.schema.targets)
        return self._with_skips(replace(batch, notices=(*notices, *batch.notices)))

    def after(self, batch: ReadingBatch) -> "FeedAxis":
        """Return the axis once the feed has taken this batch."""
        calendar = batch.on_its_clock(self.calendar)
        return FeedAxis(calendar, self.anchor, max(self.points, batch.end), batch.numbering or self.numbering)

    def position_from(self, stamps: Stamps) -> int:
        """Return the first position at or after the single time in `stamps`."""
        if self.calendar is None:
            raise InputError("the model has no dates; give start as a position, from 0", "invalid_time")
        calendar = self.calendar.moved(self.points - self.anchor)
        stamps = to_model_clock(stamps, calendar)
        (step,), (is_off,) = nearest_steps(stamps, calendar)
        time = stamps.instants[0] if calendar.absolute and stamps.offsets is not None else stamps.wall[0]
        if calendar.absolute and stamps.offsets is None:
            raise InputError("the model's times have a UTC offset, and start has none; add it", "invalid_time")
        if is_off and calendar.times(np.array([calendar.last + step * calendar.step]))[0] < time:
            step += 1
        return int(step) + self.points - 1

    def time_of(self, position: int) -> str:
        """How a message names a position."""
        if self.numbering:
            return f"time {self.numbering.text(position)}"
        texts = self.calendar and self.calendar.timestamps(np.array([position + 1 - self.anchor]))
        return texts[0] if texts else f"position {position:,}"

    def _by_date(self, readings: Readings, calendar: Calendar, limits: Limits) -> ReadingBatch:
        latest = calendar.moved(self.points - self.anchor)
        steps, values, stamps, notices = align_to_calendar(readings, latest, limits)
        positions = steps + self.points - 1
        end = _end_of(positions, values, readings.schema.predicted)
        has_no_offsets = stamps.offsets is None and not calendar.utc
        return ReadingBatch(
            positions=positions,
            values=values,
            end=end,
            offset=None if stamps.offsets is None or end <= self.points else int(stamps.offsets[steps.argmax()]),
            in_repeated_hour=self._in_repeated_hour(positions, latest) if has_no_offsets else None,
            notices=tuple(notices),
        )

    def _by_number(self, readings: Readings, numbers: Floats, numbering: Numbering) -> ReadingBatch:
        exact = numbering.positions(numbers).clip(-1, MAX_FEED)
        positions = np.rint(exact).astype(np.int64)
        if (is_off := np.abs(exact - positions) > OFF_STEP).any():
            row = int(is_off.argmax())
            raise InputError(
                f"the reading at {numbers[row]:.12g} is not one of the model's steps of {numbering.step:.6g} (the "
                f"nearest is {numbering.text(int(positions[row]))}); send one value for each step",
                "step_mismatch",
            )
        if positions.max() >= self.points:
            numbering = numbering.through(int(positions.max()), float(numbers.max()))
        end = _end_of(positions, readings.values, readings.schema.predicted)
        return ReadingBatch(positions=positions, values=readings.values, end=end, numbering=numbering)

    def _in_order(self, readings: Readings, limits: Limits) -> ReadingBatch:
        values, notices = order_undated_readings(readings, limits)
        if readings.stamps is not None:
            message = "These times were not matched with the model's, so the readings follow the last one, in order."
            notices.append(Notice("times_not_matched", message))
        skipped = max(len(values) - len(readings.values), 0)
        return replace(ReadingBatch.following(self.points, values), skipped=skipped, notices=tuple(notices))

    def _in_repeated_hour(self, positions: Integers, latest: Calendar) -> Flags | None:
        """Flag the readings for a time that the clocks show twice, which came in this batch or the feed's last hour.

        The second pass follows the first at once, so a reading that comes later is a correction.
        """
        if latest.shortest_step > HOUR:
            return None
        ordered = np.sort(positions)
        is_recent = (positions < self.points) & ((self.points - 1 - positions) * latest.shortest_step < HOUR)
        is_candidate = is_recent | np.isin(positions, ordered[1:][np.diff(ordered) == 0])
        half_hours = latest.wall_times(positions + 1 - self.points) // (HOUR // 2)
        twice = [half for half in distinct(half_hours[is_candidate]).tolist() if comes_twice(half * (HOUR // 2))]
        return is_candidate & np.isin(half_hours, twice) if twice else None

    def _with_skips(self, batch: ReadingBatch) -> ReadingBatch:
        new = distinct(batch.positions[(batch.positions >= self.points) & (batch.positions < batch.end)])
        if not (skipped := max(batch.end - self.points, 0) - len(new)):
            return batch
        strides = np.diff(new, prepend=self.points - 1)
        after = int(new[strides.argmax()])
        message = (
            f"Left {counted(skipped, 'step')} as gaps; the longest run is between "
            f"{self.time_of(after - int(strides.max()))} and {self.time_of(after)}. If that time is wrong, take back "
            f"the readings from position {after} on."
        )
        return replace(batch, skipped=skipped, notices=(*batch.notices, Notice("steps_skipped", message)))

    def _refuse_clashes(self, batch: ReadingBatch) -> None:
        if (np.diff(batch.positions) > 0).all():
            return
        for column in batch.values.T:
            order = np.lexsort((column, batch.positions))
            differs = (np.diff(batch.positions[order]) == 0) & (np.diff(column[order]) > 0)
            clashing, counts = np.unique(batch.positions[order][1:][differs], return_counts=True)
            if batch.in_repeated_hour is not None:
                clashing = clashing[(counts > 1) | ~np.isin(clashing, batch.positions[batch.in_repeated_hour])]
            if len(clashing):
                raise InputError(f"there are two values for {self.time_of(clashing[0])}; keep one", "repeated_times")

    def _check(self, batch: ReadingBatch, targets: int, limits: Limits) -> None:
        first, last = int(batch.positions.min()), int(batch.positions.max())
        if first < 0:
            raise InputError(
                f"the series begins at {self.time_of(0)}, and a reading is earlier; check its time", "invalid_time"
            )
        new = distinct(np.append(batch.positions[batch.positions >= self.points], self.points - 1))
        if (strides := np.diff(new)).max(initial=0) > MAX_HORIZON:
            raise InputError(
                f"a reading comes {counted(int(strides.max()), 'step')} after {self.time_of(new[strides.argmax()])}; "
                f"the limit is {MAX_HORIZON:,}, so check its time, or fit anew",
                "too_many_gaps",
            )
        if self.calendar:
            refuse_slips(self.calendar, new[new < batch.end] + 1 - self.anchor)
        partial = np.isnan(batch.values[:, :targets]) & (batch.positions < batch.end)[:, None]
        blank = partial.min(axis=1)
        gaps = int((strides > 1).sum() + (partial.any(axis=1) & ~blank).sum()) + len(spans_of(blank))
        if gaps > MAX_GAPS:
            raise InputError(
                f"the readings have {gaps:,} separate gaps; the limit is {MAX_GAPS:,} at a time, so send them in parts",
                "too_many_gaps",
            )
        span = last + 1 - min(first, self.points)
        if span > (most := min(MAX_READINGS, limits.points)):
            raise InputError(
                f"the readings span {span:,} steps; the limit is {most:,} at a time, so send them in parts",
                "series_too_long",
            )
        if last >= MAX_FEED:
            raise InputError(f"a feed ends after {MAX_FEED:,} readings; fit its end anew", "series_too_long")


def _end_of(positions: Integers, values: Floats, predicted: int) -> int:
    """The position after the last row that has happened. One with inputs alone is a plan."""
    is_blank = np.isnan(values)
    has_happened = ~is_blank[:, :predicted].all(axis=1) | is_blank.all(axis=1)
    return int(positions[has_happened].max(initial=-1)) + 1
