"""A forecaster that is an autonomous dynamical system, apart from the changes of scale and of columns around it."""

from dataclasses import dataclass

import numpy as np

from rbfcast.core.arrays import Floats
from rbfcast.core.forecast_batch import ForecastBatch
from rbfcast.core.series import Series
from rbfcast.learners.composite.column_subset import ColumnSubset
from rbfcast.learners.composite.ensemble import Ensemble
from rbfcast.learners.composite.transformed import Transformed
from rbfcast.learners.forecaster import Forecaster
from rbfcast.learners.recursive.dynamics import Dynamics
from rbfcast.learners.recursive.flow import StateEstimator

ATTRACTOR_ROWS = 10_000


@dataclass(frozen=True, eq=False)
class AutonomousDynamics:
    """Dynamics that no input drives, and the changes of scale and of columns around them, outermost first."""

    dynamics: Dynamics
    around: tuple[Transformed | ColumnSubset | StateEstimator, ...]

    @classmethod
    def within(cls, forecaster: Forecaster) -> "AutonomousDynamics | None":
        """Return the dynamics inside a forecaster's wrappers; None if there are none, or if inputs drive them."""
        around = []
        while not isinstance(forecaster, Dynamics):
            if isinstance(forecaster, Transformed | ColumnSubset | StateEstimator):
                around.append(forecaster)
                forecaster = forecaster.inner
            elif isinstance(forecaster, Ensemble) and len(forecaster.members) == 1:
                forecaster = forecaster.members[0]
            else:
                return None
        predictor = forecaster.transitions[0].predictor
        return cls(forecaster, tuple(around)) if predictor.predicted == len(predictor.offset) else None

    def view(self, series: Series) -> Series:
        """Return the series with the scale and the columns that the dynamics see."""
        for part in self.around:
            if isinstance(part, ColumnSubset):
                series = series.select(tuple(part.columns.tolist()))
            elif isinstance(part, StateEstimator):
                series = part.states(series)
            else:
                series = series.mapped(part.transform.forward)
        return series

    def attractor(self, series: Series) -> Series:
        """Return the `view` of the series' end, which is enough to know its attractor by."""
        return self.view(series.tail(ATTRACTOR_ROWS))

    def smoothed(self, run: Series) -> Floats:
        """Return one run's values without their noise, in the user's units. The targets' columns are filled."""
        seen = self.view(run)
        return self.leave(self.dynamics.smoothed(seen.values, seen.observed), run.values.shape[1])

    def enter(self, batch: ForecastBatch) -> ForecastBatch:
        """Return the batch with the scale and the columns that the dynamics see."""
        for part in self.around:
            batch = part.enter(batch)
        return batch

    def filter_errors(self, batch: ForecastBatch, count: int) -> Floats | None:
        """Return `StateEstimator.largest_innovations`, over each variable's range; None with no such filter."""
        for part in self.around:
            if isinstance(part, StateEstimator):
                return part.largest_innovations(batch, count)
            batch = part.enter(batch)
        return None

    def leave(self, paths: Floats, variables: int) -> Floats:
        """Return paths in the user's units, with `variables` columns, of which the targets' are filled."""
        for part in self.around[::-1]:
            if isinstance(part, ColumnSubset):
                subset = paths
                paths = np.zeros((*paths.shape[:-1], variables))
                paths[..., part.columns] = subset
            elif isinstance(part, StateEstimator):
                paths = part.leave(paths)
            else:
                paths = part.transform.inverse(paths)
        return paths
