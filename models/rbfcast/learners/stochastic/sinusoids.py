"""Harmonic regression: a level and a few sinusoids, whose periods need be neither whole nor in any ratio."""

from dataclasses import dataclass

import numpy as np

from rbfcast.core.arrays import Floats, Integers
from rbfcast.core.series import Series
from rbfcast.learners.base import MOST_ROWS, Learner, SearchContext
from rbfcast.learners.forecaster import Forecaster
from rbfcast.learners.stochastic.averaged_smoothing import separately

_RECENT = 2000  # rows that give the frequencies
_WINDOW_SHARE, _LONGEST = 0.7, 300  # of the training rows in a window, and their number at most
_MOST_TONES = 4
_ROUNDS = 2  # of finding each frequency again
_PADDING = 32  # the FFT's length over the series'
_LEAST_CYCLES = 1.5  # in the series
_PENALTY = 6  # times the log of the length: the gain in deviance that a tone must bring


@dataclass(frozen=True)
class Sinusoids(Learner):
    """Takes the frequencies from the series, and their amplitudes and phases from the window before each forecast."""

    window: int
    horizon: int

    @classmethod
    def within(cls, context: SearchContext) -> "Sinusoids":
        """Return the candidate whose window suits the training series."""
        return cls(int(np.clip(_WINDOW_SHARE * context.room, 1, _LONGEST)), context.horizon)

    def learn(self, series: Series) -> Forecaster:
        recent, rows = series.longest_run().tail(_RECENT), min(self.horizon, MOST_ROWS)
        columns = recent.values.T[: series.schema.predicted]
        return separately([self._block(values, rows) for values in columns], series, family="sinusoids")

    def _block(self, values: Floats, rows: int) -> Floats:
        """Return the weights of a window's values, newest first, and a constant; shape (window + 1, rows)."""
        frequencies = strongest_frequencies(values)
        past = _waves(-1 - np.arange(self.window), frequencies)
        future = _waves(np.arange(rows), frequencies)
        return np.vstack([(future @ np.linalg.pinv(past, 1e-3)).T, np.zeros(rows)])


def strongest_frequencies(values: Floats) -> list[float]:
    """Return the frequencies, in cycles a step, of the sinusoids that stand out from the noise.

    Each is the periodogram's peak once the others are taken out, and all are found again after each new one (RELAX).
    """
    count = len(values)
    frequencies: list[float] = []
    variance = values.var()
    while len(frequencies) < _MOST_TONES:
        more = [*frequencies, _peak(_residuals(values, frequencies))]
        for _ in range(_ROUNDS * len(more)):
            more = [*more[1:], _peak(_residuals(values, more, keep_first=True))]
        reduced = _residuals(values, more).var()
        if reduced >= variance * count ** (-_PENALTY / count):
            break
        frequencies, variance = more, reduced
    return frequencies


def _peak(values: Floats) -> float:
    """Return the frequency at which the periodogram is highest."""
    size = 2 ** int(np.log2(_PADDING * len(values)))
    first = int(_LEAST_CYCLES * size / len(values))
    return float((first + np.abs(np.fft.rfft(values, size))[first:].argmax()) / size)


def _residuals(values: Floats, frequencies: list[float], keep_first: bool = False) -> Floats:
    """Return the values less their least-squares level and sinusoids, of which the first may stay in."""
    design = _waves(np.arange(len(values)), frequencies)
    weights = np.linalg.lstsq(design, values, 1e-6)[0]
    if keep_first:
        weights[[1, 1 + len(frequencies)]] = 0
    return np.asarray(values - design @ weights)


def _waves(times: Integers, frequencies: list[float]) -> Floats:
    """Return a column of ones, then a cosine for each frequency, then a sine for each."""
    angles = 2 * np.pi * np.outer(times, frequencies)
    return np.column_stack([np.ones(len(times)), np.cos(angles), np.sin(angles)])
