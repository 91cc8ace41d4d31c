"""One small network by a method of the papers."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rbfcast.core.arrays import Floats
from rbfcast.core.embedding import Embedding
from rbfcast.core.options import FitOptions
from rbfcast.core.series import Series
from rbfcast.learners.base import Learner
from rbfcast.learners.forecaster import Forecaster
from rbfcast.learners.recursive.dynamics import Dynamics
from rbfcast.learners.recursive.predictor import Predictor
from rbfcast.learners.recursive.recursion import RecursionLimits
from rbfcast.learners.recursive.transitions import TransitionModel
from rbfcast.preprocessing.transforms import Rescale
from rbfcast.rbf.centers.training import MOST_UNITS, train_network
from rbfcast.rbf.network import Network


@dataclass(frozen=True)
class ClassicRbf(Learner):
    """One RBF network on delay vectors, trained by the method of `rbf.centers` that the options name."""

    options: FitOptions
    samples: int = 3000  # at most

    @property
    def dynamic(self) -> bool:
        return True

    @property
    def embedding(self) -> Embedding:
        """The delay embedding that the options give, with 1 for whatever they leave out."""
        return Embedding(self.options.dimension or 1, self.options.delay or 1, self.options.lead or 1)

    def varied(self, **changes: Any) -> "ClassicRbf":
        """Return the learner with some options changed."""
        return replace(self, options=self.options.model_copy(update=changes))

    def learn(self, series: Series) -> Forecaster:
        return self.finish(series, *self.train(series))

    def train(self, series: Series) -> tuple[Network, float]:
        """Return the network, and the factor that it applies to the method's widths."""
        return train_network(*self.pairs(series, self.samples), self.options)

    def pairs(self, series: Series, most: int) -> tuple[Floats, Floats]:
        """Return states (samples, taps) and targets (samples, predicted), scaled so that the series spans 0 to 1."""
        scaled = Rescale.to_unit_range(series.values).forward(series.values)
        predicted = series.schema.predicted
        taps = self.embedding.taps(series.schema)
        most = max(most, 3 * min(self.options.centers or 0, MOST_UNITS))
        times = taps.training_times(series, most)
        return taps.states(scaled, times), scaled[times, :predicted]

    def finish(self, series: Series, network: Network, factor: float) -> Forecaster:
        """Return the recursive forecaster of a network that was trained on this series."""
        rescale = Rescale.to_unit_range(series.values)
        predictor = Predictor.of(
            self.options.method,
            series.schema,
            self.embedding,
            network=network,
            offset=np.array(rescale.offset),
            scale=rescale.divisor,
            width=float(np.median(network.units.widths)),
            width_scale=factor,
        )
        return Dynamics((TransitionModel(predictor),), RecursionLimits.around(series))
