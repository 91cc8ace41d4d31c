"""Telling spiky noise from other series: its one-step errors have heavy tails, and the large ones come singly.

A real metric's errors have heavy tails too, but come in clusters, as it has faults and busy spells.
"""

import numpy as np

from rbfcast.core.arrays import Floats, compiled

# The running moments: how many pairs of successive sizes they cover, three means over those, and the latest size.
_PAIRS, _MEAN, _MEAN_SQUARE, _MEAN_PRODUCT, _LATEST, MOMENTS = range(6)
_MOST_PAIRS = 20_000  # beyond which the older ones fade
_STANDARD_ERRORS = 3  # of the sizes' autocorrelation at lag 1, which chance may explain
_LIGHT_VARIATION = 0.8  # the sizes' coefficient of variation up to which tails are light. Gaussian errors have 0.76
_DOUBT = 0.1  # how far past its limit either measure must be to count in full
_LEAST_VARIANCE = 1e-9  # for errors that are all alike


def no_moments() -> Floats:
    """Return the moments of a series that has no errors yet."""
    moments = np.zeros(MOMENTS)
    moments[_LATEST] = np.nan
    return moments


def without_largest(moments: Floats, errors: Floats) -> Floats:
    """Return the moments as if the largest of these errors had not come, so that a lone glitch is no sign of noise."""
    size = min(float(np.nanmax(errors, initial=0)), 1)
    others = moments.copy()
    others[_MEAN] = max(moments[_MEAN] - size / max(moments[_PAIRS], 1), 0)
    others[_MEAN_SQUARE] = max(moments[_MEAN_SQUARE] - size**2 / max(moments[_PAIRS], 1), 0)
    return others


@compiled
def spikiness_of(moments: Floats) -> float:
    """Return how sure it is that the errors are those of spiky noise, from 0 to 1."""
    squared_mean = moments[_MEAN] ** 2
    variance = max(moments[_MEAN_SQUARE] - squared_mean, 0)
    variation = np.sqrt(variance / max(squared_mean, _LEAST_VARIANCE))
    standard_error = 1 / np.sqrt(max(moments[_PAIRS], 1.0))  # about that of both measures
    autocorrelation = (moments[_MEAN_PRODUCT] - squared_mean) / max(variance, _LEAST_VARIANCE)
    heavy = (variation - _LIGHT_VARIATION - standard_error / 2) / _DOUBT
    clustered = (autocorrelation - _STANDARD_ERRORS * standard_error) / _DOUBT
    return float(max(min(heavy, 1 - clustered, 1.0), 0.0))


@compiled
def follow_spikiness(errors: Floats, moments: Floats) -> Floats:
    """Return `spikiness_of` the errors before each of these, and add them to `moments` in place.

    `errors` are sizes in the limit for outliers. None counts for more than that, or a glitch would hide the rest.
    """
    spikiness = np.empty(len(errors))
    for row, error in enumerate(errors):
        spikiness[row] = spikiness_of(moments)
        size = 1.0 if error > 1 else error
        product = size * moments[_LATEST]
        moments[_LATEST] = size
        if np.isnan(product):
            continue
        moments[_PAIRS] = min(moments[_PAIRS] + 1, _MOST_PAIRS)
        weight = 1 / moments[_PAIRS]
        moments[_MEAN] += weight * (size - moments[_MEAN])
        moments[_MEAN_SQUARE] += weight * (size * size - moments[_MEAN_SQUARE])
        moments[_MEAN_PRODUCT] += weight * (product - moments[_MEAN_PRODUCT])
    return spikiness
