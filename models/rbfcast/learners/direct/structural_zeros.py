"""The steps at which a series is always 0, as a shop's sales are on Sundays or when an input says that it is shut."""

from dataclasses import dataclass, replace

import numpy as np

from rbfcast.core.arrays import Flags, Floats, Integers

_LEAST_TIMES = 2
_BY_CHANCE = 0.05  # the share of zeros among the other steps, up to which those at a closure are no accident
_LEAST_SHARED_TIMES = 10  # over all series of a panel

Flag = tuple[int, float]
"""An input, and its value."""


@dataclass(frozen=True)
class StructuralZeros:
    """Closures by the place in a period, and by inputs that are flags."""

    period: int = 1
    places: tuple[int, ...] = ()  # in that period
    flags: tuple[Flag, ...] = ()

    @classmethod
    def of(cls, values: Floats, real: Flags, inputs: Floats, period: int, end: int) -> "StructuralZeros":
        """Find the closures of a series whose last position is `end - 1`."""
        zero = real & (values == 0)
        if np.count_nonzero(zero) < _LEAST_TIMES or values.min() < 0:
            return cls()
        times = np.arange(end - len(values), end)

        def shut(rows: Flags) -> bool:
            return bool((rows & real).sum() >= _LEAST_TIMES and zero[rows & real].all())

        places = tuple(place for place in range(period) if shut(times % period == place))
        flags = tuple((column, state) for column, state in _flags_of(inputs) if shut(inputs[:, column] == state))
        found = cls(period, places, flags)
        others = real & ~found.at(times, inputs)
        return found if others.sum() > _LEAST_TIMES and zero[others].mean() <= _BY_CHANCE else cls()

    def with_flags(self, shared: tuple[Flag, ...], values: Floats, inputs: Floats) -> "StructuralZeros":
        """Return these closures with the flags that shut other series, unless these real values belie them."""
        flags = [(column, state) for column, state in shared if not values[inputs[:, column] == state].any()]
        return replace(self, flags=tuple(dict.fromkeys([*self.flags, *flags])))

    def __bool__(self) -> bool:
        return bool(self.places or self.flags)

    def at(self, times: Integers, inputs: Floats) -> Flags:
        """Flag the closed positions, given the inputs there; shape (…, time, inputs)."""
        closed = np.isin(times % self.period, self.places)
        for column, state in self.flags:
            closed |= inputs[..., column] == state
        return closed


def closing_flags(values: Floats, inputs: Floats) -> tuple[Flag, ...]:
    """Return the flags at which the real values of many series are nearly always 0, though they mostly are not."""
    found = []
    for column, state in _flags_of(inputs):
        is_set = inputs[:, column] == state
        if not _LEAST_SHARED_TIMES <= is_set.sum() < len(values):
            continue
        if np.mean(values[is_set] != 0) <= _BY_CHANCE and np.mean(values[~is_set] != 0) > 0.5:
            found.append((column, state))
    return tuple(found)


def _flags_of(inputs: Floats) -> list[Flag]:
    """Return both values of each input that is only ever 0 or 1."""
    binary = np.flatnonzero(np.isin(inputs, (0, 1)).all(axis=0)).tolist()
    return [(column, state) for column in binary for state in (0.0, 1.0)]
