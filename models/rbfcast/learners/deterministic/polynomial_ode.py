"""Learning a series' equations of motion: a polynomial differential equation, with hidden variables if it needs them.

A flow's velocity is a far simpler function than its map from past readings to the next. Its few weights average the
noise much better, and it holds for states that the series never came near.
"""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace

import numpy as np

from rbfcast.core.arrays import Floats
from rbfcast.core.embedding import Embedding
from rbfcast.core.series import Series
from rbfcast.learners.base import Learner
from rbfcast.learners.deterministic.kernel_network import KernelNetwork
from rbfcast.learners.forecaster import Forecaster
from rbfcast.learners.recursive.flow import (
    FlowDynamics,
    FlowPredictor,
    FlowTransitionModel,
    StateEstimator,
    state_schema,
)
from rbfcast.learners.recursive.predictor import Predictor
from rbfcast.learners.recursive.recursion import RecursionLimits
from rbfcast.rbf.field_search import LAWFUL, MOST_MEASURED, search_field
from rbfcast.rbf.kalman import Readings
from rbfcast.rbf.network import Network
from rbfcast.rbf.polynomials import monomials
from rbfcast.rbf.prediction_error import SURPRISE, FieldFit

_USUAL_TURN, _COARSE_TURN, _MAP_TURN = 0.2, 0.3, 0.62  # radians a step: of a well sampled flow, a coarse one, no flow
_MOST_STRIDE = 8
_SUBSTEPS = 2  # of Runge-Kutta; one will do for a search, unless the sampling is coarse
_ATTEMPTS = (105, 60, 60)  # the most weights in each, where there are hidden variables
_SEARCH_STEPS, _LEAST_READINGS, _TRAINING_STEPS = 450, 150, 4000
_DITHER = 0.005  # deviations of noise that the search adds, so that a law is told by its need of no process noise
_ROUNDS, _TOLERANCE = 10, 0.001  # of the fit on all the rows
_FIRST_ROUNDS, _NEARLY_LAWFUL = 2, 0.01  # a fit with a higher ratio of process noise gets no more rounds than these
_FIRST_RATIO = 1e-3  # the least ratio of process noise that it starts from
_LEAST_RATIO = 1e-6  # that is served, as the weights are not exact
_EXACT_STEPS, _EXACT_SUBSTEPS, _EXACT_TOLERANCE = 800, 8, 0.2  # of a law without noise
_EXACT = 1e-3  # deviations of a typical innovation, below which the error of integration may count


@dataclass(frozen=True)
class PolynomialOde(Learner):
    """Fits dx/dt = polynomial(x) to a series, from the field that `find_odes` found on its beginning."""

    start: tuple[tuple[float, ...], ...]  # the weights; shape (terms, variables)
    degree: int
    substeps: int
    stride: int
    ratio: float
    offset: tuple[float, ...]  # of the measured variables, as that field has them
    scale: tuple[float, ...]
    network: KernelNetwork  # that gives the one-step errors
    is_law: bool  # whether that field needed no process noise

    @property
    def dynamic(self) -> bool:
        return True

    def learn(self, series: Series) -> Forecaster:
        series = series.tail(_TRAINING_STEPS * self.stride)
        velocity = Network(monomials(len(self.start[0]), self.degree), np.array(self.start))
        readings = _readings(series, np.array(self.offset), np.array(self.scale), self.stride)
        fit = FieldFit(velocity, readings, self.substeps, max(self.ratio, _FIRST_RATIO))
        if self._is_exact:
            fit = replace(fit, readings=readings.tail(_EXACT_STEPS)).improved(_ROUNDS, _EXACT_TOLERANCE)
        else:
            fit = fit.improved(_ROUNDS if self.is_law else _FIRST_ROUNDS, _TOLERANCE)
        flow = FlowTransitionModel(
            self._predictor(fit.velocity),
            len(self.offset),
            max(fit.ratio, _LEAST_RATIO),
            SURPRISE * fit.noise,
            self.stride,
        )
        states = flow.unscaled(replace(fit, readings=readings).states)
        limits = RecursionLimits(states.min(axis=0), states.max(axis=0))
        return StateEstimator(FlowDynamics((flow,), limits), self.network.learn(series))

    @property
    def _is_exact(self) -> bool:
        """Whether it was found on readings with no noise, as only those need so fine an integration."""
        return self.substeps == _EXACT_SUBSTEPS

    def _predictor(self, velocity: Network) -> FlowPredictor:
        size = velocity.weights.shape[1]
        hidden = size - len(self.offset)
        plain = Predictor.of(
            "kernel",
            state_schema(size),
            Embedding(1),
            network=velocity,
            offset=np.append(self.offset, np.zeros(hidden)),
            scale=np.append(self.scale, np.ones(hidden)),
            flow_degree=self.degree,
            hidden_variables=hidden,
            law=self.is_law,
        )
        parts = {field.name: getattr(plain, field.name) for field in fields(plain)}
        return FlowPredictor(**parts, substeps=self.substeps)


def find_odes(series: Series, network: KernelNetwork) -> Iterator[PolynomialOde]:
    """Yield the results of a few searches for a series' equations, each on another stretch and from other guesses.

    There are none unless the series is a flow with enough readings, and no input drives it.
    """
    measured = series.values.shape[1]
    turn = _turn(series)
    if series.schema.predicted < measured or measured > MOST_MEASURED or not 0 < turn < _MAP_TURN:
        return
    stride = int(np.clip(round(_USUAL_TURN / turn), 1, _MOST_STRIDE))
    series = series.tail(_TRAINING_STEPS * stride)
    offset = series.values.mean(axis=0)
    readings = _readings(series, offset, series.deviations, stride)
    random = np.random.default_rng(network.seed)
    dithered = replace(readings, values=readings.values + random.normal(0, _DITHER, readings.values.shape))
    for stretch, most_weights in zip(_stretches(dithered), _ATTEMPTS, strict=False):
        found = search_field(stretch, turn * stride, 1 if turn < _COARSE_TURN else _SUBSTEPS, most_weights, random)
        velocity = Network(found.velocity.units, found.velocity.weights / stride)
        substeps = _SUBSTEPS if found.ratio < _NEARLY_LAWFUL else found.substeps
        fit = FieldFit(velocity, dithered, substeps, max(found.ratio, _FIRST_RATIO))
        for rounds in (_FIRST_ROUNDS, _ROUNDS):
            if fit.ratio < _NEARLY_LAWFUL:
                fit = fit.improved(rounds, _TOLERANCE)
        is_law = fit.ratio < LAWFUL
        if is_law:
            fit = _without_dither(fit, readings)
        if np.isfinite(fit.loss):
            yield PolynomialOde(
                start=tuple(map(tuple, fit.velocity.weights.tolist())),
                degree=int(fit.velocity.units.centers.max()),
                substeps=fit.substeps,
                stride=stride,
                ratio=fit.ratio,
                offset=tuple(offset.tolist()),
                scale=tuple(series.deviations.tolist()),
                network=network,
                is_law=is_law,
            )


def _stretches(readings: Readings) -> Iterator[Readings]:
    """Yield stretches at the usual step that have enough readings, from the last to the first."""
    every_row = np.flatnonzero(readings.rows_into_run % readings.stride == 0)
    steps = min(_SEARCH_STEPS, len(every_row))
    for first in np.linspace(len(every_row) - steps, 0, len(_ATTEMPTS)).astype(int):
        rows = every_row[first : first + steps]
        stretch = Readings.of(readings.values[rows], readings.rows_into_run[rows] // readings.stride)
        if stretch.counted.sum(axis=0).min() >= _LEAST_READINGS:
            yield stretch


def _without_dither(fit: FieldFit, readings: Readings) -> FieldFit:
    """Return the fit to the readings as they are, with a finer integration, if those have next to no noise."""
    exact = replace(fit, readings=readings.tail(_EXACT_STEPS), ratio=1.0).improved(1, 0)
    if exact.loss > np.log(_EXACT):
        return fit
    return replace(exact, substeps=_EXACT_SUBSTEPS).improved(_ROUNDS, _EXACT_TOLERANCE)


def _readings(series: Series, offset: Floats, scale: Floats, stride: int) -> Readings:
    return Readings(np.where(series.observed, (series.values - offset) / scale, np.nan), series.rows_into_run, stride)


def _turn(series: Series) -> float:
    """Return about how many radians the variables turn in a step, from their changes over two."""
    changes = (series.values[2:] - series.values[:-2])[series.rows_into_run[2:] >= 2] / series.deviations
    return float(np.sqrt(np.mean(changes**2)) / 2) if len(changes) else 0.0
