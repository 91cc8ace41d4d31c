"""The limit of ever wider Gaussians: a polynomial."""

from dataclasses import dataclass
from itertools import combinations_with_replacement
from math import comb

import numpy as np
from scipy.linalg import qr, solve_triangular

from rbfcast.forecasters.base import Forecaster
from rbfcast.forecasters.dynamics import Dynamics, Law
from rbfcast.forecasters.predictor import Predictor
from rbfcast.forecasters.recursion import Corridor
from rbfcast.learners.base import Learner
from rbfcast.networks.kernels import MOST_DEGREE
from rbfcast.networks.network import Network, Units
from rbfcast.series.lags import Embedding
from rbfcast.series.series import Series

_SAMPLES = 4000


@dataclass(frozen=True)
class FlatNetwork(Learner):
    """Solved by QR. On the simplest noise-free systems it is exact almost to rounding."""

    embedding: Embedding
    terms: int  # at most

    @property
    def dynamic(self) -> bool:
        return True

    def learn(self, series: Series) -> Forecaster:
        taps, predicted = self.embedding.taps(series.schema), series.schema.predicted
        offset, scale = series.values.mean(axis=0), series.deviations
        values, times = (series.values - offset) / scale, taps.training_times(series.observed, predicted, _SAMPLES)
        states, targets = taps.states(values, times), values[times, :predicted]
        variances, axes = np.linalg.eigh(states.T @ states / len(states))
        projection = axes / np.sqrt(4 * variances.clip(1e-14))

        most, lags = min(self.terms, len(times) // 3), len(taps)
        sizes = [size for degree in range(MOST_DEGREE + 1) if (size := comb(lags + degree, degree)) <= most] or [1]
        monomials = [
            part for degree in range(len(sizes)) for part in combinations_with_replacement(range(lags), degree)
        ]
        exponents = np.array([np.bincount(np.array(part, int), minlength=lags) for part in monomials], float)
        design = Units(exponents, np.ones(len(exponents)), "flat").activations(states @ projection)
        ridge = np.eye(len(exponents), len(exponents) + predicted) * 1e-13
        (triangle,) = qr(np.vstack([np.column_stack([design, targets]), ridge]), mode="r", check_finite=False)
        # The lowest degree that comes close to the best: spare terms only fit rounding and destabilize.
        left = np.array([np.linalg.norm(triangle[size:, -predicted:]) for size in sizes])
        degree = int(np.argmax(left <= 3 * left[-1]))
        size = sizes[degree]
        weights = solve_triangular(triangle[:size, :size], triangle[:size, -predicted:])
        predictor = Predictor.of(
            "kernel",
            series.schema,
            self.embedding,
            network=Network(Units(exponents[:size], np.ones(size), "flat"), weights),
            projection=projection,
            offset=offset,
            scale=scale,
            degree=degree,
        )
        return Dynamics((Law(predictor),), Corridor.around(series))
