"""Many rows of cells in one buffer. A row becomes a tuple only when it is looked at."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import overload

import numpy as np

from rbfcast.core.arrays import Flags, Integers
from rbfcast.reading.values.packed_cells import Cells, to_bytes

Row = tuple[str, ...]


@dataclass(frozen=True, eq=False)
class PackedRows(Sequence[Row]):
    """A sequence of rows, each a stretch of one sequence of cells."""

    cells: Cells
    firsts: Integers  # the position of each row's first cell
    widths: Integers  # the number of each row's cells

    @classmethod
    def of(cls, rows: Sequence[Row]) -> "PackedRows":
        """Return these rows, packed."""
        if isinstance(rows, PackedRows):
            return rows
        return cls.of_cells(list(chain.from_iterable(rows)), np.fromiter(map(len, rows), np.int64, len(rows)))

    @classmethod
    def of_cells(cls, cells: Sequence[str], widths: Integers) -> "PackedRows":
        """Return the rows that have so many of these cells each, one row after another."""
        return cls(Cells.of(cells), np.cumsum(widths) - widths, widths)

    def __len__(self) -> int:
        return len(self.widths)

    @overload
    def __getitem__(self, where: int) -> Row: ...
    @overload
    def __getitem__(self, where: slice) -> "PackedRows": ...
    def __getitem__(self, where: int | slice) -> "Row | PackedRows":
        if isinstance(where, slice):
            return PackedRows(self.cells, self.firsts[where], self.widths[where])
        first = self.firsts.item(where)
        return tuple(self.cells[first : first + self.widths.item(where)])

    def __iter__(self) -> Iterator[Row]:
        return map(self.__getitem__, range(len(self)))

    def take(self, positions: Integers) -> "PackedRows":
        """Return the rows at these positions, which rise."""
        if len(positions) and positions[-1] - positions[0] == len(positions) - 1:
            return self[positions[0] : positions[-1] + 1]
        return PackedRows(self.cells, self.firsts[positions], self.widths[positions])

    def replaced(self, positions: Sequence[int], rows: Sequence[Row]) -> "PackedRows":
        """Return the rows with other ones at these positions."""
        if not positions:
            return self
        other = PackedRows.of(rows)
        firsts = self.firsts.copy()
        widths = self.widths.copy()
        firsts[positions] = other.firsts + len(self.cells)
        widths[positions] = other.widths
        return PackedRows(self.cells.followed_by(other.cells), firsts, widths)

    def column(self, position: int) -> Cells:
        """Return each row's cell at this position, which is empty where the row is too short."""
        is_short = self.widths <= position
        if not is_short.any():
            return self.cells.take(self.firsts + position)
        if is_short.all():
            return Cells.blank(len(self))
        # A short row gets the empty span at the end of its last cell, so that the spans stay in order.
        cells = self.cells.take(self.firsts + np.minimum(position, self.widths - 1))
        typed = None if cells.typed is None else cells.typed & ~is_short
        return replace(cells, starts=np.where(is_short, cells.ends, cells.starts), typed=typed)

    def equal(self, row: Row) -> Flags:
        """Flag the rows that are this one."""
        alike = np.flatnonzero(self.widths == len(row))
        for position, cell in enumerate(map(to_bytes, row)):
            if len(alike):
                cells = self.take(alike).column(position)
                alike = alike[(cells.sizes == len(cell)) & (cells.first_bytes() == (cell or b"\0")[0])]
        flags = np.zeros(len(self), bool)
        flags[alike] = [other == row for other in self.take(alike)]
        return flags
