"""One forecast of a model from one history, from which its values, intervals and paths are read."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from rbfcast.core.arrays import Flags, Floats
from rbfcast.core.errors import InputError
from rbfcast.core.forecast_batch import ForecastBatch
from rbfcast.core.quantile_table import quantiles, score_of
from rbfcast.core.series import Series
from rbfcast.forecasting.fitted import FittedModel
from rbfcast.forecasting.new_history import batch_for
from rbfcast.forecasting.questions.components import Causes, Components, components_of
from rbfcast.learners.forecaster import Forecaster
from rbfcast.uncertainty.distribution import Distribution
from rbfcast.uncertainty.forecast_origin import ForecastOrigin
from rbfcast.uncertainty.marginals import TargetDistribution

INTERVAL_ROOM = 3  # a bound may stray this many times as far from the values seen as a forecast may
_LEAST_HOLDING = 50  # percent: a narrower interval of a count has whole bounds, which may leave out its mean
_ENSEMBLE_PATHS, _ENSEMBLE_VALUES = (
    (100, 1000),
    1_000_000,
)  # that stand for a chaotic system: paths, and all their steps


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

    def distributions(self, is_joint: bool) -> list[TargetDistribution]:
        """Return each target's distribution and, if `is_joint`, how its steps move together."""
        intervals, start = self.fitted.intervals, self.distribution.start
        if is_joint and intervals.errors is None:
            message = "this model was stored by release 0.1, and has no paths for totals or crossings; fit it again"
            raise InputError(message, "paths_need_refit")
        tables = np.stack([self.distribution.spread(target).table for target in range(len(intervals.by_target))], -1)
        limits = self._shown(start.restrained(tables[[0, -1]], INTERVAL_ROOM))
        paths = None
        if is_joint and intervals.perturbation:
            paths = self.paths(1 + int(np.clip(_ENSEMBLE_VALUES // tables[0].size, *_ENSEMBLE_PATHS)))[1:]
        return [
            TargetDistribution(
                tables[:, self.history.trailing :, target],
                limits[..., target],
                uncertainty.whole,
                uncertainty.intermittent,
                intervals.errors and intervals.errors.by_target[target],
                None if paths is None else paths[..., target],
            )
            for target, uncertainty in enumerate(intervals.by_target)
        ]

    def components(self) -> list[Components]:
        """Return what the seasons, the inputs and the calendar's events add to each target, by name."""
        start, forecaster, limits = self.distribution.start, self.fitted.forecaster, self.fitted.limits
        batch, targets = start.shift_adjusted, self.history.schema.targets

        def roll(forecaster: Forecaster, batch: ForecastBatch) -> Floats:
            paths = forecaster.roll(batch)[..., :targets]
            return limits.clip(limits.limit_growth(paths, replace(start.batch, future=batch.future)))

        periods = {period for network in forecaster.describe() for period in network.get("seasons", ())}
        causes = [Causes(sorted(periods), forecaster.event_shares(batch, target)) for target in range(targets)]
        found = components_of(
            batch, self.history, partial(roll, forecaster), partial(roll, forecaster.without_events()), causes
        )
        return [{name: values[0, self.history.trailing :] for name, values in parts.items()} for parts in found]

    def _shown(self, paths: Floats) -> Floats:
        return self.fitted.limits.clip(paths)[..., self.history.trailing :, :]


def interval_bounds(table: Floats, forecast: Floats, levels: list[float], are_whole: Flags) -> Floats:
    """Return the bounds (2, levels, steps) from a table (quantiles, steps). They hold the forecast between them."""
    bounds = quantiles(table, np.multiply.outer([-1, 1], [*map(score_of, levels)])[..., None])
    bounds = np.where(are_whole, np.rint(bounds), bounds)
    around = np.minimum(bounds[0], forecast), np.maximum(bounds[1], forecast)
    return np.where(are_whole & (np.array(levels)[:, None] < _LEAST_HOLDING), bounds, around)
