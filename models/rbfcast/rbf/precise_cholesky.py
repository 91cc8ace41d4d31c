"""Cholesky factorization in double-double arithmetic, for kernel matrices whose eigenvalues pass below rounding.

A matrix or vector of pairs is an array whose first axis holds the high and the low parts.
"""

import numpy as np

from rbfcast.core.arrays import Floats, compiled
from rbfcast.rbf import double_double
from rbfcast.rbf.double_double import Pair, accumulate, add, divide, fma, multiply, normalized, square_root, subtract

_OFFSET = 4.0  # that is added to each entry while `accumulate` works on it; a kernel's entries are at most 1
_PANEL = 16  # rows that are updated together, so that the rows above them are read from memory once


@compiled
def _less_product(total: Pair, left: Pair, right: Pair) -> Pair:
    high, low = accumulate(total, -left.high, right.high)
    return Pair(high, fma(-left.high, right.low, fma(-left.low, right.high, low)))


@compiled
def _eliminate(matrix: Floats, row: int, above: int) -> None:
    """Subtract from a row its multiple of a finished row."""
    factor = Pair(matrix[0, above, row], matrix[1, above, row])
    highs, lows = matrix[0, row, row:], matrix[1, row, row:]
    other_highs, other_lows = matrix[0, above, row:], matrix[1, above, row:]
    for at in range(len(highs)):
        highs[at], lows[at] = _less_product(Pair(highs[at], lows[at]), factor, Pair(other_highs[at], other_lows[at]))


@compiled
def _eliminate_four(matrix: Floats, row: int, above: int, start: int) -> None:
    """Do the same for four finished rows in one pass, from the column `start` on."""
    highs, lows = matrix[0, row, start:], matrix[1, row, start:]
    factor_0 = Pair(matrix[0, above, row], matrix[1, above, row])
    factor_1 = Pair(matrix[0, above + 1, row], matrix[1, above + 1, row])
    factor_2 = Pair(matrix[0, above + 2, row], matrix[1, above + 2, row])
    factor_3 = Pair(matrix[0, above + 3, row], matrix[1, above + 3, row])
    highs_0, lows_0 = matrix[0, above, start:], matrix[1, above, start:]
    highs_1, lows_1 = matrix[0, above + 1, start:], matrix[1, above + 1, start:]
    highs_2, lows_2 = matrix[0, above + 2, start:], matrix[1, above + 2, start:]
    highs_3, lows_3 = matrix[0, above + 3, start:], matrix[1, above + 3, start:]
    for at in range(len(highs)):
        total = _less_product(Pair(highs[at], lows[at]), factor_0, Pair(highs_0[at], lows_0[at]))
        total = _less_product(total, factor_1, Pair(highs_1[at], lows_1[at]))
        total = _less_product(total, factor_2, Pair(highs_2[at], lows_2[at]))
        total = _less_product(total, factor_3, Pair(highs_3[at], lows_3[at]))
        highs[at], lows[at] = normalized(total.high, total.low)


@compiled
def factorize(matrix: Floats, ridge: float) -> bool:
    """Replace the upper triangle of M by U, where Uᵀ U = M + ridge I. Return False if that is not positive definite."""
    size = matrix.shape[1]
    for row in range(size):
        matrix[1, row, row] += ridge
        for column in range(size):
            entry = Pair(matrix[0, row, column], matrix[1, row, column]) if column >= row else Pair(0.0, 0.0)
            matrix[0, row, column], matrix[1, row, column] = add(entry, Pair(_OFFSET, 0.0))
    for start in range(0, size, _PANEL):
        end = min(start + _PANEL, size)
        for above in range(0, start, 4):
            for row in range(start, end):
                _eliminate_four(matrix, row, above, start)
        for row in range(start, end):
            for above in range(start, row):
                _eliminate(matrix, row, above)
            highs, lows = matrix[0, row, row:], matrix[1, row, row:]
            pivot = subtract(Pair(highs[0], lows[0]), Pair(_OFFSET, 0.0))
            if not pivot.high > 0:
                return False
            inverse = divide(Pair(1.0, 0.0), square_root(pivot))
            for at in range(len(highs)):
                highs[at], lows[at] = multiply(subtract(Pair(highs[at], lows[at]), Pair(_OFFSET, 0.0)), inverse)
    return True


@compiled
def substitute(factor: Floats, vector: Floats) -> None:
    """Replace a vector of pairs b by the solution x of Uᵀ U x = b."""
    size = vector.shape[1]
    spare = np.empty((2, size))
    for row in range(size):
        highs, lows = vector[0, row:], vector[1, row:]
        factor_highs, factor_lows = factor[0, row, row:], factor[1, row, row:]
        solved = divide(Pair(highs[0], lows[0]), Pair(factor_highs[0], factor_lows[0]))
        for at in range(len(highs)):
            product = multiply(solved, Pair(factor_highs[at], factor_lows[at]))
            highs[at], lows[at] = subtract(Pair(highs[at], lows[at]), product)
        highs[0], lows[0] = solved
    for row in range(size - 1, -1, -1):
        rest = Pair(vector[0, row], vector[1, row])
        if row < size - 1:
            rest = subtract(rest, double_double.dot(factor[:, row, row + 1 :], vector[:, row + 1 :], spare))
        vector[0, row], vector[1, row] = divide(rest, Pair(factor[0, row, row], factor[1, row, row]))
