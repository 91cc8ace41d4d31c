"""What the time zone database says about clocks whose zone is named, or is known only by an offset, or not at all."""

from datetime import UTC, datetime, timedelta
from functools import cache, lru_cache
from zoneinfo import ZoneInfo, available_timezones

import numpy as np

from rbfcast.core.arrays import Integers

_EPOCH = datetime(1970, 1, 1)
_MICROSECOND = timedelta(microseconds=1)
_YEARS = 1900, 9000  # summer time began after the first, and `datetime` overflows near its last year
_DAY = 86_400_000_000
_GRAIN = _DAY // 96  # clocks are changed on a quarter of an hour
_BLOCK = 4096 * _DAY  # whose changes are looked up together


def zone_offsets(instants: Integers, zone: str) -> Integers:
    """Return the zone's offset from UTC at each instant. Both are in microseconds."""
    import pandas as pd

    index = pd.DatetimeIndex(instants.astype("datetime64[us]"))
    local = index.tz_localize("UTC").tz_convert(zone).tz_localize(None)
    return np.asarray((local - index).to_numpy().astype(np.int64))


def tabulated_offsets(instants: Integers, zone: str) -> Integers:
    """Return `zone_offsets` from a cached table of the zone's changes, which is quicker when it is asked often."""
    blocks = range(int(instants.min()) // _BLOCK, int(instants.max()) // _BLOCK + 1)
    starts, offsets = np.hstack([_offset_table(zone, block) for block in blocks])
    return np.asarray(offsets[np.searchsorted(starts, instants, side="right") - 1])


@lru_cache(maxsize=1024)
def _offset_table(zone: str, block: int) -> Integers:
    """Return the instants from which each offset holds within a block of time, and those offsets; shape (2, count)."""
    days = np.arange(block * _BLOCK, (block + 1) * _BLOCK + 1, _DAY)
    changing = days[:-1][np.diff(zone_offsets(days, zone)) != 0]
    instants = np.append(days[0], np.add.outer(changing, np.arange(_GRAIN, _DAY + 1, _GRAIN)))
    offsets = zone_offsets(instants, zone)
    is_new = np.append(True, np.diff(offsets) != 0)
    return np.stack([instants[is_new], offsets[is_new]])


def is_clock_change(instant: int, offset: int, other_instant: int, other_offset: int) -> bool:
    """Whether some zone has each of two offsets at its instant, as across the start or the end of summer time."""
    first, second = (_as_datetime(time).replace(tzinfo=UTC) for time in (instant, other_instant))
    wanted = offset * _MICROSECOND, other_offset * _MICROSECOND
    return any((first.astimezone(zone).utcoffset(), second.astimezone(zone).utcoffset()) == wanted for zone in _zones())


def comes_twice(wall: int) -> bool:
    """Whether the clocks of some zone show this time twice, as they do for an hour when summer time ends."""
    first = _as_datetime(wall)
    second = first.replace(fold=1)
    return any((zone.utcoffset(first) or timedelta()) > (zone.utcoffset(second) or timedelta()) for zone in _zones())


def _as_datetime(microseconds: int) -> datetime:
    earliest, latest = ((datetime(year, 1, 1) - _EPOCH) // _MICROSECOND for year in _YEARS)
    return _EPOCH + min(max(microseconds, earliest), latest) * _MICROSECOND


@cache
def _zones() -> list[ZoneInfo]:
    return [ZoneInfo(name) for name in available_timezones()]
