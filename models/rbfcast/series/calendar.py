"""A series' place in time: its step, and how to continue it."""

from dataclasses import dataclass, replace

import numpy as np

from rbfcast.arrays import Integers

SECOND = 1_000_000  # times are whole microseconds since 1970, which reach far beyond pandas' nanoseconds
DAY = 86_400 * SECOND
NO_TIME = int(np.iinfo(np.int64).min)

_UNITS = (("D", DAY), ("h", 3600 * SECOND), ("min", 60 * SECOND), ("s", SECOND), ("ms", 1000), ("us", 1))
_MONDAY = np.datetime64("1970-01-05")
_LAST = 2_932_896 * DAY  # 9999-12-31


def month_numbers(times: Integers) -> Integers:
    return times.astype("datetime64[us]").astype("datetime64[M]").astype(np.int64)


def month_starts(months: Integers) -> Integers:
    return months.astype("datetime64[M]").astype("datetime64[us]").astype(np.int64)


def business_day_numbers(times: Integers) -> Integers:
    return np.asarray(np.busday_count(_MONDAY, (times // DAY).astype("datetime64[D]")), np.int64)


@dataclass(frozen=True)
class Calendar:
    unit: str  # microsecond, business_day or month
    step: int
    last: int  # the last value's time, as a count of units since 1970
    day: int = 1  # of the month; 31 is its last, however long it is
    clock: int = 0  # the time of day, for business days and months
    offset: int | None = None  # from UTC, at the last value
    zone: str | None = None  # whose rules give later offsets

    @property
    def frequency(self) -> str:
        """As a pandas alias."""
        count, name = self.step, "B"
        if self.unit == "month":
            size, letter = next(pair for pair in ((12, "Y"), (3, "Q"), (1, "M")) if self.step % pair[0] == 0)
            count, name = self.step // size, letter + ("E" if self.day == 31 else "S")
        elif self.unit == "microsecond":
            name, size = next(pair for pair in (("W", 7 * DAY), *_UNITS) if self.step % pair[1] == 0)
            count = self.step // size
        return f"{count if count > 1 else ''}{name}"

    @property
    def cycles(self) -> list[float]:
        """The lengths of a day, a week and a year in steps, where they are at least two."""
        by_unit: dict[str, list[float]] = {"month": [12], "business_day": [5, 365.25 * 5 / 7]}
        lengths = by_unit.get(self.unit, [DAY, 7 * DAY, 365.25 * DAY])
        return [length / self.step for length in lengths if length >= 2 * self.step]

    @property
    def absolute(self) -> bool:
        """Whether times count in UTC. Steps under a day do; longer ones follow the wall clock."""
        return self.offset is not None and self.unit == "microsecond" and self.step % DAY != 0

    def moved(self, steps: int) -> "Calendar":
        return replace(self, last=self.last + steps * self.step)

    def steps_after(self, other: "Calendar") -> int:
        def wall(calendar: Calendar) -> int:
            return calendar.last + (calendar.offset or 0) * (calendar.absolute and self.absolute != other.absolute)

        return round((wall(self) - wall(other)) / self.step)

    def timestamps(self, steps: Integers) -> list[str] | None:
        """ISO 8601 for these steps after the last value; None if they pass the year 9999."""
        if abs(self.last + int(steps.max()) * self.step) > {"microsecond": _LAST, "month": 96_359}.get(
            self.unit, 2_000_000
        ):
            return None
        times = self._times(self.last + steps * self.step)
        fine = self.clock or (self.unit == "microsecond" and int(np.gcd(self.step, self.last)) % DAY)
        unit = next(
            name for name, size in _UNITS[3:] if np.gcd(fine, self.step * (self.unit == "microsecond")) % size == 0
        )
        if self.offset is None:
            return _iso(times, unit if fine else "D")
        offsets = np.full(len(times), self.offset) if self.zone is None else self._zone_offsets(times)
        suffixes = {
            o: f"{'-' if o < 0 else '+'}{abs(o) // 3600 // SECOND:02}:{abs(o) // 60 // SECOND % 60:02}"
            for o in set(offsets.tolist())
        }
        texts = _iso(times + offsets * self.absolute, unit)
        return [text + suffixes[offset] for text, offset in zip(texts, offsets.tolist(), strict=True)]

    def _times(self, counts: Integers) -> Integers:
        if self.unit == "month":
            return np.minimum(month_starts(counts) + (self.day - 1) * DAY, month_starts(counts + 1) - DAY) + self.clock
        if self.unit == "business_day":
            return np.asarray(np.busday_offset(_MONDAY, counts).astype(np.int64) * DAY + self.clock)
        return counts

    def _zone_offsets(self, times: Integers) -> Integers:
        import pandas as pd

        index = pd.DatetimeIndex((times - (self.offset or 0) * (not self.absolute)).astype("datetime64[us]"))
        return np.asarray(
            (index.tz_localize("UTC").tz_convert(self.zone).tz_localize(None) - index).to_numpy().astype(np.int64)
        )


def _iso(times: Integers, unit: str) -> list[str]:
    texts: list[str] = times.astype("datetime64[us]").astype(f"datetime64[{unit}]").astype(str).tolist()
    return texts
