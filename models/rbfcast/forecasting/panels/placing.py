"""Converting a panel's series to an array of rows by position and back, so that readings can be merged into it."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from rbfcast.core.arrays import Floats
from rbfcast.core.calendar import Calendar
from rbfcast.core.errors import InputError
from rbfcast.core.numbering import Numbering
from rbfcast.core.options import FILE_OPTIONS, Limits
from rbfcast.core.schema import Schema
from rbfcast.core.series import Series
from rbfcast.forecasting.panels.data import PanelShared
from rbfcast.forecasting.panels.global_model import LEAST_VALUES
from rbfcast.monitoring.continued import series_of
from rbfcast.monitoring.readings.placing import FeedAxis
from rbfcast.monitoring.readings.slips import is_in_future
from rbfcast.reading.ahead import holiday_column
from rbfcast.reading.history import recorded_options
from rbfcast.reading.picking import Readings
from rbfcast.reading.reader import to_even_series
from rbfcast.reading.times.alignment import history_on_model_clock, nearest_steps
from rbfcast.reading.times.grid import calendar_ending_at
from rbfcast.reading.times.stamps import Stamps


def place_of(series: Series) -> FeedAxis:
    return FeedAxis(series.calendar, series.end, series.end + series.trailing, series.numbering)


def first_place(readings: Readings, shared: PanelShared) -> FeedAxis:
    """Return the time axis of a new series. It has the panel's usual step, unless its readings show another."""
    stamps = readings.stamps
    usual_step = shared.schema.reading.get("time_step")
    if shared.calendar is not None:
        if stamps is None or not stamps.dated:
            raise InputError("it is new to a model with dates; send its dates too", "invalid_time")
        return _first_dated_place(readings, history_on_model_clock(stamps, shared.calendar), shared.calendar)
    if stamps is None or stamps.numbers is None or usual_step is None:
        return FeedAxis(None, 0, 0)
    alone = _as_series(replace(readings, stamps=replace(stamps, dated=False)), None)  # a count may pass for years
    step = alone.numbering.step if alone and alone.numbering else usual_step
    return FeedAxis(None, 0, 0, Numbering(float(stamps.numbers.min()), step))


def _first_dated_place(readings: Readings, stamps: Stamps, usual: Calendar) -> FeedAxis:
    if (alone := _as_series(replace(readings, stamps=stamps), usual)) and alone.calendar:
        calendar = alone.calendar
        anchor = 1 - int(nearest_steps(stamps, calendar)[0].min())  # with any gaps that it begins with
    else:
        calendar, anchor = calendar_ending_at(usual, stamps.take(np.argsort(stamps.instants)[:1])), 1
    place = FeedAxis(calendar, anchor, 0)
    if is_in_future(calendar, np.array([1 - anchor]))[0] and not is_in_future(usual, np.array([1]))[0]:
        raise InputError(f"it is new, and {place.time_of(0)} has not come yet; check its time", "invalid_time")
    return place


def _as_series(readings: Readings, usual: Calendar | None) -> Series | None:
    """The readings as a series of their own, if they are enough to show a step."""
    if len(readings.values) >= LEAST_VALUES:
        with suppress(InputError):
            return to_even_series(readings, recorded_options(readings.schema, *FILE_OPTIONS), Limits(), usual)
    return None


def rows_of(series: Series, least: int, first: int = 0) -> Floats:
    """Return the rows from position `first` through the planned inputs, and at least up to `least`. NaN is a gap."""
    planned = np.empty((0, 0)) if series.future is None else series.future
    end = max(series.end + max(series.trailing, len(planned)), least, first)
    rows = np.full((end - first, series.values.shape[1]), np.nan)
    if first < series.end:
        known = series.tail(series.end - first)
        rows[known.start - first : known.end - first] = np.where(known.observed, known.values, np.nan)
    planned = planned[max(first - series.end, 0) :]
    rows[max(series.end - first, 0) :, series.schema.predicted :][: len(planned), : planned.shape[1]] = planned
    return rows


def series_at(place: FeedAxis, rows: Floats, like: Series | Schema, first: int = 0) -> Series:
    """Build a series from its rows from position `first` on, with the schema and any repairs of `like`."""
    schema, repairs = (like.schema, like.repairs) if isinstance(like, Series) else (like, ())
    calendar = place.calendar
    steps = np.arange(len(rows)) + first + 1 - place.anchor
    if schema.holidays:
        rows[:, -1] = holiday_column(schema, calendar, steps)[0]
    series = series_of(rows, first, place.points, schema, calendar and calendar.moved(int(steps[-1])))
    return replace(series, repairs=repairs, numbering=place.numbering)
