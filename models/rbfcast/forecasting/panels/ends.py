"""Where a panel's series end: those of a table of sales all run to its end, and others may end early."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from rbfcast.core.calendar import Calendar
from rbfcast.core.errors import counted
from rbfcast.core.notices import Notice
from rbfcast.core.options import MAX_HORIZON
from rbfcast.core.series import Series
from rbfcast.forecasting.panels.placing import place_of, rows_of, series_at
from rbfcast.monitoring.readings.placing import FeedAxis
from rbfcast.reading.absent import usual_inputs

_LEAST_EARLY = 4  # steps, and a quarter of the horizon


def end_time(series: Series) -> float | None:
    """Return the time of a series' last step, or None if its rows have no times."""
    if series.calendar:
        return _time_after(series.calendar, series.trailing)
    return time_at_end(place_of(series))


def time_at_end(place: FeedAxis) -> float | None:
    """Return the time of the last step on a time axis, or None if it has no times."""
    if place.calendar:
        return _time_after(place.calendar, place.points - place.anchor)
    if place.numbering:
        return place.numbering.first + (place.points - 1) * place.numbering.step
    return None


@lru_cache(maxsize=64)
def _time_after(calendar: Calendar, steps: int) -> float:
    """Return the time so many steps after a calendar's last. The series of a panel mostly share it."""
    return float(calendar.times(np.array([calendar.moved(steps).last]))[0])


def steps_until(series: Series, time: float | None) -> int:
    """Return how many steps lie between a series' end and this time."""
    if time is None or time == (end := end_time(series)) or end is None:
        return 0
    if series.calendar:
        return int(series.calendar.nearest_steps(np.array([int(time)]))[0]) - series.trailing
    assert series.numbering is not None
    return round((time - end) / series.numbering.step)


def with_zeros(series: Series, count: int) -> Series:
    """Return the series after so many more steps with no row. Inputs that were not planned are as usual."""
    schema, place = series.schema, place_of(series)
    end = place.points + min(count, MAX_HORIZON)
    rows = rows_of(series, end, series.start)
    added = rows[place.points - series.start : end - series.start]
    usual = usual_inputs(series.values, np.zeros(len(series), np.int64))[-1]
    np.copyto(added, usual, where=np.isnan(added))
    added[:, : schema.targets] = 0
    return series_at(replace(place, points=end), rows, series, series.start)


def ended_early(series: Series, usual_end: float | None, horizon: int) -> list[Notice]:
    """Return a warning if a series ends long before most others do."""
    if (steps := steps_until(series, usual_end)) < max(_LEAST_EARLY, horizon // 4):
        return []
    message = (
        f"It ends {counted(steps, 'step')} before most series do, and its forecast starts there. If no row means no "
        "sales, fit with absent=zero."
    )
    return [Notice("ended_early", message)]
