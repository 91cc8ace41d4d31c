"""The step of rows that may be few and far between, as the days on which a slow mover was sold are."""

from dataclasses import replace

import numpy as np

from rbfcast.core.arrays import distinct
from rbfcast.core.calendar import DAY, HOUR, SECOND, Calendar, month_numbers, month_starts
from rbfcast.reading.times.alignment import OFF_STEP
from rbfcast.reading.times.grid import find_grid
from rbfcast.reading.times.stamps import Stamps

_WELL_FILLED = 0.7  # of a grid, from which the times show its step and its closed times
_LEAST_FILLED = 0.1  # of a grid whose step is under an hour, below which the times are those of single events
_LEAST_WEEKDAYS = 20  # dates, none of them on a weekend, that show business days


def sparse_calendar(stamps: Stamps) -> Calendar | None:
    """Return the calendar with the longest step that all these times keep to, or None if they keep to none."""
    stamps = stamps.take(np.unique(stamps.instants, return_index=True)[1])
    if len(stamps.wall) < 2:
        return None
    grid = find_grid(stamps, None)
    is_exact = grid.misses.max() <= OFF_STEP and grid.positions.min() >= 0 and (np.diff(grid.positions) > 0).all()
    calendar = grid.calendar if is_exact and grid.filled >= _WELL_FILLED else _common_step(stamps)
    if calendar is None or stamps.offsets is None:
        return calendar
    return replace(calendar, offset=int(stamps.offsets[-1]), zone=stamps.zone)


def _common_step(stamps: Stamps) -> Calendar | None:
    """Return the calendar of the greatest common divisor of the distances between these rising times."""
    times = stamps.wall
    if stamps.dated and not np.ptp(times % DAY):
        clock = int(times[0] % DAY)
        months = month_numbers(times)
        days = distinct((times - month_starts(months)) // DAY + 1)
        if (month_starts(months + 1) - times <= DAY).all():
            days = np.array([31])
        if len(days) == 1:
            return Calendar("month", int(np.gcd.reduce(np.diff(months))), int(months[-1]), int(days[0]), clock)
        step = int(np.gcd.reduce(np.diff(times)))
        if step == DAY and len(times) >= _LEAST_WEEKDAYS and np.is_busday((times // DAY).astype("datetime64[D]")).all():
            business_days = Calendar("business_day", 1, 0, clock=clock)
            return replace(business_days, last=int(business_days.counts(times[-1:])[0]))
        return Calendar("microsecond", step, int(times[-1]))
    step = int(np.gcd.reduce(np.diff(stamps.instants)))
    is_round = step % (HOUR if stamps.dated else SECOND) == 0
    if not is_round and len(times) * step < _LEAST_FILLED * np.ptp(stamps.instants):
        return None
    return Calendar("microsecond", step, int(stamps.instants[-1]))
