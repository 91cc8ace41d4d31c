"""One forecast of a model from one history, from which its values, intervals and paths are read."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rbfcast.core.arrays import Flags, Floats
from rbfcast.core.quantile_table import quantiles, score_of
from rbfcast.core.series import Series
from rbfcast.forecasting.fitted import FittedModel
from rbfcast.forecasting.new_history import batch_for
from rbfcast.uncertainty.distribution import Distribution
from rbfcast.uncertainty.forecast_origin import ForecastOrigin

INTERVAL_ROOM = 3  # a bound may stray this many times as far from the values seen as a forecast may
_LEAST_HOLDING = 50  # percent: a narrower interval of a count has whole bounds, which may leave out its mean


@dataclass(frozen=True, eq=False)
class ForecastResult:
    """Every array has the steps and the targets as its last axes."""

    fitted: FittedModel
    history: Series
    distribution: Distribution  # short of the model's bounds, and from the first trailing gap on

    @classmethod
    def of(cls, fitted: FittedModel, history: Series, inputs: Floats) -> "ForecastResult":
        """`inputs` has a row for each trailing gap and each step, even where it has no columns."""
        batch, schema = batch_for(fitted, history, len(inputs)), fitted.history.schema
        batch.future[0, :, schema.predicted :] = inputs
        start = ForecastOrigin.of(fitted, schema, batch, tuple(fitted.used_columns[schema.targets :]))
        return cls(fitted, history, Distribution(fitted.intervals, start))

    @property
    def horizon(self) -> int:
        return self.distribution.start.batch.steps - self.history.trailing

    @cached_property
    def cleaned(self) -> Series:
        """The end of the history as the model takes it."""
        past = self.distribution.start.cleaned
        rows = slice(past.absent[0], None)
        recent = self.history.tail(past.known)
        return replace(recent, values=past.past[0, rows], observed=past.observed[0, rows])

    @cached_property
    def forecast(self) -> Floats:
        return self._shown(self.distribution.forecast)

    def sides(self, levels: list[float]) -> Floats:
        """The lower and the upper bounds; shape (2, levels, steps, targets)."""
        sides = [
            interval_bounds(
                self.distribution.spread(target).table, path, levels, np.array(uncertainty.has_whole_bounds)
            )
            for target, (path, uncertainty) in enumerate(
                zip(self.distribution.forecast.T, self.fitted.intervals.by_target, strict=True)
            )
        ]
        return self._shown(self.distribution.start.restrained(np.stack(sides, axis=-1), INTERVAL_ROOM))

    def paths(self, count: int) -> Floats:
        paths = self.distribution.start.restrained(self.distribution.paths(count), INTERVAL_ROOM)
        whole = [target.whole for target in self.fitted.intervals.by_target]
        drawn = np.where(whole, np.floor(paths[1:]), paths[1:])  # The limit on growth is no whole number.
        return self._shown(np.concatenate([paths[:1], drawn]))

    def _shown(self, paths: Floats) -> Floats:
        return self.fitted.limits.clip(paths)[..., self.history.trailing :, :]


def interval_bounds(table: Floats, forecast: Floats, levels: list[float], are_whole: Flags) -> Floats:
    """Return the bounds (2, levels, steps) from a table (quantiles, steps). They hold the forecast between them."""
    bounds = quantiles(table, np.multiply.outer([-1, 1], [*map(score_of, levels)])[..., None])
    bounds = np.where(are_whole, np.rint(bounds), bounds)
    around = np.minimum(bounds[0], forecast), np.maximum(bounds[1], forecast)
    return np.where(are_whole & (np.array(levels)[:, None] < _LEAST_HOLDING), bounds, around)
