"""Compiled seasonal decomposition of one window, which is done again at every origin."""

import math

import numpy as np
from numpy.typing import NDArray

from rbfcast.core.arrays import Floats, compiled

SHRUNK, RAW, SPREAD = range(3)  # the rows of a profile
LEAST_CYCLES = 1.75  # that a window needs to show a season
_MEMORY = 6.0  # cycles after which one counts 1/e as much
_COARSE_PERIOD = 48
_ROBUST_CYCLES = 4  # from which a far value can be told from the season
_HUBER = 2.0  # mean deviations from its place's mean, beyond which a value counts less

_Indices = NDArray[np.uint32]  # An unsigned index needs no test for counting from the end.


@compiled
def count_gaps(known: Floats) -> int:
    """Return how many rows are gaps."""
    gaps = 0
    for time in range(len(known)):
        if not known[time]:
            gaps += 1
    return gaps


@compiled
def places_of(period: float) -> int:
    """Return how many places a profile has. A short period of no whole length needs them between the steps too."""
    return int(period + 0.5) * (2 if period % 1 and period < _COARSE_PERIOD else 1)


@compiled
def place_in(period: float, time: int) -> int:
    """Return the place of a time in the profile. Time counts from the origin."""
    size = places_of(period)
    return int(time % period * size / period + 0.5) % size


@compiled
def remove_season(values: Floats, known: Floats, period: float, profile: Floats) -> None:
    """Subtract a season from `values`, and write its profile (3, places): shrunk, raw, and the relative spread.

    This is classical decomposition with recent cycles counting more. `known` is 1 for a real value and 0 for a gap.
    """
    count, size = len(values), places_of(period)
    places, cells, weights = _layout(known, period)
    detrended = _detrended(values, known, int(period + 0.5))
    raw, spread, noise = profile[RAW], profile[SPREAD], np.empty(size)
    totals = _place_means(detrended, weights, cells, raw, noise)

    usual, total = 1e-300, 1e-300
    for place in range(size):
        spread[place] = 0.0
    deviations = np.empty(count)
    for time in range(count):
        deviations[time] = abs(detrended[time] - raw[places[time]])
        deviation = weights[time] * deviations[time]
        spread[places[time]] += deviation
        usual += deviation
        total += weights[time]
    usual /= total
    for place in range(size):
        spread[place] = (spread[place] / usual + 1) / (totals[place] + 1)
    if count >= _ROBUST_CYCLES * period:
        limits = np.empty(count)
        for time in range(count):
            limits[time] = _HUBER * usual * spread[places[time]]
        for time in range(count):  # apart, so that the divisions are vectorized
            weights[time] *= limits[time] / max(limits[time], deviations[time])
        _place_means(detrended, weights, cells, raw, noise)

    shrunk = profile[SHRUNK]
    _shrink(raw, noise, shrunk)
    for time in range(count):
        values[time] -= shrunk[places[time]]


@compiled
def _layout(known: Floats, period: float) -> tuple[_Indices, _Indices, Floats]:
    """Return each row's place, its cell, and its weight. The cell is the place, plus their number in an odd cycle."""
    count, size = len(known), places_of(period)
    places, cells, weights = np.empty(count, np.uint32), np.empty(count, np.uint32), np.empty(count)
    phases = np.empty(count)
    phase, offset, weight = 0.0, 0, 1.0
    for back in range(count):
        time = np.uint64(count - 1 - back)
        phase -= 1
        if phase < 0:
            phase += period
            offset = size - offset
        phases[time] = phase
        cells[time] = offset
        weights[time] = weight
        weight *= 1 - 1 / (_MEMORY * period)
    for row in range(count):
        place = int(phases[row] * size / period + 0.5)
        places[row] = place if place < size else 0
        cells[row] += places[row]
        weights[row] *= known[row]
    return places, cells, weights


@compiled
def _detrended(values: Floats, known: Floats, size: int) -> Floats:
    """Return the values less their centered moving average, which goes on to each end at the outer cycles' slope."""
    count = len(values)
    last = count - size
    means = _moving_means(values, known, size)
    reach = max(min(size, last), 1)
    opening, closing = (means[reach] - means[0]) / reach, (means[last] - means[last - reach]) / reach
    result = np.empty(count)
    middle = (size - 1) / 2  # the time of the first mean
    first, end = int(middle) + 1, last + size // 2  # of the rows between the first mean and the last
    for time in range(first):
        result[time] = values[time] - (means[0] + opening * (time - middle))
    inner, inner_values, earlier = result[first:end], values[first:end], means[size % 2 :]
    for row in range(len(inner)):
        inner[row] = inner_values[row] - (earlier[row] + means[row + 1]) / 2
    for time in range(max(first, end), count):
        result[time] = values[time] - (means[last] + closing * (time - middle - last))
    return result


@compiled
def _moving_means(values: Floats, known: Floats, size: int) -> Floats:
    """Return the mean of each `size` rows. Where none of them is known, it is the one before."""
    filled, weights = _filled_by_cycle(values, known, size)
    total, weight, mean = 0.0, 0.0, values[0]
    for time in range(size - 1):
        total += filled[time] * weights[time]
        weight += weights[time]
    entering, entering_weights = filled[size - 1 :], weights[size - 1 :]
    means = np.empty(len(entering))
    for start in range(len(means)):
        total += entering[start] * entering_weights[start]
        weight += entering_weights[start]
        if weight > 0:
            mean = total / weight
        means[start] = mean
        total -= filled[start] * weights[start]
        weight -= weights[start]
    return means


@compiled
def _filled_by_cycle(values: Floats, known: Floats, size: int) -> tuple[Floats, Floats]:
    """Return the values with gaps taken from other cycles, and which are set, so that a cycle's mean has no season."""
    if not count_gaps(known):
        return values, known
    filled, weights = np.empty(len(values)), np.empty(len(values))
    for time in range(len(values)):
        filled[time], weights[time] = values[time], known[time]
        if not known[time] and time >= size:
            filled[time], weights[time] = filled[time - size], weights[time - size]
    for time in range(len(values) - size - 1, -1, -1):
        if not weights[time]:
            filled[time], weights[time] = filled[time + size], weights[time + size]
    return filled, weights


@compiled
def _place_means(values: Floats, weights: Floats, cells: _Indices, means: Floats, noise: Floats) -> Floats:
    """Write each place's centered mean, and its noise as odd and even cycles differ. Return each place's weight."""
    size = len(noise)
    sums, masses = np.empty(2 * size), np.empty(2 * size)  # of the values in each cell, and of their weights
    for cell in range(2 * size):
        sums[cell] = masses[cell] = 0.0
    for time in range(len(values)):
        sums[cells[time]] += weights[time] * values[time]
        masses[cells[time]] += weights[time]
    totals = np.empty(size)
    level, bias = 0.0, 0.0
    for place in range(size):
        even, odd = masses[place] + 1e-12, masses[size + place] + 1e-12
        totals[place] = even + odd
        means[place] = (sums[place] + sums[size + place]) / totals[place]
        noise[place] = (sums[place] / even - sums[size + place] / odd) * math.sqrt(even * odd) / totals[place]
        level += means[place] / size
        bias += noise[place] / size
    for place in range(size):
        means[place] -= level
        noise[place] -= bias
    return totals


@compiled
def _shrink(raw: Floats, noise: Floats, shrunk: Floats) -> None:
    """Write the profile with each band of detail shrunk by its share of noise, as in a Wiener filter."""
    size = len(noise)
    signal = np.empty(size)
    for place in range(size):
        signal[place] = raw[place]
        shrunk[place] = 0.0
    reach = 1
    while True:
        is_last = 3 * (2 * reach + 1) > size
        smooth_signal, smooth_noise = _circular_mean(signal, reach), _circular_mean(noise, reach)
        power, noise_power = 1e-300, 0.0
        for place in range(size):
            if is_last:
                smooth_signal[place] = smooth_noise[place] = 0.0
            power += (signal[place] - smooth_signal[place]) ** 2
            noise_power += (noise[place] - smooth_noise[place]) ** 2
        for place in range(size):
            shrunk[place] += max(1 - noise_power / power, 0.0) * (signal[place] - smooth_signal[place])
        if is_last:
            return
        signal, noise, reach = smooth_signal, smooth_noise, 3 * reach + 1


@compiled
def _circular_mean(values: Floats, reach: int) -> Floats:
    size = len(values)
    means, total = np.empty(size), 0.0
    entering = leaving = -reach % size
    for _ in range(2 * reach + 1):
        total += values[entering]
        entering = entering + 1 if entering + 1 < size else 0
    for place in range(size):
        means[place] = total / (2 * reach + 1)
        total += values[entering] - values[leaving]
        entering = entering + 1 if entering + 1 < size else 0
        leaving = leaving + 1 if leaving + 1 < size else 0
    return means
