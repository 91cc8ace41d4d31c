"""A table's columns. Typed data keeps its type, and text is parsed only once it is known to be needed."""

import math
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import ClassVar, Literal

import numpy as np

from rbfcast.core.arrays import Floats, Integers, spread_evenly
from rbfcast.reading.times.clocks import is_clock
from rbfcast.reading.times.dates import is_date
from rbfcast.reading.times.stamps import Stamps
from rbfcast.reading.values.cells import is_uncomputed
from rbfcast.reading.values.numbers import is_missing, is_number
from rbfcast.reading.values.packed_cells import Cells, shape_of

Kind = Literal["number", "date", "clock", "text", "empty"]

SAMPLE = 400  # rows that a column is judged by
# A number with a unit or a bound: its column may be the values, and must then be refused, not passed over.
_QUALIFIED = re.compile(
    r"\s*(?:[<>~≤≥] ?[-+]?\d[\d.,]*|[-+]?\d+[.,]\d+ ?[a-zµ°/]{1,5}|[-+]?\d+ [a-zµ°/]{1,5})\s*", re.IGNORECASE
)

_LIKE_A_NUMERIC_DATE = re.compile(r"\d{1,4}[-/.]\d{1,4}[-/.]\d{1,4}([ T][\d:.,+ APMZ-]{1,40})?")


@dataclass(frozen=True, eq=False, kw_only=True)
class _Named:
    """The header and the flags that every kind of column has."""

    names: tuple[str, ...] = ()  # one for each row of the header, the likeliest first
    is_index: bool = False  # it labels the rows, and is never the values
    is_timestamps: bool = False  # it was sent as the values' times, and so is no mere count of the rows

    @property
    def name(self) -> str | None:
        """The likeliest header, or None if it is missing or empty."""
        return (self.names[0] or None) if self.names else None

    @property
    def title(self) -> str:
        """The name in lower case, which patterns are matched against."""
        return (self.name or "").lower()


@dataclass(frozen=True, eq=False)
class TextColumn(_Named):
    """A column of text, whose cells are built on demand."""

    cells: Callable[[], Cells]
    sample: list[str]  # some of the filled cells, in order
    kind: Kind
    parsed: Floats | Stamps | None = None  # the cells as dates, or as numbers with a decimal point, if already known


@dataclass(frozen=True, eq=False)
class NumberColumn(_Named):
    """A column that arrived as numbers."""

    values: Floats  # NaN where missing
    exact: list[object] | None = None  # as they were given, if some are too large for a float to keep apart
    kind: ClassVar[Kind] = "number"

    def cells(self) -> list[str]:
        """Return the values as text, empty where missing."""
        return _number_texts(self.values)

    @cached_property
    def sample(self) -> list[str]:
        """Some of the filled cells, in order."""
        known = self.values[~np.isnan(self.values)]
        return _number_texts(known[spread_evenly(len(known), SAMPLE)])


@dataclass(frozen=True, eq=False)
class TimeColumn(_Named):
    """A column that arrived as times or durations."""

    stamps: Stamps
    kind: ClassVar[Kind] = "date"

    def cells(self) -> list[str]:
        """Return the times as text, empty where missing."""
        return self.stamps.texts()

    @cached_property
    def sample(self) -> list[str]:
        """Some of the filled cells, in order."""
        return [text for text in self.stamps.take(spread_evenly(len(self.stamps.wall), SAMPLE)).texts() if text]


Column = TextColumn | NumberColumn | TimeColumn


def cell_kind(cell: str) -> Kind:
    """Return whether a cell is a number, a date, a time of day or other text."""
    if _LIKE_A_NUMERIC_DATE.fullmatch(cell):  # Then its digits make no difference, and dates are slow to recognize.
        return _kind_of_shape(shape_of(cell))
    return _kind(cell)


@lru_cache(maxsize=256)
def _kind_of_shape(shape: str) -> Kind:
    return _kind(shape)


def _kind(cell: str) -> Kind:
    if is_number(cell) or is_uncomputed(cell):
        return "number"
    if is_date(cell):
        return "date"
    if is_clock(cell):
        return "clock"
    return "number" if _QUALIFIED.fullmatch(cell) else "text"


def factorize(column: Column) -> tuple[Integers, list[str]]:
    """Return each row's index among the column's different cells, and those in the order in which they first appear."""
    codes, cells = Cells.of(column.cells()).factorize()
    return codes, list(cells)


def filled_sample(cells: Cells, markers: Collection[str]) -> list[str]:
    """Return some of the filled cells, in order. There is one at least, however few the column has."""
    sample = [cell.strip() for cell in cells.take(spread_evenly(len(cells), SAMPLE)) if not is_missing(cell, markers)]
    if sample or len(cells) <= SAMPLE:
        return sample
    codes, texts = cells.factorize()
    is_filled = np.array([not is_missing(text, markers) for text in texts])
    return filled_sample(cells.take(is_filled[codes]), markers)


def usual_kind(filled: Iterable[str]) -> Kind:
    """Return the commonest kind among these cells. Text loses a tie."""
    votes = Counter[Kind]()
    for cell, count in Counter(filled).items():
        votes[cell_kind(cell)] += count
    return max(votes, key=lambda kind: (votes[kind], kind != "text")) if votes else "empty"


def _number_texts(values: Floats) -> list[str]:
    return ["" if math.isnan(value) else repr(value) for value in values.tolist()]
