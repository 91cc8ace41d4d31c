"""Which of a table's columns tell the time, and what time they tell."""

import re
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rbfcast.core.arrays import Floats, Integers, distinct
from rbfcast.core.calendar import DAY, SECOND, month_numbers, month_starts
from rbfcast.core.errors import InputError
from rbfcast.core.notices import Notice
from rbfcast.reading.choices import time_choices
from rbfcast.reading.table import Table
from rbfcast.reading.times.clocks import parse_elapsed
from rbfcast.reading.times.date_labels import check_oldest_first
from rbfcast.reading.times.numeric_times import (
    DATE_NAME,
    INDEX_NAME,
    YEAR_NAME,
    names_a_counter,
    names_row_numbers,
    numeric_stamps,
)
from rbfcast.reading.times.stamps import Stamps
from rbfcast.reading.times.time_parts import PARTS, Axis, with_parts

_YEAR_LABEL = re.compile(r"fy.*|\d{4}[-/](?!01$)(\d\d|\d{4})", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Timing:
    """A table's time axis, and the columns that are used up by telling time."""

    axis: Axis | None  # None where the rows are taken in order
    columns: set[int]  # all that only tell time or count rows

    @property
    def stamps(self) -> Stamps | None:
        """The rows' times, or None if the rows are taken in order."""
        return self.axis.stamps if self.axis else None

    def take(self, rows: Integers) -> "Timing":
        """Return the timing of these rows."""
        return Timing(self.axis and replace(self.axis, stamps=self.axis.stamps.take(rows)), self.columns)

    @cached_property
    def order(self) -> Integers | None:
        """The rows that have a time, oldest first."""
        if self.axis is None:
            return None
        order = np.argsort(self.axis.stamps.instants, kind="stable")
        return order[self.axis.stamps.known[order]]


def find_time(table: Table, values: set[int]) -> Timing:
    """Find the columns that tell a table's time. `values` are the columns that are known to be no time."""
    wanted = table.options.time_column
    chosen = None if wanted is None or wanted == "none" else table.find("time_column", wanted)
    if chosen is not None and chosen in values:
        raise InputError(
            f"column and time_column are both {table.label(chosen)}; give two different ones", "conflicting_options"
        )
    axes = _find_axes(table, values, chosen)
    used = {column for axis in axes for column in axis.columns}
    if wanted == "none":
        return Timing(None, used)
    timing = _best_timing(table, axes, used, values, chosen)
    if timing.axis is None or not timing.axis.stamps.dated:
        labels = set(range(len(table.columns))) - values if chosen is None else {chosen}
        check_oldest_first(table, sorted(labels - used), timing.order)
    return timing


def _best_timing(table: Table, axes: list[Axis], used: set[int], values: set[int], chosen: int | None) -> Timing:
    """Choose among the axes: the one that was named, or else the finest, with dates preferred."""
    if chosen is not None:
        return Timing(next((axis for axis in axes if chosen in axis.columns), None), used | {chosen})
    dated = [axis for axis in axes if axis.stamps.dated]
    if not all(_axes_agree(dated[0], other) for other in dated[1:]):
        firsts = [axis.columns[0] for axis in dated]
        raise InputError(
            f"the columns {table.listing(firsts)} give different times; name one with time_column",
            "ambiguous_time_column",
            time_choices({column: table.columns[column].name for column in firsts}),
        )
    if not dated and (titled := _axis_with_preamble_year(table, values)) is not None:
        return Timing(titled, used | set(titled.columns))
    rivals = dated or axes
    if len(rivals) > 1:
        return Timing(max(rivals, key=lambda axis: len(distinct(axis.stamps.wall))), used)
    return Timing(rivals[0] if rivals else None, used)


def axis_at(table: Table, column: int, values: set[int]) -> Axis | None:
    """Return the axis of a column that is known to tell the time, however its times repeat."""
    return _read_axis(table, column, values, insist=True)


def _find_axes(table: Table, values: set[int], chosen: int | None) -> list[Axis]:
    """Return every time and every count of rows that the table has."""
    row_numbers = _row_numbers_beside_a_time(table)

    def rank(column: int) -> tuple[bool, ...]:  # dates and years claim the columns that hold their other parts
        source = table.columns[column]
        return column != chosen, source.kind != "date", not YEAR_NAME.search(source.title), column in row_numbers

    axes = list[Axis]()
    taken = set(values)
    for column in sorted(table.of_kind("date", "clock", "number"), key=rank):
        # The last column of numbers is the values, even if it counts evenly.
        last = not values and set(table.measured()) - taken == {column} and column != chosen
        axis = None if column in taken or last else _read_axis(table, column, taken, column == chosen)
        if axis is not None and (column == chosen or column in row_numbers or _is_credible(table, axis, axes)):
            axes.append(axis)
            taken.update(axis.columns)
    return axes


def _row_numbers_beside_a_time(table: Table) -> set[int]:
    """Return the columns that number the rows, as pandas' index does, if another is named as a time of the values."""
    row_numbers = {column for column in table.of_kind("number") if names_row_numbers(table.columns[column].title)}
    others = [table.columns[column].title for column in table.measured() if column not in row_numbers]
    return row_numbers if len(others) > 1 and any(map(names_a_counter, others)) else set()


def _is_credible(table: Table, axis: Axis, earlier: list[Axis]) -> bool:
    """Return whether an axis is a time, given those that were found earlier."""
    known = axis.stamps.known_wall
    if not len(known) or (len(table) > 1 and np.ptp(known) == 0):
        return False
    # Beside another time, evenly rising numbers are a time too only if they count the rows or agree.
    rivals = [other for other in earlier if other.stamps.dated or not axis.stamps.dated]
    source = table.columns[axis.columns[0]]
    if source.kind != "number" or not rivals:
        return True
    return ((source.is_index or names_a_counter(source.title)) and _counts_rows(axis)) or _axes_agree(rivals[0], axis)


def _counts_rows(axis: Axis) -> bool:
    return not axis.stamps.dated and bool(np.mean(np.abs(np.diff(np.sort(axis.stamps.wall))) == SECOND) > 0.6)


def _axes_agree(first: Axis, other: Axis) -> bool:
    """Return whether two axes give the same times, to within the coarser one's step."""
    both = first.stamps.known & other.stamps.known
    if not other.stamps.dated or both.sum() < 2:
        return False
    times = [axis.stamps.instants[both] for axis in (first, other)]
    if np.mean(times[0][1:] == times[1][:-1]) > 0.9 or np.mean(times[1][1:] == times[0][:-1]) > 0.9:
        return True  # the start and the end of each period
    step = max(float(np.median(np.diff(distinct(t)))) if np.ptp(t) else 366.0 * DAY for t in times)
    return bool(np.quantile(np.abs(times[0] - times[1]), 0.9) < step)


def _read_axis(table: Table, column: int, taken: set[int], insist: bool) -> Axis | None:
    """Return the axis that begins with this column, or None. With `insist`, the column is known to be the time."""
    source = table.columns[column]
    if source.kind == "clock":
        return Axis((column,), Stamps(parse_elapsed(source.cells()), dated=False))
    if source.kind == "date":
        return _refine_axis(table, Axis((column,), table.dates(column)), taken)
    if (numbers := _time_like_numbers(table, column, insist or source.is_index)) is None:
        return None
    stamps = numeric_stamps(numbers, source.title)
    if names_row_numbers(source.title) and not (source.is_timestamps or table.options.time_column):
        stamps = replace(stamps, numbers=None)
    axis = Axis((column,), stamps)
    if axis.stamps.dated:
        return _refine_axis(table, axis, taken)
    if source.is_index and not insist:  # one that restarts, as after joining two Series, only numbers the rows
        return axis if source.is_timestamps or len(distinct(numbers)) == len(numbers) else None
    if insist or INDEX_NAME.search(source.title) or DATE_NAME.search(source.title):
        return axis if insist or len(distinct(numbers)) > 0.5 * len(numbers) else None
    # With no name to go by, falling numbers may be any setting, and must not turn the series around.
    orders = (np.diff(numbers) >= 0).all() or (column == 0 and _counts_rows(axis))
    return axis if orders and len(distinct(numbers)) > 0.5 * len(numbers) else None


def _refine_axis(table: Table, axis: Axis, taken: set[int]) -> Axis:
    """Return an axis of years, months or dates with any finer parts that other columns hold."""
    wall = axis.stamps.known_wall
    if not axis.stamps.dated or not len(wall) or (wall[:2] % DAY).any():
        return axis
    wall = distinct(wall)
    if (wall % DAY).any():
        return axis
    months = month_numbers(wall)
    periods = ["day"]
    if (wall == month_starts(months)).all():
        source = table.columns[axis.columns[0]]
        labels = all(_YEAR_LABEL.fullmatch(cell) for cell in source.sample)
        periods = ["year"] if not (months % 12).any() and (source.kind == "number" or labels) else ["month", "day"]
    readings = (with_parts(table, axis, period, taken) for period in periods)
    return next((finer for finer in readings if finer is not axis), axis)


def _axis_with_preamble_year(table: Table, values: set[int]) -> Axis | None:
    """Return the axis of rows that give the day and the time, below a header block that gives their one year."""
    years = set(re.findall(r"(?<![\w.:/-])(?:19|20)\d\d(?![\w.:/-])", table.preamble))
    if len(years) != 1:
        return None
    year = int(years.pop())
    start = Stamps(month_starts(np.full(len(table), (year - 1970) * 12)))
    axis = with_parts(table, Axis((), start), "year", values)
    steps = np.diff(axis.stamps.wall)
    if len(axis.columns) < 2 or (steps <= 0).any() or np.mean(steps == np.median(steps)) < 0.7:
        return None
    notice = Notice("year_assumed", f"Took the year, {year}, from the lines above the table.")
    return replace(axis, stamps=replace(axis.stamps, repairs=(notice, *axis.stamps.repairs)))


def _time_like_numbers(table: Table, column: int, insist: bool) -> Floats | None:
    """Return the column's numbers, if they could be times."""
    name = table.columns[column].title
    named = bool(DATE_NAME.search(name) or YEAR_NAME.search(name) or INDEX_NAME.search(name))
    if not (insist or named or column == 0 or _may_be_ordered(table.columns[column].sample)):
        return None
    try:
        numbers = table.numbers(column)
    except InputError:
        if insist or named:
            raise
        return None
    known = numbers[~np.isnan(numbers)]
    if not len(known) or np.abs(known).max() > 9e18:
        return None
    if len(known) == 1:  # as in a lone observation, which shows no order
        return numbers if len(numbers) == 1 and (insist or named or (column == 0 and known[0] > 1e8)) else None
    monthly = any(re.fullmatch(PARTS["month"].header, other.title) for other in table.columns)
    floor = -1 if name == "yy" else 49  # of the latest two-digit year
    if name in ("yy", "yr", "year") and monthly and floor < known.max() < 100:
        return np.asarray(numbers + np.where(numbers < 50, 2000, 1900))
    if insist or (YEAR_NAME.search(name) and known.min() >= 1000 and known.max() < 3000):
        return numbers
    unnamed = not name or name.isdigit()
    if unnamed and column < 3 and 1500 <= known.min() == known.max() < 2200:  # one year, if its parts follow
        return numbers
    merged = column == 0 and known.min() >= 1500 and known.max() < 2200 and (np.abs(np.diff(known)) == 1).all()
    return numbers if merged or (len(known) >= 0.9 * len(numbers) and _runs_like_time(known, name, named)) else None


def _may_be_ordered(sample: list[str]) -> bool:
    """Return whether a sample mostly rises or mostly falls. This spares most columns a full reading."""
    try:
        signs = np.sign(np.diff([float(cell.replace(",", ".")) for cell in sample]))
    except ValueError:
        return False
    return bool(abs(signs.sum()) >= 0.8 * np.abs(signs).sum())


def _jitters_around_even(known: Floats) -> bool:
    """Return whether many numbers stay within half a step of an even count, as a sampler's clock does."""
    if len(known) < 30 or known[0] == known[-1]:
        return False
    misses = (known - known[0]) / (known[-1] - known[0]) * (len(known) - 1) - np.arange(len(known))
    return bool(np.mean(np.abs(misses - np.median(misses)) < 0.5) > 0.95)


def _runs_like_time(known: Floats, name: str, named: bool) -> bool:
    """Return whether numbers are in order, and even or named as a time; or else are a shuffled even count."""
    steps = np.diff(known)
    gaps = np.diff(distinct(known))
    if not len(gaps):
        return False
    ordered = abs(np.sign(steps).sum()) > 0.8 * np.count_nonzero(steps)
    even = np.mean(np.abs(gaps / np.median(gaps) - 1) < 0.1) > 0.6 or _jitters_around_even(known)
    dated = numeric_stamps(known, name).dated
    long_dated = dated and known.min() > 1e7 and (known % 1 == 0).all()
    once = len(gaps) > 0.9 * len(known)
    return bool((ordered and (even or named or long_dated)) or (once and (even or (named and dated))))
