"""Tables of quantiles, with a row for each normal score (z-score) of a fixed grid."""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import betainc, ndtr, ndtri, stdtrit

from rbfcast.core.arrays import Floats, Integers

Z_GRID = np.array([0, 0.3, 0.67, 1, 1.28, 1.64, 1.96, 2.33, 2.8, 3.5, 5, 9])
SIGNED_Z_GRID = np.concatenate([-Z_GRID[:0:-1], Z_GRID])
MEDIAN = len(Z_GRID) - 1  # the median's row in a table
USUAL = 4  # index of the score of an 80% interval, by which widths are compared
TYPICAL = 1.6  # times a normal error's mean size that such an interval reaches
TRUSTED = 6  # index of the highest score, 95%, that a few dozen values can show
RARE = len(Z_GRID) - 2  # and that from which a value is all but impossible

# Student's t, scaled so that its 80% interval is ±1. Its far tail is lighter, as that is widened once more for doubt.
_HEAVY = -stdtrit(5, ndtr(-Z_GRID))
_LIGHT = -stdtrit(12, ndtr(-Z_GRID))
TAILS = np.minimum(_HEAVY, _LIGHT * _HEAVY[TRUSTED] / _LIGHT[TRUSTED]) / _HEAVY[USUAL]


class QuantileTable(NamedTuple):
    """The forecast distribution of one target at each step."""

    center: Floats  # (steps,): the median or, for a count, the mean
    table: Floats  # (quantiles, steps), with a row for each of `SIGNED_Z_GRID`


def score_of(level: float) -> float:
    """Return the normal score of the upper bound of a central interval that holds `level` percent."""
    return float(ndtri(0.5 + level / 200))


def between(table: Floats, knots: Floats, places: Floats | Integers) -> Floats:
    """Interpolate the table's rows, which lie at `knots`, linearly at `places`. Beyond the knots they are held."""
    position = np.interp(places, knots, np.arange(len(knots)))
    row = np.minimum(position.astype(np.int64), max(len(knots) - 2, 0))
    share = (position - row)[..., None]
    low = table[row]
    return np.asarray(low + share * (table[np.minimum(row + 1, len(knots) - 1)] - low))


def quantiles(table: Floats, scores: Floats) -> Floats:
    """Interpolate a table (quantiles, steps) at normal scores that broadcast against its steps."""
    position = np.interp(scores, SIGNED_Z_GRID, np.arange(len(SIGNED_Z_GRID)))
    row = np.minimum(position.astype(np.int64), len(SIGNED_Z_GRID) - 2)
    steps = np.arange(table.shape[1])
    low = table[row, steps]
    return np.asarray(low + (position - row) * (table[row + 1, steps] - low))


def width(table: Floats) -> Floats:
    """Return the width of a table's 80% interval."""
    return np.asarray(table[MEDIAN + USUAL] - table[MEDIAN - USUAL])


@cache
def harrell_davis_weights(count: int) -> Floats:
    """Return Harrell-Davis weights, which estimate a table from sorted values; shape (quantiles, count).

    They are less noisy than any single order statistic.
    """
    chances = ndtr(SIGNED_Z_GRID.clip(-Z_GRID[TRUSTED], Z_GRID[TRUSTED]))[:, None]
    weights = np.diff(betainc(chances * (count + 1), (1 - chances) * (count + 1), np.linspace(0, 1, count + 1)))
    beyond = np.maximum(np.append(TAILS[:0:-1], TAILS) / TAILS[TRUSTED], 1)[:, None]
    return np.asarray(weights[MEDIAN] + beyond * (weights - weights[MEDIAN]))


def grid_quantiles(values: Floats, independent: float) -> Floats:
    """Return the quantiles at `SIGNED_Z_GRID`: empirical as far out as the values show them, then Student's t."""
    shown = max(int(np.searchsorted(1 / ndtr(-Z_GRID), 2 * independent)) - 1, 4)
    median = np.median(values)
    sides = []
    for sign in (-1, 1):
        offsets = np.quantile(sign * (values - median), ndtr(Z_GRID)).clip(0)
        sides.append(np.maximum(offsets, offsets[shown] * TAILS / TAILS[shown] * (np.arange(len(Z_GRID)) > shown)))
    return np.asarray(median + np.concatenate([-sides[0][:0:-1], sides[1]]))
