"""The rolling-origin backtest: train on the past, forecast from many later origins, compare."""

from dataclasses import dataclass, replace

import numpy as np

from rbfcast.core.arrays import Floats, Integers
from rbfcast.core.forecast_batch import ForecastBatch
from rbfcast.core.series import Series
from rbfcast.learners.forecaster import Forecaster
from rbfcast.learners.pipeline import Pipeline
from rbfcast.selection.fit_cache import PipelineLearner
from rbfcast.selection.splits import Splits


@dataclass(frozen=True, eq=False)
class FoldForecasts:
    """Both arrays have the shape (windows, horizon, targets), in the series' units."""

    splits: Splits
    forecasts: Floats
    truth: Floats  # NaN where a value was filled or lies beyond the end

    @property
    def errors(self) -> Floats:
        return self.forecasts - self.truth

    def extended(self, windows: Integers, forecasts: Floats, truth: Floats) -> "FoldForecasts":
        """With these windows going further. The others have neither a forecast nor a truth there."""
        own, longer = (
            np.full((2, len(self.truth), *truth.shape[1:]), np.nan),
            replace(self.splits, horizon=truth.shape[1]),
        )
        own[:, :, : self.splits.horizon] = self.forecasts, self.truth
        own[:, windows] = forecasts, truth
        return FoldForecasts(longer, *own)


def backtest(learner: PipelineLearner, series: Series, splits: Splits, shown: Series | None = None) -> FoldForecasts:
    """The learner sees only rows before a window, and its forecaster only those and the window's inputs.

    To ask what the forecasts would have been under other values, give those as `shown`.
    """
    parts = [
        free_runs(learner.learn(series.head(int(origins[0]))), shown or series, origins, splits.horizon)
        for origins in (replace(splits, folds=1) if learner.trained_once else splits).by_fold()
    ]
    return FoldForecasts(splits, np.concatenate(parts), series.truth(splits.origins, splits.horizon))


def free_runs(forecaster: Forecaster | Pipeline, series: Series, origins: Integers, steps: int) -> Floats:
    """Of shape (origins, steps, targets)."""
    return forecaster.roll(ForecastBatch.at(series, origins, forecaster.memory, steps))[..., : series.schema.targets]
