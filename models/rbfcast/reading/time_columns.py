"""Which of a table's columns tell the time, and what time they tell."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from rbfcast.arrays import Floats, Integers, distinct
from rbfcast.errors import InputError
from rbfcast.reading.dates import MONTHS, from_parts, is_clock, parse_clocks, parse_dates
from rbfcast.reading.grid import Stamps
from rbfcast.reading.numeric_times import DATE_NAME, INDEX_NAME, YEAR_NAME, numeric_stamps
from rbfcast.reading.table import Table
from rbfcast.series.calendar import DAY, NO_TIME, SECOND, month_numbers, month_starts

_PARTS = {  # the header, and the range
    "month": (r"month|period|mon?|mm|mn|monat|月份?", 1, 12),
    "quarter": (r"quarter|qtr|q", 1, 4),
    "day": (r"day|dy|dd?|tag|日", 1, 31),
    "day of year": (r"doy|day.?of.?year|day", 1, 366),
    "hour": (r"hour|hr|hh?|时", 0, 24),
    "minute": (r"minute|min|mi|mm", 0, 59),
    "second": (r"second|sec|ss", 0, 60),
}


@dataclass(frozen=True, eq=False)
class Axis:
    columns: tuple[int, ...]
    stamps: Stamps


def find_time(table: Table, value: int | None) -> tuple[Axis | None, set[int]]:
    """The table's time, and all the columns that only tell time or count rows. `value` is none of them."""
    wanted = table.options.time_column
    chosen = None if wanted in (None, "none") else table.find("time_column", wanted or "")
    if chosen is not None and chosen == value:
        raise InputError(
            f"column and time_column are both {table.label(chosen)}; give two different ones", "conflicting_options"
        )
    used, axes = set[int](), list[Axis]()
    numeric = [column for column in table.of_kind("number") if len(set(table.sample(column))) > 1]
    # Dates and years first, as they claim the columns that hold their other parts.
    order = sorted(
        table.of_kind("date", "clock", "number"),
        key=lambda c: (table.kinds[c] != "date", not YEAR_NAME.search(_name(table, c))),
    )
    for column in ([] if chosen is None else [chosen]) + order:
        # The last column of numbers is the values, even if it counts evenly.
        last = value is None and set(numeric) - used == {column} and len(set(table.of_kind("number")) - used) == 1
        if column == value or column in used or (last and column != chosen):
            continue
        if (
            axis := _axis(table, column, used | ({value} if value is not None else set()), column == chosen)
        ) is not None:
            if (
                column != chosen
                and len(table.rows) > 1
                and len(distinct(axis.stamps.wall[axis.stamps.wall != NO_TIME])) < 2
            ):
                continue
            dated = [one for one in axes if one.stamps.dated]
            # Beside another time, evenly rising numbers are a time too only if they count the rows or agree.
            rival = dated if axis.stamps.dated else axes
            if table.kinds[column] == "number" and rival and not (_counts_rows(axis) or _agree(rival[0], axis)):
                continue
            axes.append(axis)
            used.update(axis.columns)
    if wanted == "none":
        return None, used
    if chosen is not None:
        return next((axis for axis in axes if chosen in axis.columns), None), used | {chosen}
    dated = [axis for axis in axes if axis.stamps.dated]
    if not all(_agree(dated[0], other) for other in dated[1:]):
        choices = table.listing([axis.columns[0] for axis in dated])
        raise InputError(
            f"the columns {choices} give different times; name one with time_column", "ambiguous_time_column"
        )
    finest = max(dated or axes, key=lambda axis: len(distinct(axis.stamps.wall)), default=None)
    return finest, used


def _counts_rows(axis: Axis) -> bool:
    return not axis.stamps.dated and bool(np.mean(np.abs(np.diff(np.sort(axis.stamps.wall))) == SECOND) > 0.6)


def _agree(one: Axis, other: Axis) -> bool:
    """To within the coarser one's step."""
    both = (one.stamps.wall != NO_TIME) & (other.stamps.wall != NO_TIME)
    if not other.stamps.dated or both.sum() < 2:
        return False
    times = [axis.stamps.instants[both] for axis in (one, other)]
    step = max(float(np.median(np.diff(distinct(t)))) if np.ptp(t) else 366.0 * DAY for t in times)
    return bool(np.quantile(np.abs(times[0] - times[1]), 0.9) < step)


def _name(table: Table, column: int) -> str:
    return (table.name(column) or "").lower()


def _axis(table: Table, column: int, taken: set[int], insist: bool) -> Axis | None:
    def place(position: int) -> str:
        return f"the time in row {table.lines[position]}"

    if table.kinds[column] == "clock":
        clocks, _ = parse_clocks(table.cells(column))
        midnights = np.cumsum(np.diff(clocks, prepend=clocks[0]) < -DAY // 2)
        return Axis((column,), Stamps(np.where(clocks == NO_TIME, NO_TIME, clocks + midnights * DAY), dated=False))
    if table.kinds[column] == "date":
        axis = _with_clock(table, column, taken, place)
        return (
            _with_parts(table, axis, taken, ["hour", "minute", "second"])
            if (axis.stamps.wall != NO_TIME).any()
            else None
        )
    if table.kinds[column] != "number" or (numbers := _time_like_numbers(table, column, insist)) is None:
        return None
    stamps = numeric_stamps(numbers, _name(table, column))
    if not stamps.dated:
        axis, name = Axis((column,), stamps), _name(table, column)
        if insist or INDEX_NAME.search(name) or DATE_NAME.search(name):
            return axis
        # With no name to go by, falling numbers may be any setting, and must not turn the series around.
        orders = (np.diff(numbers) >= 0).all() or (column == 0 and _counts_rows(axis))
        return axis if orders and len(distinct(numbers)) > 0.5 * len(numbers) else None
    if np.nanmax(numbers) < 1e4 and not np.nansum(numbers % 1):
        return _with_parts(table, Axis((column,), stamps), taken, list(_PARTS))
    if 1e7 < np.nanmax(numbers) < 1e8:
        return _with_parts(table, _with_clock(table, column, taken, place), taken, ["hour", "minute", "second"])
    return Axis((column,), stamps)


def _with_clock(table: Table, column: int, taken: set[int], place: Callable[[int], str]) -> Axis:
    """Dates, joined with a column of times of day if they have none of their own."""
    cells, columns = table.cells(column), [column]
    for other in sorted(
        set(table.of_kind("clock", "date", "number")) - taken - {column}, key=lambda c: abs(c - column)
    ):
        sample = table.sample(other)
        dotted = all(re.fullmatch(r"[012]?\d\.[0-5]\d\.[0-5]\d", cell) for cell in sample) and any(
            cell.endswith(".00") for cell in sample
        )
        if (dotted or is_clock(sample[0] if sample else "")) and not any(":" in cell for cell in table.sample(column)):
            clocks = [clock.strip().replace(".", ":") if dotted else clock.strip() for clock in table.cells(other)]
            cells, columns = [f"{date} {clock}" for date, clock in zip(cells, clocks, strict=True)], [column, other]
            break
    return Axis(tuple(columns), parse_dates(cells, table.options.date_order, place))


def _with_parts(table: Table, axis: Axis, taken: set[int], parts: list[str]) -> Axis:
    """Add month, day, hour and so on from other columns: by their names or, with no header, from the next one."""
    columns, wall, done = list(axis.columns), axis.stamps.wall, set[str]()
    for part in parts:
        pattern, low, high = _PARTS[part]
        needs = {
            "quarter": "month" not in done,
            "day": "month" in done,
            "day of year": not done,
            "minute": "hour" in done,
        }
        if not needs.get(part, True) or (part == "second" and "minute" not in done):
            continue
        repeats = len(distinct(wall)) < 0.7 * len(wall)
        named = [c for c in table.of_kind("number", "text") if re.fullmatch(pattern, _name(table, c))]
        following = (
            [columns[-1] + 1] if not table.headers and columns[-1] + 1 < len(table.kinds) and part != "quarter" else []
        )
        # Once the times are distinct, a column named min is a measurement.
        free = [
            c
            for c in named + following
            if c not in taken and c not in columns and (repeats or (part in ("month", "day") and c in named))
        ]
        if not free:
            continue
        cells = [re.sub(r"^[qm](?=\d)", "", cell.strip().lower()) for cell in table.cells(free[0])]
        lookup = {
            cell: MONTHS.index(cell[:3]) + 1
            if cell[:3] in MONTHS
            else int(cell.split(".")[0])
            if re.fullmatch(r"\d{1,3}(\.0*)?", cell)
            else -1
            for cell in set(cells)
        }
        numbers = np.array([lookup[cell] for cell in cells])
        if np.mean(inside := (numbers >= low) & (numbers <= high)) < 0.98:
            continue
        wall = np.where(
            inside & (wall != NO_TIME), _advanced(np.where(wall == NO_TIME, 0, wall), part, numbers), NO_TIME
        )
        columns.append(free[0])
        done.add(part)
    return Axis(tuple(columns), replace(axis.stamps, wall=wall))


def _advanced(wall: Integers, part: str, numbers: Integers) -> Integers:
    months = month_numbers(wall)
    if part in ("month", "quarter"):
        return month_starts(months + (numbers - 1) * (3 if part == "quarter" else 1))
    if part == "day":
        return from_parts(months // 12 + 1970, months % 12 + 1, numbers)
    size = {"day of year": DAY, "hour": 3600 * SECOND, "minute": 60 * SECOND, "second": SECOND}[part]
    return wall + (numbers - (part == "day of year")) * size


def _time_like_numbers(table: Table, column: int, insist: bool) -> Floats | None:
    """The column's numbers, if they run in order and are even or named as a time, or are a shuffled even count."""
    name = _name(table, column)
    named = bool(DATE_NAME.search(name) or YEAR_NAME.search(name) or INDEX_NAME.search(name))
    if not (insist or named or column == 0):  # spare the others a full reading
        try:
            signs = np.sign(np.diff([float(cell.replace(",", ".")) for cell in table.sample(column)]))
        except ValueError:
            return None
        if abs(signs.sum()) <= 0.8 * np.abs(signs).sum():
            return None
    try:
        numbers = table.numbers(column)
    except InputError:
        if insist or named:
            raise
        return None
    known = numbers[~np.isnan(numbers)]
    if len(known) < max(0.9 * len(numbers), 2) or np.abs(known).max() > 9e18:
        return None
    if insist or (YEAR_NAME.search(name) and known.min() >= 1000 and known.max() < 3000):
        return numbers
    if column == 0 and not table.headers and 1500 <= known.min() == known.max() < 2200:  # one year, if months follow
        return numbers
    steps, gaps = np.diff(known), np.diff(distinct(known))
    ordered = len(gaps) > 0 and abs(np.sign(steps).sum()) > 0.8 * np.count_nonzero(steps)
    even = len(gaps) > 0 and np.mean(np.abs(gaps / np.median(gaps) - 1) < 0.1) > 0.6
    dated = numeric_stamps(known, name).dated
    once = len(gaps) > 0.9 * len(known)
    long_dated = dated and known.min() > 1e7 and (known % 1 == 0).all()
    return numbers if (ordered and (even or named or long_dated)) or (once and (even or (named and dated))) else None
