"""Peaks over threshold: how rare a reading's distances are, from the maxima of earlier blocks of readings.

Each view's distance is divided by its usual peak, and the mean of these ratios is the reading's novelty. The score
comes from a Pareto tail, fitted to the highest peaks of the novelty by Hill's estimator. A glitch is novel only the
first time, so the one-step error has such a tail too, and the higher score counts.
"""

from dataclasses import dataclass

import numpy as np

from rbfcast.core.arrays import Floats, compiled
from rbfcast.monitoring.anomalies.views import VIEWS

_LONGEST_BLOCK = 64  # readings
_YOUNG_BLOCKS = 24  # Shorter blocks are merged in pairs whenever there are this many.
REMEMBERED = 320  # blocks
_LEAST_PEAKS = 4  # that a view needs to count
_USUAL_SHARE, _USUAL_RANK = 0.15, 8  # a view's usual peak is passed by this share of its peaks, and at most so many
_TAIL_SHARE, _TAIL_RANK = 0.5, 16  # the same, for the peak at which a tail begins
_FAULT_SHARE = 0.25  # of a tail's peaks. These highest ones may be faults, so their heights are censored
_LEAST_FOOT = 0.3  # the least novelty, or error over the limit for outliers, at which a tail begins
_PRIOR_SCALE, _PRIOR_PEAKS = 0.15, 2  # of a tail, and how many peaks that guess is worth
_ERROR_SHARE = 0.1  # of the false alarms
# Faults make the tail of a real metric so heavy that no further fault would be rare. So, whatever the tail, a novelty
# of `_STRIKING` times its foot earns `_STRIKING_GAIN` more than the foot's score, or than `_STRIKING_BASE` if less.
_STRIKING, _STRIKING_BASE, _STRIKING_GAIN = 1.7, 2.3, 1.7
_STRIKING_SCALE = 0.3  # of the tail beyond that
_SEASONED = 768  # readings. Before so many, most things are new to a series, and it has only a share of that gain
_ERROR, _NOVELTY = len(VIEWS), len(VIEWS) + 1  # the columns of the peaks that follow the views'
_LEAST_DISTANCES = np.array([view.least_distance for view in VIEWS])


@dataclass(frozen=True, eq=False)
class Peaks:
    """The maxima of each view's distance, the one-step error and the novelty, in the latest blocks of readings."""

    table: Floats  # (blocks, views + 2), oldest first. The last block is under way
    block: int  # readings in each
    filled: int  # readings in the last

    @classmethod
    def of(cls, distances: Floats) -> "Peaks":
        """Learn from a training series' distances, of shape (rows, views + 1)."""
        distances = distances[~np.isnan(distances).all(axis=1)][-(REMEMBERED - 1) * _LONGEST_BLOCK :]
        block = 1
        while block < _LONGEST_BLOCK and len(distances) >= _YOUNG_BLOCKS * block:
            block *= 2
        novelties = _novelties(distances, _usual_peaks(_block_maxima(distances, block)[:-1]))
        return cls(_block_maxima(np.column_stack([distances, novelties]), block), block, len(distances) % block)

    def scores(self, distances: Floats) -> Floats:
        """Return each row's score. A score of s is reached about once in 10^s readings."""
        whole = self.table[:-1]
        return _scores(distances, _novelties(distances, _usual_peaks(whole)), whole, self.block)

    def after(self, distances: Floats) -> tuple["Peaks", Floats]:
        """Return the peaks with these new readings, and the score that each had when it came."""
        table = np.full((REMEMBERED + 1, self.table.shape[1]), np.nan)
        table[: len(self.table)] = self.table
        scores, count, block, filled = follow_peaks(distances, table, len(self.table) - 1, self.block, self.filled)
        return Peaks(table[: count + 1].copy(), block, filled), scores


def _block_maxima(values: Floats, block: int) -> Floats:
    """Return the maxima of each whole block of rows, and then of the rest; NaN where there is no number."""
    padded = np.vstack([values, np.full((block - len(values) % block, values.shape[1]), np.nan)])
    return np.asarray(np.fmax.reduce(padded.reshape(-1, block, values.shape[1]), axis=1))


@compiled
def follow_peaks(distances: Floats, table: Floats, count: int, block: int, filled: int) -> tuple[Floats, int, int, int]:
    """Score the rows block by block, and write their peaks into `table`, which has `count` whole blocks."""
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
        for row, score in enumerate(_scores(distances[start:end], novelties, table[:count], block)):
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
        highest, count = _highest(peaks[:, view], _USUAL_SHARE, _USUAL_RANK)
        if count >= _LEAST_PEAKS:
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
def _scores(distances: Floats, novelties: Floats, peaks: Floats, block: int) -> Floats:
    """Return each row's score, which is 0 while the peaks are too few."""
    scores = np.zeros(len(novelties))
    foot, scale, base = _tail(peaks[:, _NOVELTY], block)
    error_foot, error_scale, error_base = _tail(peaks[:, _ERROR], block)
    error_base += np.log10(_ERROR_SHARE)
    striking = np.log10(_STRIKING)
    gain = _STRIKING_GAIN * min(block * len(peaks) / _SEASONED, 1)
    for row in range(len(novelties)):
        height = np.log10(novelties[row] / foot)
        if height > 0:
            near = min(height, striking)
            least = min(base, _STRIKING_BASE) + gain * near / striking + (height - near) / _STRIKING_SCALE
            score = max(base + height / scale, least)
        else:
            score = base + height / _PRIOR_SCALE
        error_height = np.log10(distances[row, _ERROR] / error_foot)
        if error_height > 0:  # Whole numbers' peaks tie, which would make their tail too light.
            score = np.fmax(score, error_base + error_height / max(error_scale, _PRIOR_SCALE))
        scores[row] = np.fmax(score, 0)
    return scores


@compiled
def _tail(peaks: Floats, block: int) -> tuple[float, float, float]:
    """Return the foot of the peaks' tail, its scale and the foot's score; or NaN, if they are too few."""
    highest, count = _highest(peaks, _TAIL_SHARE, _TAIL_RANK)
    if count < _LEAST_PEAKS:
        return np.nan, np.nan, np.nan
    foot = max(highest[-1], _LEAST_FOOT)
    above = len(highest) - 1
    censored = int(_FAULT_SHARE * above)
    total = _PRIOR_SCALE * _PRIOR_PEAKS
    for rank in range(above):
        total += np.log(max(highest[max(rank, censored)] / foot, 1))
    return (
        foot,
        total / (above - censored + _PRIOR_PEAKS),
        np.log10(block * (count + 1) / (above + 1)),
    )


@compiled
def _highest(peaks: Floats, share: float, most: int) -> tuple[Floats, int]:
    """Return the highest `share` of the peaks, up to `most`, and the next, in falling order; and the count of all."""
    highest = np.full(most + 1, -np.inf)
    count = 0
    for peak in peaks:
        if np.isnan(peak):
            continue
        count += 1
        rank = most
        if peak > highest[rank]:
            while rank and peak > highest[rank - 1]:
                highest[rank] = highest[rank - 1]
                rank -= 1
            highest[rank] = peak
    return highest[: min(int(share * count), most) + 1], count


@compiled
def _largest(values: Floats) -> float:
    """Return the largest value that is not NaN, or NaN."""
    largest = np.nan
    for value in values:
        largest = np.fmax(largest, value)
    return largest
