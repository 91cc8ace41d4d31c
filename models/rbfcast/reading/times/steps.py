"""The calendar that some times keep: an even step, days of the month, or the open times of a week."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from rbfcast.core.arrays import Floats, Integers, distinct
from rbfcast.core.calendar import DAY, SECOND, WEEKDAYS, Calendar, month_numbers, month_starts
from rbfcast.reading.times.jitter import steady_step
from rbfcast.reading.times.open_times import open_calendar

FEW = 0.1  # the share of rows that may repeat a time or lie off the grid
_MONTH = 30.44 * DAY
_ROUND_STEPS = (DAY, 3600 * SECOND, 60 * SECOND, SECOND, 100_000, 10_000, 1000)
_USUAL_RATES = (3, 6, 12, 15, 16, 24, 30, 32, 48, 60, 64, 90, 120, 128, 240, 256, 360, 400, 512)  # in hertz


@dataclass(frozen=True, eq=False)
class Grid:
    """A calendar, and where each of some times falls on it."""

    calendar: Calendar
    positions: Integers  # of each time, from 0; -1 for one at which the calendar is closed
    misses: Floats  # how far each time lies from its position, in steps

    @property
    def size(self) -> int:
        """The number of steps from the first time to the last."""
        return int(self.positions.max()) + 1

    @property
    def filled(self) -> float:
        """The share of the positions that have a time close by."""
        return len(distinct(self.positions[(self.misses <= 0.25) & (self.positions >= 0)])) / self.size


def regularity(times: Integers) -> float:
    """Return the share of their grid that these times fill, plus up to 0.5 for being in order."""
    if len(unique_times := distinct(times)) < 2:
        return 0.0
    steps = np.sign(np.diff(times))
    return float(plain_grid(unique_times, True).filled + 0.5 * abs(steps.sum()) / np.abs(steps).sum())


def plain_grid(times: Integers, dated: bool) -> Grid:
    """Return the grid of at least two times in rising order, some perhaps repeated. Only weekends can be closed."""
    gaps = np.diff(times)
    gaps = gaps[gaps > 0]
    step = _usual_step(gaps)
    if dated and (grid := _monthly_grid(times, gaps, step) or _part_of_month_grid(times, gaps)):
        return grid
    if dated and step == DAY and gaps.max() > 2.5 * DAY and ((times // DAY + 3) % 7 < 5).all():
        return place_on_calendar(times, Calendar("business_day", 1, 0, clock=_mode(times % DAY)))
    return even_grid(times, step, dated)


def with_open_times(times: Integers, grid: Grid) -> Grid:
    """Return a grid that is closed at the same times each week if that is where the gaps are, or else `grid`."""
    if grid.calendar.unit != "microsecond" or grid.calendar.step > 6 * DAY or grid.filled > 0.97:
        return grid
    pace = grid.calendar.step
    if DAY % pace == 0 and np.mean(grid.misses > 0.25) < 0.01:
        snapped = grid.calendar.last + (grid.positions - grid.positions[-1]) * pace
    else:
        snapped = times
        pace = int(np.gcd.reduce(np.diff(times), initial=DAY))
    if (calendar := open_calendar(distinct(snapped), pace)) is None:
        return grid
    opened = place_on_calendar(snapped, calendar)
    return opened if 1 - opened.filled < 0.7 * (1 - grid.filled) else grid


def place_on_calendar(times: Integers, calendar: Calendar) -> Grid:
    """Return the grid of these times on a calendar whose every unit is a step."""
    counts = calendar.counts(times)
    distance = np.abs(calendar.times(counts) - times)
    misses = distance / np.diff(calendar.times(np.arange(200))).min()
    closed = (misses > 0.25) & (calendar.unit == "open") & (misses <= 0.25).any()
    positions = np.where(closed, -1, counts - counts[~closed][0])
    forgiven = calendar.unit == "business_day" and distance.max() < DAY / 2  # the time of day may wander
    misses = np.zeros_like(misses) if forgiven else np.where(closed, 0.0, misses)
    return Grid(replace(calendar, last=int(counts[~closed][-1])), positions, misses)


def _mode(values: Integers) -> int:
    middle = values[len(values) // 2]
    if 2 * np.count_nonzero(values == middle) > len(values):
        return int(middle)
    levels, counts = np.unique(values, return_counts=True)
    return int(levels[counts.argmax()])


def _usual_step(gaps: Integers) -> int:
    """Return the step, in microseconds, that these gaps between times keep to."""
    step = _mode(gaps)
    share = np.count_nonzero(gaps == step) / len(gaps)
    if share > 1 - FEW:
        return step
    typical = float(np.quantile(gaps, 0.4, method="lower"))
    # Times written as fractions of a day to a few places have an odd usual gap, and others very near it.
    # So do 30 readings a second, written in milliseconds.
    near = 0.4 * step if step < SECOND else 0.01 * step
    odd = step % (60 * SECOND) and np.mean((gaps != step) & (np.abs(gaps - step) < near)) > FEW
    if share >= 0.3 and step <= 1.5 * typical and not odd:
        return step
    # A clock that jitters: take the mean of the single steps, and round it if a round step is that close.
    mean = float(gaps[np.abs(gaps / typical - 1) < 0.5].mean())
    steady = steady_step(np.append(0.0, np.cumsum(gaps)), mean) if mean < SECOND else None
    mean = steady or mean
    rounded = (round(mean / size) * size for size in _ROUND_STEPS)
    close = [size for size in rounded if abs(size - mean) < 0.02 * mean][:1]
    close += [round(SECOND / rate) for rate in _USUAL_RATES if abs(SECOND / rate - mean) < 0.02 * mean]
    if steady:  # no rounding that would lose count of the steps
        close = [size for size in close if abs(size - mean) * gaps.sum() / mean < 0.1 * mean]
    return min(close, key=lambda size: abs(size - mean), default=max(round(mean), 1))


def _monthly_grid(times: Integers, gaps: Integers, step: int) -> Grid | None:
    """Return a grid of whole months if the step is about that long, or else None."""
    size = max(round(step / _MONTH), 1)
    counted_in_days = np.all(gaps % step == 0) and step % (365 * DAY) and len(gaps) > 2
    if step < 27 * DAY or counted_in_days or abs(step / _MONTH - size) >= 0.12:
        return None
    months = month_numbers(times)
    base = Calendar("month", size, int(months[-1]), clock=_mode(times % DAY))
    calendar = base
    most = -1
    for candidate in _days_of_month(base, times):
        if (met := int((candidate.times(months) // DAY == times // DAY).sum())) > most:
            calendar = candidate
            most = met
        if most == len(times):
            break
    steps = (months - months[-1]) / size
    return Grid(calendar, np.rint(steps - steps[0]).astype(np.int64), np.abs(steps - np.rint(steps)))


def _days_of_month(base: Calendar, times: Integers) -> Iterator[Calendar]:
    """Yield the monthly calendars to try, the plainest first.

    That is a date, then the first or last business day, then a weekday such as the third Friday.
    """
    months = month_numbers(times)
    ends = np.mean(month_starts(months + 1) - times <= DAY) > 0.6
    usual = 31 if ends else _mode((times - month_starts(months)) // DAY) + 1
    yield replace(base, day=usual)
    yield from (replace(base, day=day, weekdays=WEEKDAYS) for day in (31, usual, 1))
    if len(times) > 5:
        weekday = _mode((times // DAY + 3) % 7)
        yield from (replace(base, day=day, weekdays=(weekday,)) for day in (1, 8, 15, 22, 31))


def _part_of_month_grid(times: Integers, gaps: Integers) -> Grid | None:
    """Return a grid of the same two to four days of each month, such as the 1st and the 15th, or else None."""
    if np.count_nonzero(gaps < 4 * DAY) > len(gaps) / 2 + 1:  # a step far too short for that
        return None
    count = round(_MONTH / np.mean(gaps[gaps < 1.4 * np.median(gaps)]))
    if not 2 <= count <= 4 or len(gaps) < 2 * count or np.mean(gaps % gaps.min() == 0) > 0.95:
        return None
    months = month_numbers(times)
    days = (times - month_starts(months)) // DAY + 1
    for dates in (np.where(month_starts(months + 1) - times <= DAY, 31, days), days):
        usual = tuple(sorted(np.argsort(-np.bincount(dates, minlength=32))[:count].tolist()))
        if np.isin(dates, usual).mean() >= 0.9 and usual[0] > 0 and usual[-2] < 28:
            return place_on_calendar(times, Calendar("part_of_month", 1, 0, clock=_mode(times % DAY), days=usual))
    return None


def even_grid(times: Integers, step: int, dated: bool) -> Grid:
    """Return the times' places among steps of this many microseconds."""
    origin = int(times[0] - times[0] % step) + _phase(times - times // step * step, step)  # thrice as quick as %
    steps = (times - origin) / step
    positions = np.rint(steps).astype(np.int64)
    misses = np.abs(np.subtract(steps, positions, out=steps), out=steps)
    if np.count_nonzero(misses <= 0.25) / len(times) >= 1 - FEW:
        last = origin + int(positions[-1]) * step
    else:  # the clock drifts, or was restarted
        strides = np.diff(times, prepend=times[0]) / step
        last = int(times[-1])
        positions = np.rint(strides).astype(np.int64).cumsum()
        misses = np.abs(strides - np.rint(strides))
        if dated and not (times % DAY).any():  # but whole dates do not drift: these keep another rhythm
            misses = np.ceil(misses)
    return Grid(Calendar("microsecond", step, last), positions - positions[0], misses)


def _phase(phases: Integers, step: int) -> int:
    """Return where in each step the times fall: at one exact point, or around one, which is then rounded."""
    if np.mean(phases == (usual := _mode(phases))) > 0.3:
        return usual
    turn = float(np.angle(np.exp(2j * np.pi * phases / step).mean())) / (2 * np.pi)
    return 0 if abs(turn) < 0.1 else round(turn * 20) * step // 20
