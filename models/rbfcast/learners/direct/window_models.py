"""Compiled small models of one window. `known` is always 1 for a real value and 0 for a gap."""

import math

import numpy as np

from rbfcast.core.arrays import Floats, compiled
from rbfcast.learners.stochastic.exponential_smoothing import ETS, THETA

_SETTINGS = np.hstack([ETS.settings, THETA.settings])
_PRIORS = np.concatenate([ETS.priors, THETA.priors])
_ETS_SETTINGS = len(ETS.priors)
_LANES = 8 * math.ceil(len(_PRIORS) / 8)  # the settings, padded to whole vectors of the processor
_GAINS, _SLOPE_GAINS, _DAMPINGS = np.pad(_SETTINGS, ((0, 0), (0, _LANES - len(_PRIORS))))
_THETA_DRIFT = THETA.drift or 0.0
_SMOOTHED_ROWS, _FADING_ROWS = 200, 400  # the latest ones
_ORDER = 8  # of the autoregression, at most
_STATIONARY = 45.0  # Dickey-Fuller's n (1 - rho) at which the autoregression counts half in the base forecast
_HUBER = 2.0  # mean residuals, beyond which a row counts less
_SWEEPS, _OVER_RELAXATION = 30, 1.6  # of Gauss-Seidel


@compiled
def remove_effects(values: Floats, known: Floats, regressors: Floats, prior: Floats, lag: int, memory: float) -> Floats:
    """Subtract the regressors' effect from `values`, and return its coefficients.

    It is a Bayesian regression on the changes over `lag` rows, so that neither the level nor the season gets in the
    way. `prior` has each coefficient's mean and variance, and `memory` the rows after which one counts 1/e as much.
    """
    count, width = len(values), prior.shape[1]
    if width == 0:
        return np.empty(0)
    first = max(lag, count - int(4 * memory))
    _subtract_effects(values, regressors, prior[0])
    pairs = max(count - first, 0)
    changes, weights = np.empty((width + 1, pairs)), np.empty(pairs)  # The values' own changes come last.
    later_given, earlier_given = regressors[first:], regressors[first - lag :]
    for column in range(width):
        for row in range(pairs):
            changes[column, row] = later_given[row, column] - earlier_given[row, column]
    moves, later_known, earlier_known = changes[width], known[first:], known[first - lag :]
    later, earlier = values[first:], values[first - lag :]
    usual, real = 1e-100, 1e-9
    for row in range(pairs):
        weights[row] = later_known[row] * earlier_known[row]
        moves[row] = (later[row] - earlier[row]) * weights[row]
    recency = 1.0
    for row in range(pairs - 1, -1, -1):
        usual += abs(moves[row])
        real += weights[row]
        weights[row] *= recency
        recency *= 1 - 1 / memory
    usual /= real
    for row in range(pairs):
        weights[row] /= max(1.0, abs(moves[row]) / (_HUBER * usual))

    gram, weighted, shifts = np.empty((width + 1, width + 1)), np.empty(pairs), np.empty(width)
    for column in range(width + 1):
        for row in range(pairs):
            weighted[row] = weights[row] * changes[column, row]
        for other in range(column, width + 1):
            gram[column, other] = gram[other, column] = np.dot(weighted, changes[other])
    for column in range(width):
        shifts[column] = 0.0
    mass, total = 0.0, float(gram[width, width]) + 1e-300
    for weight in weights:
        mass += weight
    products, squares = np.dot(moves[1:], moves[:-1]), np.dot(moves, moves) + 1e-300
    correlation = min(max(products / squares, 0.0), 0.9)  # Rows that repeat one another tell less.
    noise = math.pi / 2 * usual**2 * (1 + correlation) / (1 - correlation)
    unexplained = 1.0  # the share of the changes. Where little is left, the window outweighs the prior
    for _ in range(_SWEEPS):
        for column in range(width):
            ridge = unexplained * noise / prior[1, column]
            rest = gram[column, width] - ridge * shifts[column]
            for other in range(width):
                rest -= gram[column, other] * shifts[other]
            shifts[column] += _OVER_RELAXATION * rest / (gram[column, column] + ridge + 1e-300)
        left = total
        for column in range(width):
            left -= 2 * shifts[column] * gram[column, width]
            for other in range(width):
                left += shifts[column] * gram[column, other] * shifts[other]
        if mass > 2 * width:
            unexplained = min(max(left / total, 1e-6) * mass / (mass - width), 1.0)
    _subtract_effects(values, regressors, shifts)
    for column in range(width):
        shifts[column] += prior[0, column]
    return shifts


@compiled
def _subtract_effects(values: Floats, regressors: Floats, coefficients: Floats) -> None:
    for column, coefficient in enumerate(coefficients):
        for time in range(len(values)):
            values[time] -= coefficient * regressors[time, column]


@compiled
def smoothing_states(values: Floats, known: Floats) -> Floats:
    """Return the last state of ETS and of Theta, each averaged over its settings by their likelihood; shape (2, 4).

    The columns are the level, the slope that goes on, the slope that is damped, and the best setting's log error.
    """
    first = max(len(values) - _SMOOTHED_ROWS, 0)
    count, settings = len(values) - first, len(_PRIORS)
    opening, lead = max(min(count // 8, 8), 1), max(min(count // 8, 3), 1)
    level, moment = 0.0, 0.0
    for time in range(count):
        moment += (time - (count - 1) / 2) * values[first + time]
        if time < opening:
            level += values[first + time] / opening
    slopes = np.empty(_LANES)  # `np.zeros` would take half a second to compile.
    for setting in range(_LANES):
        slopes[setting] = 0.0
        if _ETS_SETTINGS <= setting < settings:
            slopes[setting] = _THETA_DRIFT * 12 * moment / max(count**3 - count, 1)
        elif _DAMPINGS[setting] > 0:
            slopes[setting] = (values[-1] - values[first]) / max(count - 1, 1)
    weights = _error_weights(values[first:], known[first:])
    levels, slopes, costs = _sweep(values[first:], weights, level, slopes, opening, lead)

    real = 0.0
    for time in range(first, len(values)):
        real += known[time]
    averaged = np.empty((2, 4))
    for family in range(2):
        members = range(_ETS_SETTINGS) if family == 0 else range(_ETS_SETTINGS, settings)
        least, total, level, steady, damped = math.inf, 0.0, 0.0, 0.0, 0.0
        for setting in members:
            least = min(least, costs[setting])
        for setting in members:
            chance = _PRIORS[setting] * math.exp(real * (least - costs[setting]))
            total += chance
            level += chance * levels[setting]
            if _DAMPINGS[setting] == 1:
                steady += chance * slopes[setting]
            else:
                damped += chance * slopes[setting]
        averaged[family, 0], averaged[family, 1], averaged[family, 2] = level / total, steady / total, damped / total
        averaged[family, 3] = least
    return averaged


@compiled
def _sweep(
    values: Floats, weights: Floats, opening_level: float, opening_slopes: Floats, opening: int, lead: int
) -> tuple[Floats, Floats, Floats]:
    """Return each setting's last level and slope, and the log of its errors.

    This is `exponential_smoothing.sweep` for one fixed grid. With that known to the compiler, arrays that cannot
    overlap and no forecasts to keep, it takes half the time.
    """
    levels, slopes, reach = np.empty(_LANES), np.empty(_LANES), np.empty(_LANES)
    near, far = np.empty(_LANES), np.empty(_LANES)
    for setting in range(_LANES):
        slopes[setting] = opening_slopes[setting]
        levels[setting] = opening_level - slopes[setting] * (opening + 1) / 2
        near[setting] = far[setting] = 1e-100
        reach[setting] = 0.0
        for _ in range(lead):
            reach[setting] = (reach[setting] + 1) * _DAMPINGS[setting]
    for time in range(len(values)):
        ahead = min(time + lead, len(values)) - 1
        value, later, weight = values[time], values[ahead], weights[time]
        far_weight = weights[ahead] if ahead == time + lead - 1 else 0.0
        known = 1.0 if weight > 0 else 0.0
        for setting in range(_LANES):
            level, slope = levels[setting], slopes[setting]
            far[setting] += abs(later - level - reach[setting] * slope) * far_weight
            step = _DAMPINGS[setting] * slope
            error = (value - level - step) * known
            levels[setting] = level + (step + _GAINS[setting] * error)
            slopes[setting] = step + _SLOPE_GAINS[setting] * error
            near[setting] += abs(error) * weight
    costs = np.empty(len(_PRIORS))
    for setting in range(len(costs)):
        root = math.sqrt(near[setting])
        costs[setting] = root * math.sqrt(root * math.sqrt(far[setting]))  # three parts near to one part far
    for setting in range(len(costs)):  # apart, so that the roots are vectorized
        costs[setting] = math.log(costs[setting])
    return levels, slopes, costs


@compiled
def _error_weights(values: Floats, known: Floats) -> Floats:
    """Return weights that bring each error to the last level, as errors grow about as a positive level's root."""
    weights, count = np.empty(len(values)), len(values)
    last = values[count - 1] + values[max(count - 2, 0)] + values[max(count - 3, 0)]
    for time in range(count):
        if values[time] <= 0:
            return known
        level = values[max(time - 1, 0)] + values[max(time - 2, 0)] + values[max(time - 3, 0)]
        weights[time] = known[time] * min(max((last / level) ** 0.5, 0.1), 10.0)
    return weights


@compiled
def fading_mean(values: Floats, known: Floats, memories: Floats) -> tuple[Floats, Floats]:
    """Return each memory's exponentially weighted mean, and the normal log-likelihood of its one-step forecasts.

    The memories share one pass, in which the processor overlaps their divisions.
    """
    means, weights, squares, decays = np.empty((4, len(memories)))
    for index, memory in enumerate(memories):
        means[index] = values[0]
        weights[index] = 0.0
        squares[index] = 1e-100
        decays[index] = 1 - 1 / memory
    real = -1.0  # The first value has no forecast.
    for time in range(max(len(values) - _FADING_ROWS, 0), len(values)):
        if not known[time]:
            continue
        real += 1
        for index in range(len(memories)):
            error = values[time] - means[index]
            if real:
                squares[index] += error * error
            weights[index] = weights[index] * decays[index] + 1
            means[index] += error * (1 / weights[index])
    for index in range(len(memories)):
        squares[index] = -max(real, 0.0) / 2 * math.log(squares[index])
    return means, squares


@compiled
def autoregress(values: Floats, rows: int, path: Floats) -> float:
    """Fill `path` with the forecast of an autoregression on the last `rows`, by Burg's method.

    Return the weight that it deserves. That is near 1 where the window has often come back to its mean, and near 0
    where it wanders.
    """
    count = min(len(values), rows)
    first, order = len(values) - count, min(_ORDER, count // 6)
    mean = 0.0
    for time in range(count):
        mean += values[first + time] / count
    forward, backward, weights = np.empty(count), np.empty(count), np.empty((2, _ORDER))
    variance, half = 1e-300, 0.0
    for time in range(count):
        forward[time] = backward[time] = values[first + time] - mean
        variance += forward[time] ** 2 / count
        half += forward[time] * (2 * (2 * time >= count) - 1) / count
    for stage in range(order):
        later, earlier = forward[stage + 1 :], backward[: count - stage - 1]
        reflection = 2 * np.dot(later, earlier) / (np.dot(later, later) + np.dot(earlier, earlier) + 1e-300)
        reflection *= reflection**2 / (reflection**2 + 1 / count)  # shrunk by its standard error
        for time in range(len(later)):
            ahead = later[time]
            later[time] = ahead - reflection * earlier[time]
            earlier[time] -= reflection * ahead
        for lag in range(stage):
            weights[1, lag] = weights[0, lag] - reflection * weights[0, stage - 1 - lag]
        weights[1, stage] = reflection
        for lag in range(stage + 1):
            weights[0, lag] = weights[1, lag]
    for step in range(len(path)):
        path[step] = mean
        for lag in range(order):
            earlier = path[step - 1 - lag] if lag < step else values[len(values) + step - 1 - lag]
            path[step] += weights[0, lag] * (earlier - mean)
    statistic = float(count)
    for lag in range(order):
        statistic -= count * weights[0, lag]
    return (1 - half**2 / variance) * statistic**2 / (statistic**2 + _STATIONARY**2)


@compiled
def mean_change(values: Floats, known: Floats, lag: int, drift: float, memory: float) -> float:
    """Return the mean absolute change over `lag` rows, less the drift, with recent rows counting more.

    It is NaN if no two real values lie so far apart.
    """
    total, weight, recency = 0.0, 0.0, 1.0
    for time in range(len(values) - 1, lag - 1, -1):
        if known[time] and known[time - lag]:
            total += recency * abs(values[time] - values[time - lag] - drift * lag)
            weight += recency
            recency *= 1 - 1 / memory
            if recency < 0.05:
                break
    return total / weight
