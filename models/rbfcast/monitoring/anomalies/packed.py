"""A detector as one array of 32-bit words, in which everything keeps its place.

So a kernel can update it where it lies, and what a reading changes is a short patch.
"""

import numpy as np
from numpy.typing import NDArray

from rbfcast.core.arrays import Floats, compiled
from rbfcast.monitoring.anomalies.centers import CENTERS_PER_COLUMN, Centers, nearest_centers
from rbfcast.monitoring.anomalies.detector import Detector
from rbfcast.monitoring.anomalies.peaks import REMEMBERED, Peaks, follow_peaks
from rbfcast.monitoring.anomalies.spiky_noise import MOMENTS
from rbfcast.monitoring.anomalies.views import ERROR_COLUMN, VIEWS

Words = NDArray[np.int32]

# The words are each view's count of centers, three numbers of the peaks, their moments and their table, and then for
# each view its positions and its table.
_VIEWS = len(VIEWS)
_BLOCKS, _BLOCK, _FILLED, _MOMENTS = range(_VIEWS, _VIEWS + 4)
_PEAKS = _MOMENTS + 2 * MOMENTS
_PEAK_COLUMNS = _VIEWS + 2
_FIRST_COLUMNS = np.array([*(view.columns.start for view in VIEWS), ERROR_COLUMN])
_WINDOWS = np.array([view.window for view in VIEWS])
_WIDTHS = np.diff(_FIRST_COLUMNS)
_STARTS = np.cumsum([_PEAKS + 2 * (REMEMBERED + 1) * _PEAK_COLUMNS, *(CENTERS_PER_COLUMN * _WIDTHS * (_WIDTHS + 2))])
WORDS = int(_STARTS[-1])


def pack(detector: Detector) -> Words:
    """Return a detector's words. Those that it does not use yet are 0."""
    words = np.zeros(WORDS, np.int32)
    for view, centers in enumerate(detector.centers):
        positions, table = _centers_in(words, view)
        count = words[view] = len(centers.positions)
        positions[:count] = centers.positions
        table[:, :count] = np.frombuffer(centers.table, "<f4").reshape(len(table), count)
    peaks = detector.peaks
    words[_BLOCKS:_MOMENTS] = len(peaks.table) - 1, peaks.block, peaks.filled
    _moments_in(words)[:] = peaks.moments
    _peaks_in(words)[: len(peaks.table)] = peaks.table
    return words


def unpack(words: Words) -> Detector:
    """Return the detector that `pack` was given."""
    by_view = []
    for view, count in enumerate(words[:_VIEWS].tolist()):
        positions, table = _centers_in(words, view)
        by_view.append(Centers(positions[:count].astype(np.int64), table[:, :count].tobytes()))
    blocks, block, filled = words[_BLOCKS:_MOMENTS].tolist()
    peaks = Peaks(_peaks_in(words)[: blocks + 1].copy(), block, filled, _moments_in(words).copy())
    return Detector(tuple(by_view), peaks)


@compiled
def learn_in_place(words: Words, vectors: Floats, start: int) -> Floats:
    """Do `Detector.after` for readings from position `start` that may all be learnt, and return their scores."""
    rows = len(vectors)
    distances = np.empty((rows, _VIEWS + 1))
    learnt = np.full(rows, True)
    for view in range(_VIEWS):
        columns = np.empty((rows, _WIDTHS[view]), np.float32)
        for row, column in np.ndindex(rows, _WIDTHS[view]):
            columns[row, column] = vectors[row, _FIRST_COLUMNS[view] + column]
        positions, table = _centers_in(words, view)
        count = np.int64(words[view])
        nearest, words[view] = nearest_centers(columns, start, _WINDOWS[view], learnt, table, positions, int(count))
        for row in range(rows):
            distances[row, view] = nearest[row]
    for row in range(rows):
        distances[row, _VIEWS] = vectors[row, ERROR_COLUMN]
    blocks, block, filled = words[_BLOCKS:_MOMENTS].astype(np.int64)
    scores, words[_BLOCKS], words[_BLOCK], words[_FILLED] = follow_peaks(
        distances, _peaks_in(words), _moments_in(words), blocks, block, filled
    )
    return scores


@compiled
def patch_between(old: Words, new: Words) -> Words:
    """Return the runs of words in which `new` differs from `old`: of each its start, its length and its words."""
    patch = np.empty(2 * len(new) + 2, np.int32)
    size = 0
    at = 0
    while at < len(new):
        if old[at] == new[at]:
            at += 1
            continue
        header = size
        patch[header] = at
        size += 2
        while at < len(new) and old[at] != new[at]:
            patch[size] = new[at]
            size += 1
            at += 1
        patch[header + 1] = size - header - 2
    return patch[:size]


@compiled
def apply_patch(words: Words, patch: Words) -> None:
    """Write the runs that `patch_between` gave into `words`."""
    at = 0
    while at + 2 < len(patch):
        run = words[patch[at] : patch[at] + patch[at + 1]]
        source = patch[at + 2 :]
        for index in range(min(len(run), len(source))):
            run[index] = source[index]
        at += 2 + len(run)


@compiled
def _centers_in(words: Words, view: int) -> tuple[Words, NDArray[np.float32]]:
    """Return views of one view's positions and table, at their full capacity."""
    capacity = CENTERS_PER_COLUMN * _WIDTHS[view]
    middle = _STARTS[view] + capacity
    table = words[middle : _STARTS[view + 1]].view(np.float32).reshape(_WIDTHS[view] + 1, capacity)
    return words[_STARTS[view] : middle], table


@compiled
def _moments_in(words: Words) -> Floats:
    return words[_MOMENTS:_PEAKS].view(np.float64)


@compiled
def _peaks_in(words: Words) -> Floats:
    return words[_PEAKS : _STARTS[0]].view(np.float64).reshape(REMEMBERED + 1, _PEAK_COLUMNS)
