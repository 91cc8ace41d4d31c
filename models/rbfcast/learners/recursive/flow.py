"""A differential equation as a forecaster: Runge-Kutta runs it, from a state that a Kalman filter estimates."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rbfcast.core.arrays import Flags, Floats
from rbfcast.core.forecast_batch import ForecastBatch
from rbfcast.core.schema import Schema, Variable
from rbfcast.core.series import Series
from rbfcast.learners.forecaster import Forecaster, Wrapper
from rbfcast.learners.recursive.dynamics import Dynamics
from rbfcast.learners.recursive.predictor import Predictor
from rbfcast.learners.recursive.recursion import PackedEnsemble
from rbfcast.learners.recursive.transitions import TransitionModel
from rbfcast.rbf.kalman import Readings, Track, smoothed_states, track
from rbfcast.rbf.network import by_finite_differences
from rbfcast.rbf.rolling import integrate
from rbfcast.rbf.vector_field import MAX_STATE, VectorField

_FILTERED_STEPS, _LEAST_STEPS = 300, 24  # of the usual size, that the filter reads at most, and that it needs
_BLOCK_ROWS = 10_000  # that are smoothed at once, as the filter keeps a matrix for each substep
_NUDGE = 1e-6  # of the finite differences


@dataclass(frozen=True, eq=False, kw_only=True)
class FlowPredictor(Predictor):
    """Maps a whole state to the next by integration. Its network gives the velocity, and it has no linear part."""

    substeps: int

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.network.units.centers.shape[1] == self.predicted == len(self.offset) or self.substeps < 1:
            raise ValueError("a flow's parts do not fit together")

    @cached_property
    def field(self) -> VectorField:
        return VectorField.of(self.network, self.substeps)

    def one_step(self, values: Floats) -> Floats:
        paths = np.full((len(values) - 1, 1, 2, self.predicted), np.nan)
        paths[:, 0, 0] = values[:-1]
        limits = np.zeros((len(paths), 3, self.predicted))
        limits[:, :2] = [[-np.inf], [np.inf]]
        integrate(paths, 1, self.field, self.offset, self.scale, limits, np.empty((len(paths), 0, self.predicted)))
        return paths[:, 0, 1]

    def linearized(self, values: Floats) -> tuple[Floats, Floats]:
        steps, slopes = by_finite_differences(self.one_step, values, _NUDGE * self.scale)
        return steps, slopes * self.scale / self.scale[:, None]


@dataclass(frozen=True, eq=False)
class FlowTransitionModel(TransitionModel):
    """A flow, with the settings of the filter that finds its state from the first `measured` variables."""

    predictor: FlowPredictor
    measured: int
    noise_ratio: float  # the variance of its own error in a step over that of the noise
    surprise: float  # see `kalman.track`
    stride: int  # rows that make a step of the usual size, of which an orbit has about thirty

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 1 <= self.measured <= self.predictor.predicted or self.stride < 1:
            raise ValueError("a flow's filter does not fit it")

    def track(self, values: Floats, observed: Flags) -> Track:
        """Filter one run, of shape (time, variables). States are in the predictor's scale."""
        measured = slice(self.measured)
        readings = (values[:, measured] - self.predictor.offset[measured]) / self.predictor.scale[measured]
        readings = np.where(observed[:, measured], readings.clip(-MAX_STATE, MAX_STATE), np.nan)
        return track(
            self.predictor.field,
            Readings(readings, np.arange(len(values)), self.stride),
            self.noise_ratio,
            self.surprise,
        )

    def unscaled(self, states: Floats) -> Floats:
        return np.asarray(
            np.nan_to_num(states).clip(-MAX_STATE, MAX_STATE) * self.predictor.scale + self.predictor.offset
        )

    def smoothed(self, values: Floats, observed: Flags) -> Floats:
        return values  # `StateEstimator` has done that

    @property
    def is_filtered(self) -> bool:
        return True

    @property
    def filtered_rows(self) -> int:
        return _FILTERED_STEPS * self.stride

    @property
    def perturbed_rows(self) -> int:
        return self.filtered_rows

    @property
    def knows_its_error(self) -> bool:
        return True

    @property
    def shock_share(self) -> float:
        return float(np.sqrt(self.noise_ratio))

    def leftover_noise(self, view: Floats, observed: Flags, draws: Floats) -> Floats:
        """Return draws from the filter's covariance of the last state, which is the only row that a flow reads."""
        covariance = self.track(view, observed).covariances[-1]
        variances, axes = np.linalg.eigh(np.nan_to_num(covariance))
        root = (axes * np.sqrt(variances.clip(0))) @ axes.T
        return np.asarray((draws[:, 0, -1:] / self.predictor.scale) @ root * self.predictor.scale)


class _Integrator(PackedEnsemble):
    def _roll(self, paths: Floats, known: int, limits: Floats, shocks: Floats) -> None:
        flow = self._first
        assert isinstance(flow, FlowPredictor)
        integrate(paths, known, flow.field, flow.offset, flow.scale, limits, shocks)


@dataclass(frozen=True, eq=False)
class FlowDynamics(Dynamics):
    """One flow, in all its variables. It moves in lockstep with no other model."""

    transitions: tuple[FlowTransitionModel]

    @property
    def memory(self) -> int:
        return self.transitions[0].filtered_rows

    def _gaps(self, batch: ForecastBatch) -> Flags:
        return np.zeros(batch.observed.shape, bool)  # `StateEstimator` has filled them

    @cached_property
    def team(self) -> PackedEnsemble:
        return _Integrator([self.transitions[0].predictor], self.recursion_limits)


@dataclass(frozen=True, eq=False)
class StateEstimator(Wrapper):
    """Turns a past of noisy readings into one of whole states, with a column for each hidden variable.

    One-step errors come from a network on delay vectors instead, as those must not depend on where a filter started.
    """

    inner: FlowDynamics
    network: Forecaster

    @property
    def _flow(self) -> FlowTransitionModel:
        return self.inner.transitions[0]

    def enter(self, batch: ForecastBatch) -> ForecastBatch:
        batch = batch.recent(self.inner.memory)
        size = self._flow.predictor.predicted
        states = np.empty((*batch.past.shape[:2], size))
        for origin, first in enumerate(batch.absent):
            states[origin, first:] = self._flow.track(batch.past[origin, first:], batch.observed[origin, first:]).states
            states[origin, :first] = states[origin, first]
        hidden = ((0, 0), (0, 0), (0, size - self._flow.measured))
        return replace(
            batch,
            past=self._flow.unscaled(states),
            observed=np.pad(batch.observed, hidden, constant_values=True),
            future=np.pad(batch.future, hidden, constant_values=np.nan),
            shocks=None if batch.shocks is None else np.pad(batch.shocks, hidden),
        )

    def leave(self, paths: Floats, batch: ForecastBatch | None = None) -> Floats:
        return paths[..., : self._flow.measured]

    def states(self, series: Series) -> Series:
        """Return the series of the likeliest whole states, given the readings before and after each in its run."""
        margin = self.inner.memory
        blocks = []
        for run in series.runs():
            for first in range(0, len(run), _BLOCK_ROWS):
                before = min(first, margin)
                rows = slice(first - before, first + _BLOCK_ROWS + margin)
                states = smoothed_states(self._flow.track(run.values[rows], run.observed[rows]))
                blocks.append(states[before : before + _BLOCK_ROWS])
        values = self._flow.unscaled(np.concatenate(blocks))
        return Series(
            values, np.ones(values.shape, bool), state_schema(values.shape[1]), start=series.start, joins=series.joins
        )

    def largest_innovations(self, batch: ForecastBatch, count: int) -> Floats:
        """Return each variable's largest innovation in the last `count` rows of one past."""
        batch = batch.recent(self.inner.memory)
        rows = 0, slice(batch.absent[0], None)
        innovations = self._flow.track(batch.past[rows], batch.observed[rows]).innovations[-count:]
        return np.asarray(np.fmax.reduce(np.abs(innovations)) * self._flow.predictor.scale[: self._flow.measured])

    def hindcast(self, batch: ForecastBatch, count: int) -> Floats:
        return self.network.hindcast(batch, count)

    @cached_property
    def one_step_model(self) -> Forecaster:
        return self.network

    @property
    def memory(self) -> int:
        return max(self.inner.memory, self.network.memory)

    @property
    def least_history(self) -> int:
        return max(_LEAST_STEPS * self._flow.stride, self.network.least_history)

    @property
    def nbytes(self) -> int:
        return self.inner.nbytes + self.network.nbytes

    @property
    def reads(self) -> frozenset[int]:
        return frozenset(range(self._flow.measured))


def state_schema(size: int) -> Schema:
    """Return the schema of a flow's whole state, all of which is predicted."""
    return Schema(tuple(Variable(str(column)) for column in range(size)))
