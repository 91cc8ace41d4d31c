"""From values with times to an evenly spaced series: sort, find the calendar, average repeats, and open the gaps."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from rbfcast.core.arrays import Floats, Integers, distinct
from rbfcast.core.calendar import DAY, NO_TIME, SECOND, Calendar
from rbfcast.core.errors import InputError, counted
from rbfcast.core.notices import Notice
from rbfcast.core.options import Limits, ReadOptions
from rbfcast.core.schema import Schema
from rbfcast.reading.checks import check_cells, too_long_error
from rbfcast.reading.times.resampling import business_days, resample
from rbfcast.reading.times.stamps import Stamps
from rbfcast.reading.times.steps import FEW, Grid, even_grid, place_on_calendar, plain_grid, with_open_times
from rbfcast.reading.times.yearly_steps import yearly_grid

_MOST_SHARED = 5000  # times whose grid is kept for the next series
_MOST_FILLED = 0.3
MOST_FILLED_IF_ASKED = 0.7


def on_grid(
    values: Floats, stamps: Stamps, schema: Schema, options: ReadOptions, limits: Limits, expected: Calendar | None
) -> tuple[Floats, Calendar | None, list[Notice]]:
    """Return the values on even steps, their calendar if they are dated, and the repairs.

    There is a row for every step from the first that has a value to the last, NaN where there is none.
    """
    if expected is not None and len(filled := np.flatnonzero(~np.isnan(values).all(axis=1))) == 1 and stamps.dated:
        return values[filled], calendar_ending_at(expected, stamps.take(filled)), []
    if expected is None and options.alias is None and _is_on_even_steps(values, stamps):
        even = Calendar("microsecond", stamps.even_step, int(stamps.wall[-1]), zone=stamps.zone, utc=stamps.utc)
        return values + 0.0, even if stamps.dated else None, list(stamps.repairs)  # -0 becomes 0, as in a mean
    filled, repairs = _filled_rows_in_order(values, stamps)
    values = values[filled]
    stamps = stamps.take(filled)
    if options.alias is not None:
        # A price or a temperature beside the targets is still averaged.
        summed = schema.targets if options.aggregate == "sum" else 0
        values, stamps, notices = resample(values, stamps, options.alias, summed, limits)
        repairs += notices
        if np.diff(stamps.wall).min() < DAY:  # nights and weekends may be closed; a day that was asked for is kept
            filled = np.flatnonzero(~np.isnan(values).all(axis=1))
            values = values[filled]
            stamps = stamps.take(filled)

    days = business_days(options.alias)
    grid = _business_grid(stamps, days) if days > 1 else find_grid(stamps, expected)
    kept = (grid.positions >= 0) & ~np.isnan(values).all(axis=1)
    positions = grid.positions[kept]
    values = values.compress(kept, axis=0)
    taken = len(distinct(positions))
    repeats = 0 if schema.sums_repeats else len(values) - taken
    _check_even(grid, taken + repeats, taken, stamps.dated, options.alias)
    if grid.size > limits.points:
        raise too_long_error(grid.size, limits, "the steps from the first time to the last")
    check_cells(grid.size * values.shape[1], limits)
    if grid.calendar.unit == "open" and expected is None:
        message = f"The series is closed at the same times each week; it has {len(grid.calendar.slots):,} steps a week."
        repairs.append(Notice("open_times", message))
    if closed := int((grid.positions < 0).sum()):
        repairs.append(Notice("closed_times_dropped", f"Dropped {counted(closed, 'value')} at times that are closed."))
    if repeats:
        repairs.append(Notice("repeats_averaged", f"Averaged {counted(repeats, 'repeated time')} with the first."))
    if moved := int((grid.misses > 1e-3).sum()):
        repairs.append(Notice("times_rounded", f"Moved {counted(moved, 'time')} to the nearest step."))
    offset = None if stamps.offsets is None else int(stamps.offsets[-1])
    calendar = replace(grid.calendar, offset=offset, zone=stamps.zone, utc=stamps.utc) if stamps.dated else None
    on_steps = np.column_stack([step_means(column, positions, grid.size) for column in values.T])
    for target in range(schema.targets if schema.sums_repeats else 0):
        sums = np.bincount(positions, np.nan_to_num(values[:, target]), grid.size)
        on_steps[:, target] = np.where(np.isnan(on_steps[:, target]), np.nan, sums)
    return on_steps, calendar, repairs


def _is_on_even_steps(values: Floats, stamps: Stamps) -> bool:
    """Return whether there is nothing to repair or to find: no gap, and always the same step, of a day at most."""
    return stamps.offsets is None and 0 < stamps.even_step <= DAY and not np.isnan(values).any()


def _filled_rows_in_order(values: Floats, stamps: Stamps) -> tuple[Integers, list[Notice]]:
    """Return the rows that have a value, oldest first, and the repairs."""
    filled = np.flatnonzero(~np.isnan(values).all(axis=1))
    instants = stamps.instants
    times = instants[filled]
    repairs = list(stamps.repairs)
    if len(filled) < 2 or np.ptp(times) == 0:
        raise InputError(
            f"the series has {counted(len(filled), 'value')} at fewer than two different times; send more, or give "
            "time_column=none to take the rows in order",
            "series_too_short",
        )
    if (times[1:] < times[:-1]).any():
        how = "newest first" if (times[1:] <= times[:-1]).all() else "out of order"
        repairs.append(Notice("sorted", f"Sorted the rows by time; they were {how}."))
        filled = filled[np.argsort(times, kind="stable")]
    known = instants[instants != NO_TIME]
    ends = {("leading", "start"): known < instants[filled[0]], ("trailing", "end"): known > instants[filled[-1]]}
    for (code, where), beyond in ends.items():
        if count := int(beyond.sum()):
            repairs.append(Notice(f"{code}_gaps_dropped", f"Dropped {counted(count, 'gap')} at the {where}."))
    return filled, repairs


def find_grid(stamps: Stamps, expected: Calendar | None) -> Grid:
    """Return the grid that fits the times best, preferring the expected calendar where they keep to it."""
    if expected is not None and len(stamps.wall) <= _MOST_SHARED:
        grid = _shared_grid(stamps.instants.astype(np.int64).tobytes(), stamps.dated)
    else:
        grid = plain_grid(stamps.instants, stamps.dated)
    if not stamps.dated:
        return grid
    if expected is not None and _is_same_rate(grid.calendar, expected):
        return even_grid(stamps.instants, expected.step, True)
    # Open times, and steps of whole days, follow the wall clock through summer time.
    wall = stamps.wall if stamps.offsets is None else np.sort(stamps.wall)
    if expected is not None and expected.unit not in ("microsecond", "month"):
        known = place_on_calendar(wall, expected)
        if known.filled > 0.7 and np.mean((known.misses > 0.25) | (known.positions < 0)) <= FEW:
            return known
    if expected is None or expected.unit != "microsecond":
        yearly = yearly_grid(wall, grid)
        if yearly is not None:
            return yearly
    if stamps.offsets is None:
        return grid if expected is not None and expected.unit == "microsecond" else with_open_times(wall, grid)
    if np.ptp(wall) == 0:
        return grid
    local = with_open_times(wall, plain_grid(wall, True))
    short = grid.calendar.unit == local.calendar.unit == "microsecond" and grid.calendar.step % DAY
    return grid if short else local


@lru_cache(maxsize=32)
def _shared_grid(times: bytes, dated: bool) -> Grid:
    """Return `plain_grid` of these times, which many series of a panel have in common."""
    return plain_grid(np.frombuffer(times, np.int64), dated)


def _is_same_rate(calendar: Calendar, expected: Calendar) -> bool:
    """Return whether steps under a second differ by no more than two stretches of a jittering clock do."""
    if calendar.unit != "microsecond" or expected.unit != "microsecond" or expected.step >= SECOND:
        return False
    return 0 < abs(calendar.step - expected.step) < 0.02 * expected.step


def _business_grid(stamps: Stamps, days: int) -> Grid:
    """Return the grid of steps of several business days.

    Such steps have uneven lengths, which no rule would find in the times.
    """
    single = place_on_calendar(stamps.wall, Calendar("business_day", 1, 0))
    return Grid(replace(single.calendar, step=days), single.positions // days, single.misses)


def calendar_ending_at(calendar: Calendar, stamps: Stamps) -> Calendar:
    """Return the calendar moved to end at a single reading, which shows no step of its own."""
    offset = None if stamps.offsets is None else int(stamps.offsets[0])
    moved = replace(calendar, offset=offset, zone=stamps.zone, utc=stamps.utc)
    return replace(moved, last=int(moved.counts(stamps.instants if moved.absolute else stamps.wall)[0]))


def step_means(column: Floats, positions: Integers, size: int) -> Floats:
    """Return the mean of the values at each of `size` positions, NaN where there is none."""
    known = ~np.isnan(column)
    if not known.all():
        positions = positions[known]
        column = column[known]
    with np.errstate(invalid="ignore"):
        means = np.bincount(positions, column, size) / np.bincount(positions, minlength=size)
    means[np.isnan(means)] = np.nan  # 0 / 0 has a sign bit, which would show in a fingerprint
    return means


def _check_even(grid: Grid, rows: int, taken: int, dated: bool, frequency: str | None) -> None:
    """Refuse times that leave too many gaps, repeat too often or lie off the grid."""
    step = f"a step of {grid.calendar.frequency}" if dated else "the usual step"
    remedy = "give frequency as a number to resample, or time_column=none to take the rows in order"
    if dated:
        remedy = f"give {'a longer ' if frequency else ''}frequency, such as h, D or MS, to resample"
    if 1 - taken / grid.size > (most := MOST_FILLED_IF_ASKED if frequency else _MOST_FILLED):
        fault = f"at {step}, {1 - taken / grid.size:.0%} of the values would be filled, and the limit is {most:.0%}"
        raise InputError(f"{fault}; {remedy}, or send only the part without long gaps", "irregular_times")
    if rows - taken > max(FEW * rows, 2):
        fault = f"{rows - taken:,} of {rows:,} rows repeat a time, at {step}"
        raise InputError(f"{fault}; {remedy}, with aggregate=sum if they add up", "repeated_times")
    if np.mean(grid.misses > 0.25) > FEW:
        raise InputError(f"the times are unevenly spaced, around {step}; {remedy}", "irregular_times")
