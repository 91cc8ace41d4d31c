"""Double-double arithmetic in compiled code: a number is the sum of two floats, and has 32 digits (Dekker, 1971).

A `Pair` takes the usual operators, so a formula that is written for floats also compiles for pairs.
"""

import operator
from collections.abc import Callable
from typing import Any, NamedTuple, cast

import numpy as np
from numba import types
from numba.extending import intrinsic, overload

from rbfcast.core.arrays import Floats, compiled


class Pair(NamedTuple):
    high: float
    low: float  # what rounding to `high` left out


@intrinsic
def _fma(_: Any, left: Any, right: Any, addend: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.fma(*arguments)

    return types.float64(types.float64, types.float64, types.float64), generate


fma = cast(Callable[[float, float, float], float], _fma)
"""Return left * right + addend, rounded once."""


@compiled
def normalized(high: float, low: float) -> Pair:
    """Return the exact sum of two floats, of which the first is the larger."""
    total = high + low
    return Pair(total, low - (total - high))


@compiled
def exact_sum(left: float, right: float) -> Pair:
    total = left + right
    taken = total - left
    return Pair(total, (left - (total - taken)) + (right - taken))


@compiled
def add(left: Pair, right: Pair) -> Pair:
    high, low = exact_sum(left.high, right.high)
    return exact_sum(high, low + (left.low + right.low))


@compiled
def subtract(left: Pair, right: Pair) -> Pair:
    return add(left, Pair(-right.high, -right.low))


@compiled
def multiply(left: Pair, right: Pair) -> Pair:
    product = fma(left.high, right.high, 0.0)  # a plain product might be fused with a later sum, and so not rounded
    lost = fma(left.high, right.high, -product)
    return normalized(product, fma(left.high, right.low, fma(left.low, right.high, lost)))


@compiled
def divide(left: Pair, right: Pair) -> Pair:
    inverse = 1 / right.high
    quotient = fma(left.high, inverse, 0.0)
    rest = fma(-quotient, right.low, fma(-quotient, right.high, left.high) + left.low)
    return normalized(quotient, fma(rest, inverse, 0.0))


@compiled
def square_root(value: Pair) -> Pair:
    root = np.sqrt(value.high)
    return normalized(root, (fma(-root, root, value.high) + value.low) / (2 * root))


@compiled
def accumulate(total: Pair, left: float, right: float) -> Pair:
    """Return total + left * right, not normalized, in four operations.

    The product must be less than half the total, so sums start from an offset that is taken off at the end.
    """
    high = fma(left, right, total.high)
    return Pair(high, total.low + fma(left, right, total.high - high))


@compiled
def dot(left: Floats, right: Floats, spare: Floats) -> Pair:
    """Return the dot product of two vectors of pairs, each of shape (2, length). `spare` is scratch space."""
    count = left.shape[1]
    highs = spare[0]
    lows = spare[1]
    for at in range(count):
        highs[at], lows[at] = multiply(Pair(left[0, at], left[1, at]), Pair(right[0, at], right[1, at]))
    while count > 1:  # Adding one half to the other uses the processor's vector units, as a running sum would not.
        half = count // 2
        count -= half
        later_highs = highs[count:]
        later_lows = lows[count:]
        for at in range(half):
            highs[at], lows[at] = add(Pair(highs[at], lows[at]), Pair(later_highs[at], later_lows[at]))
    return Pair(highs[0], lows[0])


def _is_pair(kind: Any) -> bool:
    return getattr(kind, "instance_class", None) is Pair


def _define(symbol: Callable[[Any, Any], Any], operation: Callable[[Pair, Pair], Pair]) -> None:
    """Make an operator work in compiled code on two pairs, or on a pair and a plain number."""

    def implementation(left: Any, right: Any) -> Any:
        if _is_pair(left) and _is_pair(right):
            return lambda left, right: operation(left, right)
        if _is_pair(left):
            return lambda left, right: operation(left, Pair(float(right), 0.0))
        if _is_pair(right):
            return lambda left, right: operation(Pair(float(left), 0.0), right)
        return None

    overload(symbol, strict=False)(implementation)


_define(operator.add, add)
_define(operator.sub, subtract)
_define(operator.mul, multiply)
_define(operator.truediv, divide)
overload(np.sqrt)(lambda value: (lambda value: square_root(value)) if _is_pair(value) else None)
