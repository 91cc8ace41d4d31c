"""Fitting a polynomial differential equation to a system whose whole state is observed with noise."""

from dataclasses import dataclass

import numpy as np

from rbfcast.core.arrays import Flags, Floats
from rbfcast.core.embedding import Embedding, Taps
from rbfcast.core.series import Series
from rbfcast.learners.base import Learner
from rbfcast.learners.forecaster import Forecaster
from rbfcast.learners.recursive.dynamics import Dynamics, RobustTransitionModel
from rbfcast.learners.recursive.predictor import Predictor
from rbfcast.learners.recursive.recursion import RecursionLimits
from rbfcast.rbf.denoising import NoiseModel
from rbfcast.rbf.network import Network
from rbfcast.rbf.polynomials import fit_polynomial, monomials
from rbfcast.rbf.ridge import least_squares

_SAMPLES = 4000  # the latest ones
_RATIOS = (1e-2, 1e-3, 1e-4, 1e-5, 1e-5)  # of the field's own error to the noise, in each round; the last is served
_PASSES = 3  # of the filter
_DIFFERENCE_STEP = 1e-6  # of the finite differences
_MAX_STATE = 30.0  # standard deviations, at which a field that runs away is stopped
_SCATTER = 2.0  # times the noise: how far around the path the map must be true


@dataclass(frozen=True)
class PolynomialOde(Learner):
    """Fits dx/dt = polynomial(x), for variables that together are the state of a flow.

    A flow's velocity is a far simpler function than its map from one sample to the next, so its few weights average
    the noise much better. The velocity is fitted together with the noise-free series; a flat network then learns its
    map from exact samples, and is what runs.
    """

    degree: int  # of the velocity
    terms: int  # of the map, at most

    @property
    def dynamic(self) -> bool:
        return True

    def learn(self, series: Series) -> Forecaster:
        predicted = series.schema.predicted
        series = series.tail(_SAMPLES)
        offset = series.values.mean(axis=0)
        scale = series.deviations
        noisy = ((series.values - offset) / scale)[:, :predicted]
        real = np.array(series.observed[:, :predicted].all(axis=1))
        real[series.run_edges[1:-1]] = False  # so that no step crosses a join
        field, noise = self._fit_field(noisy, real)
        states = noisy - noise + _SCATTER * noise.std() * np.random.default_rng(0).normal(size=noisy.shape)
        projection, network, degree = fit_polynomial(
            states, _half_step(field, _half_step(field, states)), self.terms, 3
        )
        predictor = Predictor.of(
            "kernel",
            series.schema,
            Embedding(1),
            taps=_whole_state(predicted),
            network=network,
            projection=projection,
            offset=offset,
            scale=scale,
            degree=degree,
            flow_degree=self.degree,
        )
        return Dynamics((RobustTransitionModel(predictor, _RATIOS[-1], _PASSES),), RecursionLimits.around(series))

    def _fit_field(self, noisy: Floats, real: Flags) -> tuple[Network, Floats]:
        """Return the velocity field, in standard deviations a step, and the noise (time, variables).

        Gauss-Newton, started from a fit by the midpoint rule.
        """
        size = noisy.shape[1]
        usable = real[1:] & real[:-1]
        units = monomials(size, self.degree)
        noise = np.zeros(noisy.shape)
        middles = units.activations((noisy[1:] + noisy[:-1]) / 2) * usable[:, None]
        field = Network(units, least_squares(middles, np.diff(noisy, axis=0)))
        for ratio in _RATIOS:
            start = (noisy - noise)[:-1]
            middle, first = _with_slopes(field, start)
            end, second = _with_slopes(field, middle)
            slopes = second @ first
            identity = np.broadcast_to(np.eye(size), second.shape)
            # What a weight adds at each moment is carried on to the step's end: Simpson's rule over three moments.
            moments = ((start, slopes / 6), (middle, second * 2 / 3), (end, identity / 6))
            design = sum(units.activations(at)[:, None, :, None] * carried[:, :, None] for at, carried in moments)
            design = np.reshape(design, (end.size, -1))
            residuals = (noisy[1:] - end - (slopes @ noise[:-1, :, None])[..., 0]).reshape(-1, 1)
            model = NoiseModel(_whole_state(size), slopes, np.where(usable, ratio, 1e12))
            white = model.whiten(np.hstack([design, residuals]))
            change = least_squares(white[:, :-1], white[:, -1:])
            field = Network(units, field.weights + change.reshape(-1, size))
            noise = model.noise((residuals - design @ change).reshape(-1, size)).clip(-_MAX_STATE, _MAX_STATE)
        return field, noise


def _whole_state(size: int) -> Taps:
    return Taps(np.arange(size), np.ones(size, np.int64))


def _half_step(field: Network, states: Floats) -> Floats:
    """Return the states half a step later, by fourth-order Runge-Kutta."""
    slopes = [field(states)]
    for share in (0.25, 0.25, 0.5):
        slopes.append(field((states + share * slopes[-1]).clip(-_MAX_STATE, _MAX_STATE)))
    return np.asarray(
        (states + (slopes[0] + 2 * slopes[1] + 2 * slopes[2] + slopes[3]) / 12).clip(-_MAX_STATE, _MAX_STATE)
    )


def _with_slopes(field: Network, states: Floats) -> tuple[Floats, Floats]:
    """Return the states half a step later, and their Jacobians by finite differences: (states, outputs, inputs)."""
    ends = _half_step(field, states)
    nudged = [_half_step(field, states + nudge) for nudge in _DIFFERENCE_STEP * np.eye(states.shape[1])]
    return ends, ((np.stack(nudged, axis=-1) - ends[..., None]) / _DIFFERENCE_STEP).clip(-10, 10)
