"""From values with times to an evenly spaced series: find the step, sort, average repeats, and open the gaps."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from rbfcast.arrays import Floats, Integers, distinct
from rbfcast.errors import InputError, counted, quoted
from rbfcast.notices import Notice
from rbfcast.options import Limits
from rbfcast.reading.checks import too_long
from rbfcast.series.calendar import DAY, NO_TIME, SECOND, Calendar, business_day_numbers, month_numbers, month_starts

_MOST_FILLED, _MOST_FILLED_IF_ASKED = 0.3, 0.7
_FEW = 0.1  # the share of rows that may repeat a time or lie off the grid
_OLD_ALIASES = {"H": "h", "T": "min", "S": "s", "d": "D", "w": "W", "M": "ME", "Q": "QE", "Y": "YE", "A": "YE"}


@dataclass(frozen=True, eq=False)
class Stamps:
    wall: Integers  # as written; NO_TIME where a row has none
    offsets: Integers | None = None  # from UTC
    zone: str | None = None
    dated: bool = True  # if not, `wall` is a row number or a time with no date, in millionths
    repairs: tuple[Notice, ...] = ()

    @property
    def instants(self) -> Integers:
        return self.wall if self.offsets is None else np.where(self.wall == NO_TIME, NO_TIME, self.wall - self.offsets)

    def take(self, rows: Integers) -> "Stamps":
        return replace(self, wall=self.wall[rows], offsets=None if self.offsets is None else self.offsets[rows])


@dataclass(frozen=True, eq=False)
class _Grid:
    calendar: Calendar
    positions: Integers  # of each time, from 0
    misses: Floats  # how far each time lies from its position, in steps


def regularity(times: Integers) -> float:
    """The share of the grid that these times fill, with a little more for being in order."""
    if len(found := distinct(times)) < 2:
        return 0.0
    grid, steps = _find_grid(found, True), np.sign(np.diff(times))
    filled = len(distinct(grid.positions)) / (grid.positions[-1] + 1) * np.mean(grid.misses <= 0.25)
    return float(filled + 0.5 * abs(steps.sum()) / np.abs(steps).sum())


def _mode(values: Integers) -> int:
    found, counts = np.unique(values, return_counts=True)
    return int(found[counts.argmax()])


def _find_grid(times: Integers, dated: bool) -> _Grid:
    """For at least two times in rising order, some perhaps repeated."""
    gaps = np.diff(times)
    gaps = gaps[gaps > 0]
    step, typical = _mode(gaps), float(np.quantile(gaps, 0.4, method="lower"))
    if np.mean(gaps == step) < 0.3 or (step > 1.5 * typical):
        # A clock that jitters: take the mean of the single steps, and round it if a round step is that close.
        mean = float(gaps[np.abs(gaps / typical - 1) < 0.4].mean())
        rounded = (round(mean / size) * size for size in (DAY, 3600 * SECOND, 60 * SECOND, SECOND, 1000))
        step = next((one for one in rounded if abs(one - mean) < 0.02 * mean), max(round(mean), 1))
    exact = np.zeros(len(times))
    if dated and step >= 27 * DAY and not (np.all(gaps % step == 0) and step % (365 * DAY) and len(gaps) > 2):
        months = month_numbers(times)
        size = max(round(step / (30.44 * DAY)), 1)
        if abs(step / (30.44 * DAY) - size) < 0.12:
            ends = np.mean(month_starts(months + 1) - times <= DAY) > 0.6
            day = 31 if ends else _mode((times - month_starts(months)) // DAY) + 1
            steps = (months - months[-1]) / size
            calendar = Calendar("month", size, int(months[-1]), day, _mode(times % DAY))
            return _Grid(calendar, np.rint(steps - steps[0]).astype(np.int64), np.abs(steps - np.rint(steps)))
    if dated and step == DAY and gaps.max() > 2.5 * DAY and ((times // DAY + 3) % 7 < 5).all():
        days = business_day_numbers(times)
        return _Grid(Calendar("business_day", 1, int(days[-1]), clock=_mode(times % DAY)), days - days[0], exact)

    phases = times % step
    anchor = _mode(phases) if np.mean(phases == _mode(phases)) > 0.3 else 0
    steps = (times - anchor - (times[0] - times[0] % step)) / step
    if np.mean(np.abs(steps - np.rint(steps)) <= 0.25) >= 1 - _FEW:
        positions, misses = np.rint(steps).astype(np.int64), np.abs(steps - np.rint(steps))
        last = int(times[0] - times[0] % step) + anchor + int(positions[-1]) * step
    else:  # the clock drifts, or was restarted
        strides = np.diff(times, prepend=times[0]) / step
        positions, misses, last = (
            np.rint(strides).astype(np.int64).cumsum(),
            np.abs(strides - np.rint(strides)),
            int(times[-1]),
        )
        if dated and not (times % DAY).any():  # but whole dates do not drift: these keep another rhythm
            misses = np.ceil(misses)
    return _Grid(Calendar("microsecond", step, last), positions - positions[0], misses)


def on_grid(
    values: Floats, stamps: Stamps, frequency: str | None, limits: Limits
) -> tuple[Floats, Calendar | None, list[Notice]]:
    """The values at every step from the first real one to the last, NaN where there is none."""
    real, instants, repairs = np.flatnonzero(~np.isnan(values)), stamps.instants, list(stamps.repairs)
    if len(real) < 2 or np.ptp(instants[real]) == 0:
        raise InputError(
            f"the series has {counted(len(real), 'value')} at fewer than two different times; send more, or give "
            "time_column=none to take the rows in order",
            "series_too_short",
        )
    if (np.diff(instants[real]) < 0).any():
        how = "newest first" if (np.diff(instants[real]) <= 0).all() else "out of order"
        repairs.append(Notice("sorted", f"Sorted the rows by time; they were {how}."))
        real = real[np.argsort(instants[real], kind="stable")]
    known = instants[instants != NO_TIME]
    for code, where, count in (
        ("leading", "start", known < instants[real[0]]),
        ("trailing", "end", known > instants[real[-1]]),
    ):
        if count.any():
            repairs.append(
                Notice(f"{code}_gaps_dropped", f"Dropped {counted(int(count.sum()), 'gap')} at the {where}.")
            )
    values, stamps = values[real], stamps.take(real)
    if frequency is not None:
        values, stamps = _resampled(values, stamps, frequency, limits)
        repairs.append(Notice("resampled", f"Averaged {counted(len(real), 'value')} into steps of {frequency}."))

    grid = _find_grid(stamps.instants, stamps.dated)
    if stamps.offsets is not None and (grid.calendar.unit != "microsecond" or grid.calendar.step % DAY == 0):
        grid = _find_grid(np.sort(stamps.wall), True)
    offset = None if stamps.offsets is None else int(stamps.offsets[-1])
    calendar, known_values = replace(grid.calendar, offset=offset, zone=stamps.zone), ~np.isnan(values)
    positions, values, size = grid.positions[known_values], values[known_values], int(grid.positions[-1]) + 1
    taken = len(distinct(positions))
    _check_even(grid, len(values), taken, stamps.dated, frequency)
    if size > limits.points:
        raise too_long(size, limits, "the steps from the first time to the last")
    if repeats := len(values) - taken:
        repairs.append(Notice("repeats_averaged", f"Averaged {counted(repeats, 'repeated time')} with the first."))
    if moved := int((grid.misses > 1e-3).sum()):
        repairs.append(Notice("times_rounded", f"Moved {counted(moved, 'time')} to the nearest step."))
    counts = np.bincount(positions)
    means = np.bincount(positions, values) / np.where(counts, counts, np.nan)
    return means, calendar if stamps.dated else None, repairs


def _check_even(grid: _Grid, rows: int, taken: int, dated: bool, frequency: str | None) -> None:
    size = int(grid.positions[-1]) + 1
    step = f"a step of {grid.calendar.frequency}" if dated else "the usual step"
    remedy = "give time_column=none to take the rows in order"
    if dated:
        remedy = f"give {'a longer ' if frequency else ''}frequency, such as h, D or MS, to resample"
    if 1 - taken / size > (most := _MOST_FILLED_IF_ASKED if frequency else _MOST_FILLED):
        fault = f"at {step}, {1 - taken / size:.0%} of the values would be filled, and the limit is {most:.0%}"
        raise InputError(f"{fault}; {remedy}, or send only the part without long gaps", "irregular_times")
    if rows - taken > max(_FEW * rows, 2):
        raise InputError(f"{rows - taken:,} of {rows:,} rows repeat a time, at {step}; {remedy}", "repeated_times")
    if np.mean(grid.misses > 0.25) > _FEW:
        raise InputError(f"the times are unevenly spaced, around {step}; {remedy}", "irregular_times")


def _resampled(values: Floats, stamps: Stamps, frequency: str, limits: Limits) -> tuple[Floats, Stamps]:
    if not stamps.dated:
        raise needs_dates()
    count = frequency.rstrip("".join(_OLD_ALIASES))
    alias = count + _OLD_ALIASES.get(frequency[len(count) :], "") if count.isdecimal() or not count else ""
    try:
        step = pd.tseries.frequencies.to_offset(alias if alias != count and alias else frequency)
        start = pd.Timestamp("2001-01-01")
        length = (start + 2 * step - (start + step)) // pd.Timedelta(microseconds=1)
        if length < 1:
            raise ValueError("no step forward")
    except (ValueError, OverflowError, NotImplementedError):
        raise InputError(
            f"frequency is {quoted(frequency)}; give a pandas alias such as 15min, h, D, B, W, MS or YS",
            "invalid_option",
        ) from None
    if (size := int(np.ptp(stamps.instants)) // length) > limits.points:
        raise too_long(size, limits, f"the steps of {frequency}")
    # Short steps are cut on the last offset's clock throughout, so that summer time neither adds nor drops one.
    offset = None if stamps.offsets is None else stamps.offsets[-1]
    times = stamps.instants + offset if offset is not None and length < DAY else stamps.wall
    means = pd.Series(values, pd.DatetimeIndex(times.astype("datetime64[us]"))).resample(step).mean()
    if len(means) < 2:
        raise InputError(f"frequency {frequency} leaves one value; give a shorter one", "series_too_short")
    wall = means.index.to_numpy("datetime64[us]").astype(np.int64)
    return np.asarray(means, np.float64), Stamps(
        wall, None if offset is None else np.full(len(wall), offset), stamps.zone
    )


def needs_dates() -> InputError:
    return InputError(
        "frequency resamples by time, and this series has no dates; send them, or leave it out", "invalid_option"
    )
