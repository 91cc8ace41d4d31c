"""The exact period of an oscillation that keeps no clock, and so lasts no whole number of steps."""

from dataclasses import dataclass

import numpy as np

from rbfcast.core.arrays import Floats, Integers

_OFFSETS = np.linspace(-0.75, 0.75, 97)  # of the strongest line, in cycles over the whole record
BAND = 4  # cycles over the whole record, to each side of a line
_FIRST_HARMONICS = 3  # that count even where they did not show, as they may have been missed


@dataclass(frozen=True)
class PeriodEstimate:
    """A period refined between the steps, and how it compares with the period that was detected."""

    period: float
    cycles: int  # of it, in the detected period
    evidence: float  # that the detected period is off, as a log likelihood ratio
    loss: float  # the share of the lines' power that the detected period misses
    purity: float  # the share of the power around the strongest line that is its own; a wandering phase spreads it


def refine_period(period: float, support: Floats, excess: Floats, count: int) -> PeriodEstimate:
    """Refine `period` by a grid search for the frequency whose harmonics have the most power.

    `support` is the evidence for each harmonic of `period`, in the whitened spectrum `excess` of `count` values.
    """
    from scipy.ndimage import map_coordinates  # slow to import

    orders = np.arange(1, len(support) + 1)
    strongest = int(support.argmax()) + 1
    cycles = max(int(divisor) for divisor in _divisors(strongest) if support[orders % divisor > 0].sum() <= 0)
    lines = orders[(orders % cycles == 0) & ((support > 0) | (orders <= _FIRST_HARMONICS * cycles))]
    frequencies = 1 / period + _OFFSETS / (count * strongest)
    places = np.outer(frequencies, lines) * 2 * (len(excess) - 1)
    power = map_coordinates(excess, places[None], mode="mirror").sum(axis=1)
    exact = 1 / (cycles * float(frequencies[power.argmax()]))
    gain = float(power.max() - power[len(_OFFSETS) // 2])
    purity = _purity(excess, strongest / cycles / exact, min(BAND, count / exact / 2), count)
    return PeriodEstimate(
        round(exact, int(np.log10(count / exact)) + 3), cycles, gain, gain / float(power.max()), purity
    )


def _purity(excess: Floats, frequency: float, reach: float, count: int) -> float:
    from scipy.ndimage import map_coordinates  # slow to import

    offsets = np.linspace(-reach, reach, 65)
    band = map_coordinates(excess, (frequency + offsets[None] / count) * 2 * (len(excess) - 1), order=1, mode="mirror")
    return float((band[32] - 1) / max((band.mean() - 1) * 2 * reach, 1e-9))


def _divisors(number: int) -> Integers:
    return np.flatnonzero(number % np.arange(1, number + 1) == 0) + 1
