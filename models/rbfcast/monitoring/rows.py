"""A stretch of a feed as one table, and helpers for runs of flags."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from rbfcast.core.arrays import Flags, Floats, Integers
from rbfcast.core.options.limits import PAGE_ROWS as PAGE_ROWS
from rbfcast.core.schema import Schema


@dataclass(frozen=True, eq=False)
class Rows:
    """The readings, cleaned values, forecasts, residuals and scores of consecutive positions.

    They are views of one table, and may be written to. NaN is what was not sent, or could not be worked out.
    """

    start: int  # the first row's position
    table: Floats
    targets: int

    @classmethod
    def blank(cls, schema: Schema, start: int, end: int) -> "Rows":
        """Return rows of NaN for these positions."""
        return cls(start, np.full((max(end - start, 0), row_width(schema)), np.nan), schema.targets)

    @classmethod
    def gathered(cls, schema: Schema, start: int, end: int, parts: Iterable["Rows"]) -> "Rows":
        """Return a new table for these positions, with what the parts have of them."""
        rows = cls.blank(schema, start, end)
        for part in parts:
            first = max(part.start, start)
            last = min(part.start + len(part.table), end)
            if first < last:
                rows.table[first - start : last - start] = part.table[first - part.start : last - part.start]
        return rows

    def __len__(self) -> int:
        return len(self.table)

    @property
    def end(self) -> int:
        """The position after the last row."""
        return self.start + len(self)

    def between(self, start: int, end: int) -> "Rows":
        """Return a view of those of these positions that it has."""
        start = min(max(start, self.start), self.end)
        return Rows(start, self.table[start - self.start : max(end, start) - self.start], self.targets)

    @property
    def scores(self) -> Floats:
        """Each row's anomaly score; shape (rows,)."""
        return self.table[:, 0]

    @property
    def expected(self) -> Floats:
        """The one-step forecasts; shape (rows, targets)."""
        return self.table[:, 1 : 1 + self.targets]

    @property
    def misses(self) -> Floats:
        """The residuals on the error quantiles' scale, shrunk for earlier stand-ins; shape (rows, targets)."""
        return self.table[:, 1 + self.targets : 1 + 2 * self.targets]

    @property
    def sent(self) -> Floats:
        """The readings as they were sent; shape (rows, variables)."""
        return self.table[:, 1 + 2 * self.targets :: 2]

    @property
    def cleaned(self) -> Floats:
        """The cleaned readings, with stand-ins for gaps and outliers; shape (rows, variables)."""
        return self.table[:, 2 + 2 * self.targets :: 2]

    @property
    def rejected(self) -> Flags:
        """Whether each reading was rejected as an outlier; shape (rows, targets)."""
        sent = self.sent[:, : self.targets]
        cleaned = self.cleaned[:, : self.targets]
        return np.asarray((sent != cleaned) & ~np.isnan(sent + cleaned))


def row_width(schema: Schema) -> int:
    """Return how many columns the table of `Rows` has."""
    return 2 * (len(schema.variables) + schema.targets) + 1


def page_after(end: int) -> int:
    """Return the number of the first page that has no position below `end`."""
    return -(-end // PAGE_ROWS)


def run_lengths(flags: Flags) -> Integers:
    """Return, at each place, how many flags are set in a row up to it."""
    places = np.arange(1, len(flags) + 1)
    return np.asarray(places - np.maximum.accumulate(places * ~flags))


def spans_of(flags: Flags) -> list[list[int]]:
    """Return the start and the end of each run of set flags."""
    spans: list[list[int]] = np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2).tolist()
    return spans


def recent_sums(values: Floats | Flags, window: int) -> Floats:
    """Return the sum of the last `window` values at each place. Running sums would lose small ones after a huge one."""
    return np.convolve(values, np.ones(window))[: len(values)]
