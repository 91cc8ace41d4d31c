"""Compiled seasonal decomposition of one window, which is done again at every origin."""

import numpy as np

from rbfcast.core.arrays import Floats, Integers, compiled

SHRUNK, RAW, SPREAD = range(3)  # the rows of a profile
LEAST_CYCLES = 1.75  # that a window needs to show a season
_MEMORY = 6.0  # cycles after which one counts 1/e as much
_COARSE_PERIOD = 48
_ROBUST_CYCLES = 4  # from which a far value can be told from the season
_HUBER = 2.0  # mean deviations from its place's mean, beyond which a value counts less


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
    places, halves, weights = np.empty(count, np.int64), np.empty(count, np.int64), np.empty(count)
    phase, half, weight = 0.0, 0, 1.0
    for time in range(count - 1, -1, -1):
        phase -= 1
        if phase < 0:
            phase += period
            half = 1 - half
        place = int(phase * size / period + 0.5)
        places[time] = place if place < size else 0
        halves[time] = half
        weights[time] = weight * known[time]
        weight *= 1 - 1 / (_MEMORY * period)
    detrended = _detrended(values, known, int(period + 0.5))
    raw, spread, noise = profile[RAW], profile[SPREAD], np.empty(size)
    totals = _place_means(detrended, weights, places, halves, raw, noise)

    usual, total = 1e-300, 1e-300
    for place in range(size):
        spread[place] = 0.0
    for time in range(count):
        deviation = weights[time] * abs(detrended[time] - raw[places[time]])
        spread[places[time]] += deviation
        usual += deviation
        total += weights[time]
    usual /= total
    for place in range(size):
        spread[place] = (spread[place] / usual + 1) / (totals[place] + 1)
    if count >= _ROBUST_CYCLES * period:
        for time in range(count):
            limit = _HUBER * usual * spread[places[time]]
            weights[time] *= limit / max(limit, abs(detrended[time] - raw[places[time]]))
        _place_means(detrended, weights, places, halves, raw, noise)

    _shrink(raw, noise, profile[SHRUNK])
    for time in range(count):
        values[time] -= profile[SHRUNK, places[time]]


@compiled
def _detrended(values: Floats, known: Floats, size: int) -> Floats:
    """Return the values less their centered moving average, which goes on to each end at the outer cycles' slope."""
    count = len(values)
    last = count - size
    filled, weights = _filled_by_cycle(values, known, size)
    means = np.empty(last + 1)
    total, weight, mean = 0.0, 0.0, values[0]
    for time in range(count):
        total += filled[time] * weights[time]
        weight += weights[time]
        if time >= size - 1:
            start = time - size + 1
            if weight > 0:
                mean = total / weight
            means[start] = mean
            total -= filled[start] * weights[start]
            weight -= weights[start]
    reach = max(min(size, last), 1)
    opening, closing = (means[reach] - means[0]) / reach, (means[last] - means[last - reach]) / reach
    result = np.empty(count)
    for time in range(count):
        place = time - (size - 1) / 2  # among the means
        if place <= 0:
            trend = means[0] + opening * place
        elif place >= last:
            trend = means[last] + closing * (place - last)
        else:
            trend = (means[int(place)] + means[int(place + 0.5)]) / 2
        result[time] = values[time] - trend
    return result


@compiled
def _filled_by_cycle(values: Floats, known: Floats, size: int) -> tuple[Floats, Floats]:
    """Return the values with gaps taken from other cycles, and which are set, so that a cycle's mean has no season."""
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
def _place_means(
    values: Floats, weights: Floats, places: Integers, halves: Integers, means: Floats, noise: Floats
) -> Floats:
    """Write each place's centered mean, and its noise as odd and even cycles differ. Return each place's weight."""
    size = len(noise)
    sums = np.empty((4, size))  # of the values in each half, and of their weights
    for place in range(size):
        for row in range(4):
            sums[row, place] = 0.0
    for time in range(len(values)):
        sums[halves[time], places[time]] += weights[time] * values[time]
        sums[2 + halves[time], places[time]] += weights[time]
    totals = np.empty(size)
    level, bias = 0.0, 0.0
    for place in range(size):
        even, odd = sums[2, place] + 1e-12, sums[3, place] + 1e-12
        totals[place] = even + odd
        means[place] = (sums[0, place] + sums[1, place]) / totals[place]
        noise[place] = (sums[0, place] / even - sums[1, place] / odd) * (even * odd) ** 0.5 / totals[place]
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
    for place in range(-reach, reach + 1):
        total += values[place % size]
    for place in range(size):
        means[place] = total / (2 * reach + 1)
        total += values[(place + reach + 1) % size] - values[(place - reach) % size]
    return means
