"""Reading observations: few or many, placed on a model's steps. Nothing is filled or dropped without a word."""

import re
from collections.abc import Mapping, Sized
from dataclasses import replace
from typing import Any

import numpy as np

from rbfcast.core.arrays import Floats, Integers
from rbfcast.core.calendar import SECOND, Calendar
from rbfcast.core.errors import InputError, counted, quoted
from rbfcast.core.libraries import pd
from rbfcast.core.notices import Notice
from rbfcast.core.options import Limits
from rbfcast.core.options.limits import MAX_READINGS
from rbfcast.core.schema import Schema, spans
from rbfcast.reading.checks import check_magnitude, too_long_error
from rbfcast.reading.history import readings_of, recorded_options, runs_in
from rbfcast.reading.picking import Readings
from rbfcast.reading.reader import without_markers
from rbfcast.reading.sources import is_prometheus_answer
from rbfcast.reading.table import fold_name
from rbfcast.reading.times.alignment import first_text, nearest_steps, to_model_clock
from rbfcast.reading.times.dates import parse_dates
from rbfcast.reading.times.grid import on_grid
from rbfcast.reading.times.numeric_steps import on_numeric_steps
from rbfcast.reading.times.resampling import resample
from rbfcast.reading.times.stamps import Stamps

_SHOWING_A_STEP = 3  # rows with times that are no dates
_LONGEST_TIME = 100  # characters


def wrap_scalars(source: Any, timestamps: Any) -> tuple[Any, Any]:
    """Return the source and the timestamps with any lone reading or time wrapped in a list."""
    if isinstance(source, Mapping) and not is_prometheus_answer(source):
        source = {
            name: [value] if _is_scalar(value) or isinstance(value, str) else value for name, value in source.items()
        }
    if timestamps is not None and (isinstance(timestamps, str) or not isinstance(timestamps, Sized)):
        timestamps = [timestamps]
    return [source] if _is_scalar(source) else source, timestamps


def read_observations(schema: Schema, source: Any, timestamps: Any, limits: Limits) -> Readings:
    """Return the readings in the order sent, with their times and what was repaired."""
    source, timestamps = wrap_scalars(source, timestamps)
    readings = readings_of(schema, _with_every_variable(schema, source, timestamps), timestamps, limits)
    if len(readings.values) > limits.points:
        raise too_long_error(len(readings.values), limits, "the readings")
    _refuse_other_variable(schema, readings, source)
    _refuse_other_run(schema, source, timestamps, limits)
    return clean_readings(replace(readings, schema=schema))


def _on_fit_steps(readings: Readings) -> Readings:
    """Return one series' readings resampled as at the fit, if its `frequency` was a number and they have times."""
    options = recorded_options(readings.schema)
    if not isinstance(options.frequency, float) or readings.stamps is None or np.isnan(readings.values).all():
        return readings
    limits = Limits(points=MAX_READINGS)
    values, times, is_whole = on_numeric_steps(readings.values, readings.stamps, readings.schema, options, limits)
    if options.aggregate == "sum" and not is_whole.all():
        raise _unfinished_step_error(options.frequency)
    stamps = Stamps(np.arange(len(times)) * SECOND, dated=False, numbers=times)
    return replace(readings, values=values, stamps=stamps)


def read_start(start: Any) -> int | Stamps:
    """Parse `start` as a position, if it is a whole number, or else as a time."""
    if isinstance(start, int | np.integer) or re.fullmatch(r"\s*[-+]?\d{1,18}\s*", str(start)):
        if int(start) < 0:
            raise InputError(f"start is {int(start):,}; positions count from 0", "invalid_option")
        return int(start)
    # The plus sign of an offset becomes a space in a query that was typed by hand.
    text = re.sub(r"(T[\d:.]+) (\d\d:?\d\d)$", r"\1+\2", str(start)[:_LONGEST_TIME])
    stamps = parse_dates([text], None, lambda _: "start")
    if not (stamps.dated and stamps.known.all()):
        raise InputError(
            f"start is {quoted(start)}; give a position from 0, or a time such as 2026-01-31T12:00", "invalid_time"
        )
    return stamps


def clean_readings(readings: Readings) -> Readings:
    """Return the readings with missing-value markers as NaN, without the rows that have no time, and resampled.

    Only the markers that the fit knew are gaps: any other odd number is a reading.
    """
    schema = readings.schema
    options = recorded_options(schema).model_copy(update={"sentinels": False})
    values, repairs = without_markers(readings.values, schema.sources, options)
    for column, codes in schema.reading.get("codes", {}).items():
        if (is_code := np.isin(values[:, int(column)], codes)).any():
            code = values[is_code, int(column)][0]
            count = counted(int(is_code.sum()), "value")
            repairs.append(Notice("sentinel", f"Read {code:g} as missing ({count}), as the fit did."))
            values[is_code, int(column)] = np.nan
    for source, columns in spans(schema.sources):
        check_magnitude(values[:, columns.start], source.name if len(schema.sources) > 1 else None)
    stamps = readings.stamps
    if stamps is not None and not stamps.known.all():  # such rows have no value either
        values = values[stamps.known]
        stamps = stamps.take(np.flatnonzero(stamps.known))
    if not len(values):
        raise InputError("there are no readings; send at least one, or null for a gap", "empty_series")
    return _on_fit_steps(replace(readings, values=values, stamps=stamps, repairs=(*readings.repairs, *repairs)))


def order_undated_readings(readings: Readings, limits: Limits) -> tuple[Floats, list[Notice]]:
    """Return the values in order, with their repairs, for times that cannot be matched with the model's.

    The times only give the order, and show the gaps among these rows.
    """
    values = readings.values
    stamps = readings.stamps
    if stamps is None:
        return values, []
    # A count passes for years while it is between 1500 and 2200.
    if stamps.dated and all(repair.code != "time_unit_assumed" for repair in stamps.repairs):
        raise InputError(
            "the model was fitted without dates, so these have no place; leave them out, or fit it with its dates",
            "step_mismatch",
        )
    if (~np.isnan(values).all(axis=1)).sum() < _SHOWING_A_STEP:
        return values[np.argsort(stamps.wall, kind="stable")], []
    schema = readings.schema
    values, _, repairs = on_grid(values, replace(stamps, repairs=()), schema, recorded_options(schema), limits, None)
    return values, repairs


def is_dated(readings: Readings) -> bool:
    """Return whether readings for a model with dates have dates too.

    Times that could not be read are refused, as they must not pass for none.
    """
    if readings.stamps is None and all(repair.code != "row_order" for repair in readings.repairs):
        return False
    if readings.stamps is None or not readings.stamps.dated:
        raise InputError(
            "the model has dates, and none could be read here, or all are the same; send them as in 2026-01-31T12:00, "
            "or the values alone",
            "invalid_time",
        )
    return True


def align_to_calendar(
    readings: Readings, calendar: Calendar, limits: Limits
) -> tuple[Integers, Floats, Stamps, list[Notice]]:
    """Return each reading's step after the calendar's last, the values, the times on its clock, and the repairs."""
    assert readings.stamps is not None
    values = readings.values
    stamps = to_model_clock(readings.stamps, calendar)
    repairs = list[Notice]()
    if calendar.absolute and stamps.offsets is None:
        raise InputError(
            "the model's times have a UTC offset, and these have none; add it, as in 2026-01-31T12:00+01:00",
            "invalid_time",
        )
    frequency = readings.schema.reading.get("frequency")
    steps, off_step = nearest_steps(stamps, calendar)
    if off_step.any() and frequency and len(values) > 1:
        values, stamps, repairs = _resample_whole_steps(readings, stamps, limits)
        steps, off_step = nearest_steps(stamps, calendar)
    order = np.argsort(steps, kind="stable")
    off_step[order[1:]] |= (np.diff(steps[order]) == 0) & (np.diff(stamps.instants[order]) != 0)
    if off_step.any():
        remedy = ", or all the readings of whole steps together" if frequency else ""
        nearest = (calendar.timestamps(steps[off_step][:1]) or ["none"])[0]
        raise InputError(
            f"the reading at {quoted(first_text(stamps, off_step))} is not one of the model's steps "
            f"of {calendar.frequency} (the nearest is {nearest}); send one value for each step{remedy}",
            "step_mismatch",
        )
    times = stamps.instants if calendar.absolute else stamps.wall
    if moved := int((calendar.times(calendar.last + steps * calendar.step) != times).sum()):
        repairs.append(Notice("times_rounded", f"Moved {counted(moved, 'time')} to the model's step."))
    return steps, values, stamps, repairs


def _refuse_other_variable(schema: Schema, readings: Readings, source: Any) -> None:
    """Refuse readings that are named for another variable than the model's.

    New history may be of another series, but readings under another name would overwrite this one's.
    """
    name = schema.variables[0].name
    other = readings.schema.variables[0].name
    is_renamed = isinstance(source, pd.Series) and name and other and fold_name(name) != fold_name(other)
    if is_renamed or any(repair.code == "other_column" for repair in readings.repairs):
        raise InputError(
            f"the readings are of {quoted(other)}, and the model is of {quoted(name)}; if they are the same, rename "
            "the column, or send the values with no name",
            "missing_variable",
        )


def _refuse_other_run(schema: Schema, source: Any, timestamps: Any, limits: Limits) -> None:
    """Refuse readings that are labelled as another run than the last, which they would continue or overwrite."""
    last = schema.reading.get("last_run")
    if others := [run for run in runs_in(schema, source, timestamps, limits) if run != last]:
        raise InputError(
            f"the readings are of run {quoted(others[0])}, and the model's last is {quoted(last)}; forecast a new run "
            "as history, or fit again with all the runs",
            "other_run",
        )


def _with_every_variable(schema: Schema, source: Any, timestamps: Any) -> Any:
    """Return dated lists with a list of gaps for each variable that they leave to another writer.

    If they have a name that is not known, nothing is added: a variable is more likely misspelt.
    """
    names = [variable.name for variable in schema.sources]
    if timestamps is None or not isinstance(source, Mapping) or not source or not set(source) <= set(names):
        return source
    return {name: source.get(name, [None] * len(timestamps)) for name in names}


def _is_scalar(value: Any) -> bool:
    return value is None or isinstance(value, int | float | np.number)


def _resample_whole_steps(readings: Readings, stamps: Stamps, limits: Limits) -> tuple[Floats, Stamps, list[Notice]]:
    """Resample the readings as at the fit.

    A part of a step is refused: it cannot be kept, and must not be lost silently.
    """
    options = recorded_options(readings.schema)
    order = np.argsort(stamps.instants, kind="stable")
    summed = readings.schema.targets if options.aggregate == "sum" else 0
    values, stamps, notices = resample(
        readings.values[order], stamps.take(order), str(options.frequency), summed, limits, least=0
    )
    if any(notice.code == "unfinished_step_dropped" for notice in notices) or not len(values):
        raise _unfinished_step_error(options.frequency)
    return values, stamps, notices


def _unfinished_step_error(frequency: object) -> InputError:
    return InputError(
        f"the readings begin or end within a step of {frequency}; send all those of a step together, once it is over",
        "unfinished_step",
    )
