"""Scores of errors of shape (windows, steps), in which NaN is a step with no truth. Lower is better."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from rbfcast.core.arrays import Floats
from rbfcast.core.reports.fit import Score

_AGEING = 1.5  # the oldest window counts exp(-1.5) as much as the newest
_SATURATED = 0.9  # of its largest error: from there on, a rival foresees nothing


class Metric(NamedTuple):
    name: Score  # as the report gives it
    score: Callable[[Floats], float]


def magnitudes(errors: Floats) -> Floats:
    """From (windows, steps, targets), the root mean square over the targets that have a truth."""
    if errors.shape[2] == 1:
        return np.abs(errors[..., 0])
    counts = (~np.isnan(errors)).sum(axis=2)
    return np.asarray(np.sqrt(np.nansum(errors**2, axis=2) / np.where(counts, counts, np.nan)))


def log_max_error(errors: Floats, lost: float = np.inf) -> float:
    """The mean log of the worst error so far: it rewards staying close for long, on every scale of error.

    An error above `lost` counts as that, so that a vague network does not win by what follows the loss.
    """
    worst = np.fmax.accumulate(np.abs(errors), axis=1)[~np.isnan(errors)]
    return float(np.log(worst.clip(max=lost) + 1e-15).mean())


def error_growth(errors: Floats) -> float:
    """How much the log of the worst error so far grows, on average, over the later half of a window; 0 if unknown."""
    worst = np.fmax.accumulate(np.abs(errors), axis=1) + 1e-15
    growth = np.log(worst[:, -1] / worst[:, errors.shape[1] // 2])
    known = growth[~np.isnan(growth) & ~np.isnan(errors[:, -1])]
    return float(known.mean()) if len(known) else 0.0


def mean_error(errors: Floats) -> float:
    """The mean absolute error, with recent windows counting more."""
    counts = (~np.isnan(errors)).sum(axis=1)
    means = np.fmax(np.abs(errors), 0).sum(axis=1) / np.maximum(counts, 1)
    weights = np.exp(np.arange(len(errors)) * (_AGEING / max(len(errors) - 1, 1))) * (counts > 0)
    return float(weights @ means / weights.sum())


def root_mean_square(errors: Floats) -> float:
    """With recent windows counting more. The expected value does best by this, as the median does by `mean_error`."""
    return float(np.sqrt(mean_error(errors**2)))


def error_ratio(errors: Floats, rival: Floats) -> float:
    """The least ratio of typical errors over a few neighboring steps, among the steps that the rival can foresee."""
    from scipy.ndimage import uniform_filter1d  # slow to import

    counts = (~np.isnan(errors)).sum(axis=0)
    steps = counts >= max(counts.max() / 2, 1)
    ours, theirs = (np.nansum(np.sqrt(np.abs(side)), axis=0)[steps] / counts[steps] for side in (errors, rival))
    reach = int(np.argmax(theirs >= _SATURATED * theirs.max())) + 2
    ratios = ((ours + 1e-6) / (theirs + 1e-6))[:reach] ** 2
    return float(uniform_filter1d(ratios, max(reach // 3, 1), mode="nearest").min())
