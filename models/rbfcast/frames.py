"""A frame is the form in which a network sees a series: on a power scale, with its seasons taken out."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.signal import correlate

from rbfcast.arrays import Floats, Integers

Phases = Mapping[float, int]
"""For each period, the time of a history's first value, counted as in the training series."""


@dataclass(frozen=True)
class Power:
    """(x - zero)^exponent for an exponent of 1 or 0.5, or its logarithm for 0."""

    exponent: float = 1.0
    zero: float = 0.0

    @property
    def name(self) -> str | None:
        return {0: "log", 0.5: "sqrt"}.get(self.exponent)

    def forward(self, values: Floats) -> Floats:
        if self.exponent == 1:
            return values
        above = (values - self.zero).clip(1e-9)
        return np.asarray(np.sqrt(above) if self.exponent else np.log(above))

    def inverse(self, values: Floats) -> Floats:
        if self.exponent == 1:
            return values
        return np.asarray((values.clip(0) ** 2 if self.exponent else np.exp(values.clip(max=40))) + self.zero)


def powers(values: Floats, zero: float) -> list[Power]:
    """The scales that suit these values, whose true zero lies at `zero`: all three if none is below it."""
    low, mean = float(values.min()), float(values.mean())
    if low < zero or values.max() - zero < 1.2 * (low - zero):
        return [Power()]
    return [Power(), Power(0.5, zero), Power(0, min(zero, low - 0.05 * (mean - zero)))]


@dataclass(frozen=True, eq=False)
class Season:
    period: float
    profile: Floats  # one cycle, evenly sampled
    start: float  # a time at which a cycle begins

    def at(self, times: Integers) -> Floats:
        size = len(self.profile)
        places = (times - self.start) * (size / self.period) % size
        return np.asarray(np.interp(places, np.arange(size + 1), np.append(self.profile, self.profile[0])))

    def best_phase(self, values: Floats) -> int:
        """The time of the first of `values` at which this profile fits them best, beside a straight line."""
        count, positions = len(values), np.arange(len(values))
        line = np.linalg.qr(np.column_stack([np.ones(count), positions]))[0]
        cycles = self.at(np.arange(count + int(np.ceil(self.period)) - 1))
        overlap = correlate(cycles, values - line @ (values @ line), "valid")
        energy = correlate(cycles**2, np.ones(count), "valid") - sum(correlate(cycles, a, "valid") ** 2 for a in line.T)
        return int(np.argmin(energy - 2 * overlap))


@dataclass(frozen=True, eq=False)
class Frame:
    power: Power = Power()
    seasons: tuple[Season, ...] = ()

    def enter(self, values: Floats, positions: Integers, phases: Phases) -> Floats:
        return self.power.forward(values) - self._seasonal(positions, phases)

    def leave(self, values: Floats, positions: Integers, phases: Phases) -> Floats:
        return self.power.inverse(values + self._seasonal(positions, phases))

    def best_phases(self, values: Floats) -> Phases:
        """Where a history with no dates stands in each season."""
        rest, phases = self.power.forward(values), {}
        for season in self.seasons:
            recent = rest[-int(max(4 * season.period, 100)) :]
            phases[season.period] = season.best_phase(recent) + len(recent) - len(rest)
            rest = rest - season.at(np.arange(len(rest)) + phases[season.period])
        return phases

    def _seasonal(self, positions: Integers, phases: Phases) -> Floats | float:
        return sum((season.at(positions + phases.get(season.period, 0)) for season in self.seasons), 0.0)
