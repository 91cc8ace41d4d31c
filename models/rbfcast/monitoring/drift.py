"""Drift detection: whether live errors have outgrown the backtest's."""

from dataclasses import dataclass

import numpy as np

from rbfcast.core.arrays import Floats, compiled

PARTS = 5  # of the latest readings. All but one must be poor, so that a brief fault makes no model stale
_PART_ROWS = (2, 32)  # at least and at most
_TRAINING_PARTS = 40  # that the training errors should make
_WORSE = 1.3  # the limit, over the usual error
_BY_CHANCE = 1.5  # over the root of a part's rows: added to that, for sampling error
_WORSE_THAN_EVER = 1.2  # times the worst stretch in training
_NEGLIGIBLE = 1e-4  # of the range
RECOVERED = 0.8  # of the limit, below which a stale model is well again
_MAX_EXCESS = 3  # times the limit; a larger error tells no more of when the trouble began


@dataclass(frozen=True, eq=False)
class DriftDetector:
    """Tests whether the mean absolute one-step error stays above a limit over several parts of the latest readings."""

    part: int  # rows
    limits: Floats  # of each target

    @classmethod
    def of(cls, errors: Floats, usual: Floats) -> "DriftDetector":
        """Set the limits from the absolute errors in training, of shape (rows, targets), and the backtest's mean."""
        part = int(np.clip(len(errors) // _TRAINING_PARTS, *_PART_ROWS))
        worst = [_sustained_errors(column, part).max(initial=0) for column in errors.T]
        limits = np.maximum((_WORSE + _BY_CHANCE / np.sqrt(part)) * usual, _WORSE_THAN_EVER * np.array(worst))
        return cls(part, limits.clip(_NEGLIGIBLE))

    def is_stale(self, errors: Floats, was: bool) -> bool:
        """Return whether the model is stale after these live errors, or `was` while they are too few to tell."""
        share = np.fmax.reduce([latest_error(column.copy(), self.part) for column in (errors / self.limits).T])
        return was if np.isnan(share) else bool(share > (RECOVERED if was else 1))

    def onset(self, errors: Floats) -> int:
        """Return the row from which the cumulative sum (CUSUM) of the errors' excess over their limits is largest."""
        excess = np.nan_to_num(np.fmax.reduce(errors / self.limits, axis=1).clip(max=_MAX_EXCESS) - 1)
        return int(np.cumsum(excess[::-1])[::-1].argmax())


@compiled
def latest_error(errors: Floats, part: int) -> float:
    """Return the last of `_sustained_errors`, or NaN if the observed errors are too few."""
    lowest = np.inf
    second = np.inf
    total = 0.0
    count = 0
    for error in errors[::-1]:
        if np.isnan(error):
            continue
        total += error
        count += 1
        if count % part == 0:
            second = min(second, max(lowest, total / part))
            lowest = min(lowest, total / part)
            total = 0.0
        if count == PARTS * part:
            return second
    return np.nan


def _sustained_errors(errors: Floats, part: int) -> Floats:
    """Return the mean error that all parts but one reach, in each stretch of observed errors up to the last."""
    real = errors[~np.isnan(errors)]
    means = real[len(real) % part :].reshape(-1, part).mean(axis=1)
    if len(means) < PARTS:
        return np.empty(0)
    return np.sort(np.lib.stride_tricks.sliding_window_view(means, PARTS), axis=1)[:, 1]
