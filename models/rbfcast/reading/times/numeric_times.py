"""Times written as numbers."""

import re
from typing import Any

import numpy as np

from rbfcast.core.arrays import Floats, Integers, distinct
from rbfcast.core.calendar import DAY, NO_TIME, SECOND, month_starts
from rbfcast.core.libraries import pd
from rbfcast.core.notices import Notice
from rbfcast.reading.times.dates import from_parts, from_weeks
from rbfcast.reading.times.jitter import steady_step
from rbfcast.reading.times.stamps import Stamps

DATE_NAME = re.compile(r"date|datum|fecha|^ds$|^day$|^time$|stamp|epoch|unix|month|week|日期|时间")
YEAR_NAME = re.compile(r"year|^(yr|yy|yyyy|jahr|ann[ée]e|a[ñn]o|anno|jaar|år|год|年份?)$")
INDEX_NAME = re.compile(
    r"^(t|i|n|k|no\.?|#|id|idx|index|row|step|sample|obs|period|unnamed: 0)$|^(t|time|zeit|sec\w*)[\s_(\[]"
    r"|^(seconds?|secs?)$|^elapsed"
)
_COUNTER_NAME = re.compile(
    r"^\d*$|(?<![a-z])(id|idx|index|no|nr|row|rows|line|record|seq\w*|step|sample|obs\w*|period|day|hour|trend)(?![a-z])"
    r"|^(num|number|rownames?|rownum\w*|recno|x|序号|№)$"
)
_ROW_NUMBER_NAME = re.compile(r"\d*|unnamed: 0|#|№|序号|no\.?|nr|num|number|idx|index|line|record|recno|row\w*")
_LEAST_DATES = 0.98  # of the numbers, that must be dates for a column to be read as such


def names_row_numbers(name: str) -> bool:
    """Return whether a header is that of row numbers, which each file or frame starts anew and so tell no time."""
    return bool(_ROW_NUMBER_NAME.fullmatch(name))


def names_a_counter(name: str) -> bool:
    """Return whether a header names a counter or a time.

    Under any other name, a count that rises by one may be what was measured.
    """
    return any(pattern.search(name) for pattern in (_COUNTER_NAME, INDEX_NAME, DATE_NAME, YEAR_NAME))


def numeric_stamps(numbers: Floats, name: str) -> Stamps:
    """Read numbers as years, decimal years, YYYYMMDD or the like, epoch times, spreadsheet days or a plain axis."""
    known = ~np.isnan(numbers)
    numbers = np.where(known, numbers, np.nanmin(numbers))
    low = numbers.min()
    high = numbers.max()
    whole = bool((numbers % 1 == 0).all())
    dated = True
    utc = False
    repairs = list[Notice]()
    if (low >= 100 and high < 1e4 and YEAR_NAME.search(name)) or (
        low >= 1500 and high < 2200 and not INDEX_NAME.search(name)
    ):
        wall = _decimal_years(numbers)
        if not YEAR_NAME.search(name):
            repairs.append(Notice("time_unit_assumed", f"Read the numbers from {low:g} to {high:g} as years."))
    elif whole and (compact := _compact_times(numbers, name)) is not None:
        wall = compact
    elif low >= 10_000 and high < 80_000 and _are_spreadsheet_days(numbers, name):
        wall = np.rint((numbers - 25_569) * 86_400).astype(np.int64) * SECOND
        repairs.append(Notice("time_unit_assumed", "Read the times as spreadsheet day numbers."))
    elif unit := _epoch_unit(low, high, name):
        wall = np.rint(numbers * {"s": 1e6, "ms": 1e3, "us": 1, "ns": 1e-3}[unit]).astype(np.int64)
        repairs.append(Notice("time_unit_assumed", f"Read the times as {unit} since 1970, in UTC."))
        utc = True
    else:
        wall = plain_axis(numbers - low)
        dated = False
    return Stamps(np.where(known, wall, NO_TIME), dated=dated, repairs=tuple(repairs), numbers=numbers, utc=utc)


def is_reordered(index: "pd.Index[Any]") -> bool:
    """Return whether an index is the row numbers from before a sort or a reversal, which must not undo it."""
    if index.name is not None or index.dtype.kind not in "iu" or index.hasnans or index.is_monotonic_increasing:
        return False
    return not numeric_stamps(index.to_numpy(float), "").dated


def _are_spreadsheet_days(numbers: Floats, name: str) -> bool:
    """Return whether the header, and perhaps the step, mark numbers as a spreadsheet's day numbers.

    Under `time` they could be seconds, unless their step is such as 1/24 or 1/96.
    """
    if name in ("time", "zeit") and len(gaps := np.diff(distinct(numbers))) and 30_000 < numbers.min() < 55_000:
        daily = 1 / np.median(gaps)
        return any(abs(daily / steps - 1) < 0.01 for steps in (24, 48, 96, 144, 288, 1440))
    return bool(re.search(r"date|datum|stamp|^ds$|month|日期", name))


def _epoch_unit(low: float, high: float, name: str) -> str | None:
    """Return the unit in which these are times between 1973 and 2128, unless the header names another."""
    named = re.search(r"(?<![a-z])(ms|us|ns)(?![a-z])", name.replace("millis", " ms ").replace("micros", " us "))
    sizes = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}
    units = [named[1]] if named else sizes
    return next((unit for unit in units if low / sizes[unit] >= 1e8 and high / sizes[unit] < 5e9), None)


def plain_axis(numbers: Floats) -> Integers:
    """Return numbers from 0 in millionths of their usual step.

    Even times that were rounded when written are made even again.
    """
    gaps = np.diff(distinct(numbers))
    if not len(gaps):
        return np.zeros(len(numbers), np.int64)
    usual = np.quantile(gaps, 0.5, method="lower")
    rough = gaps[np.abs(gaps / usual - 1) < 0.55].mean()
    steps = numbers / max(numbers.max() / max(np.rint(gaps / rough).sum(), 1), numbers.max() / 1e12)
    rounded = np.abs(steps - np.rint(steps)).max() < 0.4
    if not rounded and (step := steady_step(np.sort(numbers), rough)) and numbers.max() < 1e12 * step:
        steps = numbers / step
    return np.asarray(np.rint((np.rint(steps) if rounded else steps) * SECOND), np.int64)


def _decimal_years(years: Floats) -> Integers:
    """Return years with a fraction, such as 2020.25, as microseconds since 1970."""
    gaps = np.diff(distinct(years))
    hundredths = np.round(years % 1 * 100, 6)
    if len(set(hundredths)) > 3 and set(hundredths) <= set(range(1, 13)) and gaps.max() > 0.8:  # 2020.12, 2021.01
        return month_starts(((np.floor(years) - 1970) * 12 + hundredths - 1).astype(np.int64))
    months = 12 * float(np.median(gaps)) if len(gaps) else 12
    if months > 0.8:  # written to a few places, a month's start may fall just short of it
        return month_starts(np.floor((years - 1970) * 12 + 0.1).astype(np.int64))
    starts, ends = (month_starts((np.floor(years).astype(np.int64) + more - 1970) * 12) for more in (0, 1))
    days = (ends - starts) / DAY * (years % 1)
    if months > 0.025:
        return starts + (np.floor(days + 0.25) * DAY).astype(np.int64)
    minutes: Floats = np.rint(days * 1440)
    return starts + (minutes * 60 * SECOND).astype(np.int64)


def _compact_times(numbers: Floats, name: str) -> Integers | None:
    """Parse dates written as one number, or a year followed by its week or its day. Return None for others."""
    named = bool(DATE_NAME.search(name))
    low = numbers.min()
    high = numbers.max()
    weekly = bool(re.search(r"week|wk|woche", name))
    dates = _compact_dates(numbers, named)
    if dates is not None and not (weekly and high < 1e6):
        return dates
    if named and not weekly and 1e5 <= low <= high < 1e6:  # YYMMDD
        full = _compact_dates(numbers + np.where(numbers < 5e5, 2e7, 1.9e7), named)
        if full is not None and full.min() != NO_TIME:
            return full
    for size, most in ((100, 53), (1000, 366)):
        if 1900 * size < low and high < 2100 * size:
            years, parts = np.divmod(numbers.astype(np.int64), size)
            if parts.min() >= 1 and parts.max() <= most and (named or np.ptp(years) > 0):
                firsts = month_starts((years - 1970) * 12)
                return from_weeks(years, parts) if size == 100 else firsts + (parts - 1) * DAY
    return dates


def _compact_dates(numbers: Floats, named: bool) -> Integers | None:
    """Parse YYYYMM, or YYYYMMDD with perhaps hours, minutes and seconds. Return None for other numbers."""
    digits = len(str(int(numbers.max())))
    if digits not in (6, 8, 10, 12, 14) or numbers.min() < 10 ** (digits - 1):
        return None
    if digits == 6:
        full = (numbers.astype(np.int64) * 100 + 1) * 10**6
    else:
        full = numbers.astype(np.int64) * 10 ** (14 - digits)
    year = full // 10**10
    if year.max() > 2200 or (year.min() < 1700 and not named):
        return None
    month = full // 10**8 % 100
    if np.mean(month <= 12) < _LEAST_DATES:  # as in most epoch times, which need not be taken apart further
        return None
    day, hour, minute, second = (full // 10**place % 100 for place in (6, 4, 2, 0))
    days = from_parts(year, month, day)
    if np.mean((days != NO_TIME) & (hour <= 24) & (minute < 60)) < _LEAST_DATES:
        return None
    return np.where(days == NO_TIME, NO_TIME, days + ((hour * 60 + minute) * 60 + second) * SECOND)
