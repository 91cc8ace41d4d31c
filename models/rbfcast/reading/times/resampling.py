"""`frequency`: from readings at any times to one value for each whole step."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rbfcast.core.arrays import Flags, Floats, Integers, distinct
from rbfcast.core.calendar import DAY, MONDAY, WEEK
from rbfcast.core.errors import InputError, counted, quoted
from rbfcast.core.libraries import pd
from rbfcast.core.notices import Notice
from rbfcast.core.options import Limits
from rbfcast.reading.checks import check_cells, too_long_error
from rbfcast.reading.times.stamps import Stamps
from rbfcast.reading.times.steps import FEW, Grid, plain_grid, with_open_times

_OLD_ALIASES = {"H": "h", "T": "min", "S": "s", "d": "D", "w": "W", "M": "ME", "Q": "QE", "Y": "YE", "A": "YE"}
_OLD_ALIASES |= {"BM": "BME", "BQ": "BQE", "SM": "SME"}
_NAMED_BY_END = ("W", "ME", "QE", "YE", "BME", "BQE", "BYE")


@dataclass(frozen=True)
class _Bins:
    """The steps that readings are resampled into."""

    step: "pd.offsets.BaseOffset"
    first: int  # steps of a fixed length count from this time's midnight

    def of(self, values: Floats, times: Integers) -> Any:
        """Return a pandas resampler of the values at these times."""
        frame = pd.DataFrame(values, pd.DatetimeIndex(times.astype("datetime64[us]")))
        if isinstance(self.step, pd.offsets.Tick):
            return frame.resample(self.step, origin=pd.Timestamp(np.datetime64(self.first // DAY * DAY, "us")))
        return frame.resample(self.step)

    def in_same_step(self, time: int, other: int) -> bool:
        """Return whether two times fall into the same step."""
        times = np.sort([time, other])
        if isinstance(self.step, pd.offsets.Tick | pd.offsets.Day):
            size = self.step.nanos // 1000
            return not np.ptp((times - self.first // DAY * DAY) // size)
        # Steps such as 2MS count from the first time, so a time before it is judged by single ones.
        if times[0] < self.first:
            return bool(_Bins(self.step.base, self.first).of(np.ones(2), times).count().to_numpy().max() == 2)
        counts = self.of(np.array([0.0, 1, 1]), np.r_[self.first, times]).sum()
        return bool(counts.to_numpy().max() == 2)


def needs_dates() -> InputError:
    """Return the error for `frequency` on a series with no dates."""
    return InputError(
        "frequency resamples by time, and this series has no dates; send them, give it as a number for times that are "
        "plain numbers, or leave it out",
        "invalid_option",
    )


def resample(
    values: Floats, stamps: Stamps, frequency: str, summed: int, limits: Limits, least: int = 2
) -> tuple[Floats, Stamps, list[Notice]]:
    """Resample values at rising times to `frequency`, and return the new values, their times and the repairs.

    The first `summed` columns are added up, and the others averaged. A step with no reading is NaN, or 0 in a sum of
    events.
    """
    if not stamps.dated:
        raise needs_dates()
    step, length = _parse_frequency(frequency)
    if (size := int(np.ptp(stamps.instants)) // length) > limits.points:
        raise too_long_error(size, limits, f"the steps of {frequency}")
    check_cells(size * values.shape[1], limits)
    # Short steps are cut on the last offset's clock throughout, so that summer time neither adds nor drops one.
    offset = None if stamps.offsets is None else stamps.offsets[-1]
    even = stamps.instants + offset if offset is not None else stamps.wall
    times = even if length < DAY else stamps.wall
    source = _source_grid(times)
    neighbors = _times_beyond_ends(times, source)
    due = _due_times(source, times, even) if summed and source is not None and _is_metered(source) else None
    repairs: list[Notice] = []
    if business_days(frequency):  # pandas would add a weekend to its Friday
        values, times, repairs = _without_weekends(values, times, frequency)
        neighbors = _nearest_weekdays(*neighbors)
        due = None if due is None else due[~_on_weekend(due)]
    bins = _Bins(step, int(times.min()))
    verb = "Summed" if summed else "Averaged"
    repairs.append(Notice("resampled", f"{verb} {counted(len(values), 'value')} into steps of {frequency}."))
    readings = bins.of(values[:, : summed or None], times)
    result = readings.sum() if summed else readings.mean()
    if due is not None:
        result, notices = _complete_sums(readings, bins.of(np.ones(len(due)), due).sum())
        repairs += notices
    if 0 < summed < values.shape[1]:
        result = pd.concat([result, bins.of(values[:, summed:], times).mean()], axis=1, ignore_index=True)
    for end, beyond, name in zip((0, -1), neighbors, ("first", "last"), strict=True):
        if len(result) and bins.in_same_step(int(times[end]), beyond) and not _reading_fills_step(source, length):
            label = str(result.index[end]).removesuffix(" 00:00:00")
            repairs.append(Notice("unfinished_step_dropped", f"Left out the {name} step, {label}: it is not whole."))
            result = result.iloc[1:] if end == 0 else result.iloc[:-1]
    known = np.flatnonzero(result.notna().any(axis=1))
    if len(known) < least:
        raise InputError(f"frequency {frequency} leaves under two whole steps; give a shorter one", "series_too_short")
    result = result.iloc[known[0] : known[-1] + 1] if len(known) else result.iloc[:0]
    wall = result.index.to_numpy("datetime64[us]").astype(np.int64)
    offsets = None if offset is None else np.full(len(wall), offset)
    return result.to_numpy(np.float64), replace(stamps, wall=wall, offsets=offsets), repairs


def business_days(frequency: str | None) -> int:
    """Return how many business days make a step, or 0 if the step is of another kind."""
    step = frequency and _parse_frequency(frequency)[0]
    return step.n if step is not None and isinstance(step, pd.offsets.BusinessDay) else 0


def _on_weekend(times: Integers) -> Flags:
    return (times - MONDAY) % WEEK >= 5 * DAY


def _without_weekends(values: Floats, times: Integers, frequency: str) -> tuple[Floats, Integers, list[Notice]]:
    weekend = _on_weekend(times)
    if weekend.all():
        raise InputError(
            f"every value falls on a weekend, which frequency {frequency} leaves out; send weekdays, or fit with D",
            "series_too_short",
        )
    if not weekend.any():
        return values, times, []
    message = f"Left out {counted(int(weekend.sum()), 'value')} on weekends, as steps of {frequency} are weekdays."
    return values[~weekend], times[~weekend], [Notice("closed_times_dropped", message)]


def _nearest_weekdays(before: int, after: int) -> tuple[int, int]:
    """Return these times, with the first moved back out of a weekend and the second moved on out of one."""
    before_closed, after_closed = _on_weekend(np.array([before, after]))
    if before_closed:
        before -= (before - MONDAY) % WEEK - 5 * DAY + 1
    if after_closed:
        after += WEEK - (after - MONDAY) % WEEK
    return before, after


def is_named_by_end(frequency: str | None) -> bool:
    """Return whether a step carries the date of its last day, as pandas' weeks and month ends do."""
    return frequency is not None and _parse_frequency(frequency)[0].rule_code.partition("-")[0] in _NAMED_BY_END


def _parse_frequency(frequency: str) -> tuple["pd.offsets.BaseOffset", int]:
    """Return the step as a pandas offset, and about how many microseconds long it is."""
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
    """Return the grid of the readings themselves, if they keep to one."""
    ordered = np.sort(times)
    if ordered[0] == ordered[-1]:
        return None
    grid = with_open_times(ordered, plain_grid(ordered, True))
    return grid if grid.filled >= 1 - 2 * FEW else None


def _is_metered(source: Grid) -> bool:
    """Return whether there is one reading a step, so that an absent one is unknown.

    Among events, such as sales, an absent one is zero.
    """
    return len(distinct(source.positions)) > (1 - FEW) * len(source.positions)


def _due_times(source: Grid, times: Integers, even: Integers) -> Integers:
    """Return when a reading should have come, on the clock of `times`. `even` has them with no summer time."""
    short = source.calendar.unit == "microsecond" and source.calendar.step < DAY
    grid = (_source_grid(even) or source) if short else source
    due = grid.calendar.times(grid.calendar.last - np.arange(grid.size)[::-1] * grid.calendar.step)
    return due + (times - even)[np.minimum(np.searchsorted(even, due), len(even) - 1)] if short else due


def _complete_sums(readings: Any, due: "pd.DataFrame") -> tuple["pd.DataFrame", list[Notice]]:
    """Return sums in which an absent reading counts as the mean of its step. A step with none is a gap."""
    counts = readings.count()
    expected = due.reindex(counts.index).to_numpy()
    short = (counts < expected) & (counts > 0)
    sums = readings.sum().mask(short, readings.mean() * expected).mask(counts == 0)
    message = f"In {counted(int(short.any(axis=1).sum()), 'step')}, took the missing readings to be like the others."
    return sums, [Notice("totals_completed", message)] if short.any(axis=None) else []


def _reading_fills_step(source: Grid | None, length: int) -> bool:
    """Return whether each reading is as long as a step, and so fills one alone."""
    return source is not None and source.calendar.unit == "microsecond" and source.calendar.step >= length


def _times_beyond_ends(times: Integers, source: Grid | None) -> tuple[int, int]:
    """Return when a reading would have come before the first, and when one would come after the last."""
    if source is not None:
        calendar = source.calendar
        before, after = calendar.times(calendar.last + np.array([-source.size, 1]) * calendar.step)
        return int(before), int(after)
    gaps = np.diff(distinct(times))
    longest = int(np.quantile(gaps, 0.99, method="higher")) if len(gaps) else 0
    return int(times[0]) - longest, int(times[-1]) + longest
