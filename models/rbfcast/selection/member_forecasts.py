"""A backtest in which candidates share their cleaned pasts, and each forecasts once for all ensembles that hold it."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from rbfcast.core.arrays import Floats, Integers
from rbfcast.core.forecast_batch import ForecastBatch
from rbfcast.learners.base import Learner
from rbfcast.learners.recursive.recursion import trimmed_mean
from rbfcast.selection.fit_cache import FitCache
from rbfcast.selection.splits import Splits

_SHARED_ROWS = 400  # of each past that are cleaned at least, so that most stochastic candidates read the same ones


@dataclass(frozen=True, eq=False)
class MemberForecasts:
    """Remembers the cleaned pasts of one series, and the paths of each candidate from them.

    A path is limited before it is combined with others and not after, which for a median is the same.
    """

    _batches: dict[tuple[bytes, int, int], tuple[ForecastBatch, ForecastBatch]] = field(default_factory=dict)
    _paths: dict[tuple[bytes, int, int, Learner], Floats] = field(default_factory=dict)

    def of_ensemble(self, fit_cache: FitCache, members: tuple[Learner, ...], splits: Splits, steps: int) -> Floats:
        """Return the forecasts; shape (windows, horizon, targets). Members run for `steps`, the horizon or more."""
        votes = []
        for member, count in Counter(members).items():
            key = splits.origins.tobytes(), splits.folds, steps, member
            if key not in self._paths:
                folds = [self._in_fold(fit_cache, member, origins, steps) for origins in splits.by_fold()]
                self._paths[key] = np.concatenate(folds)
            votes += count * [self._paths[key][:, : splits.horizon]]
        return trimmed_mean(votes)

    def _in_fold(self, fit_cache: FitCache, member: Learner, origins: Integers, steps: int) -> Floats:
        """Return what the member's `Pipeline` forecasts for the targets, but from shared pasts."""
        rows = int(origins[0])
        pipeline = fit_cache.prepared(rows).around(fit_cache.member(member, rows))
        memory = pipeline.memory
        if not member.dynamic:
            memory = max(memory, min(rows, _SHARED_ROWS) + pipeline.cleaner.memory)
        key = origins.tobytes(), steps, memory
        if key not in self._batches:
            batch = ForecastBatch.at(fit_cache.whole, origins, memory, steps)
            self._batches[key] = batch, pipeline.cleaner.clean(batch).shift_adjusted
        batch, cleaned = self._batches[key]
        paths = pipeline.forecaster.roll(cleaned.recent(pipeline.forecaster.memory))
        return pipeline.limits.clip(pipeline.limits.limit_growth(paths[..., : fit_cache.whole.schema.targets], batch))
