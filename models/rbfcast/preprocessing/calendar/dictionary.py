"""The features that are tried on a series, in families, and their values as one sparse matrix."""

from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from rbfcast.core.arrays import Integers
from rbfcast.preprocessing.calendar.features import Days, Feature

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Windows = tuple[tuple[int, int], ...]

_ON: Windows = ((0, 0),)
_BESIDE: Windows = ((-1, -1), (1, 1))
_NEAR: Windows = tuple((day, day) for day in range(-7, 8) if day)
_LEAD_UP: Windows = tuple((-days, -1) for days in (2, 3, 4, 5, 7, 10, 14, 21, 30))
_AFTERMATH: Windows = tuple((1, days) for days in (2, 3, 4, 5, 7, 10, 14, 21))
_AROUND = _NEAR + _LEAD_UP + _AFTERMATH + ((0, 6), (0, 13), (-7, 7))
# Carnival, Lent, the days before Good Friday, the long weekend, Ascension, Whitsun and Corpus Christi.
_EASTER_CYCLE: Windows = ((-46, -1), (-6, -3), (-5, -3), (-4, -3), (-2, 1))
_EASTER_CYCLE += tuple((day, day) for day in (-48, -47, -21, 39, 49, 50, 60))
_IN_MONTHS: Windows = ((0, 0), (-7, -1), (-14, -1), (-30, -1), (0, 6), (0, 13))

_MONTH = 30  # days
_YEAR = 365


class Family(NamedTuple):
    """Features that are as likely as one another. The more it has, the more evidence each needs."""

    kind: str
    windows: Windows
    least_days: int  # that a series must span
    is_expected: bool = False  # the user named these days, so that one sighting may do


_FOR_DAYS_AND_WEEKS = (
    Family("any_holiday", _ON, 0, True),
    Family("holiday", _ON, 0, True),
    Family("any_holiday", _NEAR + _LEAD_UP[:2] + _AFTERMATH[:2], 0),
    Family("regional_holiday", _ON, _YEAR),
    Family("easter", _ON + _AROUND + _EASTER_CYCLE, _YEAR),
    Family("holiday_start", _AROUND, _YEAR),
    Family("day_of_month", _ON, 3 * _MONTH),
    Family("day_of_month", ((0, 1), (0, 2), (0, 4), (0, 6)), 3 * _MONTH),
    Family("pay_day", _ON, 3 * _MONTH),
    Family("weekday_of_any_month", _ON, 3 * _MONTH),
    Family("date", _ON, _YEAR),
    Family("date", ((0, 2), (0, 6), (0, 13)), 2 * _YEAR),
    Family("weekday_of_one_month", _ON, _YEAR),
    Family("weekday_of_one_month", (*_BESIDE, (4, 4)), 2 * _YEAR),
)
# A month holds the same dates every year, so its season accounts for those.
_FOR_MONTHS = (
    Family("part_of_week", _ON, _YEAR),
    Family("not_holiday", _ON, _YEAR),
    Family("weekday", _ON, _YEAR),
    Family("easter", _IN_MONTHS, _YEAR),
    Family("holiday_start", _IN_MONTHS, _YEAR),
)


@dataclass(frozen=True, eq=False)
class Dictionary:
    """Features, and which days of a run each one covers."""

    families: tuple[Family, ...]
    family_of: Integers  # each feature's index among the families
    labels: list[str]  # of each feature
    windows: Integers  # (features, 2)
    matrix: "csr_array"  # (features, days)

    def feature(self, index: int) -> Feature:
        """Return the feature in one row of the matrix."""
        first, last = self.windows[index].tolist()
        return Feature(self.families[self.family_of[index]].kind, self.labels[index], first, last)


def families_for(step_days: float, span: int, has_holidays: bool) -> tuple[Family, ...]:
    """Return the families that a series with steps of so many days, over a span of so many, can show."""
    families = _FOR_MONTHS if step_days > _MONTH / 3 else _FOR_DAYS_AND_WEEKS
    return tuple(
        family for family in families if span >= family.least_days and (has_holidays or "holiday" not in family.kind)
    )


@lru_cache(maxsize=4)
def dictionary_of(families: tuple[Family, ...], days: Days) -> Dictionary:
    """Return every feature of these families on a run of days."""
    from scipy.sparse import csr_array  # slow to import

    family_of: list[int] = []
    labels: list[str] = []
    windows: list[tuple[int, int]] = []
    rows = []
    columns = []
    for index, family in enumerate(families):
        anchors = days.anchors(family.kind)
        owners = np.repeat(np.arange(len(anchors)), [len(numbers) for numbers in anchors.values()])
        places = np.concatenate([np.empty(0, np.int64), *anchors.values()]) - days.numbers[0]
        for first, last in family.windows:
            rows.append(np.repeat(owners + len(labels), last - first + 1))
            columns.append(np.add.outer(places, np.arange(first, last + 1)).ravel())
            labels += anchors
            windows += [(first, last)] * len(anchors)
            family_of += [index] * len(anchors)
    row, column = np.concatenate(rows), np.concatenate(columns)
    inside = (column >= 0) & (column < len(days.numbers))
    matrix = csr_array((np.ones(inside.sum()), (row[inside], column[inside])), (len(labels), len(days.numbers)))
    return Dictionary(families, np.array(family_of), labels, np.array(windows), matrix)
