"""The compiled inner loops that training and forecasting share.

They live in one file because numba's disk cache notices a change only in the file of the function it holds.
"""

import math

import numpy as np

from rbfcast.arrays import Floats, Integers, compiled

_ROUNDER = 1.5 * 2.0**52  # adding it rounds to a whole number, which lands in the low bits
_LN2_HIGH, _LN2_LOW = 6.93147180369123816490e-01, 1.90821492927058770002e-10
_TAYLOR = tuple(1 / math.factorial(order) for order in range(13, -1, -1))
_FLOOR = -100.0  # products of smaller activations become denormal, which slows BLAS a hundredfold


@compiled
def decay(exponent: float) -> float:
    """exp(exponent) for exponents up to 0, to within rounding.

    Unlike the C library's, this one is plain arithmetic, so loops over it use the processor's vector units.
    """
    exponent = max(exponent, _FLOOR)
    shifted = exponent * 1.4426950408889634 + _ROUNDER
    twos = shifted - _ROUNDER
    rest = exponent - twos * _LN2_HIGH - twos * _LN2_LOW
    total = 0.0
    for coefficient in _TAYLOR:
        total = total * rest + coefficient
    power: float = np.int64((np.float64(shifted).view(np.int64) + 1023) << 52).view(np.float64)
    return total * power


@compiled
def squared_distances(point: Floats, columns: Floats, out: Floats) -> None:
    """From `point` to each column of `columns`. Differences, not dot products, which cancel for near points."""
    out[:] = 0.0
    paired = len(point) // 2 * 2
    for axis in range(0, paired, 2):
        first, second = point[axis], point[axis + 1]
        for unit in range(len(out)):
            out[unit] += (first - columns[axis, unit]) ** 2 + (second - columns[axis + 1, unit]) ** 2
    for axis in range(paired, len(point)):
        first = point[axis]
        for unit in range(len(out)):
            out[unit] += (first - columns[axis, unit]) ** 2


@compiled
def gaussians(point: Floats, columns: Floats, rates: Floats, out: Floats) -> None:
    squared_distances(point, columns, out)
    for unit in range(len(out)):
        out[unit] = decay(out[unit] * rates[unit])


@compiled
def gaussian_matrix(points: Floats, columns: Floats, rates: Floats) -> Floats:
    out = np.empty((len(points), len(rates)))
    for row in range(len(points)):
        gaussians(points[row], columns, rates, out[row])
    return out


@compiled
def nearest(points: Floats, columns: Floats, penalties: Floats) -> tuple[Integers, Floats]:
    """For each point, the column with the least penalty * distance², and the plain distance to it."""
    owners, distances = np.empty(len(points), np.int64), np.empty(len(points))
    squares = np.empty(len(penalties))
    for row in range(len(points)):
        squared_distances(points[row], columns, squares)
        best, least = 0, np.inf
        for unit in range(len(squares)):
            if squares[unit] * penalties[unit] < least:
                best, least = unit, squares[unit] * penalties[unit]
        owners[row], distances[row] = best, np.sqrt(squares[best])
    return owners, distances


@compiled
def roll(
    paths: Floats,
    known: int,
    lags: Integers,
    lead: int,
    columns: Floats,
    rates: Floats,
    weights: Floats,
    low: float,
    high: float,
) -> None:
    """Continue each row of `paths`, whose first `known` values are history, feeding forecasts back."""
    state, hidden = np.empty(len(lags)), np.empty(len(rates))
    for row in range(len(paths)):
        for time in range(known, paths.shape[1]):
            for axis in range(len(lags)):
                state[axis] = paths[row, time - lead - lags[axis]]
            gaussians(state, columns, rates, hidden)
            total = 0.0
            for unit in range(len(hidden)):
                total += hidden[unit] * weights[unit]
            paths[row, time] = min(max(total, low), high)
