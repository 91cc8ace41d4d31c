"""`absent`: an export of sales has no row for a step without sales, so such a step is 0 and not a gap."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from rbfcast.core.arrays import Flags, Floats, Integers, distinct, spread_evenly
from rbfcast.core.calendar import DAY, SECOND, Calendar
from rbfcast.core.errors import InputError, counted
from rbfcast.core.notices import Notice
from rbfcast.core.options import Limits, ReadOptions
from rbfcast.reading.checks import check_cells
from rbfcast.reading.picking import Readings
from rbfcast.reading.times.alignment import nearest_steps
from rbfcast.reading.times.sparse_steps import sparse_calendar
from rbfcast.reading.times.stamps import Stamps
from rbfcast.reading.times.steps import FEW
from rbfcast.reading.unseen_promotions import with_unseen_promotions

_JUDGED_SERIES = 200
_MANY_ABSENT = 0.05  # of the steps between each series' first row and its last
_LEAST_SPELLS = 5  # separate spells with no row; fewer are more likely outages
_NEAR_ZERO = 0.25  # of the median: amounts that come this low may well be nothing on another day
_SMOOTH = 0.5  # a series' mean change over its mean distance from the median, below which it is a measurement
_MOST_RETURNS = 0.05  # of the rows. Whole numbers that fall below 0 and are never 0 have had their zeros left out
_STEADY = 0.25  # the most of its rows at which a forecast changes, if it is set for weeks or months at a time
_BRIEF = 7  # steps. An input whose values last longer is seldom set unseen between two sales
_RHYTHM_ROWS = 12  # that show a series to have a longer step than the table's


def with_absent_rows(
    readings: Readings, bounds: Integers, options: ReadOptions, limits: Limits, expected: Calendar | None = None
) -> tuple[Readings, Integers]:
    """Return the readings with a row of 0 for each step that a series lacks, from its first to the table's last.

    That is done if `absent` is `zero` or, with no such option, if they look like sales; the schema then records it.
    `bounds` has the first row of each series and the end, and is returned for the new rows.
    """
    stamps = readings.stamps
    is_asked = options.absent == "zero"
    if not is_asked and len(bounds) == 2 and stamps is not None and stamps.even_step:
        return readings, bounds
    targets = readings.values[:, : readings.schema.targets]
    has_value = np.asarray(~np.isnan(targets).all(axis=1))
    if is_asked and stamps is None:
        raise InputError("absent=zero goes by the rows' times, and there are none; send them", "invalid_option")
    if stamps is None or not has_value.any() or not (is_asked or _may_be_sales(targets, stamps, options)):
        return readings, bounds
    if not is_asked and len(bounds) == 2 and not np.diff(stamps.instants, 2).any():
        return readings, bounds
    known = np.flatnonzero(stamps.known)
    calendar = None if options.frequency or not stamps.dated else expected
    calendar = calendar or sparse_calendar(stamps.take(known[has_value[known]]))
    if calendar is None:
        return _events_to_the_end(readings, bounds, has_value, options) if is_asked else (readings, bounds)
    steps, is_off = nearest_steps(stamps.take(known), calendar)
    if is_off.mean() > FEW:  # The times have another step than the model's, for which they are refused later.
        return readings, bounds
    steps_by_row = np.zeros(len(targets), np.int64)
    steps_by_row[known] = steps
    if not is_asked and not _looks_like_sales(targets[:, 0], steps_by_row, stamps.known, bounds, calendar):
        return readings, bounds
    series, distances, previous = _absent_steps(steps_by_row, stamps.known, has_value, bounds, limits)
    times = calendar.times(calendar.last + (steps_by_row[previous] + distances) * calendar.step)
    if calendar.absolute and stamps.offsets is not None:
        times = times + stamps.offsets[previous]
    lasting = _lasting_steps(readings, steps_by_row, bounds)
    readings, bounds, is_added = _with_zeros(readings, bounds, series, times, previous, distances[:, None] <= lasting)
    check_cells(readings.values.size, limits)
    message = f"Took {counted(len(times), 'step')} with no row for 0"
    message += "." if is_asked else ", as the values look like sales; absent=gap takes them for unknown."
    notices = [Notice("absent_as_zero", message)] if len(times) else []
    schema = replace(readings.schema, reading={**readings.schema.reading, "absent": "zero"})
    readings = replace(readings, schema=schema, repairs=(*readings.repairs, *notices))
    brief = schema.targets + np.flatnonzero(lasting < _BRIEF)
    if len(times) and len(inputs := brief[brief >= schema.predicted]):
        readings = with_unseen_promotions(readings, bounds, is_added, inputs)
    return readings, bounds


def usual_inputs(values: Floats, firsts: Integers) -> Floats:
    """Return what each variable is taken to be on an absent row that follows each row; (rows, variables).

    One that has mostly been 0, as an offer has, is 0. Another, such as a price, keeps its value. `firsts` has the first
    row of each row's series, whose rows are oldest first.
    """
    votes = np.vstack([np.zeros(values.shape[1]), np.cumsum(np.where(values == 0, 1, -1), axis=0)])
    return np.where(votes[1:] >= votes[firsts], 0, values)


def _may_be_sales(targets: Floats, stamps: Stamps, options: ReadOptions) -> bool:
    """Return whether every value is above 0, but for a few returned units and rows of 0 that mark the export's end."""
    is_averaged = bool(options.frequency) and options.aggregate != "sum"
    if options.absent is not None or is_averaged:
        return False
    if (is_return := targets < 0).any() and (is_return.mean() > _MOST_RETURNS or (targets % 1 > 0).any()):
        return False
    has_value = stamps.known & ~np.isnan(targets).all(axis=1)
    times_of_zeros = stamps.instants[(targets == 0).any(axis=1)]
    return bool(has_value.any() and (times_of_zeros == stamps.instants[has_value].max()).all())


def _looks_like_sales(values: Floats, steps: Integers, known: Flags, bounds: Integers, calendar: Calendar) -> bool:
    """Return whether many steps have no row, and most of those are in series that look like demand."""
    spanned = absent = absent_in_demand = spells = with_longer_step = 0
    judged = spread_evenly(len(bounds) - 1, _JUDGED_SERIES)
    is_fine = calendar.shortest_step < DAY
    for number in judged.tolist():
        rows = bounds[number] + np.flatnonzero(known[bounds[number] : bounds[number + 1]])
        rows = rows[np.argsort(steps[rows], kind="stable")]
        strides = np.diff(distinct(steps[rows]))
        amounts = values[rows][values[rows] > 0]
        if not len(strides) or len(amounts) < 2:
            continue
        is_even = np.gcd.reduce(strides) > 1 or strides.max() < 1.2 * strides.min()
        with_longer_step += int(len(strides) >= _RHYTHM_ROWS and strides.min() > 1 and is_even)
        lacking = int(strides.sum()) - len(strides)
        spanned += int(strides.sum())
        absent += lacking
        if lacking and _is_demand(amounts) and not (is_fine and (amounts % 1).any()):
            absent_in_demand += lacking
            spells += int((strides > 1).sum())
    is_many = absent >= _MANY_ABSENT * spanned and spells >= _LEAST_SPELLS
    return is_many and 2 * absent_in_demand > absent and with_longer_step <= FEW * len(judged)


def _is_demand(amounts: Floats) -> bool:
    """Return whether positive amounts, oldest first, come down to about nothing and jump from one to the next."""
    levels = distinct(amounts)
    median = np.median(amounts)
    is_one_unit = levels[0] == 1 and not (levels % 1).any()
    is_one_price = len(levels) > 1 and np.isclose(levels[1], 2 * levels[0])
    if not (is_one_unit or is_one_price or levels[0] <= _NEAR_ZERO * median):
        return False
    return bool(np.abs(np.diff(amounts)).mean() >= _SMOOTH * np.abs(amounts - median).mean())


def _absent_steps(
    steps: Integers, known: Flags, has_value: Flags, bounds: Integers, limits: Limits
) -> tuple[Integers, Integers, Integers]:
    """Return the series of each absent row, its steps after the last row that is there, and that row."""
    series = np.repeat(np.arange(len(bounds) - 1), np.diff(bounds))
    is_reading = known & has_value
    end = int(steps[is_reading].max()) + 1
    firsts = np.full(len(bounds) - 1, end)
    np.minimum.at(firsts, series[is_reading], steps[is_reading])
    rows = np.flatnonzero(known & (steps >= firsts[series]) & (steps < end))
    rows = rows[np.lexsort((steps[rows], series[rows]))]
    is_last = np.diff(series[rows], append=-1) != 0
    counts = (np.where(is_last, end, np.roll(steps[rows], -1)) - steps[rows] - 1).clip(0)
    if (total := len(steps) + int(counts.sum())) > limits.points:
        raise InputError(
            f"with a 0 for each step that has no row, the table has {total:,} rows; the limit is {limits.points:,}, so "
            "send fewer series or a shorter time, or give absent=gap if those steps are unknown",
            "series_too_long",
        )
    previous = np.repeat(rows, counts)
    distances = np.arange(len(previous)) - np.repeat(np.cumsum(counts) - counts, counts) + 1
    return series[previous], distances, previous


def _lasting_steps(readings: Readings, steps: Integers, bounds: Integers) -> Floats:
    """Return, for each variable after the targets, the steps for which a value but 0 more likely lasts than not.

    The days of a week's promotion that have no sales would otherwise count as unpromoted, and inflate its effect.
    """
    series = np.repeat(np.arange(len(bounds) - 1), np.diff(bounds))
    order = np.lexsort((steps, series))
    values = readings.values[order, readings.schema.targets :]
    has_next = (np.diff(steps[order]) == 1) & (np.diff(series) == 0)
    is_on = has_next[:, None] & (np.nan_to_num(values[:-1]) != 0)
    staying = (is_on & (values[1:] == values[:-1])).sum(axis=0) / (is_on.sum(axis=0) + 1)
    return np.asarray(np.log(0.5) / np.log(staying.clip(1e-9)))


def _events_to_the_end(
    readings: Readings, bounds: Integers, has_value: Flags, options: ReadOptions
) -> tuple[Readings, Integers]:
    """Return events at any times with a 0 at the table's last time, so that the sums of each series reach it."""
    assert readings.stamps is not None
    instants = np.where(has_value, readings.stamps.instants, readings.stamps.instants.min())
    if len(distinct(instants[has_value])) < 2:
        return readings, bounds
    if options.aggregate != "sum":
        raise InputError(
            "absent=zero needs a step, and the times keep to none; give frequency and aggregate=sum", "irregular_times"
        )
    spans = enumerate(pairwise(bounds))
    lasts = {n: first + instants[first:end].argmax() for n, (first, end) in spans if has_value[first:end].any()}
    series = np.array([number for number, row in lasts.items() if instants[row] < instants.max()], np.int64)
    previous = np.array([lasts[number] for number in series.tolist()], np.int64)
    offsets = np.zeros(len(series), np.int64) if readings.stamps.offsets is None else readings.stamps.offsets[previous]
    return _with_zeros(readings, bounds, series, instants.max() + offsets, previous, False)[:2]


def _with_zeros(
    readings: Readings, bounds: Integers, series: Integers, times: Integers, previous: Integers, lasts: Flags | bool
) -> tuple[Readings, Integers, Flags]:
    """Add a row of 0 to these series at these times, each after a `previous` row, and sort each series by time.

    An input is that row's where it `lasts`, and otherwise as usual. The flags mark the added rows.
    """
    stamps = readings.stamps
    assert stamps is not None
    if not len(times):
        return readings, bounds, np.zeros(len(stamps.wall), bool)
    targets = readings.schema.targets
    sent_series = np.repeat(np.arange(len(bounds) - 1), np.diff(bounds))
    by_time = np.lexsort((stamps.instants, sent_series))
    added = np.zeros((len(times), readings.values.shape[1]))
    usual = usual_inputs(readings.values[by_time, targets:], bounds[sent_series])
    added[:, targets:] = np.where(lasts, readings.values[previous, targets:], usual[np.argsort(by_time)[previous]])
    all_stamps = _with_times(stamps, times, previous)
    all_series = np.append(sent_series, series)
    order = np.lexsort((all_stamps.instants, all_series))
    compared = readings.compared
    if compared is not None:
        compared = np.append(compared, _compared_when_absent(compared, by_time, sent_series, previous))[order]
    values = np.vstack([readings.values, added])[order]
    filled = replace(readings, values=values, stamps=all_stamps.take(order), compared=compared)
    return filled, np.searchsorted(all_series[order], np.arange(len(bounds))), order >= len(stamps.wall)


def _compared_when_absent(compared: Floats, by_time: Integers, series: Integers, previous: Integers) -> Floats:
    """Return the user's forecast for the absent rows that follow these rows: the last, if it seldom changes.

    Raises:
        InputError: It is unknown on many. Scores on only the steps with sales would favor the higher forecast.
    """
    changes = np.diff(compared[by_time])[np.diff(series) == 0]
    changes = changes[~np.isnan(changes)]
    if np.count_nonzero(changes) <= _STEADY * len(changes):
        return np.asarray(compared[previous])
    unknown = int((~np.isnan(compared[previous])).sum())
    if unknown >= _MANY_ABSENT * (unknown + np.count_nonzero(~np.isnan(compared))):
        raise InputError(
            f"compare has no forecast for {counted(unknown, 'step')} with no row, which count as 0 sales, and a score "
            "without those would favor the higher forecast; add those rows with 0 and your forecast, or leave it out",
            "incomplete_compare",
        )
    return np.full(len(previous), np.nan)


def _with_times(stamps: Stamps, times: Integers, previous: Integers) -> Stamps:
    """Return the stamps and then these wall times, each written as its `previous` row is."""
    longer = stamps.take(np.append(np.arange(len(stamps.wall)), previous))
    numbers = None
    if stamps.numbers is not None and not stamps.dated:
        numbers = np.append(stamps.numbers, stamps.numbers[previous] + (times - stamps.wall[previous]) / SECOND)
    return replace(longer, wall=np.append(stamps.wall, times), numbers=numbers)
