"""From text to instants. A whole column is read at once, since one date alone may be ambiguous."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from zoneinfo import ZoneInfo

import numpy as np

from rbfcast.core.arrays import Integers, distinct
from rbfcast.core.calendar import DAY, NO_TIME, SECOND
from rbfcast.core.errors import InputError, quoted
from rbfcast.core.libraries import pd
from rbfcast.core.notices import Notice
from rbfcast.reading.choices import order_choices
from rbfcast.reading.times.clocks import CLOCK, is_clock, parse_clocks
from rbfcast.reading.times.fiscal import fiscal_label, label_notices, week_years
from rbfcast.reading.times.months import month_number
from rbfcast.reading.times.stamps import Stamps
from rbfcast.reading.times.steps import regularity
from rbfcast.reading.values.packed_cells import Cells, byte_span

_SPLIT = re.compile(
    r"(?<=\d)T(?=\d)|[ _]+(?=\d\d?:\d\d|\d\d\.\d\d(?:\.\d\d)?$|\d{6}$|\d\d? ?[aApP][mM]$)"
    r"|(?:(?<=\d{4})|(?<=[a-zA-Z]{3}\d\d)):(?=\d\d:)|(?<=^\d{4}-\d\d-\d\d) (?=\d\d$)"
)
_HYPHENED_CLOCK = re.compile(r"(?<=\d[ _T]\d\d)-(\d\d)-(\d\d)$")
_YEAR_LAST = re.compile(r"( \d\d?:\d\d:\d\d(?: [A-Z]{3,4})?)( \d{4})$")  # as C's ctime has it
_THREE_NUMBERS = re.compile(r"(\d+)[-/.](\d+)[-/.](\d+)")
_WORD = re.compile(r"[^\W\d_]{3,}")
_NOISE = re.compile(
    r"\b(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th|er)\b|\b(de|of)\b|^fy ?(?=\d{4})|(?<=.)\[\w*\]$"
    r"|(?<=\d{4}) ?r(oku|\.)?$"
)
_SEPARATOR = re.compile(r"[-/.,:']|(?<![^\W\d])[^\x00-\x7f]{1,2}(?![^\W\d])|(?<=\d{4})(?=m)")
_RANGE = re.compile(r"(.{6,}?)(?: (?:[-\u2013]|to|bis) |(?<=-\d\d)/)(?=.*\d{4}|\d\d?[./]\d\d?[./]\d\d).*")
_YEARS = re.compile(r"(\d{4}) (\d\d|\d{4})")
_WEEKDAY = re.compile(r"^[^\W\d]+(-feira)?\.?,? (?=\d+\W+(\d+|[^\W\d]+)\W+\d+\D*$)")  # any word before a whole date
_ZONE = re.compile(r"\[([\w+/-]{1,40})\]$")  # as RFC 9557 appends it
_QUARTER = re.compile(r"(\d{4}) ?[qt]([1-4])|[qt]([1-4]) ?(\d{4}|\d\d)|([1-4])[qt] ?(\d{4}|\d\d)")
_HALF = re.compile(r"(\d{4}) ?[hs]([12])|[hs]([12]) ?(\d{4})")
_WEEK = re.compile(r"(?:week|wk|[ck]?w) ?(\d\d?) (\d{4})|(\d{4}) ?(?:week|wk|[ck]?w) ?(\d\d?)")


@dataclass(frozen=True)
class _Form:
    """One way to write a date, once it is normalized."""

    pattern: re.Pattern[str]
    order: str  # of its groups: year, month, day, week, or j for the day of the year
    rare: bool = False  # it wins only where it is clearly more regular


_Y = r"(\d{4})"
_N = r"(\d\d?)"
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
        ((r"m?(\d\d?)", r"(\d\d)"), "my", True),
        ((r"(\d\d)", r"m?(\d\d?)"), "ym", True),
        ((_Y, _N), "yw", True),
        ((_Y, r"(\d{3})"), "yj", True),
        ((r"m?(\d\d?)", _N), "md", True),
        ((_N, r"m?(\d\d?)"), "dm", True),
    ]
]


def _normalize_date(date: str) -> str:
    """Return a date as numbers between single spaces, with a named month as m1 to m12.

    Signs such as 年 only separate.
    """
    if numbers := _THREE_NUMBERS.fullmatch(date):  # as most are written, and none of the rest applies to them
        return " ".join(numbers.groups())
    date = date.lower()
    if "y" in date or "q" in date or "h" in date:
        date = fiscal_label(date) or date
    date = _WEEKDAY.sub("", _NOISE.sub("", date))
    if len(_WORD.findall(date)) == 1 and re.fullmatch(r"[\W\d]*[^\W\d]+[\W\d]*[^\x00-\x7f]?\.?", date):
        date = _WORD.sub(lambda word: f" m{month} " if (month := month_number(word[0])) else f"{word[0]}", date)
    date = " ".join(_SEPARATOR.sub(" ", date).split())
    if quarter := _QUARTER.fullmatch(date):
        year = quarter[1] or quarter[4] or quarter[6]
        number = quarter[2] or quarter[3] or quarter[5]
        return f"m{3 * int(number) - 2} {year}"
    if half := _HALF.fullmatch(date):
        return f"m{6 * int(half[2] or half[3]) - 5} {half[1] or half[4]}"
    if week := _WEEK.fullmatch(date):
        return f"{week[2] or week[3]} w{week[1] or week[4]}"
    return date


def _period_start(cell: str) -> str:
    """Return the first date of a period from one date to another, or any other cell as it is."""
    match = _RANGE.fullmatch(cell[:100])
    if match and re.search(r"\d{4}|\d\W\d+\W\d", match[1]):
        return match[1]
    return cell


def _is_split_year(date: str) -> bool:
    """Return whether a normalized date is a season or a fiscal year, such as 1998/99."""
    match = _YEARS.fullmatch(date)
    return match is not None and str(int(match[1]) + 1).endswith(match[2])


def _date_and_clock(cell: str) -> list[str]:
    """Split a cell into its date and, if it has one, its time of day."""
    cell = re.sub(r"(?<=\d) \([a-zA-Z /]+\)$", "", _ZONE.sub("", cell.strip()[:100]))
    cell = _period_start(cell) if len(cell) > 16 else cell
    return _SPLIT.split(_YEAR_LAST.sub(r"\2\1", _HYPHENED_CLOCK.sub(r":\1:\2", cell)), 1)


def is_date(cell: str) -> bool:
    """Return whether a cell has the form of a date, perhaps with a time of day."""
    if not re.search(r"\d\d", cell[:100]) and not re.match(r"\s*\d\W|.{0,12}\W\d\s*$", cell):
        return False
    date, *clock = _date_and_clock(cell)
    plain = _normalize_date(date)
    if not clock and is_clock(date):
        return False
    known = _is_split_year(plain) or any(form.pattern.fullmatch(plain) for form in _FORMS)
    return known and all(CLOCK.fullmatch(part) for part in clock)


def from_parts(year: Integers, month: Integers, day: Integers) -> Integers:
    """Return dates as microseconds since 1970, or NO_TIME where there is no such date."""
    months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    dates = months.astype("datetime64[D]") + (day - 1)
    valid = (year >= 1) & (year <= 9999) & (month >= 1) & (month <= 12) & (dates.astype("datetime64[M]") == months)
    return np.where(valid, dates.astype(np.int64) * DAY, NO_TIME)


def from_weeks(year: Integers, week: Integers) -> Integers:
    """Return each week's first day, as microseconds since 1970.

    Week 1 holds 4 January. Weeks begin on Monday, or on Sunday if only that spaces them evenly.
    """
    year = week_years(year, week)
    fourth = from_parts(year, np.ones_like(year), np.full_like(year, 4))
    valid = (fourth != NO_TIME) & (week >= 0) & (week <= 53)
    readings = [
        np.where(valid, fourth + (7 * (week - 1) - (fourth // DAY + shift) % 7) * DAY, NO_TIME) for shift in (3, 4)
    ]
    return max(readings, key=lambda days: int((np.diff(distinct(days[valid])) == 7 * DAY).sum()))


def parse_dates(cells: Sequence[str], order: str | None, place: Callable[[int], str]) -> Stamps:
    """Parse a column of dates, with NO_TIME where a cell is none.

    Where day and month could be swapped, the more regular reading wins.
    """
    if (zone := _ZONE.search(next(filter(None, cells), ""))) and ":" in zone.string:
        stamps = parse_dates([cell.partition("[")[0] for cell in cells], order, place)
        return _in_zone(stamps, zone[1])
    days_written, clocks_written = _dates_and_clocks(Cells.of(cells))
    codes, different = days_written.factorize()
    del days_written
    dates = list(different)
    clocks, offsets = parse_clocks(clocks_written)
    del clocks_written
    has_offsets = (offsets != NO_TIME).any()
    if has_offsets and (naive := (offsets == NO_TIME) & (clocks != NO_TIME) & (different.sizes > 0)[codes]).any():
        raise InputError(
            f"{place(int(naive.argmax()))} has no offset from UTC, and others do; give all of them one, or none",
            "invalid_time",
        )
    plain = [_normalize_date(date) for date in dates]
    readings = []
    if all(map(_is_split_year, filter(None, plain))):
        plain = [date[:4] for date in plain]
    sample = plain[:: len(plain) // 20 + 1]
    numeric = not any("m" in date for date in sample)  # a named month settles the order
    for form in _FORMS:
        swappable = numeric and len(form.order) == 3 and not form.pattern.pattern.startswith(_Y)
        if (swappable and order not in (None, form.order)) or not any(map(form.pattern.fullmatch, sample)):
            continue
        by_row = form.order == "yw" and not form.rare  # at a year's turn, one label may stand for two weeks
        days, repairs = _read_form(form, [plain[code] for code in codes] if by_row else plain)
        days = days if by_row else days[codes]
        repairs = repairs + label_notices(dates[0])
        wall = days + clocks
        wall[(days == NO_TIME) | (clocks == NO_TIME)] = NO_TIME
        stamps = Stamps(wall, offsets if has_offsets else None, repairs=repairs)
        readings.append((form, replace(stamps, order=form.order if swappable else None)))
    return _likeliest_reading(readings, cells) if readings else Stamps(np.full(len(cells), NO_TIME))


def _dates_and_clocks(cells: Cells) -> tuple[Cells, Cells]:
    """Split the cells into dates and times of day, each shape of cell at the same places."""
    codes, shapes = cells.shapes()
    found = [_spans(shape) for shape in shapes]
    spans = np.array([pair or ((0, 0), (0, 0)) for pair in found], np.int64).reshape(-1, 2, 2)
    dates = cells.parts(spans[:, 0], codes)
    clocks = cells.parts(spans[:, 1], codes)
    if all(found):
        return dates, clocks
    rows = np.flatnonzero(np.array([pair is None for pair in found])[codes])
    codes, texts = cells.take(rows).factorize()
    other_dates, other_clocks = (Cells.of(parts).take(codes) for parts in zip(*map(_split, texts), strict=True))
    return dates.replaced(rows, other_dates), clocks.replaced(rows, other_clocks)


def _split(cell: str) -> tuple[str, str]:
    """Return a cell's date, and its time of day or else an empty text."""
    if cell[13:14] == ":" and cell[10] in " T" and cell[0].isdigit() and len(cell) < 33 and cell[-1] != ")":
        return cell[:10], cell[11:]  # as most are written
    date, clock, *_ = *_date_and_clock(cell), ""
    return date, clock


def _spans(shape: str) -> tuple[tuple[int, int], tuple[int, int]] | None:
    """Return where the date and the time of day lie in a shape's bytes, or None if splitting moves or drops digits."""
    date, clock = _split(shape)
    date_start = shape.find(date)
    clock_start = shape.find(clock, date_start + len(date))
    if min(date_start, clock_start) < 0 or (date + clock).count("0") < shape.count("0"):
        return None
    return byte_span(shape, date_start, date_start + len(date)), byte_span(shape, clock_start, clock_start + len(clock))


def _in_zone(stamps: Stamps, name: str) -> Stamps:
    """Return times that have offsets in the named zone."""
    if stamps.offsets is not None:
        with suppress(KeyError, ValueError, OSError):  # with an unknown zone, the offsets still hold
            instants = pd.DatetimeIndex(stamps.instants.astype("datetime64[us]"), tz="UTC")
            return Stamps.of(instants.tz_convert(ZoneInfo(name)))
    return stamps


def _read_form(form: _Form, dates: list[str]) -> tuple[Integers, tuple[Notice, ...]]:
    """Parse normalized dates in one form, with NO_TIME where it does not fit. Return them and their repairs."""
    matches = [form.pattern.fullmatch(date) for date in dates]
    numbers = np.array([match.groups() if match else ("0",) * len(form.order) for match in matches]).astype(np.int64)
    fields = dict(zip(form.order, numbers.T, strict=True))
    ones = np.ones(len(dates), np.int64)
    month_at = form.order.find("m")
    in_place = ["m" not in date or date.partition("m")[0].count(" ") == month_at for date in dates]
    valid = np.array([match is not None for match in matches]) & in_place
    year = fields.get("y", ones * 2000)
    repairs = list[Notice]()
    year_at = form.order.find("y") + 1
    if year_at and (short := valid & [match is not None and len(match[year_at]) == 2 for match in matches]).any():
        # The years are taken to be one stretch, which begins after the widest hole among them and ends before 2050.
        used = np.unique(year[short])
        start = int(used[(np.diff(used, append=used[0] + 100).argmax() + 1) % len(used)])
        full = 2000 + start + (year - start) % 100
        year = np.where(short, full - 100 * ((full[short].max() - 1950) // 100), year)
        message = f"Read two-digit years as {year[short].min()} to {year[short].max()}."
        repairs.append(Notice("century_assumed", message))
    days = from_parts(year, fields.get("m", ones), fields.get("d", ones))
    if "w" in fields:
        days = from_weeks(year, fields["w"])
    elif "j" in fields:
        valid &= (days != NO_TIME) & (fields["j"] >= 1) & (fields["j"] <= 366)
        days = days + (fields["j"] - 1) * DAY
    return np.where(valid, days, NO_TIME), tuple(repairs)


def _likeliest_reading(readings: list[tuple[_Form, Stamps]], cells: Sequence[str]) -> Stamps:
    """Return the most regular of the readings that parse the most cells, or refuse dates that are ambiguous."""
    most = max(int(stamps.known.sum()) for _, stamps in readings)
    fullest = [(form, stamps) for form, stamps in readings if stamps.known.sum() == most]
    yearless = [stamps for form, stamps in fullest if "y" not in form.order]
    fullest = [
        (form, stamps) for form, stamps in fullest if "y" in form.order and _is_plausible(form, stamps, bool(yearless))
    ]
    if not fullest:
        return _yearless_stamps(yearless[0]) if yearless else Stamps(np.full(len(cells), NO_TIME))
    if len(fullest) == 1:
        return fullest[0][1]
    scores = [regularity(stamps.wall[stamps.known]) - (0.3 if form.rare else 0) for form, stamps in fullest]
    (form, best), (_, second) = (fullest[rank] for rank in map(int, np.argsort(scores)[::-1][:2]))
    differing = best.wall != second.wall
    if not differing.any():
        return replace(best, order=None)
    if max(scores) - sorted(scores)[-2] < 0.15:
        row = int(differing.argmax())
        examples = {stamps.order: int(stamps.wall[row]) for _, stamps in fullest if stamps.order and stamps.known[row]}
        raise InputError(
            f"dates such as {quoted(cells[row].strip())} can be read day first or month first; "
            "give date_order as dmy or mdy, or write them as YYYY-MM-DD",
            "ambiguous_dates",
            order_choices(examples),
        )
    if len(form.order) < 3:
        return best
    first = {"d": "day", "m": "month", "y": "year"}[form.order[0]]
    repair = Notice("date_order_inferred", f"Read the dates {first} first, as only that makes them regular.")
    return replace(best, repairs=(*best.repairs, repair))


def _is_plausible(form: _Form, stamps: Stamps, could_be_days: bool) -> bool:
    """Return whether a reading is regular enough to believe, if it is of months with two-digit years.

    Jan-01 to Dec-31 are days, not the years 2001 to 2031: those would not follow one another month by month.
    """
    if not form.rare or form.order not in ("my", "ym"):
        return True
    wall = stamps.wall[stamps.known]
    if not could_be_days:
        return regularity(wall) > 0.7
    return regularity(wall) > 0.8 and bool(np.median(np.diff(distinct(wall))) < 200 * DAY)


def _yearless_stamps(stamps: Stamps) -> Stamps:
    """Return reversed row numbers if days with no year run newest first, or else no times. They give no dates."""
    signs = np.sign(np.diff(stamps.wall[stamps.known]))
    if signs.sum() >= -0.8 * np.abs(signs).sum():
        return Stamps(np.full(len(stamps.wall), NO_TIME))
    return Stamps(np.arange(len(stamps.wall))[::-1] * SECOND, dated=False)
