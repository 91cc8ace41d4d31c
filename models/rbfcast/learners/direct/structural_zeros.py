"""The steps at which a series is always 0, as a shop's sales are on Sundays or when an input says that it is shut."""

from dataclasses import dataclass

import numpy as np

from rbfcast.core.arrays import Flags, Floats, Integers

_LEAST_TIMES = 2
_BY_CHANCE = 0.05  # the share of zeros among the other steps, up to which those at a closure are no accident


@dataclass(frozen=True)
class StructuralZeros:
    """Closures by the place in a period, and by inputs that are flags."""

    period: int = 1
    places: tuple[int, ...] = ()  # in that period
    flags: tuple[tuple[int, float], ...] = ()  # an input, and its value

    @classmethod
    def of(cls, values: Floats, real: Flags, inputs: Floats, period: int, end: int) -> "StructuralZeros":
        """Find the closures of a series whose last position is `end - 1`."""
        zero, times = real & (values == 0), np.arange(end - len(values), end)
        if zero.sum() < _LEAST_TIMES or values.min() < 0:
            return cls()

        def shut(rows: Flags) -> bool:
            return bool((rows & real).sum() >= _LEAST_TIMES and zero[rows & real].all())

        places = tuple(place for place in range(period) if shut(times % period == place))
        binary = np.flatnonzero(np.isin(inputs, (0, 1)).all(axis=0)).tolist()
        flags = tuple((column, state) for column in binary for state in (0.0, 1.0) if shut(inputs[:, column] == state))
        found = cls(period, places, flags)
        others = real & ~found.at(times, inputs)
        return found if others.sum() > _LEAST_TIMES and zero[others].mean() <= _BY_CHANCE else cls()

    def __bool__(self) -> bool:
        return bool(self.places or self.flags)

    def at(self, times: Integers, inputs: Floats) -> Flags:
        """Flag the closed positions, given the inputs there; shape (…, time, inputs)."""
        closed = np.isin(times % self.period, self.places)
        for column, state in self.flags:
            closed |= inputs[..., column] == state
        return closed
