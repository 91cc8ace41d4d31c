"""The times of a table's rows."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from rbfcast.core.arrays import Flags, Floats, Integers
from rbfcast.core.calendar import NO_TIME
from rbfcast.core.libraries import pd
from rbfcast.core.notices import Notice


@dataclass(frozen=True, eq=False)
class Stamps:
    """The time of each row, in microseconds since 1970, and how the times were written."""

    wall: Integers  # as written; NO_TIME where a row has none
    offsets: Integers | None = None  # from UTC
    zone: str | None = None
    dated: bool = True  # if not, `wall` is a row number or a time with no date, in millionths
    repairs: tuple[Notice, ...] = ()
    order: str | None = None  # of day and month, where they were numbers that could be swapped
    numbers: Floats | None = None  # as written, where the times were numbers that do more than count the rows
    utc: bool = False  # whether `wall` is known to be UTC though there are no offsets, as epoch times are

    @classmethod
    def of(cls, times: Any) -> "Stamps":
        """Return the stamps of pandas' or NumPy's own times."""
        index = pd.DatetimeIndex(times).as_unit("us")
        wall = index.tz_localize(None).to_numpy("datetime64[us]").astype(np.int64)
        instants = index.to_numpy("datetime64[us]").astype(np.int64)
        return cls(wall, None if index.tz is None else wall - instants, zone_name(index.tz))

    @property
    def known(self) -> Flags:
        """Whether each row has a time."""
        return np.asarray(self.wall != NO_TIME)

    @property
    def instants(self) -> Integers:
        """The times in UTC if they have offsets, or else as written."""
        return self.wall if self.offsets is None else np.where(self.known, self.wall - self.offsets, NO_TIME)

    @property
    def known_wall(self) -> Integers:
        """The times as written, of the rows that have one."""
        return self.wall if (known := self.known).all() else self.wall[known]

    @cached_property
    def even_step(self) -> int:
        """The step, if every row has a time and is so much later than the one before; or else 0."""
        instants = self.instants
        step = int(instants[1]) - int(instants[0]) if len(instants) > 1 and instants[0] != NO_TIME else 0
        return step if step > 0 and (np.diff(instants) == step).all() else 0

    @property
    def is_numbered(self) -> bool:
        """Whether the times are plain numbers, by which later readings can be placed."""
        return self.numbers is not None and not self.dated

    def take(self, rows: Integers) -> "Stamps":
        """Return the stamps of these rows."""
        offsets = None if self.offsets is None else self.offsets[rows]
        numbers = None if self.numbers is None else self.numbers[rows]
        return replace(self, wall=self.wall[rows], offsets=offsets, numbers=numbers)

    def texts(self) -> list[str]:
        """Return the times as in RFC 9557: ISO 8601 with the zone's name in brackets. A row with no time is empty."""
        texts: list[str] = self.wall.astype("datetime64[us]").astype(str).tolist()
        if self.offsets is not None:
            minutes = (self.offsets // 60_000_000).tolist()
            zone = f"[{self.zone}]" if self.zone else ""
            suffixes = {offset: _offset_text(offset) + zone for offset in set(minutes)}
            texts = [text + suffixes[offset] for text, offset in zip(texts, minutes, strict=True)]
        return [text if known else "" for text, known in zip(texts, self.known.tolist(), strict=True)]

    def short_texts(self) -> list[str]:
        """Return `texts` without a fraction of zero, and without the time of day at a midnight with no offset."""
        return [text.replace(".000000", "").removesuffix("T00:00:00") for text in self.texts()]


def zone_name(zone: object) -> str | None:
    """Return the name of a zoneinfo or pytz zone. A fixed offset has none."""
    return getattr(zone, "key", None) or getattr(zone, "zone", None)


def _offset_text(minutes: int) -> str:
    sign = "-" if minutes < 0 else "+"
    return f"{sign}{abs(minutes) // 60:02}:{abs(minutes) % 60:02}"
