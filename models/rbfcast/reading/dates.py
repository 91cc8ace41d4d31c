"""From text to instants. A whole column is read at once, since one date alone may be ambiguous."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from rbfcast.arrays import Integers
from rbfcast.errors import InputError, quoted
from rbfcast.notices import Notice
from rbfcast.reading.grid import Stamps, regularity
from rbfcast.series.calendar import DAY, NO_TIME, SECOND

MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")

_SPLIT = re.compile(r"(?<=\d)T(?=\d)|[ _]+(?=\d\d?:\d\d|\d\d\.\d\d(?:\.\d\d)?$|\d{6}$)|(?<=\d{4}):(?=\d\d:)")
_HYPHENED_CLOCK = re.compile(r"(?<=\d[ _T]\d\d)-(\d\d)-(\d\d)$")
_YEAR_LAST = re.compile(r"( \d\d?:\d\d:\d\d(?: [A-Z]{3,4})?)( \d{4})$")  # as C's ctime has it
_CLOCK = re.compile(
    r"(\d\d?)(?:[:.]?(\d\d)(?:[:.]?(\d\d(?:[.,]\d+)?))?)?\s*([ap]m)?\s*(?:(?:(z|utc|gmt)|[a-z]{2,3}t)?\s*(?:([-+])(\d\d):?(\d\d)?)?)",
    re.IGNORECASE,
)
_MONTH_NAME = re.compile(rf"({'|'.join(MONTHS)})[a-z]*")
_NOISE = re.compile(r"\b(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th)\b")
_QUARTER = re.compile(r"(\d{4}) ?q([1-4])|q([1-4]) ?(\d{4})")


@dataclass(frozen=True)
class _Form:
    pattern: re.Pattern[str]
    order: str  # of its groups: year, month, day, or ISO week
    rare: bool = False  # it wins only where it is clearly more regular


_Y, _N, _B = r"(\d{4})", r"(\d\d?)", r"m(\d\d?)"
_FORMS = [
    _Form(re.compile(" ".join(parts)), order, rare)
    for parts, order, rare in [
        ((_Y, r"m?(\d\d?)", _N), "ymd", False),
        ((r"(\d{4})(\d\d)(\d\d)",), "ymd", False),
        ((_Y, r"m?(\d\d?)"), "ym", False),
        ((r"m?(\d\d?)", _Y), "my", False),
        ((_Y,), "y", False),
        ((r"(\d{4})(\d\d)",), "ym", False),
        ((_Y, r"w(\d\d?)"), "yw", False),
        ((_N, r"m?(\d\d?)", r"(\d{4}|\d\d)"), "dmy", False),
        ((r"m?(\d\d?)", _N, r"(\d{4}|\d\d)"), "mdy", False),
        ((r"(\d\d)", _N, _N), "ymd", True),
        ((_B, r"(\d\d)"), "my", True),
    ]
]


def _plain(date: str) -> str:
    """Numbers between single spaces, with a named month as m1 to m12. Signs such as 年 only separate."""
    date = _MONTH_NAME.sub(lambda name: f" m{MONTHS.index(name[1]) + 1} ", _NOISE.sub("", date.lower()))
    date = " ".join(re.sub(r"[-/.,:']|[^\x00-\x7f]|(?<=\d{4})(?=[mw])", " ", date).split())
    if quarter := _QUARTER.fullmatch(date):
        return f"{quarter[1] or quarter[4]} m{3 * int(quarter[2] or quarter[3]) - 2}"
    return date


def _date_and_clock(cell: str) -> list[str]:
    return _SPLIT.split(_YEAR_LAST.sub(r"\2\1", _HYPHENED_CLOCK.sub(r":\1:\2", cell.strip()[:60])), 1)


def is_date(cell: str) -> bool:
    date, *clock = _date_and_clock(cell)
    plain = _plain(date)
    return any(form.pattern.fullmatch(plain) for form in _FORMS) and all(_CLOCK.fullmatch(part) for part in clock)


def is_clock(cell: str) -> bool:
    return bool(re.match(r"\s*\d\d?:\d\d", cell) and _CLOCK.fullmatch(cell.strip()))


def from_parts(year: Integers, month: Integers, day: Integers) -> Integers:
    """Microseconds since 1970, or NO_TIME where there is no such date."""
    months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    dates = months.astype("datetime64[D]") + (day - 1)
    real = (year >= 1) & (year <= 9999) & (month >= 1) & (month <= 12) & (dates.astype("datetime64[M]") == months)
    return np.where(real, dates.astype(np.int64) * DAY, NO_TIME)


def parse_clocks(cells: Sequence[str]) -> tuple[Integers, Integers]:
    """Microseconds since midnight and the offset from UTC, each NO_TIME where there is none. Empty is midnight."""

    def parse(cell: str) -> tuple[int, int]:
        if not (found := _CLOCK.fullmatch(cell.strip() or "0")):
            return NO_TIME, NO_TIME
        hour, minute, second, half, utc, sign, hours, minutes = found.groups()
        seconds = float((second or "0").replace(",", "."))
        if int(hour) > 24 or int(minute or 0) > 59 or seconds > 60.999 or int(hours or 0) > 23:
            return NO_TIME, NO_TIME
        hour = int(hour) % 12 + 12 * (half.lower() == "pm") if half else int(hour)
        offset = (
            int(f"{sign}1") * (int(hours) * 60 + int(minutes or 0)) * 60 * SECOND if sign else 0 if utc else NO_TIME
        )
        return round((hour * 3600 + int(minute or 0) * 60 + seconds) * SECOND), offset

    codes, distinct = pd.factorize(np.array(cells, object))
    parsed = np.array([parse(cell) for cell in distinct], np.int64).reshape(-1, 2)[codes]
    return parsed[:, 0], parsed[:, 1]


def parse_dates(cells: Sequence[str], order: str | None, place: Callable[[int], str]) -> Stamps:
    """NO_TIME where a cell is no date. Where day and month could be swapped, the more regular reading wins."""
    # Most columns have a date of ten characters, and slicing those is five times quicker.
    parts = [
        (c[:10], c[11:]) if c[13:14] == ":" and c[10] in " T" and c[0].isdigit() else _date_and_clock(c) for c in cells
    ]
    codes, distinct = pd.factorize(np.array([part[0] for part in parts], object))
    clocks, offsets = parse_clocks([part[1] if len(part) > 1 else "" for part in parts])
    if (naive := (offsets == NO_TIME) & (clocks != NO_TIME) & (distinct != "")[codes]).any() and (
        offsets != NO_TIME
    ).any():
        raise InputError(
            f"{place(int(naive.argmax()))} has no offset from UTC, and others do; give all of them one, or none",
            "invalid_time",
        )
    plain, readings = [_plain(date) for date in distinct], []
    for form in _FORMS:
        # Only the forms that could be confused answer to `order`.
        overruled = (
            order is not None
            and form.order != order
            and (len(form.order) == 3 and not form.pattern.pattern.startswith(_Y))
        )
        if not overruled and any(form.pattern.fullmatch(date) for date in plain[:: len(plain) // 20 + 1]):
            days, repairs = _read_form(form, plain)
            wall = np.where((days[codes] == NO_TIME) | (clocks == NO_TIME), NO_TIME, days[codes] + clocks)
            readings.append((form, Stamps(wall, None if (offsets == NO_TIME).all() else offsets, repairs=repairs)))
    return _likeliest(readings, cells) if readings else Stamps(np.full(len(cells), NO_TIME))


def _read_form(form: _Form, dates: list[str]) -> tuple[Integers, tuple[Notice, ...]]:
    matches = [form.pattern.fullmatch(date) for date in dates]
    numbers = np.array([match.groups() if match else ("0",) * len(form.order) for match in matches]).astype(np.int64)
    fields, ones = dict(zip(form.order, numbers.T, strict=True)), np.ones(len(dates), np.int64)
    # A named month settles the order.
    month_at = form.order.find("m")
    valid = np.array(
        [
            bool(match) and date.partition("m")[0].count(" ") == month_at if "m" in date else bool(match)
            for match, date in zip(matches, dates, strict=True)
        ]
    )
    year, repairs = fields["y"], list[Notice]()
    short = valid & np.array([match is not None and len(match[form.order.index("y") + 1]) == 2 for match in matches])
    if short.any():
        # The years are taken to be one stretch, which begins after the widest hole among them and ends before 2050.
        used = np.unique(year[short])
        start = int(used[(np.diff(used, append=used[0] + 100).argmax() + 1) % len(used)])
        full = 2000 + start + (year - start) % 100
        year = np.where(short, full - 100 * ((full[short].max() - 1950) // 100), year)
        repairs.append(
            Notice("century_assumed", f"Read two-digit years as {year[short].min()} to {year[short].max()}.")
        )
    days = from_parts(year, fields.get("m", ones), fields.get("d", ones * (4 if "w" in fields else 1)))
    if "w" in fields:  # week 1 is that of 4 January
        valid &= days != NO_TIME
        days = days + (7 * (fields["w"] - 1) - (days // DAY + 3) % 7) * DAY
    return np.where(valid, days, NO_TIME), tuple(repairs)


def _likeliest(readings: list[tuple[_Form, Stamps]], cells: Sequence[str]) -> Stamps:
    most = max(int((stamps.wall != NO_TIME).sum()) for _, stamps in readings)
    whole = [(form, stamps) for form, stamps in readings if (stamps.wall != NO_TIME).sum() == most]
    if len(whole) == 1:
        form, stamps = whole[0]
        # "Jan-01" to "Dec-31" are days, not the years 2001 to 2031: those would not be in order.
        steps = np.diff(stamps.wall[stamps.wall != NO_TIME])
        jumbled = form.rare and form.order == "my" and (steps > 0).any() and (steps < 0).any()
        return Stamps(np.full(len(cells), NO_TIME)) if jumbled else stamps
    merits = [regularity(stamps.wall[stamps.wall != NO_TIME]) - 0.3 * form.rare for form, stamps in whole]
    (form, best), (_, second) = (whole[rank] for rank in map(int, np.argsort(merits)[::-1][:2]))
    differing = best.wall != second.wall
    if not differing.any():
        return best
    if max(merits) - sorted(merits)[-2] < 0.15:
        raise InputError(
            f"dates such as {quoted(cells[int(differing.argmax())].strip())} can be read day first or month first; "
            "give date_order as dmy or mdy, or write them as YYYY-MM-DD",
            "ambiguous_dates",
        )
    first = {"d": "day", "m": "month", "y": "year"}[form.order[0]]
    repair = Notice("date_order_inferred", f"Read the dates {first} first, as only that makes them regular.")
    return Stamps(best.wall, best.offsets, repairs=(*best.repairs, repair))
