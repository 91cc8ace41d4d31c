"""The maxima of a series' distances in blocks of readings, against which a new reading's are scored.

Each view's distance is divided by its usual peak, and the mean of these ratios is the reading's novelty.
"""

from dataclasses import dataclass

import numpy as np

from rbfcast.core.arrays import Floats, compiled
from rbfcast.monitoring.anomalies.spiky_noise import follow_spikiness, no_moments, spikiness_of, without_largest
from rbfcast.monitoring.anomalies.tails import LEAST_PEAKS, highest_peaks, tail_scores
from rbfcast.monitoring.anomalies.views import VIEWS

_LONGEST_BLOCK = 64  # readings
_YOUNG_BLOCKS = 24  # Shorter blocks are merged in pairs whenever there are this many.
REMEMBERED = 320  # blocks
_USUAL_SHARE, _USUAL_RANK = 0.15, 8  # a view's usual peak is passed by this share of its peaks, and at most so many
_ERROR, _NOVELTY = len(VIEWS), len(VIEWS) + 1  # the columns of the peaks that follow the views'
_LEAST_DISTANCES = np.array([view.least_distance for view in VIEWS])


@dataclass(frozen=True, eq=False)
class Peaks:
    """The maxima of each view's distance, the one-step error and the novelty, in the latest blocks of readings."""

    table: Floats  # (blocks, views + 2), oldest first. The last block is under way
    block: int  # readings in each
    filled: int  # readings in the last
    moments: Floats  # of the errors, for `spikiness_of`

    @classmethod
    def of(cls, distances: Floats) -> "Peaks":
        """Learn from a training series' distances, of shape (rows, views + 1)."""
        moments = no_moments()
        follow_spikiness(distances[:, _ERROR], moments)
        distances = distances[~np.isnan(distances).all(axis=1)][-(REMEMBERED - 1) * _LONGEST_BLOCK :]
        block = 1
        while block < _LONGEST_BLOCK and len(distances) >= _YOUNG_BLOCKS * block:
            block *= 2
        novelties = _novelties(distances, _usual_peaks(_block_maxima(distances, block)[:-1]))
        table = _block_maxima(np.column_stack([distances, novelties]), block)
        return cls(table, block, len(distances) % block, moments)

    def scores(self, distances: Floats) -> Floats:
        """Return each row's score. A score of s is reached about once in 10^s readings."""
        whole = self.table[:-1]
        spikiness = np.full(len(distances), spikiness_of(without_largest(self.moments, distances[:, _ERROR])))
        return _scores(distances, _novelties(distances, _usual_peaks(whole)), spikiness, whole, self.block)

    def after(self, distances: Floats) -> tuple["Peaks", Floats]:
        """Return the peaks with these new readings, and the score that each had when it came."""
        table = np.full((REMEMBERED + 1, self.table.shape[1]), np.nan)
        table[: len(self.table)] = self.table
        moments = self.moments.copy()
        whole = len(self.table) - 1
        scores, count, block, filled = follow_peaks(distances, table, moments, whole, self.block, self.filled)
        return Peaks(table[: count + 1].copy(), block, filled, moments), scores


def _block_maxima(values: Floats, block: int) -> Floats:
    """Return the maxima of each whole block of rows, and then of the rest; NaN where there is no number."""
    padded = np.vstack([values, np.full((block - len(values) % block, values.shape[1]), np.nan)])
    return np.asarray(np.fmax.reduce(padded.reshape(-1, block, values.shape[1]), axis=1))


@compiled
def follow_peaks(
    distances: Floats, table: Floats, moments: Floats, count: int, block: int, filled: int
) -> tuple[Floats, int, int, int]:
    """Score the rows block by block, and add them to `moments` and to `table`, which has `count` whole blocks."""
    spikiness = follow_spikiness(distances[:, _ERROR], moments)
    rows = len(distances)
    scores = np.empty(rows)
    start = 0
    while start < rows:
        end = start
        while end < rows and filled < block:
            if not np.isnan(_largest(distances[end])):
                filled += 1
            end += 1
        novelties = _novelties(distances[start:end], _usual_peaks(table[:count]))
        block_scores = _scores(distances[start:end], novelties, spikiness[start:end], table[:count], block)
        for row, score in enumerate(block_scores):
            scores[start + row] = score
        for column in range(_NOVELTY):
            table[count, column] = np.fmax(table[count, column], _largest(distances[start:end, column]))
        table[count, _NOVELTY] = np.fmax(table[count, _NOVELTY], _largest(novelties))
        start = end
        if filled == block:
            count, block = _make_room(table, count + 1, block)
            filled = 0
    return scores, count, block, filled


@compiled
def _make_room(table: Floats, count: int, block: int) -> tuple[int, int]:
    """Merge short blocks or drop the oldest, if that is due, and begin a new one. Return their count and length."""
    if block < _LONGEST_BLOCK and count == _YOUNG_BLOCKS:
        count //= 2
        block *= 2
        for row, column in np.ndindex(count, table.shape[1]):
            table[row, column] = np.fmax(table[2 * row, column], table[2 * row + 1, column])
    elif count > REMEMBERED:
        count -= 1
        for row, column in np.ndindex(count, table.shape[1]):
            table[row, column] = table[row + 1, column]
    table[count] = np.nan
    return count, block


@compiled
def _usual_peaks(peaks: Floats) -> Floats:
    """Return each view's usual peak, or NaN if it has too few."""
    usual = np.full(len(_LEAST_DISTANCES), np.nan)
    for view in range(len(usual)):
        highest, count = highest_peaks(peaks[:, view], _USUAL_SHARE, _USUAL_RANK)
        if count >= LEAST_PEAKS:
            usual[view] = max(highest[-1], _LEAST_DISTANCES[view])
    return usual


@compiled
def _novelties(distances: Floats, usual: Floats) -> Floats:
    """Return each row's mean ratio of distance to usual peak. A view that the row lacks adds nothing."""
    novelties = np.full(len(distances), np.nan)
    for row in range(len(distances)):
        total = 0.0
        views = 0
        for view in range(len(usual)):
            if not np.isnan(usual[view]):
                views += 1
                total += np.fmax(distances[row, view] / usual[view], 0)
        if views and not np.isnan(_largest(distances[row])):
            novelties[row] = total / views
    return novelties


@compiled
def _scores(distances: Floats, novelties: Floats, spikiness: Floats, peaks: Floats, block: int) -> Floats:
    return tail_scores(novelties, distances[:, _ERROR], spikiness, peaks[:, _NOVELTY], peaks[:, _ERROR], block)


@compiled
def _largest(values: Floats) -> float:
    """Return the largest value that is not NaN, or NaN."""
    largest = np.nan
    for value in values:
        largest = np.fmax(largest, value)
    return largest
