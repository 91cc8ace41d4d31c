"""Kernel ridge regression on delay vectors: large networks of one width, for deterministic series."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np

from rbfcast.core.arrays import Floats, spread_evenly
from rbfcast.core.embedding import Embedding, Taps
from rbfcast.core.options import FitOptions
from rbfcast.core.series import Series
from rbfcast.learners.base import Learner
from rbfcast.learners.composite.adjustments import on_power_scale
from rbfcast.learners.deterministic.errors_in_variables import fit_errors_in_variables
from rbfcast.learners.forecaster import Forecaster
from rbfcast.learners.recursive.dynamics import Dynamics
from rbfcast.learners.recursive.predictor import Predictor
from rbfcast.learners.recursive.recursion import RecursionLimits
from rbfcast.learners.recursive.transitions import RobustTransitionModel, TransitionModel
from rbfcast.preprocessing.cross_correlation import dead_times
from rbfcast.rbf.centers.training import METHODS
from rbfcast.rbf.kernels import farthest_first
from rbfcast.rbf.network import Network, Units
from rbfcast.rbf.precise_network import PreciseNetwork
from rbfcast.rbf.ridge import solve_positive, solve_restricted

LEAST_RIDGE = 1e-14  # that float64 can resolve; with less, an interpolating network is in double-double
_MANY_STATES, _SPREAD_AXES = 4000, 8  # beyond so many, samples are spread along the strongest axes alone, for speed
_OVERSAMPLING = 5  # times as many samples as centers are looked at on a long series
_AXIS_SAMPLES = 2000  # states that set the projection
_STARTING_RIDGE = 2e-4  # of the network that denoising starts from, which has learnt the noise too


def midrange(series: Series) -> tuple[Floats, Floats]:
    """Return each variable's mid-range and range, leaving out the rarest values."""
    low, high = np.quantile(series.values[-20_000:], [0.002, 0.998], axis=0)
    return (low + high) / 2, high - low


@dataclass(frozen=True)
class KernelNetwork(Learner):
    """Kernel ridge regression from a delay vector to the next row, by Nyström's method if centers are fewer."""

    embedding: Embedding
    centers: int  # at most
    samples: int  # at most; if no more than `centers`, every sample is a center
    shape: str = "rational"
    sharpness: float = 2.0  # the q of `Units` between a typical state and the mean state: an inverse squared width
    fading: float = 4.0  # the oldest lag counts exp(-fading) as much in a squared distance as the newest
    rank: int = 24  # principal axes of the state that the units see
    ridge: float = 1e-13
    exponent: float = 1  # of the power scale
    pivot: Literal["zero", "middle"] | None = None  # the value about which the dynamics are symmetric
    level_free: bool = False  # whether states and targets are measured from the mean of the state
    placed_by: str | None = None  # a paper's method; by default the centers are samples
    seed: int = 0

    @property
    def dynamic(self) -> bool:
        return True

    def learn(self, series: Series) -> Forecaster:
        return on_power_scale(self.exponent, series, self._dynamics)

    def _dynamics(self, series: Series) -> Forecaster:
        return Dynamics((TransitionModel(self.predictor(series)),), self._recursion_limits(series))

    def predictor(self, series: Series) -> Predictor:
        """Return the one-step predictor fitted to this series."""
        taps = self.embedding.taps(series.schema)
        predicted = series.schema.predicted
        scale = series.deviations
        if predicted < len(scale):
            taps = Taps(taps.columns, taps.ages + dead_times(series)[taps.columns])
        if self.pivot is None:
            offset = series.values.mean(axis=0)
        else:
            offset = series.zeros if self.pivot == "zero" else midrange(series)[0]
        values = (series.values - offset) / scale
        most = self.samples * _OVERSAMPLING if self._interpolates else self.samples
        times = taps.training_times(series, most)
        in_mean = (taps.columns[:, None] == np.arange(predicted)) * self.level_free
        states = taps.states(values, times)
        levels = in_mean / self.embedding.dimension
        demeaning = np.eye(len(taps)) - levels @ in_mean.T
        projection = demeaning @ self._projection(states[spread_evenly(len(times), _AXIS_SAMPLES)] @ demeaning)
        inputs = states @ projection
        targets = values[times, :predicted] - states @ levels
        if self._interpolates:
            network = self._interpolating(inputs, targets)
        else:
            units = self._units(self._place(inputs, targets))
            network = Network(units, solve_restricted(units, units.activations(inputs), targets, self.ridge))
        return Predictor.of(
            self.placed_by or "kernel",
            series.schema,
            self.embedding,
            taps=taps,
            network=network,
            projection=projection,
            linear=np.vstack([levels, np.zeros(predicted)]),
            offset=offset,
            scale=scale,
            sharpness=self.sharpness,
            ridge=self.ridge,
            symmetric=self.pivot is not None,
            level_free=self.level_free,
        )

    def _recursion_limits(self, series: Series) -> RecursionLimits:
        return RecursionLimits.for_trends(series) if self.level_free else RecursionLimits.around(series)

    @property
    def _interpolates(self) -> bool:
        return self.samples <= self.centers

    def _interpolating(self, inputs: Floats, targets: Floats) -> Network:
        """Return a network with a center at each sample, thinned by farthest-point sampling if there are too many."""
        if len(inputs) > self.samples:
            axes = inputs.T[-_SPREAD_AXES:] if len(inputs) > _MANY_STATES else inputs.T
            chosen = farthest_first(np.ascontiguousarray(axes), self.samples)
            inputs, targets = inputs[chosen], targets[chosen]
        units = self._units(inputs)
        if self.ridge < LEAST_RIDGE:
            return PreciseNetwork.interpolating(units, targets, self.ridge)
        return Network(units, solve_positive(lambda: units.activations(inputs, lower=True), self.ridge, targets))

    def _projection(self, states: Floats) -> Floats:
        """Return the matrix that fades older lags, keeps the principal axes, and scales the units' rate to 1."""
        lags = self.embedding.dimension
        fade = np.exp(-self.fading / 2 * (np.arange(states.shape[1]) % lags) / lags)
        faded = (states - states.mean(axis=0)) * fade
        variances, axes = np.linalg.eigh(faded.T @ faded / len(states))
        factor = np.sqrt(self.sharpness / max(variances.sum(), 1e-12))
        return np.asarray(fade[:, None] * axes[:, -self.rank :] * factor)

    def _units(self, centers: Floats) -> Units:
        return Units(centers, np.full(len(centers), np.sqrt(0.5)), self.shape, self.pivot is not None)

    def _place(self, inputs: Floats, targets: Floats) -> Floats:
        """Return the centers; shape (centers, rank)."""
        if self.placed_by is None:
            # Half cover the rare states, and half follow the density.
            rare = farthest_first(np.ascontiguousarray(inputs.T), min((self.centers + 1) // 2, len(inputs)))
            rest = np.setdiff1d(np.arange(len(inputs)), rare)
            return inputs[np.append(rare, rest[spread_evenly(len(rest), self.centers - len(rare))])]
        extent = float(np.ptp(inputs, axis=0).max()) or 1.0
        options = FitOptions.model_validate({"method": self.placed_by, "centers": self.centers})
        place = METHODS[self.placed_by]
        random = np.random.default_rng(self.seed)
        return place(inputs / extent, targets / (np.ptp(targets) or 1), options, random)(1.0).centers * extent


@dataclass(frozen=True)
class DenoisingNetwork(KernelNetwork):
    """A kernel network fitted with errors in the variables, which filters the noise out of each history."""

    noise_ratio: float = 5e-4  # the variance of its own error over that of the noise
    passes: int = 2  # of the filter

    def _dynamics(self, series: Series) -> Forecaster:
        series = series.tail(self.samples + self.embedding.span)
        plain = replace(self, ridge=max(self.ridge, _STARTING_RIDGE)).predictor(series)
        plain = replace(plain, about=plain.about | {"ridge": self.ridge})
        solve = partial(solve_restricted, plain.network.units, ridge=self.ridge)
        predictor = fit_errors_in_variables(plain, series, self.noise_ratio, solve)
        transition = RobustTransitionModel(predictor, self.noise_ratio, self.passes)
        return Dynamics((transition,), self._recursion_limits(series))

    @property
    def _interpolates(self) -> bool:
        return False
