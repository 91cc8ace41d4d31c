"""Times of day, and times since a start."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from rbfcast.core.arrays import Integers, distinct
from rbfcast.core.calendar import DAY, NO_TIME, SECOND
from rbfcast.reading.values.packed_cells import Cells, byte_span

CLOCK = re.compile(
    r"(\d\d?)(?:[:.]?(\d\d)(?:[:.]?(\d\d(?:[.,]\d+)?))?)?\s*([ap]m)?"
    r"\s*(?:(?:(z|utc|gmt)|[a-z]{2,3}t)?\s*(?:([-+]) ?(\d\d):?(\d\d)?)?)",
    re.IGNORECASE,
)
_MINUTES = re.compile(r"\s*\d{1,6}:[0-5]\d[.,]\d+\s*")  # and seconds with a fraction: a spreadsheet's mm:ss.0
_WHOLE_DAYS = re.compile(r"\s*(\d{1,5}) days?,? (?=\d\d?:\d\d)")  # as Python writes 24:00 and more
# A spreadsheet's 24:00 is the number 1, which comes back as the first date that it has.
END_OF_DAY = re.compile(r"\s*(1900-01-01|0?1[./]0?1[./]1900)[ T]0?0:00(:00)?\s*")
_FIELDS = 6  # days, hour, minute, second, and the hours and minutes of the offset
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
    codes, texts = Cells.of(cells).factorize()
    clocks, offsets = _read_clocks(texts)
    if len(distinct(offsets)) > _MOST_OFFSETS and ((offsets <= 0) & (offsets != NO_TIME)).sum() > _MOST_OFFSETS:
        spans = (-offsets[offsets != NO_TIME] - clocks[offsets != NO_TIME]) % DAY
        if np.mean(spans == np.median(spans)) > 0.9:  # 10:00-10:15 is a period, which is known by its start
            offsets = np.full(len(texts), NO_TIME)
    return clocks[codes], offsets[codes]


def _read_clocks(cells: Cells) -> tuple[Integers, Integers]:
    """Return what `parse_clocks` does, but take a period's end for an offset."""
    codes, shapes = cells.shapes()
    forms = [_ClockForm.of(shape) for shape in shapes]
    spans = np.array([form.spans for form in forms], np.int64).reshape(-1, _FIELDS, 2)
    fields = np.zeros((_FIELDS, len(cells)))
    for field in np.flatnonzero(spans[:, :, 1].any(axis=0)):
        np.fmax(cells.parts(spans[:, field], codes).floats(".,"), 0, out=fields[field])  # 0 where it is left out
    days, hour, minute, second, zone_hours, zone_minutes = fields
    is_valid = np.array([form.is_valid for form in forms], bool)[codes]
    is_valid &= (hour <= 24) & (minute <= 59) & (second <= 60.999) & (zone_hours <= 24)
    if any(form.half for form in forms):
        half = np.array([form.half for form in forms])[codes]
        hour = np.where(half == "", hour, hour % 12 + np.where(half == "pm", 12, 0))
    clocks = days.astype(np.int64) * DAY + np.rint((hour * 3600 + minute * 60 + second) * SECOND).astype(np.int64)
    signs = np.array([form.sign for form in forms], np.int64)[codes]
    offsets = signs * (zone_hours * 60 + zone_minutes).astype(np.int64) * 60 * SECOND
    offsets[~is_valid | (signs == 0)] = NO_TIME
    if not is_valid.all():
        clocks[~is_valid] = [DAY if END_OF_DAY.fullmatch(cell) else NO_TIME for cell in cells.take(~is_valid)]
    return clocks, offsets


class _ClockForm(NamedTuple):
    """Where the numbers are in the times of day of one shape, and what the rest of it says."""

    is_valid: bool
    spans: Sequence[tuple[int, int]] = ((0, 0),) * _FIELDS  # in bytes; empty for a number that is left out
    half: str = ""  # am or pm
    sign: int = 0  # of the offset from UTC; 0 if there is none

    @classmethod
    @lru_cache(maxsize=64)
    def of(cls, shape: str) -> "_ClockForm":
        """Return the form of this shape. A blank one is midnight."""
        days = _WHOLE_DAYS.match(shape)
        rest = _days_and_rest(shape)[1].lstrip()
        if not (match := CLOCK.fullmatch(shape, len(shape) - len(rest), len(shape.rstrip()))):
            return cls(is_valid=not rest)
        spans = [days.span(1) if days else (0, 0), *(max(match.span(group), (0, 0)) for group in (1, 2, 3, 7, 8))]
        half, utc, sign = match.group(4, 5, 6)
        direction = int(f"{sign or ''}1") if sign or utc else 0
        return cls(True, [byte_span(shape, *span) for span in spans], (half or "").lower(), direction)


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
