"""A series' place in time: its step, and how to continue it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rbfcast.core.arrays import Integers
from rbfcast.core.zones import tabulated_offsets, zone_offsets

SECOND = 1_000_000  # times are whole microseconds since 1970, which reach far beyond pandas' nanoseconds
HOUR = 3600 * SECOND
DAY = 24 * HOUR
WEEK = 7 * DAY
MONDAY = 4 * DAY  # the first one of 1970
WEEKDAYS = (0, 1, 2, 3, 4)
NO_TIME = int(np.iinfo(np.int64).min)

_UNITS = (("D", DAY), ("h", HOUR), ("min", 60 * SECOND), ("s", SECOND), ("ms", 1000), ("us", 1))
_LAST_DAY = 2_932_896 * DAY  # 9999-12-31


def month_numbers(times: Integers) -> Integers:
    """Return the month of each time, counted from January 1970."""
    return times.astype("datetime64[us]").astype("datetime64[M]").astype(np.int64)


def month_starts(months: Integers) -> Integers:
    """Return the time at which each month begins, for months counted from January 1970."""
    return months.astype("datetime64[M]").astype("datetime64[us]").astype(np.int64)


@dataclass(frozen=True)
class Calendar:
    """The times of a series' steps. They are counted in units since 1970, and closed times are not counted.

    A unit is a `microsecond`, a `business_day`, a `month`, a `part_of_month`, a `part_of_year`, or one of a week's
    `open` times.
    """

    unit: str
    step: int
    last: int  # the last value's time, as a count of units
    day: int = 1  # of the month; 31 is its last, however long it is
    clock: int = 0  # the time of day, for business days, months and their parts
    offset: int | None = None  # from UTC, at the last value
    zone: str | None = None  # whose rules give later offsets
    weekdays: tuple[int, ...] = ()  # month: the day moves on to the next of these, or from the 31st back; Monday is 0
    days: tuple[int, ...] = ()  # part_of_month, part_of_year: the day of each part, from 1
    sessions: tuple[tuple[int, int], ...] = ()  # open: each one's first time, from Monday's start, and how many it has
    pace: int = 0  # open: from one time of a session to the next
    utc: bool = False  # whether times that show no offset are known to be UTC, as epoch times are

    @cached_property
    def slots(self) -> Integers:
        """The open times of a week, from Monday's start."""
        if self.unit == "business_day":
            return np.array([day * DAY + self.clock for day in WEEKDAYS])
        return np.concatenate([start + np.arange(count) * self.pace for start, count in self.sessions])

    @property
    def frequency(self) -> str:
        """The step as a pandas alias. For open times it is that within a session, or C for some days of the week."""
        count, name = self.step, "B"
        if self.unit == "month":
            size, letter = next(pair for pair in ((12, "Y"), (3, "Q"), (1, "M")) if self.step % pair[0] == 0)
            prefix = "B" if self.weekdays == WEEKDAYS else ""
            suffix = "E" if self.day == 31 else "S"
            count, name = self.step // size, prefix + letter + suffix
        elif self.unit == "part_of_month":
            if len(self.days) == 2:
                count, name = 1, "SME" if self.days[1] > 27 else "SMS"
            else:
                count, name = 30 // len(self.days), "D"
        elif self.unit == "part_of_year":
            length = self.days[1] - self.days[0]
            count, name = (1, "W") if length == 7 else (length, "D")
        elif self.unit == "open" and self.pace == DAY:
            name = "C"
        elif self.unit != "business_day":
            length = int(np.quantile(np.diff(self.slots), 0.5, method="lower")) if self.unit == "open" else self.step
            name, size = next(pair for pair in (("W", WEEK), *_UNITS) if length % pair[1] == 0)
            count = length // size
        return f"{count if count > 1 else ''}{name}"

    @property
    def cycles(self) -> list[float]:
        """The lengths of a day, a week and a year in steps, where they are at least two."""
        lengths = [DAY, WEEK, 365.25 * DAY]
        if self.unit in ("month", "part_of_month"):
            lengths = [len(self.days), 12 * max(len(self.days), 1)]
        elif self.unit == "part_of_year":
            lengths = [len(self.days)]
        elif self.unit != "microsecond":
            # A day is a cycle only if every open one is as long; a session may run past midnight.
            nights = np.flatnonzero(np.diff(self.slots, append=self.slots[0] + WEEK) > max(self.pace, DAY // 4))
            counts = (np.bincount(self.slots // DAY), np.diff(nights, append=nights[:1] + len(self.slots)))
            days = [
                int(sizes.max())
                for sizes in counts
                if len(set(sizes[sizes > 0])) == 1 and sizes.max() < len(self.slots)
            ]
            lengths = [*days[:1], len(self.slots), 365.25 * len(self.slots) / 7]
        return [length / self.step for length in lengths if length >= 2 * self.step]

    @property
    def absolute(self) -> bool:
        """Whether times count in UTC. Steps under a day do; longer ones follow the wall clock."""
        return self.offset is not None and self.unit == "microsecond" and self.step % DAY != 0

    @cached_property
    def shortest_step(self) -> int:
        """The least time from one step to the next."""
        return int(np.diff(self.times(self.last + np.arange(200) * self.step)).min())

    def nearest_steps(self, times: Integers) -> Integers:
        """Return the step that is nearest to each time, counted from the last value."""
        steps = np.rint((self.counts(times) - self.last) / self.step).astype(np.int64)
        if self.unit != "month":
            return steps
        near = steps[:, None] + np.arange(-1, 2)  # `counts` never looks past a time's own month
        return np.asarray(steps - 1 + np.abs(self.times(self.last + near * self.step) - times[:, None]).argmin(axis=1))

    def moved(self, steps: int) -> "Calendar":
        """Return the calendar whose last value is `steps` later."""
        return replace(self, last=self.last + steps * self.step)

    def steps_after(self, other: "Calendar") -> int:
        """Return how many steps this calendar's last value comes after the other's."""
        distance = self.last - other.last
        if self.absolute and not (other.absolute or other.utc):  # the other has only a wall clock to compare with
            distance += self.offset or 0
        if other.absolute and not (self.absolute or self.utc):
            distance -= other.offset or 0
        return round(distance / self.step)

    def wall_times(self, steps: Integers) -> Integers:
        """Return the wall-clock times of these steps after the last value, at that value's offset from UTC."""
        offset = (self.offset or 0) if self.absolute else 0
        return self.times(self.last + steps * self.step) + offset

    def local_times(self, steps: Integers) -> Integers:
        """Return the wall-clock times of these steps after the last value, each at its own offset in a named zone."""
        if self.zone is None or not self.absolute or not steps.size:
            return self.wall_times(steps)
        times = self.times(self.last + steps * self.step)
        return times + tabulated_offsets(times, self.zone)

    def days_of(self, steps: Integers) -> Integers:
        """Return the local dates of these steps, in days since 1970."""
        return self.local_times(steps) // DAY

    def day_spans(self, steps: Integers, named_by_end: bool) -> tuple[Integers, Integers]:
        """Return the first day of each step, and the day after its last.

        `named_by_end` says that a step of several days carries the date of its last one. Months show that themselves.
        """
        if self.unit == "month":
            months = month_numbers(self.wall_times(steps))
            if self.day == 31:  # a step is named by its last month
                months = months - (self.step - 1)
            return month_starts(months) // DAY, month_starts(months + self.step) // DAY
        days = self.days_of(steps)
        if self.within_day:
            return days, days + 1
        return (self.days_of(steps - 1) + 1, days + 1) if named_by_end else (days, self.days_of(steps + 1))

    @property
    def within_day(self) -> bool:
        """Whether a step lasts a day at most."""
        return self.unit != "month" and not self.days and self.step <= (DAY if self.unit == "microsecond" else 1)

    @property
    def ends_weeks(self) -> bool:
        """Whether the steps are weeks that are dated Friday to Sunday, which is taken for their last day."""
        return self.unit == "microsecond" and self.step % WEEK == 0 and (self.last - MONDAY) % WEEK >= 4 * DAY

    def can_date(self, steps: int) -> bool:
        """Whether so many steps after the last value is still within the year 9999."""
        return abs(self.last + steps * self.step) <= self._last_count

    def timestamps(self, steps: Integers) -> list[str] | None:
        """Return ISO 8601 texts for these steps after the last value; None if they pass the year 9999."""
        if not self.can_date(int(steps.max())):
            return None
        times = self.times(self.last + steps * self.step)
        if self.unit == "microsecond":
            grain = int(np.gcd(self.step, self.last))
        else:
            grain = int(np.gcd.reduce(self.slots)) if self.unit == "open" else self.clock
        fine = grain % DAY
        unit = next(name for name, size in _UNITS[3:] if grain % size == 0)
        if self.offset is None:
            return _iso_texts(times, unit if fine else "D")
        offsets = np.full(len(times), self.offset) if self.zone is None else self._zone_offsets(times)
        suffixes = {offset: _offset_text(offset) for offset in set(offsets.tolist())}
        texts = _iso_texts(times + offsets if self.absolute else times, unit)
        return [text + suffixes[offset] for text, offset in zip(texts, offsets.tolist(), strict=True)]

    def times(self, counts: Integers) -> Integers:
        """Return the times, in microseconds since 1970, of these counts of units."""
        if self.unit == "microsecond":
            return counts
        if self.unit in ("business_day", "open"):
            weeks, slots = np.divmod(counts, len(self.slots))
            return np.asarray(MONDAY + weeks * WEEK + self.slots[slots])
        if self.unit == "part_of_year":
            years, parts = np.divmod(counts, len(self.days))
            return np.asarray(month_starts(12 * years) + (np.array(self.days)[parts] - 1) * DAY + self.clock)
        days = np.array(self.days or [self.day])
        months, parts = np.divmod(counts, len(days))
        dates = np.minimum(month_starts(months) + (days[parts] - 1) * DAY, month_starts(months + 1) - DAY)
        if self.weekdays:
            mask = [day in self.weekdays for day in range(7)]
            whole = (dates // DAY).astype("datetime64[D]")
            moved = np.busday_offset(whole, 0, "backward" if self.day == 31 else "modifiedfollowing", mask)
            dates = moved.astype(np.int64) * DAY
        return np.asarray(dates + self.clock)

    def counts(self, times: Integers) -> Integers:
        """Return the count of units that lies nearest to each time: the inverse of `times`."""
        if self.unit == "microsecond":
            return times
        if self.unit in ("business_day", "open"):
            weeks, within = np.divmod(times - MONDAY, WEEK)
            first = weeks * len(self.slots) + np.searchsorted(self.slots, within) - 1
        elif self.unit == "part_of_year":
            first = month_numbers(times) // 12 * len(self.days) - 1
        else:
            first = month_numbers(times) * max(len(self.days), 1) - 1
        near = first[:, None] + np.arange(len(self.days) + 2)
        return np.asarray(first + np.abs(self.times(near) - times[:, None]).argmin(axis=1))

    @cached_property
    def _last_count(self) -> int:
        count = int(self.counts(np.array([_LAST_DAY]))[0])
        return count if self.unit == "microsecond" else count - 1

    def _zone_offsets(self, times: Integers) -> Integers:
        assert self.zone is not None
        return zone_offsets(times if self.absolute else times - (self.offset or 0), self.zone)


def _offset_text(offset: int) -> str:
    """Return an offset from UTC as text, such as +05:30."""
    sign = "-" if offset < 0 else "+"
    hours, minutes = divmod(abs(offset) // (60 * SECOND), 60)
    return f"{sign}{hours:02}:{minutes:02}"


def _iso_texts(times: Integers, unit: str) -> list[str]:
    texts: list[str] = times.astype("datetime64[us]").astype(f"datetime64[{unit}]").astype(str).tolist()
    return texts
