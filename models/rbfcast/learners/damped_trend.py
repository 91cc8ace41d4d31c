"""Holt's smoothing of a level and a slope, where the slope dies away."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from rbfcast.arrays import Flags, Floats, compiled
from rbfcast.forecasters.base import Forecaster
from rbfcast.learners.base import MOST_ROWS, Brief, Learner
from rbfcast.learners.smoother import has_own_window, separately
from rbfcast.series.series import Series

# The level's gain, the share of it that is the slope's, and the factor on the slope from one step to the next.
_GRID = np.array(list(product((1, 0.7, 0.45, 0.25, 0.1), (0.03, 0.1, 0.25, 0.6), (0.8, 0.88, 0.94, 0.98))), float)
_RECENT = 500  # rows that choose among them
_LONGEST = 200  # rows of a window


def offers(brief: Brief) -> list[Learner]:
    return [DampedTrend(brief.horizon)] if has_own_window(brief) else []


@dataclass(frozen=True)
class DampedTrend(Learner):
    horizon: int

    def learn(self, series: Series) -> Forecaster:
        recent, rows, window = series.tail(_RECENT), min(self.horizon, MOST_ROWS), min(len(series), _LONGEST)
        lead, blocks, chosen = max(min(self.horizon // 2, len(recent) // 8), 1), [], []
        for column in range(series.schema.predicted):
            values, real = recent.values[:, column].copy(), recent.observed[:, column].copy()
            chosen.append(_GRID[_errors(values, real, _GRID, lead).argmin()])
            blocks.append(np.vstack([_weights(*chosen[-1], window=window, rows=rows), np.zeros(rows)]))
        return separately(blocks, series, smoothing=float(chosen[0][0]), damping=float(chosen[0][2]))


@compiled
def _errors(values: Floats, real: Flags, grid: Floats, lead: int) -> Floats:
    """For each setting, the product of the absolute errors one step and `lead` steps ahead."""
    errors = np.empty(len(grid))
    for setting in range(len(grid)):
        gain, share, damping = grid[setting, 0], grid[setting, 1], grid[setting, 2]
        level, slope, near, far, reach = values[0], 0.0, 1e-12, 1e-12, damping * (1 - damping**lead) / (1 - damping)
        for time in range(1, len(values)):
            if time + lead <= len(values):
                far += abs(values[time + lead - 1] - level - reach * slope) * real[time + lead - 1]
            error = (values[time] - level - damping * slope) * real[time]
            level, slope = level + damping * slope + gain * error, damping * slope + gain * share * error
            near += abs(error)
        errors[setting] = near * far
    return errors


def _weights(gain: float, share: float, damping: float, *, window: int, rows: int) -> Floats:
    """Of the last values, newest first, in each of the next rows. The oldest starts the level, with no slope."""
    carry, gains = np.array([[1, damping], [0, damping]]), np.array([gain, gain * share])
    decay, powers = carry - np.outer(gains, carry[0]), np.eye(2)[None]
    while len(powers) < window:
        powers = np.concatenate([powers, powers @ (powers[-1] @ decay)])
    states = np.vstack([powers[: window - 1] @ gains, powers[window - 1, :, 0]])
    return np.asarray(states[:, :1] + states[:, 1:] * np.cumsum(damping ** np.arange(1, rows + 1)))
