"""A predictor that is fed its own forecasts."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rbfcast.core.arrays import Floats, Integers
from rbfcast.core.forecast_batch import ForecastBatch
from rbfcast.core.reports.fit import NetworkReport
from rbfcast.core.series import Series
from rbfcast.learners.forecaster import Forecaster
from rbfcast.learners.recursive.predictor import Predictor
from rbfcast.rbf.kernels import interquartile_means
from rbfcast.rbf.rolling import roll

_MARGIN = 0.25  # how far outside the values it has seen, in ranges, a network may go
_TREND = 4.0  # a trend may go this many times as fast as crossing the training range in the training time


@dataclass(frozen=True, eq=False)
class RecursionLimits:
    """Bounds on a recursion's values, so that it cannot run away. Each array has the shape (predicted,)."""

    low: Floats
    high: Floats
    growth: float = 0.0  # how fast it opens, in ranges a step

    @classmethod
    def around(cls, series: Series) -> "RecursionLimits":
        """Return fixed limits at the range of the series."""
        values = series.values[:, : series.schema.predicted]
        return cls(values.min(axis=0), values.max(axis=0))

    @classmethod
    def for_trends(cls, series: Series) -> "RecursionLimits":
        """Return limits that start at the range of the series, and widen with each step."""
        fixed = cls.around(series)
        return cls(fixed.low, fixed.high, _TREND / len(series))

    def limits(self, past: Floats) -> Floats:
        """Return the low bound, high bound and growth, widened to hold each past; shape (pasts, 3, predicted)."""
        predicted = past[..., : len(self.low)]
        low = np.minimum(predicted.min(axis=1), self.low)
        high = np.maximum(predicted.max(axis=1), self.high)
        limits = np.empty((len(past), 3, len(self.low)))
        margin = (high - low) * _MARGIN
        limits[:, 0] = low - margin
        limits[:, 1] = high + margin
        limits[:, 2] = self.growth * (self.high - self.low)
        return limits

    def hindcast(self, predictors: Sequence[Predictor], past: Floats, count: int) -> Floats:
        """Return the predictors' combined one-step forecasts of the last rows; shape (1, count, variables).

        Each is clipped to limits that are widened to hold the row before it.
        """
        forecasts = trimmed_mean(
            [predictor.one_step(past[-count - predictor.taps.reach :]) for predictor in predictors]
        )
        low, high, slack = np.moveaxis(self.limits(past[-count - 1 : -1, None]), 1, 0)
        rows = past[None, -count:].copy()
        rows[0, :, : len(self.low)] = np.minimum(np.fmax(forecasts, low - slack), high + slack)
        return rows


def trimmed_mean(arrays: Sequence[Floats]) -> Floats:
    """Return the elementwise interquartile mean of arrays of one shape."""
    if len(arrays) == 1:
        return arrays[0]
    return interquartile_means(np.stack(arrays, axis=-1).reshape(-1, len(arrays))).reshape(arrays[0].shape)


class PackedEnsemble:
    """Predictors packed for the compiled recursion, in which each continues from their interquartile mean."""

    def __init__(self, predictors: Sequence[Predictor], recursion_limits: RecursionLimits) -> None:
        self._first = predictors[0]
        self._recursion_limits = recursion_limits
        self.reach = max(predictor.taps.reach for predictor in predictors)
        forms = {(len(member.offset), member.predicted, member.rows) for member in predictors}
        if len(forms) > 1 or not recursion_limits.low.shape == recursion_limits.high.shape == (self._first.predicted,):
            raise ValueError("the ensemble's predictors and limits differ in shape")
        layouts, taps, numbers = zip(*(predictor.packed() for predictor in predictors), strict=True)
        self._packed: tuple[Integers, Integers, Floats] = (
            np.array(layouts),
            np.concatenate(taps),
            np.concatenate(numbers),
        )

    def start(self, pasts: Floats, batch: ForecastBatch) -> "Rollout":
        """Return a rollout from each predictor's view of the batch's past: (origins, predictors, time, variables)."""
        known, variables = pasts.shape[2:]
        if known < self.reach or variables != len(self._first.offset) or np.isnan(pasts[:, 0, : self.reach]).any():
            raise ValueError("the batch does not fit the forecaster")
        return Rollout(self, pasts, self._recursion_limits.limits(batch.past))

    def fill(self, paths: Floats, known: int, limits: Floats, shocks: Floats | None) -> None:
        """Forecast the NaNs of `paths` (origins, predictors, time, variables) in place; see `rbf.rolling`."""
        origins = len(paths)
        predicted = self._first.predicted
        if shocks is None:
            shocks = np.empty((origins, 0, predicted))
        else:
            shocks = np.broadcast_to(shocks, (origins, paths.shape[2] - known, predicted))
            shocks = np.ascontiguousarray(shocks * self._first.scale[:predicted])
        self._roll(paths, known, limits, shocks)

    def _roll(self, paths: Floats, known: int, limits: Floats, shocks: Floats) -> None:
        roll(paths, known, *self._packed, limits, shocks)


@dataclass(eq=False)
class Rollout:
    """A recursion under way. A NaN in its pasts is filled as it first advances."""

    team: PackedEnsemble
    pasts: Floats  # (origins, predictors, time, variables)
    limits: Floats

    def advance(self, future: Floats, shocks: Floats | None = None) -> Floats:
        """Return the next steps, (origins, steps, variables), for a future and shocks as a `ForecastBatch` has them."""
        origins, members, known, variables = self.pasts.shape
        paths = np.empty((origins, members, known + future.shape[1], variables))
        paths[:, :, :known] = self.pasts
        paths[:, :, known:] = future[:, None]
        self.team.fill(paths, known, self.limits, shocks)
        self.pasts = paths[:, :, -known:]
        return paths[:, 0, known:]


@dataclass(frozen=True, eq=False)
class Recursion(Forecaster):
    """Forecasts with one predictor, which is fed its own outputs."""

    predictor: Predictor
    recursion_limits: RecursionLimits

    def roll(self, batch: ForecastBatch) -> Floats:
        batch = batch.recent(self.memory)
        return self._packed_ensemble.start(batch.past[:, None], batch).advance(batch.future, batch.shocks)

    def hindcast(self, batch: ForecastBatch, count: int) -> Floats:
        return self.recursion_limits.hindcast([self.predictor], batch.past[0], count)

    def describe(self) -> list[NetworkReport]:
        return [self.predictor.about.copy()]

    @cached_property
    def memory(self) -> int:
        return self.predictor.taps.reach

    @property
    def least_history(self) -> int:
        return self.memory

    @property
    def nbytes(self) -> int:
        return 2 * self.predictor.nbytes  # it is held packed too

    @property
    def reads(self) -> frozenset[int]:
        return self.predictor.reads

    @cached_property
    def _packed_ensemble(self) -> PackedEnsemble:
        return PackedEnsemble([self.predictor], self.recursion_limits)
