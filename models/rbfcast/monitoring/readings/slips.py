"""Refusing a reading whose date is far more likely mistyped than true, as it would move the feed's end there."""

import time

import numpy as np

from rbfcast.core.arrays import Flags, Integers
from rbfcast.core.calendar import DAY, SECOND, WEEK, Calendar, month_numbers, month_starts
from rbfcast.core.errors import InputError

_LONGEST_OUTAGE, _LONGEST_OUTAGE_STEPS = 731 * DAY, 24  # a gap that passes both is taken for a wrong year
_LEAST_SLIP, _LEAST_SLIP_STEPS = 182 * DAY, 12  # a gap under either is no sign of one


def refuse_slips(calendar: Calendar, steps: Integers) -> None:
    """Refuse a skip into the future, over years, or to the next date in another year.

    `steps` rise: that of the feed's end, then the new readings'.
    """
    wall_times = calendar.wall_times(steps)
    strides = np.diff(steps)
    is_future = is_in_future(calendar, steps)
    into_future = (strides > 1) & ~is_future[:-1] & is_future[1:]
    over_years = (strides > _LONGEST_OUTAGE_STEPS) & (np.diff(wall_times) > _LONGEST_OUTAGE)
    is_slip = into_future | over_years
    for row in np.flatnonzero(strides >= _LEAST_SLIP_STEPS).tolist():
        is_slip[row] |= _has_wrong_year(calendar, steps, wall_times, row + 1)
    if not is_slip.any():
        return
    row = int(is_slip.argmax())
    before, after = calendar.timestamps(steps[row : row + 2]) or ["the last reading", "a reading"]
    fault = "seems to have the wrong year, as it comes so long"
    if into_future[row]:
        fault = "has not come yet, and skips steps"
    elif over_years[row]:
        fault = "comes over two years"
    raise InputError(
        f"{after} {fault} after {before}; check its time or, if it is right, send null for the steps between",
        "invalid_time",
    )


def _has_wrong_year(calendar: Calendar, steps: Integers, wall_times: Integers, row: int) -> bool:
    """Return whether the reading after a long gap has the date that was due, but for its year.

    One that is dated about now is believed: a live feed has come back.
    """
    previous, written = wall_times[row - 1 : row + 1].tolist()
    tolerance = calendar.shortest_step + WEEK
    if written - previous < _LEAST_SLIP or written > time.time() * SECOND - 2 * tolerance:
        return False
    month = month_numbers(np.array([written]))
    meant = month_starts(month - np.array([12, 24])) + written - month_starts(month)
    is_next = (meant >= previous - WEEK) & (meant <= previous + tolerance)
    is_left_out = (meant > wall_times[0]) & (meant < previous) & ~np.isin(calendar.nearest_steps(meant), steps)
    return bool(is_next.any() or (is_left_out.any() and row == len(steps) - 1))


def is_in_future(calendar: Calendar, steps: Integers) -> Flags:
    """Whether each step has yet to begin, on any clock and even if it is named by its end."""
    return calendar.wall_times(steps - 1) > time.time() * SECOND + DAY
