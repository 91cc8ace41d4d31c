"""The Lyapunov spectrum of fitted dynamics, and the Kaplan-Yorke dimension.

A forecaster's state has more entries than the system has dimensions, and each spare one adds a negative exponent that
the system does not have. So the networks give only the exponents down to zero. For the others their free runs, which
have no noise, are fitted again in the smallest state that determines them. An exponent counts only where most of
several unlike fits, to the runs of different networks, agree on it.
"""

from typing import NamedTuple

import numpy as np

from rbfcast.core.arrays import Floats, spread_evenly
from rbfcast.core.embedding import Embedding, decorrelation_time
from rbfcast.core.reports.dynamics import resolution
from rbfcast.core.reports.fit import Lyapunov
from rbfcast.core.schema import Schema
from rbfcast.core.series import Series
from rbfcast.learners.deterministic.kernel_network import KernelNetwork
from rbfcast.learners.recursive.predictor import Predictor
from rbfcast.uncertainty.lyapunov import FreeRuns, log_growth, mean_exponent, rows_followed

_MOST_ENTRIES = 8  # of a smallest state
_SAMPLES = 800  # that each small network interpolates
_DETERMINED = 0.003  # deviations: the mean error on held-out runs at which a state determines the next row
_SHAPES = (("rational", 1.0), ("multiquadric", 0.3))  # of the unlike fits, with their sharpness
_RIDGE = 1e-10
_STRIDES = (0.3, 0.45)  # their strides in decorrelation times. Over a shorter one, two values would pass for a state
_ROWS = 6000  # along which tangent vectors are carried
_LEAST_ROWS = 40  # of a stretch, at its stride
_BURN_IN = 10  # steps before the tangent vectors have found their directions
_AGREEMENT = 0.1  # of an exponent or of the largest, whichever is more: how far a fit may lie from the median
_MAJORITY = 0.66  # the share of the fits that must
_MOST_LEADING = 5  # exponents down to zero
_SMOOTH = 0.5  # the correlation of successive values in a flow with six or more to an orbit
_THIN = 0.15  # a fraction of a dimension so small that a rough negative exponent gives it well enough
_NEIGHBORS = 15, 60  # whose distances give the dimension of a cycle or a torus
_APART = 1e-4  # deviations: neighbors that are closer are one point, visited again


class Spectrum(NamedTuple):
    exponents: list[float] | None  # per step, largest first
    dimension: float | None


NO_SPECTRUM = Spectrum(None, None)


def chaotic_spectrum(runs: list[FreeRuns], schema: Schema, largest: Lyapunov) -> Spectrum:
    """Return the largest exponent, followed by those that the runs support."""
    near_zero = _AGREEMENT * largest["per_step"]
    leading = _leading_exponents(runs, largest["per_step"], near_zero)
    fits = [fit for member in runs for fit in _small_spectra(member, schema)]
    # A fit that has the leading exponents wrong says nothing of the others.
    fits = [fit if _begins_with(fit, np.array(leading), 2 * near_zero) else np.empty(0) for fit in fits]
    sizes = [len(fit) for fit in fits if len(fit)]
    if len(sizes) < _MAJORITY * max(len(fits), 1):
        # A rough network stretches in directions of its own, so a second positive exponent needs those fits too.
        # So does a zero one, unless the series moves as smoothly as a flow, which always has one.
        values = runs[0].paths[0, :, 0]
        is_smooth = np.corrcoef(values[1:], values[:-1])[0, 1] > _SMOOTH
        return Spectrum(leading if is_smooth and max(leading[1:], default=0) <= near_zero else leading[:1], None)
    exponents = leading.copy()
    while (following := _agreed(fits, len(exponents), near_zero)) is not None:
        exponents.append(min(following, exponents[-1]))
    size = int(np.median(sizes))
    dimension = kaplan_yorke(exponents, is_whole=size == len(exponents))
    # Past values that stand in for unmeasured variables distort how a flow contracts, and a map with room for two
    # negative exponents may have one to spare. Such an exponent still tells that an attractor is thin.
    is_flow = leading[-1] <= near_zero
    if (size == len(schema.variables) and _has_true_variables(runs)) or (not is_flow and size <= len(leading) + 1):
        return Spectrum(exponents, dimension)
    return Spectrum(leading, dimension if dimension and dimension < len(leading) + _THIN else None)


def _has_true_variables(runs: list[FreeRuns]) -> bool:
    """Return whether a state's variables are all measured, or are the three of a law, of which none can be spare."""
    return all(
        not member.predictor.about.get("hidden_variables")
        or (member.predictor.is_law and member.predictor.predicted == 3)
        for member in runs
    )


def regular_spectrum(runs: list[FreeRuns], series: Series) -> Spectrum:
    """Return a zero for each dimension of a limit cycle or a torus; nothing if the motion is not clearly such.

    A series that stays on a cycle does not show how fast the cycle attracts, so there are no negative exponents.
    """
    exponent = mean_exponent(runs)
    if exponent is None or abs(exponent["per_step"]) + 2 * exponent["spread"] > resolution(rows_followed(runs, series)):
        return NO_SPECTRUM
    dimensions = {_manifold_dimension(max(stretches, key=len)) for member in runs if (stretches := member.stretches())}
    if len(dimensions) > 1 or not (dimension := dimensions.pop()):
        return NO_SPECTRUM
    return Spectrum([0.0] * dimension, float(dimension))


def kaplan_yorke(exponents: list[float], is_whole: bool = False) -> float | None:
    """Return the dimension at which the running sum of the exponents, interpolated, falls to zero.

    If it never does, only a lone exponent that `is_whole` spectrum settles it: that of a map of an interval.
    """
    sums = np.cumsum([0.0, *exponents])
    if sums[-1] >= 0:
        return 1.0 if is_whole and len(exponents) == 1 else None
    count = int(np.argmax(sums < 0)) - 1
    return float(count + sums[count] / -exponents[count])


def _leading_exponents(runs: list[FreeRuns], largest: float, near_zero: float) -> list[float]:
    """Return the networks' own exponents down to the first that is about zero, as far as they agree."""
    exponents = [largest]
    spectra = [member.spectrum(min(_MOST_LEADING, len(member.predictor.taps))) for member in runs]
    while exponents[-1] > near_zero:
        following = _agreed(spectra, len(exponents), near_zero)
        if following is None or following < -near_zero:
            break
        exponents.append(min(following, exponents[-1]))
    return exponents


def _agreed(spectra: list[Floats], rank: int, least_tolerance: float) -> float | None:
    """Return the exponent of this rank, from 0, if most of the spectra have it about alike."""
    values = np.array([spectrum[rank] for spectrum in spectra if rank < len(spectrum)])
    if not len(values):
        return None
    middle = float(np.median(values))
    alike = np.abs(values - middle) <= max(_AGREEMENT * abs(middle), least_tolerance)
    return middle if alike.sum() >= _MAJORITY * len(spectra) else None


def _begins_with(spectrum: Floats, known: Floats, tolerance: float) -> bool:
    return len(spectrum) >= len(known) and bool(np.abs(spectrum[: len(known)] - known).max() <= tolerance)


def _small_spectra(runs: FreeRuns, schema: Schema) -> list[Floats]:
    """Return the spectra of unlike fits in the smallest state of these runs. One that finds no such state is empty."""
    stretches = runs.stretches()
    if not stretches:
        return []
    strides = [1] * len(_SHAPES)
    if len(schema.variables) == 1:
        turn = decorrelation_time(max(stretches, key=len)[:, 0])
        strides = [max(round(share * turn), 1) for share in _STRIDES]
    spectra = [_small_spectrum(stretches, schema, *settings) for settings in zip(strides, _SHAPES, strict=True)]
    if len(spectra[0]) == len(runs.predictor.taps) == runs.predictor.taps.reach * len(schema.variables):
        spectra.append(runs.spectrum(len(spectra[0])))  # The network's own state has nothing to spare.
    return spectra


def _small_spectrum(stretches: list[Floats], schema: Schema, stride: int, shape: tuple[str, float]) -> Floats:
    """Return every exponent, per step, of the smallest network that predicts a row from those at strides before it."""
    pieces = [stretch[phase::stride] for phase in range(stride) for stretch in stretches]
    pieces = [piece for piece in pieces if len(piece) >= _LEAST_ROWS]
    if len(pieces) < 2:
        return np.empty(0)
    *learnt, held_out = pieces
    values = np.concatenate(learnt)
    joins = np.cumsum([len(piece) for piece in learnt])[:-1].tolist()
    series = Series(values, np.ones(values.shape, bool), schema, joins=tuple(joins))
    for lags in range(1, _MOST_ENTRIES // len(schema.variables) + 1):
        predictor = _small_network(series, lags, *shape)
        if np.abs((predictor.one_step(held_out) - held_out[lags:]) / series.deviations).mean() < _DETERMINED:
            return _spectrum_along(predictor, pieces) / stride
    return np.empty(0)


def _small_network(series: Series, lags: int, shape: str, sharpness: float) -> Predictor:
    learner = KernelNetwork(Embedding(lags), _SAMPLES, _SAMPLES, shape, sharpness, fading=0, ridge=_RIDGE)
    return learner.predictor(series)


def _spectrum_along(predictor: Predictor, pieces: list[Floats]) -> Floats:
    """Return all the exponents of a small network along the first few of these paths."""
    count = int(np.searchsorted(np.cumsum([len(piece) for piece in pieces]), _ROWS)) + 1
    growth = [log_growth(predictor, piece[None], len(predictor.taps))[0, _BURN_IN:] for piece in pieces[:count]]
    return np.asarray(np.concatenate(growth).mean(axis=0))


def _manifold_dimension(path: Floats) -> int:
    """Return the dimension that a path fills, by how fast its neighborhoods grow; 0 for a few points, or if unclear."""
    delay = max(decorrelation_time(path[:, 0]) // 2, 1)
    reach = delay * (_MOST_ENTRIES - 1)
    if len(path) < reach + 4 * _NEIGHBORS[1]:
        return 0
    scaled = path / (path.std(axis=0) + 1e-300)
    states = np.hstack([scaled[lag : len(path) - reach + lag] for lag in range(0, reach + 1, delay)])
    distances = [np.sort(np.linalg.norm(states - state, axis=1)) for state in states[spread_evenly(len(states), 100)]]
    near, far = np.median(np.array(distances)[:, _NEIGHBORS], axis=0)
    if near < _APART or far <= near:
        return 0
    dimension = float(np.log(_NEIGHBORS[1] / _NEIGHBORS[0]) / np.log(far / near))
    return round(dimension) if abs(dimension - round(dimension)) < 0.3 else 0
