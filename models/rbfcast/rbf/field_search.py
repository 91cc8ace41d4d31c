"""Finding polynomial equations of motion for a few measured variables, with hidden ones where they need them.

The likelihood has many local minima. So a field starts small, from several random guesses at its hidden variables,
and grows by a variable or a degree at a time until it needs no process noise: it is then the system's law.
"""

from dataclasses import replace
from math import comb

import numpy as np

from rbfcast.core.arrays import Floats
from rbfcast.core.gaps import interpolate_gaps
from rbfcast.rbf.kalman import Readings
from rbfcast.rbf.network import Network
from rbfcast.rbf.polynomials import monomials
from rbfcast.rbf.prediction_error import FieldFit
from rbfcast.rbf.ridge import least_squares, solve_positive

LAWFUL = 3e-4  # a ratio of process noise below which a field is taken for the law
MOST_MEASURED = 7  # variables, whose quadratic field has 252 weights
_LEAST_SIZE = 3  # variables, without which a flow cannot be chaotic
_MOST_WEIGHTS = 400  # of a field with no hidden variables
_DEGREES = (2, 3, 4)
_GUESSES = 2  # from the smaller field, and as many afresh, that race for each size
_RACE_ROUNDS, _ROUNDS, _TOLERANCE = 2, 12, 0.003
_RATES = (0.06, 1.6)  # at which a guessed variable decays, in units of the series' angular frequency
_GUESS_RIDGE = 0.1  # for each row; a guess that starts with weak couplings ends in a better minimum
_LOOSE = 1e-2  # the ratio that a changed field starts from, at least
_COST = 2.5  # of a weight, in log-likelihood


def search_field(
    readings: Readings, frequency: float, substeps: int, most_weights: int, random: np.random.Generator
) -> FieldFit:
    """Return the best field for readings that turn by about `frequency` radians a step.

    `most_weights` bounds the fields that have hidden variables.
    """
    measured = readings.values.shape[1]
    found: dict[tuple[int, int], FieldFit] = {}
    for size, degree in _shapes(measured, most_weights):
        if degree > _DEGREES[0]:
            starts = [_extended(found[size, degree - 1], size, degree)]
        elif size == measured:
            starts = [FieldFit(_guess(readings, size, frequency, random), readings, substeps)]
        else:
            smaller = found.get((size - 1, degree))
            starts = [_with_new_variable(smaller, frequency, random) for _ in range(_GUESSES)] if smaller else []
            while len(starts) < 2 * _GUESSES:
                starts.append(FieldFit(_guess(readings, size, frequency, random), readings, substeps))
        found[size, degree] = fit = _raced(starts)
        if fit.ratio < LAWFUL:
            return _pruned(fit)
    return min(found.values(), key=penalized_loss)


def penalized_loss(fit: FieldFit) -> float:
    return float(fit.loss + _COST * fit.velocity.weights.size / fit.readings.counted.sum())


def _shapes(measured: int, most_weights: int) -> list[tuple[int, int]]:
    """Return the numbers of variables and the degrees to try, fewest weights first.

    Where the measured variables could be a whole state, no hidden one is added before every degree has been tried.
    """
    weights = {}
    for size in range(measured if measured > 1 else _LEAST_SIZE, measured + 5):
        for degree in _DEGREES:
            count = size * comb(size + degree, degree)
            is_small = count <= most_weights and degree < _DEGREES[-1]
            if is_small or (size == measured and count <= _MOST_WEIGHTS):
                weights[size, degree] = count
    return sorted(weights, key=lambda shape: (shape[0] > measured >= _LEAST_SIZE, weights[shape], shape[1]))


def _guess(readings: Readings, size: int, frequency: float, random: np.random.Generator) -> Network:
    """Return a field by regression on guessed states: the readings, a slope, and leaky integrals.

    The last integral is of a random quadratic, which breaks any symmetry of signs.
    """
    from scipy.ndimage import gaussian_filter1d  # slow to import

    values = interpolate_gaps(np.nan_to_num(readings.values), ~np.isnan(readings.values))
    states = values
    if size > values.shape[1]:
        width = random.uniform(0.3, 0.8) / frequency
        slope = gaussian_filter1d(values[:, 0], width, order=1, mode="nearest")
        states = np.column_stack([values, slope / (slope.std() or 1)])
    while (known := states.shape[1]) < size:
        drive = states[:, 0]
        if known == size - 1 or known > 2:
            drive = ((states @ random.normal(size=(known, known))) * states).sum(axis=1)
        hidden = _integrated(drive - drive.mean(), _random_rate(frequency, random))
        states = np.column_stack([states, hidden / (hidden.std() or 1)])
    units = monomials(size, _DEGREES[0])
    within = ~readings.ends[:-1]
    design = units.activations((states[1:] + states[:-1])[within] / 2)
    ridge = len(design) * (_GUESS_RIDGE if size > values.shape[1] else 1e-9)
    moments = design.T @ np.diff(states, axis=0)[within]
    return Network(units, solve_positive(lambda: design.T @ design, ridge, moments))


def _extended(fit: FieldFit, size: int, degree: int) -> FieldFit:
    """Return the same field among the monomials of more variables or of a higher degree."""
    units = monomials(size, degree)
    exponents = fit.velocity.units.centers
    known = exponents.shape[1]
    padded = np.pad(exponents, ((0, 0), (0, size - known)))
    places = (padded[:, None] == units.centers).all(axis=2).argmax(axis=1)
    weights = np.zeros((len(units), size))
    weights[places, :known] = fit.velocity.weights
    return FieldFit(Network(units, weights), fit.readings, fit.substeps, max(fit.ratio, _LOOSE))


def _with_new_variable(fit: FieldFit, frequency: float, random: np.random.Generator) -> FieldFit:
    """Return the field with one more variable, which a random polynomial of the others drives and nothing reads yet."""
    units = fit.velocity.units
    terms = units.activations(fit.states)
    drive = random.normal(size=len(units))
    if random.random() < 0.3:
        drive[units.centers.sum(axis=1) > 1] = 0
    drive[0] -= (terms @ drive).mean()
    rate = _random_rate(frequency, random)
    size = units.centers.shape[1] + 1
    grown = _extended(fit, size, _DEGREES[0])
    weights = grown.velocity.weights
    weights[grown.velocity.units.centers[:, -1] == 0, -1] = drive / (_integrated(terms @ drive, rate).std() or 1)
    weights[size, -1] = -rate
    return grown


def _pruned(law: FieldFit) -> FieldFit:
    """Return a law of a lower degree, or with one hidden variable fewer, for as long as that does as well."""
    measured = law.readings.values.shape[1]
    states = law.states
    velocities = law.velocity(states)
    size = states.shape[1]
    degree = int(law.velocity.units.centers.max())
    shapes = [(np.eye(size), degree - 1)] if degree > _DEGREES[0] else []
    if size > max(measured, _LEAST_SIZE):
        # Each direction is left out in turn, of those that the measured variables read most and least.
        slopes = law.velocity.slopes(states)
        seen = np.concatenate([slopes[:, :measured], (slopes @ slopes)[:, :measured] / slopes.std()], axis=1)
        axes = np.eye(size)
        axes[measured:, measured:] = np.linalg.svd(seen[..., measured:].reshape(-1, size - measured), False)[2].T
        shapes += [(np.delete(axes, axis, axis=1), degree) for axis in range(measured + 1, size)]
    starts = []
    for kept, kept_degree in shapes:
        units = monomials(kept.shape[1], kept_degree)
        weights = least_squares(units.activations(states @ kept), velocities @ kept)
        starts.append(replace(law, velocity=Network(units, weights), ratio=_LOOSE))
    if not starts:
        return law
    smaller = _raced(starts)
    return _pruned(smaller) if penalized_loss(smaller) < penalized_loss(law) else law


def _raced(starts: list[FieldFit]) -> FieldFit:
    """Improve each start a little, and the best of them in full."""
    leader = min((start.improved(_RACE_ROUNDS, 0) for start in starts), key=penalized_loss)
    return leader.improved(_ROUNDS, _TOLERANCE)


def _random_rate(frequency: float, random: np.random.Generator) -> float:
    return float(frequency * np.exp(random.uniform(*np.log(_RATES))))


def _integrated(drive: Floats, rate: float) -> Floats:
    """Return the solution of dx/dt = drive - rate * x, from rest."""
    response = np.exp(-rate * np.arange(min(5 / rate, len(drive))))
    return np.convolve(drive, response)[: len(drive)] - drive / 2
