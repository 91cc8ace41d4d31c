"""The compiled inner loops that training and forecasting share.

No kernel calls `np.zeros`, which would take half a second to compile.
"""

import math
from typing import Any

import numpy as np

from rbfcast.core.arrays import Floats, Integers, compiled, inlined
from rbfcast.rbf import double_double
from rbfcast.rbf.double_double import Pair

SHAPES = ("gaussian", "rational", "multiquadric", "flat")
GAUSSIAN, RATIONAL, MULTIQUADRIC, FLAT = range(len(SHAPES))
MOST_DEGREE = 12

_ROUNDER = 1.5 * 2.0**52  # adding it rounds to a whole number, which lands in the low bits
_LN2_HIGH = 6.93147180369123816490e-01  # ln 2 in two parts, so that multiples of the first are exact
_LN2_LOW = 1.90821492927058770002e-10
_TAYLOR = tuple(1 / math.factorial(order) for order in range(13, -1, -1))
_GRID = 96.0  # adding and subtracting it rounds a coordinate to 2⁻⁴⁶, after which differences are exact
_SQUARES_OFFSET = 256.0  # from which precise squared distances are summed; no unit responds at that distance
_MIN_EXPONENT = -100.0  # products of smaller activations become denormal, which slows BLAS a hundredfold


@compiled
def decay(exponent: float) -> float:
    """Return exp(exponent) for exponents up to 0, to within rounding, by range reduction and a Taylor series.

    Unlike the C library's, this one is plain arithmetic, so loops over it use the processor's vector units.
    """
    exponent = max(exponent, _MIN_EXPONENT)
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
    """Fill `out` with the squared distance from `point` to each column of `columns`.

    It sums squared differences, since dot products cancel for near points.
    """
    for unit in range(len(out)):
        out[unit] = 0.0
    paired = len(point) // 2 * 2
    for axis in range(0, paired, 2):
        first = point[axis]
        second = point[axis + 1]
        for unit in range(len(out)):
            out[unit] += (first - columns[axis, unit]) ** 2 + (second - columns[axis + 1, unit]) ** 2
    for axis in range(paired, len(point)):
        first = point[axis]
        for unit in range(len(out)):
            out[unit] += (first - columns[axis, unit]) ** 2


@compiled
def _rational(square: Any, rate: float) -> Any:
    """Return the rational unit's response at a squared distance, which is a float or a `Pair`."""
    base = 1 - 0.25 * square * rate
    base = base * base
    return 1 / (base * base)


@compiled
def _multiquadric(square: Any, rate: float) -> Any:
    """Return the same of the inverse multiquadric."""
    return 1 / np.sqrt(1 - 2 * square * rate)


@compiled
def activate(point: Floats, columns: Floats, rates: Floats, shape: int, out: Floats) -> None:
    """Fill `out` with each unit's response to one point. `rates` is -1 / (2 width²), and `shape` indexes `SHAPES`."""
    if shape == FLAT:
        powers = np.empty(MOST_DEGREE + 1)
        powers[0] = 1.0
        for unit in range(len(out)):
            out[unit] = 1.0
        for axis in range(len(point)):
            for degree in range(1, len(powers)):
                powers[degree] = powers[degree - 1] * point[axis]
            for unit in range(len(out)):
                out[unit] *= powers[int(columns[axis, unit])]
        return
    squared_distances(point, columns, out)
    _respond_at(out, rates, shape)


@compiled
def _respond_at(squares: Floats, rates: Floats, shape: int) -> None:
    """Replace each unit's squared distance by its response."""
    if shape == GAUSSIAN:
        for unit in range(len(squares)):
            squares[unit] = decay(squares[unit] * rates[unit])
    elif shape == RATIONAL:
        for unit in range(len(squares)):
            squares[unit] = _rational(squares[unit], rates[unit])
    else:
        for unit in range(len(squares)):
            squares[unit] = _multiquadric(squares[unit], rates[unit])


@compiled
def respond(point: Floats, columns: Floats, rates: Floats, shape: int, odd: bool, out: Floats, spare: Floats) -> None:
    """Fill `out` as `activate` does, less the response to -point if the units are odd. `spare` is scratch space."""
    activate(point, columns, rates, shape, out)
    if odd:
        mirrored = np.empty(len(point))
        for axis in range(len(point)):
            mirrored[axis] = -point[axis]
        activate(mirrored, columns, rates, shape, spare[: len(out)])
        for unit in range(len(out)):
            out[unit] -= spare[unit]


@compiled
def on_grid(coordinates: Any) -> Any:
    """Return coordinates rounded so that the difference of two is exact, as precise units need their centers."""
    return (coordinates + _GRID) - _GRID


@compiled
def _activate_precisely(point: Floats, sign: float, columns: Floats, rates: Floats, shape: int, out: Floats) -> None:
    """Fill `out` (2, units) with the responses to sign * point, in double-double. The units must not be Gaussian."""
    highs = out[0]
    lows = out[1]
    count = len(rates)
    for unit in range(count):
        highs[unit] = _SQUARES_OFFSET
        lows[unit] = 0.0
    for axis in range(len(point)):
        coordinate = sign * on_grid(point[axis])
        centers = columns[axis]
        for unit in range(count):
            difference = coordinate - centers[unit]
            highs[unit], lows[unit] = double_double.accumulate(Pair(highs[unit], lows[unit]), difference, difference)
    for unit in range(count):
        highs[unit], lows[unit] = double_double.exact_sum(highs[unit] - _SQUARES_OFFSET, lows[unit])
    if shape == RATIONAL:
        for unit in range(count):
            highs[unit], lows[unit] = _rational(Pair(highs[unit], lows[unit]), rates[unit])
    else:
        for unit in range(count):
            highs[unit], lows[unit] = _multiquadric(Pair(highs[unit], lows[unit]), rates[unit])


@compiled
def respond_precisely(
    point: Floats, columns: Floats, rates: Floats, shape: int, odd: bool, out: Floats, spare: Floats
) -> None:
    """Do as `respond` does in double-double, for the first `len(rates)` units. `out` and `spare` are (2, units)."""
    _activate_precisely(point, 1.0, columns, rates, shape, out)
    if odd:
        _activate_precisely(point, -1.0, columns, rates, shape, spare)
        for unit in range(len(rates)):
            mirrored = Pair(spare[0, unit], spare[1, unit])
            out[0, unit], out[1, unit] = double_double.subtract(Pair(out[0, unit], out[1, unit]), mirrored)


@compiled
def precise_kernel_matrix(centers: Floats, columns: Floats, rates: Floats, shape: int, odd: bool) -> Floats:
    """Return the upper triangle of the units' responses to their own centers; shape (2, units, units)."""
    count = len(rates)
    out = np.empty((2, count, count))
    responses = np.empty((2, count))
    spare = np.empty((2, count))
    for column in range(count):
        respond_precisely(centers[column], columns, rates[: column + 1], shape, odd, responses, spare)
        for row in range(column + 1):
            out[0, row, column] = responses[0, row]
            out[1, row, column] = responses[1, row]
    return out


@compiled
def precise_outputs(points: Floats, columns: Floats, rates: Floats, shape: int, odd: bool, weights: Floats) -> Floats:
    """Return a network's outputs, of shape (points, outputs), from weights of shape (outputs, 2, units)."""
    out = np.empty((len(points), len(weights)))
    responses = np.empty((2, len(rates)))
    spare = np.empty((2, len(rates)))
    for row in range(len(points)):
        respond_precisely(points[row], columns, rates, shape, odd, responses, spare)
        for output in range(len(weights)):
            out[row, output] = double_double.dot(responses, weights[output], spare).high
    return out


@compiled
def activation_matrix(points: Floats, columns: Floats, rates: Floats, shape: int, odd: bool, lower: bool) -> Floats:
    """Return the design matrix, of shape (points, units). With `lower`, only the lower triangle is set."""
    out = np.empty((len(points), len(rates)))
    spare = np.empty(len(rates))
    for row in range(len(points)):
        respond(points[row], columns, rates, shape, odd, out[row, : row + 1 if lower else len(rates)], spare)
    return out


@compiled
def _falloff(activations: Floats, squares: Floats, rates: Floats, shape: int) -> None:
    """Replace each unit's squared distance in `squares` by -dk/dq, where k is its response and q is as in `Units`."""
    if shape == GAUSSIAN:
        for unit in range(len(squares)):
            squares[unit] = activations[unit]
    elif shape == RATIONAL:
        for unit in range(len(squares)):
            base = 1 - 0.25 * squares[unit] * rates[unit]
            squares[unit] = (activations[unit] * base) ** 2 * base
    else:
        for unit in range(len(squares)):
            squares[unit] = activations[unit] ** 3


@compiled
def activations_and_falloffs(points: Floats, columns: Floats, rates: Floats, shape: int) -> Floats:
    """Return the design matrix of even units that are not flat, and their `_falloff`; shape (2, points, units)."""
    out = np.empty((2, len(points), len(rates)))
    for row in range(len(points)):
        squared_distances(points[row], columns, out[1, row])
        for unit in range(len(rates)):
            out[0, row, unit] = out[1, row, unit]
        _respond_at(out[0, row], rates, shape)
        _falloff(out[0, row], out[1, row], rates, shape)
    return out


@compiled
def nearest(points: Floats, columns: Floats, penalties: Floats) -> Integers:
    """Return, for each point, the index of the column with the least penalty * distance²."""
    labels = np.empty(len(points), np.int64)
    squares = np.empty(len(penalties))
    for row in range(len(points)):
        squared_distances(points[row], columns, squares)
        best = 0
        least = np.inf
        for unit in range(len(squares)):
            if squares[unit] * penalties[unit] < least:
                best = unit
                least = squares[unit] * penalties[unit]
        labels[row] = best
    return labels


@compiled
def farthest_first(columns: Floats, count: int) -> Integers:
    """Return the indices of up to `count` columns, by farthest-point sampling.

    Each is the farthest from those before it, so rare states are covered too.
    """
    gaps = np.empty(columns.shape[1])
    squares = np.empty(columns.shape[1])
    point = np.empty(len(columns))
    chosen = np.empty(count, np.int64)
    chosen[0] = 0
    for turn in range(1, count):
        for axis in range(len(point)):
            point[axis] = columns[axis, chosen[turn - 1]]
        squared_distances(point, columns, squares)
        chosen[turn] = 0
        widest = -1.0
        for column in range(len(gaps)):
            gaps[column] = min(gaps[column], squares[column]) if turn > 1 else squares[column]
            if gaps[column] > widest:
                chosen[turn] = column
                widest = gaps[column]
        if gaps[chosen[turn]] < 1e-20:
            return chosen[:turn]
    return chosen


@inlined
def dot(left: Floats, right: Floats) -> float:
    """Return a dot product from four running sums: fast, yet the same on every run, unlike BLAS's threads."""
    first = second = third = fourth = 0.0
    whole = len(left) // 4 * 4
    for at in range(0, whole, 4):
        first += left[at] * right[at]
        second += left[at + 1] * right[at + 1]
        third += left[at + 2] * right[at + 2]
        fourth += left[at + 3] * right[at + 3]
    for at in range(whole, len(left)):
        first += left[at] * right[at]
    return (first + second) + (third + fourth)


@compiled
def banded_gram(rows: Floats) -> Floats:
    """Return A Aᵀ as [row, distance below the diagonal], where each row of A starts one place after the last.

    `rows` holds each row's non-zero stretch, from its last place backward.
    """
    count, width = rows.shape
    bands = np.empty((count, width))
    for row in range(count):
        for below in range(width):
            bands[row, below] = dot(rows[row, : width - below], rows[row + below, below:]) if row + below < count else 0
    return bands


@compiled
def interquartile_mean(votes: Floats) -> float:
    """Return the interquartile mean, which for up to four values is the median. Sorts `votes` in place.

    Every ensemble combines its members in this way.
    """
    for done in range(1, len(votes)):
        while done > 0 and votes[done] < votes[done - 1]:
            votes[done], votes[done - 1] = votes[done - 1], votes[done]
            done -= 1
    dropped = (len(votes) + 1) // 4
    total = 0.0
    for kept in range(dropped, len(votes) - dropped):
        total += votes[kept]
    return total / (len(votes) - 2 * dropped)


@compiled
def interquartile_means(votes: Floats) -> Floats:
    """Return the interquartile mean of each row."""
    out = np.empty(len(votes))
    for row in range(len(votes)):
        out[row] = interquartile_mean(votes[row])
    return out
