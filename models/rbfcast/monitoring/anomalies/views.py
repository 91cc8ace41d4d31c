"""Five views of a reading and those before it. Each is a short vector, which is compared with earlier ones."""

from dataclasses import dataclass

import numpy as np

from rbfcast.core.arrays import Floats, compiled

LOOKBACK = 64  # the longest window
_LEVEL_WINDOW = 4
_ROUGHNESS_WINDOW = 24
_SHORT_WINDOW = 16
_SEGMENTS = 8  # whose means make a shape
_QUIET = 0.005  # of the range: a stretch that moves less has no shape to speak of
_SMALL_STEP = 2e-4  # of the range: smaller steps are not told apart
_SMALL_ERROR = 0.08  # of the limit for outliers: smaller errors are not told apart


@dataclass(frozen=True)
class View:
    window: int  # rows that it covers
    columns: slice  # of the result of `view_vectors`
    least_distance: float  # the least that counts as a usual peak, so that a tiny change of a still series is no alarm


VIEWS = (
    View(_LEVEL_WINDOW, slice(0, 3), 0.003),  # the value, and its means over 2 and 4 rows
    View(_ROUGHNESS_WINDOW, slice(3, 5), 0.003),  # the mean value and the mean step
    View(LOOKBACK, slice(5, 7), 0.1),  # the logarithms of the mean step and of the latest mean one-step error
    View(_SHORT_WINDOW, slice(7, 15), 0.003),  # the shape, less its mean
    View(LOOKBACK, slice(15, 23), 0.1),  # the shape, z-normalized
)
ERROR_COLUMN = VIEWS[-1].columns.stop  # after the views: the size of the reading's own one-step error


@compiled
def view_vectors(values: Floats, errors: Floats, count: int) -> Floats:
    """Return all the views of each of the last `count` rows, side by side, with NaN where a view cannot be had.

    `values` are in the training range, and `errors` in the limit for outliers. Each has the shape (2, rows), and
    `LOOKBACK` rows before the first that is wanted. The first line has a row as it is scored, and the second as later
    rows see it.
    """
    vectors = np.full((count, ERROR_COLUMN + 1), np.nan)
    recent = np.empty(LOOKBACK)  # the newest first
    steps = np.empty(LOOKBACK - 1)
    recent_errors = np.empty(_SHORT_WINDOW)
    for row in range(count):
        at = values.shape[1] - count + row
        if np.isnan(values[0, at]):
            continue
        for age in range(LOOKBACK):
            recent[age] = values[min(age, 1), at - age]
        for age in range(LOOKBACK - 1):
            steps[age] = abs(recent[age] - recent[age + 1])
        for age in range(_SHORT_WINDOW):
            recent_errors[age] = abs(errors[min(age, 1), at - age])
        vector = vectors[row]
        vector[0] = recent[0]
        vector[1] = _mean(recent[:2], 1)
        vector[2] = _mean(recent[:_LEVEL_WINDOW], 1)
        vector[3] = _mean(recent[:_ROUGHNESS_WINDOW], _ROUGHNESS_WINDOW)
        vector[4] = _mean(steps[:_ROUGHNESS_WINDOW], _ROUGHNESS_WINDOW)
        vector[5] = np.log(_mean(steps, len(steps)) + _SMALL_STEP)
        vector[6] = np.log(_mean(recent_errors, _SHORT_WINDOW // 2) + _SMALL_ERROR)
        _write_shape(recent[:_SHORT_WINDOW], vector[7:15])
        deviation = _write_shape(recent, vector[15:23])
        for column in range(15, 23):
            vector[column] /= np.hypot(deviation, _QUIET)
        vector[ERROR_COLUMN] = recent_errors[0]
    return vectors


@compiled
def _mean(values: Floats, least: int) -> float:
    """Return the mean of the values that are not NaN, or NaN if they are fewer than `least`."""
    total = 0.0
    count = 0
    for value in values:
        if not np.isnan(value):
            total += value
            count += 1
    return total / count if count >= least else np.nan


@compiled
def _write_shape(window: Floats, shape: Floats) -> float:
    """Write the means of the window's segments, less its own, into `shape`. Return its standard deviation."""
    mean = _mean(window, len(window))
    length = len(window) // _SEGMENTS
    squares = 0.0
    for segment in range(_SEGMENTS):
        total = 0.0
        for at in range(segment * length, (segment + 1) * length):
            total += window[at] - mean
            squares += (window[at] - mean) ** 2
        shape[segment] = total / length
    return float(np.sqrt(squares / len(window)))
