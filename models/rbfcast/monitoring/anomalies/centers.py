"""A bounded memory of vectors, which grows as the centers of a resource-allocating RBF network do."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rbfcast.core.arrays import Flags, Floats, Integers, compiled

CENTERS_PER_COLUMN = 32
_HALF_LIFE = 30_000  # rows in which a center's claim to its place halves
_SINGLE = "<f4"
_INFINITY = 0x7F800000  # Its bits. They sort as the floats do, and only their minimum uses the vector units.


@dataclass(frozen=True, eq=False)
class Centers:
    """The vectors of one view that were the most novel when they came. Together they cover all that it has shown.

    A new vector takes the place of the center with the lowest priority, if its own is higher. A priority is the
    logarithm of the distance to the nearest center at the time, with a bonus for being recent.
    """

    positions: Integers  # of the reading that each came from
    table: bytes  # single floats, to keep a series' state small: a line for each column, and one of priorities

    @classmethod
    def empty(cls) -> "Centers":
        return cls(np.empty(0, np.int64), b"")

    def distances(self, vectors: Floats, start: int, window: int) -> Floats:
        """Return each vector's RMS distance to the nearest center that is at least `window` positions from it.

        `vectors` has a row for each position from `start`. The distance is NaN if a vector has NaN, or no such center.
        """
        return self._search(vectors, start, window, np.zeros(len(vectors), bool))[1]

    def after(self, vectors: Floats, start: int, window: int, learnt: Flags) -> tuple["Centers", Floats]:
        """Return the centers once the `learnt` vectors were offered in turn, and the `distances` as each came."""
        return self._search(vectors, start, window, learnt)

    def without(self, start: int, end: int) -> "Centers":
        """Return the centers that did not come from these positions."""
        kept = (self.positions < start) | (self.positions >= end)
        if kept.all():
            return self
        return Centers(
            self.positions[kept], np.frombuffer(self.table, _SINGLE).reshape(-1, len(kept))[:, kept].tobytes()
        )

    def _search(self, vectors: Floats, start: int, window: int, learnt: Flags) -> tuple["Centers", Floats]:
        columns = vectors.shape[1]
        count = len(self.positions)
        positions = np.empty(CENTERS_PER_COLUMN * columns, np.int32)
        positions[:count] = self.positions
        table = np.empty((columns + 1, len(positions)), _SINGLE)
        table[:, :count] = np.frombuffer(self.table, _SINGLE).reshape(columns + 1, count)
        distances, count = nearest_centers(vectors.astype(_SINGLE, "C"), start, window, learnt, table, positions, count)
        return Centers(positions[:count].astype(np.int64), table[:, :count].tobytes()), distances


@compiled
def nearest_centers(
    vectors: NDArray[np.float32],
    start: int,
    window: int,
    learnt: Flags,
    table: NDArray[np.float32],
    positions: NDArray[np.int32],
    count: int,
) -> tuple[Floats, int]:
    """Return the distances and the new count of centers. `table` and `positions` are updated in place."""
    rows, columns = vectors.shape
    priorities = table[columns]
    distances = np.full(rows, np.nan)
    squares = np.empty(len(positions), np.float32)
    bits = squares.view(np.int32)
    weakest = -1  # not known
    for row in range(rows):
        if np.isnan(vectors[row].sum()):
            continue
        squares[:count] = 0
        for column in range(columns):
            value = vectors[row, column]
            line = table[column]
            for center in range(count):
                squares[center] += (line[center] - value) * (line[center] - value)
        position = np.int32(start + row)
        of_all = np.int32(_INFINITY)
        of_distant = np.int32(_INFINITY)
        for center in range(count):
            is_distant = np.int32(abs(positions[center] - position)) >= np.int32(window)
            of_all = min(of_all, bits[center])
            of_distant = min(of_distant, bits[center] if is_distant else np.int32(_INFINITY))
        if of_distant < _INFINITY:
            distances[row] = np.sqrt(np.int32(of_distant).view(np.float32) / columns)
        if not learnt[row] or of_all == 0:
            continue
        square = np.int32(of_all).view(np.float32) if count else np.float32(1)
        priority = np.log2(square) / 2 + position / _HALF_LIFE
        if count < len(positions):
            place = count
            count += 1
        else:
            if weakest < 0:
                weakest = int(priorities.argmin())
            if priority <= priorities[weakest]:
                continue
            place = weakest
            weakest = -1
        for column in range(columns):
            table[column, place] = vectors[row, column]
        priorities[place] = priority
        positions[place] = position
    return distances, count
