"""Times that are spread over several columns: a year or a date, made finer by one column after another."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np

from rbfcast.core.arrays import Flags, Floats, Integers, distinct, spread_evenly
from rbfcast.core.calendar import DAY, HOUR, NO_TIME, SECOND, month_numbers, month_starts
from rbfcast.core.libraries import pd
from rbfcast.core.notices import Notice
from rbfcast.reading.columns import SAMPLE, Column, NumberColumn, factorize
from rbfcast.reading.table import Table
from rbfcast.reading.times.clocks import is_clock, parse_clocks
from rbfcast.reading.times.dates import from_parts, from_weeks
from rbfcast.reading.times.fiscal import calendar_years, spans_two_years, week_years
from rbfcast.reading.times.months import month_number
from rbfcast.reading.times.numeric_times import names_a_counter
from rbfcast.reading.times.stamps import Stamps

_MINUTE = 60 * SECOND


@dataclass(frozen=True)
class Part:
    """A part of a time that a column can hold, such as the month or the hour."""

    refines: str  # the period that it divides
    gives: str
    header: str
    low: int
    high: int
    advance: Callable[[Integers, Floats], Integers]  # from the period's start
    whole: bool = True  # if not, a column of this name may hold fractions


def _add_months(size: int) -> Callable[[Integers, Floats], Integers]:
    return lambda wall, numbers: month_starts(month_numbers(wall) + (numbers.astype(np.int64) - 1) * size)


def _add_steps(size: int, first: int = 0) -> Callable[[Integers, Floats], Integers]:
    return lambda wall, numbers: wall + np.rint((numbers - first) * size).astype(np.int64)


def _add_days(wall: Integers, numbers: Floats) -> Integers:
    months = month_numbers(wall)
    return from_parts(months // 12 + 1970, months % 12 + 1, numbers.astype(np.int64))


def _add_days_of_year(wall: Integers, numbers: Floats) -> Integers:
    return wall + np.rint((numbers - 1) * 1440).astype(np.int64) * _MINUTE


def _add_weeks(wall: Integers, numbers: Floats) -> Integers:
    return from_weeks(month_numbers(wall) // 12 + 1970, numbers.astype(np.int64))


def _add_packed_clocks(scale: int) -> Callable[[Integers, Floats], Integers]:
    """Return a function that adds times of day written as hhmmss, or with a scale of 100 as hhmm."""

    def advance(wall: Integers, numbers: Floats) -> Integers:
        hours, rest = np.divmod(numbers.astype(np.int64) * scale, 10_000)
        clocks = hours * HOUR + rest // 100 * _MINUTE + rest % 100 * SECOND
        return np.where((rest < 6000) & (rest % 100 < 60), wall + clocks, NO_TIME)

    return advance


def _add_periods(wall: Integers, numbers: Floats) -> Integers:
    """Add periods that are numbered from 1 through the day.

    A day that changes to or from summer time has a few more or fewer.
    """
    count = next((count for count in (24, 48, 96, 144, 288) if count <= numbers.max() <= count * 25 / 24), None)
    return _add_steps(DAY // count, 1)(wall, numbers) if count else np.full(len(wall), NO_TIME)


_CLOCK_NAME = r"hh?:?mm(:?ss)?|h(ou)?r?.?min\w*|time|hour|hr|[a-z]{2}t|utc|zeit|uhrzeit|hora|heure"
PARTS = {  # where a column could be either of two, the earlier
    "month": Part(
        "year", "month", r"month|period|mon?|mm|mn|m|monat|mois|m[eê]se?|maand|месяц|月份?", 1, 12, _add_months(1)
    ),
    "quarter": Part("year", "quarter", r"quarter|qtr|q|period|quartal|trimestre|季度", 1, 4, _add_months(3)),
    "day of year": Part(
        "year", "day", r"doy|day.?of.?year|day|j(ulian)?.?day|yday|jd", 1, 366, _add_days_of_year, False
    ),
    "week": Part("year", "week", r"\w*.?week(.?n\w*\.?|.?of.?year)?|wk|kw|woche|semaine|semana|周", 0, 53, _add_weeks),
    "day": Part("month", "day", r"day|dy|da|dd?|tag|jour|d[ií]a|giorno|dag|день|日", 1, 31, _add_days),
    "hour": Part("day", "hour", r"hour.*|hr|hh?|he|time|stunde|heure|h?ora|uur|час|时", 0, 24, _add_steps(HOUR), False),
    "hhmm": Part("day", "minute", _CLOCK_NAME, 0, 2400, _add_packed_clocks(100)),
    "hhmmss": Part("day", "second", _CLOCK_NAME, 0, 240_000, _add_packed_clocks(1)),
    "period": Part("day", "period", r"(\w+.?)?period|interval|slot", 1, 300, _add_periods),
    "minute": Part("hour", "minute", r"minut[eo]s?|min|mi|mm|mn|分", 0, 59, _add_steps(_MINUTE)),
    "second": Part("minute", "second", r"seconds?|sec|ss|秒", 0, 60, _add_steps(SECOND), False),
}


@dataclass(frozen=True, eq=False)
class Axis:
    """The rows' times, and the columns that they were read from."""

    columns: tuple[int, ...]
    stamps: Stamps


@dataclass(frozen=True, eq=False)
class _Chain:
    """One way to read some columns as a time."""

    columns: tuple[int, ...]
    wall: Integers
    period: str  # that it is exact to
    named: int = 0  # parts that a header vouches for
    echoes: int = 0  # columns that say again what it says, and so confirm it
    repairs: tuple[Notice, ...] = ()

    @property
    def merit(self) -> tuple[float, ...]:
        """The key that ranks chains: named parts, then distinct times, evenness and confirming columns."""
        times = distinct(self.wall[self.wall != NO_TIME])
        steps = np.diff(times)
        even = float(np.mean(np.abs(steps / np.median(steps) - 1) < 0.12)) if len(steps) else 0
        return self.named, len(times), round(even, 3), self.echoes


@dataclass(frozen=True, eq=False)
class _Search:
    """A depth-first search for the columns that make a time finer."""

    table: Table
    taken: set[int]
    parsed: dict[int, Floats] = field(default_factory=dict)

    def chains(self, chain: _Chain) -> Iterator[_Chain]:
        """Yield this chain, and every way to go on from it."""
        neighbors = self._unnamed_neighbors(chain)
        for column in neighbors[:1]:
            if chain.period != "year" and repeats_time_part(self.table, column, chain.wall):
                yield from self.chains(replace(chain, columns=(*chain.columns, column), echoes=chain.echoes + 1))
                if not _has_many_repeats(chain.wall):
                    return
        yield chain
        for name, part in PARTS.items():
            named = [
                c
                for c in self._free_columns(chain)
                if part.refines == chain.period and _is_part(self.table.columns[c], name)
            ]
            columns = named[:2]
            if not columns and part.refines == chain.period and name != "period":
                columns = neighbors
            # Once the times are distinct, a column named min is a measurement.
            is_known = any(self.table.columns[column].name in self.table.parts for column in named)
            if columns and (is_known or (named and name in ("month", "day")) or _has_many_repeats(chain.wall)):
                for column in columns:
                    if (finer := self._extend(chain, part, column, bool(named))) is not None:
                        yield from self.chains(finer)

    def _free_columns(self, chain: _Chain) -> list[int]:
        """Return the columns that the chain could take next. One must be left for the values."""
        left = set(self.table.measured()) - set(chain.columns)
        return [
            c for c in self.table.of_kind("number", "text") if c not in {*self.taken, *chain.columns} and left - {c}
        ]

    def _unnamed_neighbors(self, chain: _Chain) -> list[int]:
        """Return the unnamed columns next to the chain. With no header, a time's parts stand side by side."""
        beside = [max(chain.columns, default=-1) + 1]
        if chain.columns[:1] == (2,) and chain.period in ("year", "month"):  # the day and the month may come first
            beside += [0, 1]
        unnamed = [c for c in self._free_columns(chain) if (self.table.columns[c].name or "0").isdigit()]
        return [c for c in beside if c in unnamed]

    def _extend(self, chain: _Chain, part: Part, column: int, named: bool) -> _Chain | None:
        """Return the chain with this column read as this part, or None if its numbers do not fit."""
        if column not in self.parsed:
            self.parsed[column] = _part_numbers(self.table.columns[column])
        numbers = self.parsed[column]
        known = chain.wall != NO_TIME
        inside = (
            known & (numbers >= part.low) & (numbers <= part.high) & ((numbers % 1 == 0) | (named and not part.whole))
        )
        if inside.sum() < 0.98 * known.sum() or not inside.any():
            return None
        starts = chain.wall[inside]
        finer = np.full(len(known), NO_TIME)
        repairs = chain.repairs
        if part.refines == "year" and part.whole:
            years = month_numbers(starts) // 12
            parts = numbers[inside].astype(np.int64)
            first = any(spans_two_years(self.table.columns[position].sample) for position in chain.columns[:1])
            years = week_years(years, parts) if part.gives == "week" else years
            years, repairs = calendar_years(years, parts, part.high, first)
            starts = month_starts(years * 12)
        finer[inside] = part.advance(starts, numbers[inside])
        if (finer != NO_TIME).sum() < 0.95 * known.sum():
            return None
        named_parts = chain.named + 1 if named else chain.named
        return _Chain((*chain.columns, column), finer, part.gives, named_parts, chain.echoes, repairs)


def with_parts(table: Table, axis: Axis, period: str, taken: set[int]) -> Axis:
    """Add the month, the day, the hour and so on from other columns, in the way that gives the most even times."""
    stamps = axis.stamps
    if axis.columns and np.mean(stamps.known) < 0.7:  # as merged cells are saved
        stamps = stamps.take(
            _fill_down_rows(np.array([not cell.strip() for cell in table.columns[axis.columns[0]].cells()]))
        )
    chains = list(_Search(table, taken).chains(_Chain(axis.columns, stamps.wall, period)))
    best = max(chains, key=lambda chain: chain.merit) if len(chains) > 1 else chains[0]
    finer = Axis(best.columns, replace(stamps, wall=best.wall, repairs=best.repairs or stamps.repairs))
    if best.period == "day":
        finer = _with_clock(table, finer, taken)
    return finer if finer.columns != axis.columns else axis


def repeats_time_part(table: Table, column: int, wall: Integers) -> bool:
    """Return whether a column only says again what these times say: their month, their hour, or the like."""
    source = table.columns[column]
    if not all(re.fullmatch(r"\d{1,4}([.,]\d+)?", cell) for cell in source.sample):
        return False
    numbers = _part_numbers(source)
    # With the largest, since rare sales among zeros would otherwise pass for the minute.
    rows = np.union1d(spread_evenly(len(wall), SAMPLE), numbers.argmax())
    if not len(rows := rows[wall[rows] != NO_TIME]):
        return False
    numbers = numbers[rows]
    timed = names_a_counter(source.title) or any(_is_part(source, name) for name in PARTS)
    if not timed and numbers.max() < 1000 and (np.diff(np.sort(numbers)) > 0).all():
        return False  # any count from 1 January on equals the day of the year
    parts = np.array([*map(_parts_of, wall[rows].tolist())])
    return bool((np.abs(numbers[:, None] - parts) < 0.006).all(axis=0).any())


@lru_cache(maxsize=4 * SAMPLE)  # Every column of a table is compared with the same times.
def _parts_of(wall: int) -> tuple[float, ...]:
    time = pd.Timestamp(wall, unit="us")
    days = time.day, time.day_of_year, time.day_of_week, time.day_of_week + 1
    return time.year, time.quarter, time.month, time.week, *days, time.hour, time.minute, time.hour + time.minute / 60


def _with_clock(table: Table, axis: Axis, taken: set[int]) -> Axis:
    """Return the axis with the nearest column of times of day added, if there is one."""

    def is_dotted(sample: list[str]) -> bool:
        clocks = all(re.fullmatch(r"[012]?\d\.[0-5]\d\.[0-5]\d", cell) for cell in sample)
        return clocks and any(cell.endswith(".00") for cell in sample)

    free = set(range(len(table.columns))) - taken - set(axis.columns)
    for column in sorted(free, key=lambda other: abs(other - max(axis.columns, default=0))):
        sample = table.columns[column].sample
        if sample and (any(map(is_clock, sample[:2])) or is_dotted(sample)):  # the first may be END_OF_DAY
            clocks, offsets = parse_clocks(table.columns[column].cells())
            wall = np.where(axis.stamps.known & (clocks != NO_TIME), axis.stamps.wall + clocks, NO_TIME)
            given = axis.stamps.offsets if (offsets == NO_TIME).any() else offsets
            return Axis((*axis.columns, column), replace(axis.stamps, wall=wall, offsets=given))
    return axis


def _has_many_repeats(wall: Integers) -> bool:
    known = wall[wall != NO_TIME]
    return len(distinct(known)) < 0.7 * len(known)


def _is_part(column: Column, name: str) -> bool:
    """Return whether a column holds this part of a time, by its header or, if it is text, by its words."""
    if column.kind == "text" and column.sample:
        words = {"month": r"m\d\d?|\d\d?月", "quarter": r"q[1-4]", "week": r"(w|wk|kw|week) ?\d\d?"}
        cells = [cell.lower() for cell in column.sample[:24]]
        return name in words and all(
            re.fullmatch(words[name], c) or (name == "month" and month_number(c)) for c in cells
        )
    return bool(re.fullmatch(PARTS[name].header, re.sub(r"\s*[(\[].*", "", column.title)))


def _part_numbers(column: Column) -> Floats:
    """Return a column as the numbers of a time's part, with -1 where a cell is none. Merged cells are filled down."""

    def number(cell: str) -> float:
        match = re.fullmatch(r"(?i)(?:[qm]|w|wk|kw|week)? ?(\d{1,6}(?:[.,]\d+)?)月?", cell.strip())
        if match:
            return float(match[1].replace(",", "."))
        if not cell.strip():
            return np.nan
        return month_number(cell) or -1

    if isinstance(column, NumberColumn):
        numbers = column.values
    else:
        codes, cells = factorize(column)
        numbers = np.array([number(cell) for cell in cells], float)[codes]
    blank = np.isnan(numbers)
    return np.nan_to_num(
        numbers[_fill_down_rows(blank)] if blank.mean() > 0.3 else numbers, nan=-1, posinf=-1, neginf=-1
    )


def _fill_down_rows(blank: Flags) -> Integers:
    """Return for each row the nearest one at or above it that is not blank."""
    return np.maximum.accumulate(np.where(blank, 0, np.arange(len(blank))))
