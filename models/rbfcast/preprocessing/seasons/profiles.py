"""The shape of a season, and its estimate from one variable's values."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rbfcast.core.arrays import Flags, Floats, Integers
from rbfcast.preprocessing.filters import overlaps

_COARSE_PERIOD = 48  # steps in a period, below which a straight line between two steps misses its shape
_INDEPENDENT_PLACES = 4  # in a cycle, at most: the errors of neighboring places are alike
_OVERSAMPLING = 8  # points in such a profile, for each step


@dataclass(frozen=True, eq=False)
class Cycle(ABC):
    """A periodic component of a variable."""

    period: float  # in steps

    @abstractmethod
    def at(self, times: Integers) -> Floats:
        """Return the component's value at each of these positions."""

    @property
    def _turns(self) -> int:
        """The cycles in which to look for a phase, since the steps may fall on other places in each."""
        return 1

    def best_phase(self, values: Floats) -> int:
        """Return the time of the first of `values` at which this cycle, plus a straight line, fits them best."""
        count = len(values)
        positions = np.arange(len(values))
        line = np.linalg.qr(np.column_stack([np.ones(count), positions]))[0]
        cycles = self.at(np.arange(count + int(np.ceil(self._turns * self.period)) - 1))
        overlap = overlaps(cycles, values - line @ (values @ line))
        energy = overlaps(cycles**2, np.ones(count)) - sum(overlaps(cycles, column) ** 2 for column in line.T)
        return int(np.argmin(energy - 2 * overlap))


@dataclass(frozen=True, eq=False)
class Season(Cycle):
    """A seasonal profile that repeats with a fixed period, which need not be a whole number of steps."""

    profile: Floats  # one cycle, evenly sampled
    start: float  # a time at which a cycle begins

    def at(self, times: Integers) -> Floats:
        """Return the profile at each of these positions, interpolated linearly."""
        size = len(self.profile)
        places = (times - self.start) * (size / self.period) % size
        return np.asarray(np.interp(places, *self._closed))

    @property
    def _turns(self) -> int:
        return max(int(len(self.profile) / self.period), 1)

    @cached_property
    def _closed(self) -> tuple[Floats, Floats]:
        return np.arange(len(self.profile) + 1.0), np.append(self.profile, self.profile[0])


def seasonal_means(times: Integers, values: Floats, period: float, at: Integers) -> Floats:
    """Return, for each time in `at`, the mean of the values at its place in the period, or of all if it has none."""
    places = (times % period).astype(np.int64)
    size = int(np.ceil(period))
    counts = np.bincount(places, minlength=size)
    means = np.where(counts > 0, np.bincount(places, values, size) / counts.clip(1), values.mean())
    return np.asarray(means[(at % period).astype(np.int64)])


def estimate_season(values: Floats, observed: Flags, period: float, *memories: float) -> Season:
    """Return one variable's seasonal profile: a weighted mean of its detrended cycles.

    A memory is the age, in cycles, at which one counts 1/e as much as the last; several are averaged by their fit.
    Outliers are clipped, and each harmonic is shrunk by how much it varies between cycles, as in a Wiener filter. So a
    sharp daily shape stays sharp, while a yearly shape in noisy daily data comes out smooth.
    """
    from scipy.ndimage import median_filter, uniform_filter1d  # slow to import

    if period % 1 and period < _COARSE_PERIOD:
        return _fractional_season(values, observed, period, memories)
    size = round(period)
    cycles = int(min(len(values) // period, 5 * max(memories) + 1))
    start = len(values) - cycles * period
    times = (start + np.arange(cycles * size) * (period / size)).clip(0)
    places = np.arange(len(values))
    table = np.interp(times, places, values - _trend(values, size)).reshape(cycles, size)
    real = observed[np.rint(times).astype(int).clip(max=len(values) - 1)].reshape(cycles, size)
    if not real.all():
        table = np.where(real, table, (table * real).sum(axis=0) / real.sum(axis=0).clip(1))
    if cycles >= 4:
        typical = np.median(table, axis=0)
        spread = np.abs(table - typical)
        limit = 3 * np.maximum(np.median(spread, axis=0), np.median(spread))
        # What three cycles share is a change and no outlier, if there is a shorter memory to follow it.
        lasting = median_filter(table, (5, 1), mode="mirror") if len(memories) > 1 else typical
        table = table.clip(np.minimum(typical, lasting) - limit, np.maximum(typical, lasting) + limit)
    weights = _cycle_weights(table, memories)
    harmonics = np.fft.rfft(table)
    mean, concentration = weights @ harmonics, weights @ weights
    variance = weights @ np.abs(harmonics - mean) ** 2 * concentration / max(1 - concentration, 1e-9)
    noise = uniform_filter1d(variance, 3, mode="nearest")
    signal = np.abs(mean) ** 2
    signal = 0.7 * signal + 0.3 * np.minimum(uniform_filter1d(signal, 5, mode="nearest"), 4 * noise)
    kept = (1 - noise * (1 + np.log10(max(size / 12, 1))) / (signal + 1e-300)).clip(0)
    kept[0] = 0
    return Season(period, np.fft.irfft(mean * kept, size), start)


def _cycle_weights(table: Floats, memories: tuple[float, ...]) -> Floats:
    """Return the weight of each row of (cycles, places), averaged over the memories by how well each foretells rows."""
    cycles, size = table.shape
    weights = np.exp(np.arange(1 - cycles, 1) / np.array(memories)[:, None])
    weights /= weights.sum(axis=1, keepdims=True)
    if len(memories) == 1 or cycles < 3:
        return np.asarray(weights.mean(axis=0))
    means = np.cumsum(weights[..., None] * table, axis=1) / np.cumsum(weights, axis=1)[..., None]
    errors = np.abs(table[1:] - means[:, :-1]).mean(axis=(1, 2)) + 1e-12
    likelihoods = (errors.min() / errors) ** (cycles * min(size, _INDEPENDENT_PLACES))
    return np.asarray(likelihoods @ weights / likelihoods.sum())


def _fractional_season(values: Floats, observed: Flags, period: float, memories: tuple[float, ...]) -> Season:
    """Estimate a season on a spline through the values, resampled to a whole number of points in each cycle."""
    from scipy.ndimage import map_coordinates  # slow to import

    size = int(np.ceil(period))
    times = np.arange(len(values) - 1, -1e-9, -period / size)[::-1]
    smooth = map_coordinates(values, times[None], order=5, mode="mirror")
    season = estimate_season(smooth, observed[np.rint(times).astype(int)], size, *memories)
    harmonics = np.fft.rfft(season.profile)[: (size + 1) // 2]
    return Season(
        period, _OVERSAMPLING * np.fft.irfft(harmonics, _OVERSAMPLING * size), float(times[int(season.start)])
    )


def _trend(values: Floats, size: int) -> Floats:
    """Return the centered moving average of one cycle, continued to both ends at the slope of the outer cycles."""
    sums = np.concatenate([[0], np.cumsum(values)])
    means = (sums[size:] - sums[:-size]) / size
    places = np.arange(len(values)) - (size - 1) / 2
    reach = min(size, len(means) - 1)
    first = (means[reach] - means[0]) / max(reach, 1)
    last = (means[-1] - means[-1 - reach]) / max(reach, 1)
    beyond = first * places.clip(max=0) + last * (places - len(means) + 1).clip(0)
    return np.asarray(np.interp(places, np.arange(len(means)), means) + beyond)
