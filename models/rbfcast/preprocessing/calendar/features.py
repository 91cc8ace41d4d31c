"""Calendar features. Each is a kind of day, such as a date or a holiday, and a window of days around it."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial

import numpy as np
from dateutil.easter import easter
from numpy.typing import NDArray

from rbfcast.core.arrays import Flags, Floats, Integers
from rbfcast.core.public_holidays import general_days, holidays_between

REACH = 64  # days by which a window may lie from its anchor, at most
Anchors = dict[str, Integers]
"""Some days since 1970, by their label."""

_ORDINALS = ("first", "second", "third", "fourth", "last")
# Not the standard library's, which follow the locale.
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_BLOCK = 1024  # days
_PARTS_OF_WEEK = {"Monday to Friday": range(5), "Monday to Saturday": range(6), "weekend": range(5, 7), "day": range(7)}
_EASTER_YEARS = range(1700, 2262)  # that pandas can date


@dataclass(frozen=True)
class Feature:
    """The days from `first` to `last` after each day that has this label among the anchors of a kind."""

    kind: str  # a key of `KINDS`
    label: str
    first: int = 0
    last: int = 0

    @property
    def name(self) -> str:
        """The days in words, such as `Easter Sunday -5 to -3`."""
        if self.first == self.last:
            return f"{self.label} {self.first:+}" if self.first else self.label
        return f"{self.label} {self.first:+} to {self.last:+}"

    @property
    def needs_holidays(self) -> bool:
        """Whether its days come from a country's holidays."""
        return "holiday" in self.kind

    def counts(self, first: Integers, after: Integers, holidays: str | None) -> Floats:
        """Return how many of its days lie in each span of days. A day in the windows of two anchors counts twice."""
        days = days_around(int(first.min()), int(after.max()), holidays)
        anchors = days.anchors(self.kind).get(self.label, np.empty(0, np.int64))
        covered = np.sort(np.add.outer(anchors, np.arange(self.first, self.last + 1)), axis=None)
        return (np.searchsorted(covered, after) - np.searchsorted(covered, first)).astype(np.float64)


@dataclass(frozen=True, eq=False)
class Days:
    """A run of days, with the anchors that lie in it."""

    numbers: Integers  # since 1970
    holidays: str | None  # the country or region

    def anchors(self, kind: str) -> Anchors:
        """Return the anchors of one kind."""
        if kind not in self._anchors:
            self._anchors[kind] = KINDS[kind](self)
        return self._anchors[kind]

    @cached_property
    def _anchors(self) -> dict[str, Anchors]:
        return {}

    @cached_property
    def months(self) -> NDArray[np.datetime64]:
        return self.numbers.astype("datetime64[D]").astype("datetime64[M]")

    @cached_property
    def month_of_year(self) -> Integers:
        """From 0 for January."""
        return self.months.astype(np.int64) % 12

    @cached_property
    def before(self) -> Integers:
        """How many days of its month lie before each day."""
        return self.numbers - self.months.astype("datetime64[D]").astype(np.int64)

    @cached_property
    def after(self) -> Integers:
        """How many days of its month lie after each day."""
        return np.asarray((self.months + 1).astype("datetime64[D]").astype(np.int64) - 1 - self.numbers)

    @cached_property
    def weekdays(self) -> Integers:
        """From 0 for Monday."""
        return (self.numbers + 3) % 7

    @cached_property
    def is_holiday(self) -> Flags:
        if self.holidays is None:
            return np.zeros(len(self.numbers), bool)
        return np.isin(self.numbers, general_days(self.holidays, int(self.numbers[0]), int(self.numbers[-1])))

    def grouped(self, keys: Integers, label: Callable[[int], str], chosen: Flags | slice = slice(None)) -> Anchors:
        """Return the chosen days in a group for each key."""
        order = np.argsort(keys[chosen], kind="stable")
        distinct, starts = np.unique(keys[chosen][order], return_index=True)
        groups = np.split(self.numbers[chosen][order], starts[1:])
        return dict(zip(map(label, distinct.tolist()), groups, strict=False))


def days_around(first: int, last: int, holidays: str | None) -> Days:
    """Return a cached run of days that holds these, and every anchor whose window may reach them."""
    return _days((first - 2 * REACH) // _BLOCK, (last + 2 * REACH) // _BLOCK + 1, holidays)


@lru_cache(maxsize=16)
def _days(first_block: int, end_block: int, holidays: str | None) -> Days:
    return Days(np.arange(first_block * _BLOCK, end_block * _BLOCK), holidays)


def _dates(days: Days) -> Anchors:
    return days.grouped(31 * days.month_of_year + days.before, lambda key: f"{key % 31 + 1} {_MONTHS[key // 31]}")


def _weekdays_of_any_month(days: Days) -> Anchors:
    """Return anchors such as the last Friday of every month."""
    return _nth_weekdays(days, np.zeros_like(days.numbers), ["the month"])


def _weekdays_of_one_month(days: Days) -> Anchors:
    """Return anchors such as the second Sunday of May."""
    return _nth_weekdays(days, days.month_of_year, _MONTHS)


def _nth_weekdays(days: Days, months: Integers, names: Sequence[str]) -> Anchors:
    def label(key: int) -> str:
        return f"{_ORDINALS[key // 7 % 5]} {_WEEKDAYS[key % 7]} of {names[key // 35]}"

    keys = 35 * months + days.weekdays
    from_start = days.grouped(keys + days.before // 7 * 7, label, days.before < 28)
    # Where the fourth has always been the last, the earlier entry wins, and more customs go by the last.
    return days.grouped(keys + 28, label, days.after < 7) | from_start


def _days_of_month(days: Days) -> Anchors:
    from_start = days.grouped(days.before, lambda key: f"day {key + 1} of the month")
    return from_start | days.grouped(days.after, lambda key: f"day {key + 1} from the month's end", days.after < 7)


def _pay_days(days: Days) -> Anchors:
    """Return the working days by their count within the month, and each day of the month moved off a weekend."""
    dates = days.numbers.astype("datetime64[D]")
    is_working = days.weekdays < 5
    before = np.busday_count(days.months.astype("datetime64[D]"), dates)
    after = np.busday_count(dates, (days.months + 1).astype("datetime64[D]"))
    anchors = days.grouped(before, lambda key: f"working day {key + 1} of the month", is_working)
    anchors |= days.grouped(after, lambda key: f"working day {key} from the month's end", is_working & (after <= 5))
    for day in range(1, 31):
        due = dates[days.before == day - 1]
        anchors[f"day {day} of the month or the Friday before"] = np.busday_offset(due, 0, "backward").astype(np.int64)
        anchors[f"day {day} of the month or the Monday after"] = np.busday_offset(due, 0, "forward").astype(np.int64)
    return anchors


def _parts_of_week(days: Days) -> Anchors:
    return {name: days.numbers[np.isin(days.weekdays, part)] for name, part in _PARTS_OF_WEEK.items()}


def _weekdays(days: Days) -> Anchors:
    return days.grouped(days.weekdays, _WEEKDAYS.__getitem__)


def _easter(days: Days) -> Anchors:
    first, last = (days.months[[0, -1]].astype(np.int64) // 12 + 1970).tolist()
    years = range(max(first, _EASTER_YEARS.start), min(last + 1, _EASTER_YEARS.stop))
    sundays = [easter(year) for year in years]
    return {"Easter Sunday": np.array(sundays, "datetime64[D]").astype(np.int64)}


def _any_holiday(days: Days) -> Anchors:
    """Return what holidays have in common, which stands for one that has been seen too seldom."""
    is_working = (days.weekdays < 5) & ~days.is_holiday
    is_bridge = is_working & ~np.roll(is_working, 1) & ~np.roll(is_working, -1)
    return {
        "any holiday": days.numbers[days.is_holiday],
        "any holiday from Monday to Friday": days.numbers[days.is_holiday & (days.weekdays < 5)],
        "bridge day": days.numbers[is_bridge],
    }


def _working_days(days: Days) -> Anchors:
    return {
        f"{name} but for holidays": days.numbers[np.isin(days.weekdays, _PARTS_OF_WEEK[name]) & ~days.is_holiday]
        for name in ("Monday to Friday", "Monday to Saturday")
    }


def _named(days: Days, general: bool) -> Anchors:
    """Return the days of each general holiday, or else of each that any region keeps."""
    assert days.holidays is not None
    by_name = defaultdict(list)
    for holiday in holidays_between(days.holidays, int(days.numbers[0]), int(days.numbers[-1])):
        if holiday.is_general or not general:
            by_name[holiday.name].append(holiday.day)
    return {name: np.array(numbers) for name, numbers in by_name.items()}


def _holiday_starts(days: Days) -> Anchors:
    """Return the first day of each general holiday, as some last for several."""
    named = days.anchors("holiday").items()
    return {f"start of {name}": numbers[np.diff(numbers, prepend=-np.inf) > 7] for name, numbers in named}


KINDS: dict[str, Callable[[Days], Anchors]] = {
    "date": _dates,
    "weekday_of_one_month": _weekdays_of_one_month,
    "weekday_of_any_month": _weekdays_of_any_month,
    "day_of_month": _days_of_month,
    "pay_day": _pay_days,
    "part_of_week": _parts_of_week,
    "weekday": _weekdays,
    "easter": _easter,
    "any_holiday": _any_holiday,
    "not_holiday": _working_days,
    "holiday": partial(_named, general=True),
    "regional_holiday": partial(_named, general=False),
    "holiday_start": _holiday_starts,
}
"""The kinds of anchor. Models store these words and the labels."""
