"""Compiled steps that take one window apart into its effects, seasons and rest, and measure that rest."""

import math

import numpy as np

from rbfcast.core.arrays import Floats, compiled
from rbfcast.learners.direct.window_models import fading_mean, mean_change, remove_effects
from rbfcast.learners.direct.window_seasons import (
    LEAST_CYCLES,
    RAW,
    SHRUNK,
    SPREAD,
    count_gaps,
    places_of,
    remove_season,
)

_MEMORIES = np.array([3.0, 10.0, 30.0, 300.0])
_SHOWN_DOUBLINGS = 4  # of the lag, after which a window has shown how large its changes get
_ABOVE_ZERO = 0.003  # of its mean: a window that goes lower is decomposed by addition
_TREND_ROWS = 7  # from which a window's slope counts in full
_CLEAR_SLOPE = 3.0  # deviations of a shorter window's changes, at which half of its slope counts


@compiled
def or_else(value: float, otherwise: float) -> float:
    return otherwise if math.isnan(value) else value


@compiled
def _hold_over_gaps(values: Floats, known: Floats) -> None:
    """Put the last real value in each gap, and the first in those before it."""
    if not count_gaps(known):
        return
    first = 0
    while not known[first]:
        first += 1
    latest = values[first]
    for time in range(len(values)):
        if known[time]:
            latest = values[time]
        values[time] = latest


@compiled
def fill_gaps(sent: Floats) -> tuple[Floats, Floats, int]:
    """Return the values with each gap at the last real one, which of them are real, and the gaps at the end."""
    values, known = np.empty(len(sent)), np.empty(len(sent))
    for time in range(len(sent)):
        values[time] = or_else(sent[time], 0.0)
        known[time] = 0.0 if math.isnan(sent[time]) else 1.0
    if count_gaps(known) == len(sent):
        known[-1] = 1.0
    _hold_over_gaps(values, known)
    late = 0
    while not known[-1 - late]:
        late += 1
    return values, known, late


@compiled
def belief_in_slope(values: Floats) -> float:
    """Return the share of a slope to keep. A handful of values show one only if their changes are much alike."""
    count = len(values)
    if count >= _TREND_ROWS:
        return 1.0
    if count < 3:
        return 0.0
    slope, variance = (values[-1] - values[0]) / (count - 1), 1e-300
    for time in range(1, count):
        variance += (values[time] - values[time - 1] - slope) ** 2 / (count - 2)
    return float(max(((count - 2) / (_TREND_ROWS - 2)) ** 2, slope**2 / (slope**2 + _CLEAR_SLOPE**2 * variance)))


@compiled
def is_positive(values: Floats) -> bool:
    least, total = math.inf, 0.0
    for value in values:
        least = min(least, value)
        total += abs(value)
    return least * len(values) > _ABOVE_ZERO * total


@compiled
def decompose(
    rest: Floats, known: Floats, regressors: Floats, prior: Floats, periods: Floats, is_relative: bool
) -> tuple[Floats, Floats, Floats]:
    """Take the effects and the seasons out of `rest`. Return the coefficients, each row's effect, and the profiles."""
    count, effects = len(rest), np.empty(len(rest))
    if is_relative:
        for time in range(count):
            rest[time] = math.log(rest[time])
    for time in range(count):
        effects[time] = rest[time]
    lag = int(periods[0] + 0.5) if 0 < 4 * periods[0] <= count else 1
    coefficients = remove_effects(rest, known, regressors, prior, lag, max(20 * periods[0], 100.0))
    for time in range(count):
        effects[time] -= rest[time]
    profiles = np.empty((2, 3, max(places_of(periods[0]), places_of(periods[1]))))
    for which in range(2):
        for place in range(profiles.shape[2]):
            profiles[which, SHRUNK, place] = profiles[which, RAW, place] = 0.0
            profiles[which, SPREAD, place] = 1.0
        if 0 < LEAST_CYCLES * periods[which] <= count:
            remove_season(rest, known, periods[which], profiles[which])
    if is_relative:
        for time in range(count):
            rest[time] = math.exp(min(rest[time], 50.0))
    _hold_over_gaps(rest, known)
    return coefficients, effects, profiles


@compiled
def fading_means(rest: Floats, known: Floats) -> tuple[Floats, float]:
    """Return the mean under each memory, and their average by how well each has foretold the mean."""
    levels, likelihoods = fading_mean(rest, known, _MEMORIES.copy())
    best = -math.inf
    for likelihood in likelihoods:
        best = max(best, likelihood)
    rate, total = 0.0, 0.0
    for index in range(len(levels)):
        chance = math.exp(likelihoods[index] - best)
        rate += chance * levels[index]
        total += chance
    return levels, rate / total


@compiled
def variogram(rest: Floats, known: Floats, drift: float, memory: float, longest: int) -> Floats:
    """Return the mean change over 1, 2, 4, … rows, as far as `longest` needs. It never falls."""
    changes = np.empty(int(math.log2(longest)) + 2)
    changes[0] = or_else(mean_change(rest, known, 1, drift, memory + 2), abs(drift))
    for index in range(1, len(changes)):
        lag, shorter = 1 << index, changes[index - 1]
        if 3 * lag <= len(rest):
            change = or_else(mean_change(rest, known, lag, drift, memory + 2 * lag), 0.0)
            changes[index] = min(max(change, shorter), 2 * shorter)
        else:
            changes[index] = shorter * (2**0.25 if index <= _SHOWN_DOUBLINGS else 1.0)
    return changes


@compiled
def change_over(changes: Floats, step: int) -> float:
    place = math.log2(step)
    index = int(place)
    return float(changes[index] + (place - index) * (changes[index + 1] - changes[index]))
