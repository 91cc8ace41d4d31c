"""Readings that have been given their positions."""

from dataclasses import dataclass

import numpy as np

from rbfcast.arrays import Floats, Integers
from rbfcast.series.calendar import Calendar


@dataclass(frozen=True, eq=False)
class Batch:
    positions: Integers
    values: Floats  # (readings, the columns that users send); NaN changes nothing
    end: int  # the series is at least this long after them
    calendar: Calendar | None = None  # where they have moved the clock

    @classmethod
    def following(cls, points: int, values: Floats) -> "Batch":
        return cls(points + np.arange(len(values)), values, points + len(values))
