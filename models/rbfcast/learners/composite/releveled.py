"""A forecaster that reverts to a mean, but not to one that its whole past has left behind."""

from dataclasses import dataclass, replace

import numpy as np

from rbfcast.core.arrays import Floats
from rbfcast.core.forecast_batch import ForecastBatch
from rbfcast.learners.forecaster import Wrapper


@dataclass(frozen=True, eq=False)
class Releveled(Wrapper):
    """Moves a past whose level lies outside the training range to that range's edge, and moves its forecast back."""

    low: Floats  # of each predicted variable
    high: Floats

    def enter(self, batch: ForecastBatch) -> ForecastBatch:
        return replace(batch, past=batch.past - self._excess(batch))

    def leave(self, paths: Floats, batch: ForecastBatch) -> Floats:
        return paths + self._excess(batch)

    def hindcast(self, batch: ForecastBatch, count: int) -> Floats:
        return self.inner.hindcast(batch, count)

    def _excess(self, batch: ForecastBatch) -> Floats:
        """Return how far all of each past lies outside the range; shape (origins, 1, variables)."""
        past, predicted = batch.past[:, -self.memory :, : len(self.low)], slice(len(self.low))
        excess = np.zeros((len(past), 1, batch.past.shape[2]))
        excess[:, 0, predicted] = (past.min(axis=1) - self.high).clip(0) - (self.low - past.max(axis=1)).clip(0)
        return excess
