"""Times of day, and times since a start."""

import re
from collections.abc import Sequence

import numpy as np

from rbfcast.core.arrays import Integers, distinct
from rbfcast.core.calendar import DAY, NO_TIME, SECOND
from rbfcast.core.libraries import pd

CLOCK = re.compile(
    r"(\d\d?)(?:[:.]?(\d\d)(?:[:.]?(\d\d(?:[.,]\d+)?))?)?\s*([ap]m)?"
    r"\s*(?:(?:(z|utc|gmt)|[a-z]{2,3}t)?\s*(?:([-+]) ?(\d\d):?(\d\d)?)?)",
    re.IGNORECASE,
)
_MINUTES = re.compile(r"\s*\d{1,6}:[0-5]\d[.,]\d+\s*")  # and seconds with a fraction: a spreadsheet's mm:ss.0
_WHOLE_DAYS = re.compile(r"\s*(\d{1,5}) days?,? (?=\d\d?:\d\d)")  # as Python writes 24:00 and more
# A spreadsheet's 24:00 is the number 1, which comes back as the first date that it has.
END_OF_DAY = re.compile(r"\s*(1900-01-01|0?1[./]0?1[./]1900)[ T]0?0:00(:00)?\s*")
_MOST_OFFSETS = 4  # from UTC in one column


def is_clock(cell: str) -> bool:
    """Return whether a cell is a time of day or a stopwatch's reading."""
    cell = _days_and_rest(cell)[1]
    timed = re.match(r"\s*\d\d?(:\d\d| ?[aApP][mM])", cell) and CLOCK.fullmatch(cell.strip())
    return bool(timed or _MINUTES.fullmatch(cell))


def _days_and_rest(cell: str) -> tuple[int, str]:
    """Split a leading count of days, as in "2 days 03:00", from the rest of a cell."""
    if match := _WHOLE_DAYS.match(cell):
        return int(match[1]), cell[match.end() :]
    return 0, cell


def parse_clocks(cells: Sequence[str]) -> tuple[Integers, Integers]:
    """Return each cell's microseconds since midnight and its offset from UTC, each NO_TIME where there is none.

    An empty cell is midnight.
    """

    def parse(cell: str) -> tuple[int, int]:
        if END_OF_DAY.fullmatch(cell):
            return DAY, NO_TIME
        days, cell = _days_and_rest(cell)
        if not (match := CLOCK.fullmatch(cell.strip() or "0")):
            return NO_TIME, NO_TIME
        hour, minute, second, half, utc, sign, hours, minutes = match.groups()
        seconds = float((second or "0").replace(",", "."))
        if int(hour) > 24 or int(minute or 0) > 59 or seconds > 60.999 or int(hours or 0) > 24:
            return NO_TIME, NO_TIME
        hour = int(hour)
        if half:
            hour %= 12
            if half.lower() == "pm":
                hour += 12
        if sign:
            offset = int(f"{sign}1") * (int(hours) * 60 + int(minutes or 0)) * 60 * SECOND
        else:
            offset = 0 if utc else NO_TIME
        return days * DAY + round((hour * 3600 + int(minute or 0) * 60 + seconds) * SECOND), offset

    codes, texts = pd.factorize(np.array(cells, object))
    clocks, offsets = np.array([parse(cell) for cell in texts], np.int64).reshape(-1, 2).T
    if len(distinct(offsets)) > _MOST_OFFSETS and ((offsets <= 0) & (offsets != NO_TIME)).sum() > _MOST_OFFSETS:
        spans = (-offsets[offsets != NO_TIME] - clocks[offsets != NO_TIME]) % DAY
        if np.mean(spans == np.median(spans)) > 0.9:  # 10:00-10:15 is a period, which is known by its start
            offsets = np.full(len(texts), NO_TIME)
    return clocks[codes], offsets[codes]


def parse_elapsed(cells: Sequence[str]) -> Integers:
    """Return the elapsed microseconds of times with no date, NO_TIME where there is none.

    They are clocks, which run on past midnight, or a stopwatch's hours or minutes, which may pass 24.
    """
    clocks = parse_clocks(cells)[0]
    period = DAY
    if (clocks == NO_TIME).any():
        matches = [re.fullmatch(r"\s*(?:(\d{1,6}):)?(\d{1,6}):(\d\d(?:[.,]\d+)?)\s*", cell) for cell in cells]
        seconds = [
            match and 3600 * int(match[1] or 0) + 60 * int(match[2]) + float(match[3].replace(",", "."))
            for match in matches
        ]
        counted = np.array([NO_TIME if total is None else round(total * SECOND) for total in seconds])
        if (counted == NO_TIME).sum() < (clocks == NO_TIME).sum():
            clocks = counted
            period = 3600 * SECOND if counted.max() < 3600 * SECOND else 0
    known = clocks != NO_TIME
    steps = np.diff(clocks[known], prepend=clocks[known][:1])
    rising = np.sign(steps[2 * np.abs(steps) != period]).sum() >= 0  # half a turn could be either way
    if rising:
        clocks[known] += period * np.cumsum(steps <= -period // 2)
    else:
        clocks[known] -= period * np.cumsum(steps >= period // 2)
    return clocks
