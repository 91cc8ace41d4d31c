"""`frequency` as a number: from readings at plain times, such as seconds, to one value at each multiple of it."""

import numpy as np

from rbfcast.core.arrays import Flags, Floats, Integers, distinct
from rbfcast.core.calendar import SECOND
from rbfcast.core.errors import InputError, counted
from rbfcast.core.notices import Notice
from rbfcast.core.options import Limits, ReadOptions
from rbfcast.core.schema import Schema
from rbfcast.reading.checks import check_cells, too_long_error
from rbfcast.reading.times.grid import MOST_FILLED_IF_ASKED, step_means
from rbfcast.reading.times.stamps import Stamps

_ROUNDING = 1e-6  # of a step: 0.3 is three steps of 0.1
_MOST_STEPS = 1e15  # from 0; beyond this a float cannot tell neighboring steps apart


def plain_times(stamps: Stamps | None) -> Floats:
    """Return the times as they were written, or elapsed times in seconds. NaN is a row with no time."""
    if stamps is None:
        raise InputError(
            "frequency resamples by time, and this series has no times; send timestamps, name time_column, or leave "
            "it out",
            "invalid_option",
        )
    if stamps.numbers is None and stamps.dated:
        raise InputError(
            "frequency is a number, and these times are dates; give a pandas alias such as 100ms, 15min or D",
            "invalid_option",
        )
    return np.where(stamps.known, stamps.wall / SECOND if stamps.numbers is None else stamps.numbers, np.nan)


def resample_numbers(
    values: Floats, stamps: Stamps | None, schema: Schema, options: ReadOptions, limits: Limits
) -> tuple[Floats, Floats, list[Notice]]:
    """Return a row for each whole step from the first target on, the time of each, and the repairs."""
    rows, times, is_whole = on_numeric_steps(values, stamps, schema, options, limits)
    with_target = np.flatnonzero(is_whole & ~np.isnan(rows[:, : schema.targets]).all(axis=1))
    if len(with_target) < 2:
        raise InputError(
            f"frequency {options.frequency:g} leaves under two whole steps; give a shorter one", "series_too_short"
        )
    first = with_target[0]
    end = with_target[-1] + 1
    if (filled := 1 - len(with_target) / (end - first)) > MOST_FILLED_IF_ASKED:
        raise InputError(
            f"at a step of {options.frequency:g}, {filled:.0%} of the values would be filled, and the limit is "
            f"{MOST_FILLED_IF_ASKED:.0%}; give a longer frequency, or send only the part without long gaps",
            "irregular_times",
        )
    verb = "Summed" if options.aggregate == "sum" else "Averaged"
    notices = [Notice("resampled", f"{verb} {counted(len(values), 'value')} into steps of {options.frequency:g}.")]
    for time in times[~is_whole].tolist():
        notices.append(Notice("unfinished_step_dropped", f"Left out the step at {time:.12g}: it is not whole."))
    rows[end:, : schema.predicted] = np.nan
    if np.isnan(values[np.isnan(values[:, : schema.targets]).all(axis=1), schema.predicted :]).all():
        return rows[first:end], times[first:end], notices
    return rows[first:], times[first:], notices  # The later rows hold the inputs' future.


def on_numeric_steps(
    values: Floats, stamps: Stamps | None, schema: Schema, options: ReadOptions, limits: Limits
) -> tuple[Floats, Floats, Flags]:
    """Return a row for each step from the first reading to the last, its time, and whether the readings cover it.

    A mean is of the readings nearest to a step's time, and is NaN if there are none. A sum is of those from that time
    up to the next step's, and is 0 if there are none.
    """
    assert isinstance(options.frequency, float)
    is_sum = options.aggregate == "sum"
    steps = plain_times(stamps) / options.frequency
    filled = ~np.isnan(steps) & ~np.isnan(values).all(axis=1)
    steps = steps[filled]
    values = values[filled]
    if not np.abs(steps).max() < _MOST_STEPS:
        raise InputError(f"frequency {options.frequency:g} is too short for times this large", "invalid_option")
    numbers = np.floor(steps + (_ROUNDING if is_sum else 0.5 + _ROUNDING)).astype(np.int64)
    first = int(numbers.min())
    if (size := int(numbers.max()) - first + 1) > limits.points:
        raise too_long_error(size, limits, f"the steps of {options.frequency:g}")
    check_cells(size * values.shape[1], limits)
    positions = numbers - first
    steps -= first
    columns: list[Floats] = []
    for column, readings in enumerate(values.T):
        if is_sum and column < schema.targets:
            columns.append(np.bincount(positions, np.nan_to_num(readings), size).astype(float))
        elif is_sum or column >= schema.predicted:  # An input may well jump from one step to the next.
            columns.append(step_means(readings, positions, size))
        else:
            columns.append(_means_at_steps(readings, steps, positions, size))
    rows = np.column_stack(columns)
    is_whole = np.ones(size, bool)
    measured = distinct(steps[~np.isnan(values[:, : schema.targets]).all(axis=1)])
    if len(measured) > 1:
        places = np.arange(size)
        rows[places > measured[-1] + (_ROUNDING if is_sum else 0.5 + _ROUNDING), : schema.targets] = np.nan
        # A step is whole if no further reading was due within it: before the first, or after the last.
        usual = float(np.median(np.diff(measured)))
        if is_sum:
            is_whole[0] = measured[0] - usual < -_ROUNDING
            is_whole[int(measured[-1] + _ROUNDING)] &= (measured[-1] + _ROUNDING) % 1 + usual >= 1
        else:
            is_whole = (places >= measured[0] - _ROUNDING) & (np.abs(places - measured[-1] - 0.25) >= 0.25 - _ROUNDING)
    return rows, np.asarray((first + np.arange(size)) * options.frequency, float), is_whole


def _means_at_steps(readings: Floats, steps: Floats, positions: Integers, size: int) -> Floats:
    """Return each step's mean, moved from the mean time of its readings to the step's own along a monotone cubic.

    Left where they are, uneven times would pass for noise, as large as the change over a fraction of a step.
    """
    from scipy.interpolate import PchipInterpolator  # slow to import, and only this needs it

    means = step_means(readings, positions, size)
    known = np.flatnonzero(~np.isnan(means))
    centers = step_means(np.where(np.isnan(readings), np.nan, steps), positions, size)[known]
    if len(known) > 1 and np.abs(centers - known).max() > _ROUNDING:
        levels = means[known]
        inside = known.clip(centers[0], centers[-1])
        means[known] = PchipInterpolator(centers, levels)(inside)
        if len(known) > 2:  # An end may lie just outside. Neighbors can be too close in time to give a slope there.
            slopes = (levels[[2, -1]] - levels[[0, -3]]) / (centers[[2, -1]] - centers[[0, -3]])
            means[known[[0, -1]]] += slopes * (known - inside)[[0, -1]]
    return means
