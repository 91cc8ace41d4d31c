"""The limit of ever wider Gaussians: a polynomial."""

from dataclasses import dataclass

from rbfcast.core.embedding import Embedding
from rbfcast.core.series import Series
from rbfcast.learners.base import Learner
from rbfcast.learners.deterministic.errors_in_variables import fit_errors_in_variables
from rbfcast.learners.forecaster import Forecaster
from rbfcast.learners.recursive.dynamics import Dynamics
from rbfcast.learners.recursive.predictor import Predictor
from rbfcast.learners.recursive.recursion import RecursionLimits
from rbfcast.learners.recursive.transitions import RobustTransitionModel, TransitionModel
from rbfcast.rbf.polynomials import fit_polynomial
from rbfcast.rbf.ridge import least_squares

_SAMPLES = 4000


@dataclass(frozen=True)
class PolynomialMap(Learner):
    """Polynomial regression from a delay vector to the next row.

    It is solved by QR, and on the simplest noise-free systems it is exact almost to rounding.
    """

    embedding: Embedding
    terms: int  # at most

    @property
    def dynamic(self) -> bool:
        return True

    def learn(self, series: Series) -> Forecaster:
        return Dynamics((TransitionModel(self._predictor(series, 3)),), RecursionLimits.around(series))

    def _predictor(self, series: Series, slack: float) -> Predictor:
        taps = self.embedding.taps(series.schema)
        predicted = series.schema.predicted
        offset = series.values.mean(axis=0)
        scale = series.deviations
        values = (series.values - offset) / scale
        times = taps.training_times(series, _SAMPLES)
        states = taps.states(values, times)
        targets = values[times, :predicted]
        projection, network, degree = fit_polynomial(states, targets, self.terms, slack)
        return Predictor.of(
            "kernel",
            series.schema,
            self.embedding,
            network=network,
            projection=projection,
            offset=offset,
            scale=scale,
            degree=degree,
        )


@dataclass(frozen=True)
class DenoisingPolynomialMap(PolynomialMap):
    """A polynomial map fitted with errors in the variables. With few terms, it averages the noise best."""

    noise_ratio: float = 1e-4  # the variance of its own error over that of the noise
    passes: int = 3  # of the filter

    def learn(self, series: Series) -> Forecaster:
        series = series.tail(_SAMPLES)
        predictor = fit_errors_in_variables(self._predictor(series, 1), series, self.noise_ratio, least_squares)
        return Dynamics(
            (RobustTransitionModel(predictor, self.noise_ratio, self.passes),), RecursionLimits.around(series)
        )
