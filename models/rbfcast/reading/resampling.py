"""`frequency`: from readings at any times to one value for each whole step."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from rbfcast.arrays import Floats, Integers, distinct
from rbfcast.errors import InputError, counted, quoted
from rbfcast.notices import Notice
from rbfcast.options import Limits
from rbfcast.reading.checks import too_long
from rbfcast.reading.stamps import Stamps
from rbfcast.reading.steps import FEW, Grid, plain_grid, with_open_times
from rbfcast.series.calendar import DAY

_OLD_ALIASES = {"H": "h", "T": "min", "S": "s", "d": "D", "w": "W", "M": "ME", "Q": "QE", "Y": "YE", "A": "YE"}
_OLD_ALIASES |= {"BM": "BME", "BQ": "BQE", "SM": "SME"}


def needs_dates() -> InputError:
    return InputError(
        "frequency resamples by time, and this series has no dates; send them, or leave it out", "invalid_option"
    )


def resampled(
    values: Floats, stamps: Stamps, frequency: str, aggregate: str | None, limits: Limits
) -> tuple[Floats, Stamps, list[Notice]]:
    """For times in rising order. A step with no reading is NaN, or 0 in a sum of events."""
    if not stamps.dated:
        raise needs_dates()
    step, length = _parsed(frequency)
    if (size := int(np.ptp(stamps.instants)) // length) > limits.points:
        raise too_long(size, limits, f"the steps of {frequency}")
    # Short steps are cut on the last offset's clock throughout, so that summer time neither adds nor drops one.
    offset = None if stamps.offsets is None else stamps.offsets[-1]
    even = stamps.instants + offset if offset is not None else stamps.wall
    times = even if length < DAY else stamps.wall
    start = pd.Timestamp(np.datetime64(int(times.min()), "us")).normalize()

    def binned(data: Floats, at: Integers) -> Any:
        frame = pd.DataFrame(data, pd.DatetimeIndex(at.astype("datetime64[us]")))
        return frame.resample(step, origin=start) if isinstance(step, pd.offsets.Tick) else frame.resample(step)

    bins = binned(values, times)
    result = bins.mean()
    source = _source_grid(times)
    verb = "Summed" if aggregate == "sum" else "Averaged"
    repairs = [Notice("resampled", f"{verb} {counted(len(values), 'value')} into steps of {frequency}.")]
    if aggregate == "sum":
        result = bins.sum()
        if source is not None and _is_metered(source):
            steady = _source_grid(even) or source
            due = steady.calendar.times(steady.calendar.last - np.arange(steady.size)[::-1] * steady.calendar.step)
            if steady.calendar.step < DAY and steady.calendar.unit == "microsecond":  # from the even clock to the bins'
                due = due + (times - even)[np.minimum(np.searchsorted(even, due), len(even) - 1)]
            expected = binned(np.ones(len(due)), due).sum().reindex(result.index).to_numpy()
            short = bins.count().to_numpy() < expected
            result = result.mask(short, bins.mean() * expected).mask(bins.count() == 0)
            if count := int((short & result.notna().to_numpy()).any(axis=1).sum()):
                message = f"In {counted(count, 'step')}, took the missing readings to be like the others of that step."
                repairs.append(Notice("totals_completed", message))

    for end, beyond, name in zip((0, -1), _neighbors(times, source), ("first", "last"), strict=True):
        pair = np.sort([times[end], beyond])
        if len(result) and binned(np.ones(2), pair).count().to_numpy().max() == 2 and not _is_whole(source, length):
            label = str(result.index[end]).removesuffix(" 00:00:00")
            repairs.append(Notice("unfinished_step_dropped", f"Left out the {name} step, {label}: it is not whole."))
            result = result.iloc[1:] if end == 0 else result.iloc[:-1]
    known = np.flatnonzero(result.notna().any(axis=1))
    if len(known) < 2:
        raise InputError(f"frequency {frequency} leaves under two whole steps; give a shorter one", "series_too_short")
    result = result.iloc[known[0] : known[-1] + 1]
    wall = result.index.to_numpy("datetime64[us]").astype(np.int64)
    offsets = None if offset is None else np.full(len(wall), offset)
    return result.to_numpy(np.float64), replace(stamps, wall=wall, offsets=offsets), repairs


def _parsed(frequency: str) -> tuple[pd.offsets.BaseOffset, int]:
    """The step, and about how long it is."""
    count = frequency.rstrip("".join(_OLD_ALIASES))
    alias = count + _OLD_ALIASES.get(frequency[len(count) :], "") if count.isdecimal() or not count else ""
    try:
        step = pd.tseries.frequencies.to_offset(alias if alias != count and alias else frequency)
        start = pd.Timestamp("2001-01-01")
        length = (start + 2 * step - (start + step)) // pd.Timedelta(microseconds=1)
        if length < 1 or (isinstance(step, pd.offsets.Tick) and step.nanos % 1000):
            raise ValueError("no step forward")
    except (ValueError, OverflowError, NotImplementedError):
        raise InputError(
            f"frequency is {quoted(frequency)}; give a pandas alias such as 15min, h, D, B, W, MS or YS",
            "invalid_option",
        ) from None
    if isinstance(step, pd.offsets.BusinessHour):
        raise InputError(
            f"frequency is {quoted(frequency)}; give h instead, as the open hours are found from the times",
            "invalid_option",
        )
    return step, length


def _source_grid(times: Integers) -> Grid | None:
    """The readings' own calendar, if they keep one."""
    ordered = np.sort(times)
    if ordered[0] == ordered[-1]:
        return None
    grid = with_open_times(ordered, plain_grid(ordered, True))
    return grid if grid.filled >= 1 - 2 * FEW else None


def _is_metered(source: Grid) -> bool:
    """One reading a step, so that an absent one is unknown. Among events, such as sales, it is none."""
    return len(distinct(source.positions)) > (1 - FEW) * len(source.positions)


def _is_whole(source: Grid | None, length: int) -> bool:
    """Readings that are as long as a step fill it alone."""
    return source is not None and source.calendar.unit == "microsecond" and source.calendar.step >= length


def _neighbors(times: Integers, source: Grid | None) -> tuple[int, int]:
    """When a reading would have come before the first, and when one would come after the last."""
    if source is not None:
        calendar = source.calendar
        before, after = calendar.times(calendar.last + np.array([-source.size, 1]) * calendar.step)
        return int(before), int(after)
    gaps = np.diff(distinct(times))
    longest = int(np.quantile(gaps, 0.99, method="higher")) if len(gaps) else 0
    return int(times[0]) - longest, int(times[-1]) + longest
