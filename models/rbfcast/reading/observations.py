"""Reading observations: few or many, placed on a model's steps. Nothing is filled, dropped or averaged away."""

from collections.abc import Mapping, Sized
from dataclasses import replace
from typing import Any

import numpy as np

from rbfcast.arrays import Flags, Floats, Integers
from rbfcast.errors import InputError, quoted
from rbfcast.options import Limits
from rbfcast.reading.checks import check_magnitude, too_long
from rbfcast.reading.grid import on_grid
from rbfcast.reading.history import options_of, readings_of
from rbfcast.reading.picking import Readings
from rbfcast.reading.reader import without_markers
from rbfcast.reading.resampling import resampled
from rbfcast.reading.stamps import Stamps
from rbfcast.series.calendar import DAY, Calendar, month_numbers, month_starts
from rbfcast.series.schema import Schema, spans

_OFF_STEP, _OFF_DAYS = 0.25, 4  # of a step, and from the usual day of a month
_SHOWING_A_STEP = 3  # rows with times that are no dates


def as_lists(source: Any, timestamps: Any) -> tuple[Any, Any]:
    """A lone reading needs no list."""
    if isinstance(source, Mapping):
        source = {name: [one] if _is_lone(one) or isinstance(one, str) else one for name, one in source.items()}
    if timestamps is not None and (isinstance(timestamps, str) or not isinstance(timestamps, Sized)):
        timestamps = [timestamps]
    return [source] if _is_lone(source) else source, timestamps


def read_observations(schema: Schema, source: Any, timestamps: Any, limits: Limits) -> Readings:
    source, timestamps = as_lists(source, timestamps)
    readings = readings_of(schema, _with_every_variable(schema, source, timestamps), timestamps, limits)
    if len(readings.values) > limits.points:
        raise too_long(len(readings.values), limits, "the readings")
    return tidied(replace(readings, schema=schema))


def tidied(readings: Readings) -> Readings:
    """Only the markers that the fit knew are gaps: any other odd number is a reading."""
    schema = readings.schema
    options = options_of(schema).model_copy(update={"sentinels": False})
    values, _ = without_markers(readings.values, schema.sources, options)
    for column, codes in schema.reading.get("codes", {}).items():
        values[np.isin(values[:, int(column)], codes), int(column)] = np.nan
    for one, own in spans(schema.sources):
        check_magnitude(values[:, own.start], one.name if len(schema.sources) > 1 else None)
    stamps = readings.stamps
    if stamps is not None and not stamps.known.all():  # such rows have no value either
        values, stamps = values[stamps.known], stamps.take(np.flatnonzero(stamps.known))
    if not len(values):
        raise InputError("there are no readings; send at least one, or null for a gap", "empty_series")
    return replace(readings, values=values, stamps=stamps)


def in_sequence(readings: Readings, limits: Limits) -> Floats:
    """For a model with no dates. Times that count or measure give the order, and show the gaps among these rows."""
    values, stamps = readings.values, readings.stamps
    if stamps is None:
        return values
    # A count passes for years while it is between 1500 and 2200.
    if stamps.dated and all(repair.code != "time_unit_assumed" for repair in stamps.repairs):
        raise InputError(
            "the model was fitted without dates, so these have no place; leave them out, or fit it with its dates",
            "step_mismatch",
        )
    if (~np.isnan(values).all(axis=1)).sum() < _SHOWING_A_STEP:
        return values[np.argsort(stamps.wall, kind="stable")]
    return on_grid(values, stamps, readings.schema.targets, options_of(readings.schema), limits, None)[0]


def is_dated(readings: Readings) -> bool:
    """For a model with dates. Times that could not be read must not pass for none."""
    if readings.stamps is None and all(repair.code != "row_order" for repair in readings.repairs):
        return False
    if readings.stamps is None or not readings.stamps.dated:
        raise InputError(
            "the model has dates, and none could be read here, or all are the same; send them as in 2026-01-31T12:00, "
            "or the values alone",
            "invalid_time",
        )
    return True


def on_calendar(readings: Readings, calendar: Calendar, limits: Limits) -> tuple[Integers, Floats, Calendar]:
    """The step of each reading after the calendar's last, their values, and the calendar on the latest one's clock."""
    values, stamps, schema = readings.values, readings.stamps, readings.schema
    assert stamps is not None
    steps, off = _steps(stamps, calendar)
    if off.any() and schema.reading.get("frequency") and len(values) > 1:
        values, stamps = _whole_steps(readings, stamps, limits)
        steps, off = _steps(stamps, calendar)
    order = np.argsort(steps, kind="stable")
    off[order[1:]] |= (np.diff(steps[order]) == 0) & (np.diff(stamps.instants[order]) != 0)
    if off.any():
        remedy = ", or all the readings of whole steps together" * bool(schema.reading.get("frequency"))
        sent = stamps.take(np.flatnonzero(off)[:1]).texts()[0].replace(".000000", "")
        near = (calendar.timestamps(steps[off][:1]) or ["none"])[0]
        raise InputError(
            f"the reading at {quoted(sent)} is not one of the model's steps "
            f"of {calendar.frequency} (the nearest is {near}); send one value for each step{remedy}",
            "step_mismatch",
        )
    _refuse_clashes(steps, values, calendar)
    if stamps.offsets is not None and calendar.offset is not None and calendar.zone is None:
        calendar = replace(calendar, offset=int(stamps.offsets[steps.argmax()]))
    return steps, values, calendar


def _refuse_clashes(steps: Integers, values: Floats, calendar: Calendar) -> None:
    for column in values.T:
        order = np.lexsort((column, steps))
        if (clashes := (np.diff(steps[order]) == 0) & (np.diff(column[order]) > 0)).any():
            when = (calendar.timestamps(steps[order][1:][clashes][:1]) or ["one time"])[0]
            raise InputError(
                f"there are two values for {when}; keep one or, where summer time ends, send the offsets too",
                "repeated_times",
            )


def _with_every_variable(schema: Schema, source: Any, timestamps: Any) -> Any:
    """Dated lists may leave variables to another writer. With a name that is not known, one is more likely misspelt."""
    names = [one.name for one in schema.sources]
    if timestamps is None or not isinstance(source, Mapping) or not source or not set(source) <= set(names):
        return source
    return {name: source.get(name, [None] * len(timestamps)) for name in names}


def _is_lone(value: Any) -> bool:
    return value is None or isinstance(value, int | float | np.number)


def _steps(stamps: Stamps, calendar: Calendar) -> tuple[Integers, Flags]:
    """With which of them lie off their step."""
    if calendar.absolute and stamps.offsets is None:
        raise InputError(
            "the model's times have a UTC offset, and these have none; add it, as in 2026-01-31T12:00+01:00",
            "invalid_time",
        )
    times = stamps.instants if calendar.absolute else stamps.wall
    if calendar.unit == "month":
        return _months(times, calendar)
    steps = np.rint((calendar.counts(times) - calendar.last) / calendar.step).astype(np.int64)
    length = np.diff(calendar.times(calendar.last + np.arange(50) * calendar.step)).min()
    allowed = DAY / 2 if calendar.unit == "business_day" else _OFF_STEP * length
    return steps, np.abs(calendar.times(calendar.last + steps * calendar.step) - times) > allowed


def _months(times: Integers, calendar: Calendar) -> tuple[Integers, Flags]:
    """A month goes by its first day, its last, or about the one that the model has."""
    months = month_numbers(times)
    steps, between = np.divmod(months - calendar.last, calendar.step)
    named = (times - month_starts(months) < DAY) | (month_starts(months + 1) - times <= DAY)
    return steps, (between > 0) | ~(named | (np.abs(calendar.times(months) - times) <= _OFF_DAYS * DAY))


def _whole_steps(readings: Readings, stamps: Stamps, limits: Limits) -> tuple[Floats, Stamps]:
    """Resampled as at the fit. A part of a step cannot be kept, and is not to be lost without a word."""
    options, order = options_of(readings.schema), np.argsort(stamps.instants, kind="stable")
    summed = readings.schema.targets * (options.aggregate == "sum")
    values, stamps, notices = resampled(
        readings.values[order], stamps.take(order), str(options.frequency), summed, limits, least=0
    )
    if any(notice.code == "unfinished_step_dropped" for notice in notices) or not len(values):
        raise InputError(
            f"the readings begin or end within a step of {options.frequency}; send all those of a step together, once "
            "it is over",
            "unfinished_step",
        )
    return values, stamps
