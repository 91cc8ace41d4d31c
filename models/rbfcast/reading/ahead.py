"""Putting the inputs of the future on the steps that follow a series."""

import numpy as np

from rbfcast.core.arrays import Flags, Floats, Integers, distinct
from rbfcast.core.calendar import DAY, Calendar, month_numbers
from rbfcast.core.errors import InputError, quoted
from rbfcast.core.notices import Notice
from rbfcast.core.options import MAX_HORIZON
from rbfcast.core.public_holidays import general_days, holiday_counts, is_known, known_years, national_days
from rbfcast.core.schema import Schema
from rbfcast.reading.times.alignment import to_model_clock
from rbfcast.reading.times.grid import step_means
from rbfcast.reading.times.resampling import is_named_by_end
from rbfcast.reading.times.stamps import Stamps
from rbfcast.reading.times.steps import FEW

FORMAT_2_HOLIDAYS = "format_2_holidays"
"""Marks the `reading` of a series from format 2. Its column has national days only, and weeks begin on their date."""


def future_in_row_order(values: Floats, stamps: Stamps | None) -> Floats:
    """Return the future's rows oldest first, one a step, for a series that has no calendar."""
    if stamps is not None:
        values = values[stamps.known][np.argsort(stamps.instants[stamps.known], kind="stable")]
    return values[:MAX_HORIZON]


def future_on_steps(values: Floats, stamps: Stamps, calendar: Calendar, frequency: str | None) -> Floats:
    """Return a row for each step after the calendar's last, NaN where there is none. Earlier times are left out."""
    filled = np.flatnonzero(stamps.known & ~np.isnan(values).all(axis=1))
    if not len(filled):
        return values[filled]
    values = values[filled]
    stamps = to_model_clock(stamps.take(filled), calendar)
    on_its_clock = calendar.absolute and stamps.offsets is not None
    times = stamps.instants + (calendar.offset or 0) if on_its_clock else stamps.wall
    steps, is_open = _steps_after_last(times, calendar, frequency)
    kept = is_open & (steps >= 1) & (steps <= MAX_HORIZON)
    values = values[kept]
    steps = steps[kept] - 1
    if frequency is None and len(steps) - len(distinct(steps)) > max(FEW * len(steps), 2):
        raise InputError(
            f"the future has several rows for one step; send one for each step of {calendar.frequency}", "step_mismatch"
        )
    size = int(steps.max(initial=-1)) + 1
    return np.column_stack([step_means(column, steps, size) for column in values.T])


def holiday_column(schema: Schema, calendar: Calendar | None, steps: Integers) -> tuple[Floats, list[Notice]]:
    """Return the holiday column for these steps after the calendar's last, and a notice if a year is not covered."""
    code = str(schema.holidays)
    if calendar is None:
        raise InputError("holidays go by the date, and this series has none; send timestamps", "invalid_option")
    frequency = schema.reading.get("frequency")
    first, last = calendar.days_of(np.array([steps.min() - 1, steps.max() + 1])).tolist()
    if schema.reading.get(FORMAT_2_HOLIDAYS):
        days = national_days(code, first, last)
        named_by_end = is_named_by_end(frequency)
    else:
        days = general_days(code, first, last)
        named_by_end = is_named_by_end(frequency) if frequency else calendar.ends_weeks
    counts = holiday_counts(days, calendar, steps, named_by_end)
    if is_known(code, calendar, steps):
        return counts, []
    years = known_years(code)
    message = f"The holidays of {quoted(code)} are known from {years[0]} to {years[-1]}; other years have none."
    return counts, [Notice("holidays_unknown", message)]


def _steps_after_last(times: Integers, calendar: Calendar, frequency: str | None) -> tuple[Integers, Flags]:
    """Return the step of each time after the calendar's last, and whether the calendar is open then."""
    if calendar.unit == "month" and frequency is None:  # whatever day stands for the month
        steps = np.rint((month_numbers(times) - calendar.last) / calendar.step).astype(np.int64)
        return steps, np.ones(len(times), bool)
    offset = (calendar.offset or 0) if calendar.absolute else 0
    steps = calendar.nearest_steps(times - offset)
    shortest = calendar.shortest_step
    if frequency is None:
        return steps, np.abs(calendar.wall_times(steps) - times) <= shortest / 2
    if is_named_by_end(frequency):
        steps += calendar.wall_times(steps) < times // DAY * DAY
    else:
        steps -= calendar.wall_times(steps) > times
    if calendar.unit == "business_day":
        return steps, np.is_busday((times // DAY).astype("datetime64[D]"))
    return steps, (times - calendar.wall_times(steps) < shortest) | (calendar.unit != "open")
