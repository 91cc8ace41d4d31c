"""Learners that are shown only some of the variables."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from rbfcast.core.options import FitOptions
from rbfcast.core.series import Series
from rbfcast.learners.base import Learner
from rbfcast.learners.composite.column_subset import ColumnSubset, PerTargetForecaster
from rbfcast.learners.composite.ensemble import combined
from rbfcast.learners.forecaster import Forecaster
from rbfcast.preprocessing.seasons.periods import with_periods


@dataclass(frozen=True)
class ColumnSubsetLearner(Learner):
    """Fits a learner to some columns. The first is its target, and any other that is predicted is a covariate."""

    inner: Learner
    columns: tuple[int, ...]

    def learn(self, series: Series) -> Forecaster:
        if self.columns == tuple(range(series.values.shape[1])) and series.schema.targets == 1:
            return self.inner.learn(series)
        subset = series.cached(self.columns, lambda: series.select(self.columns))
        return ColumnSubset(self.inner.learn(subset), np.array(self.columns))

    @property
    def dynamic(self) -> bool:
        return self.inner.dynamic

    @property
    def trained_once(self) -> bool:
        return self.inner.trained_once


@dataclass(frozen=True)
class EnsembleLearner(Learner):
    """Fits several learners, and combines their forecasters. One that is listed several times has as many votes."""

    members: tuple[Learner, ...]

    def learn(self, series: Series) -> Forecaster:
        learnt = {member: series.cached(member, partial(member.learn, series)) for member in self.members}
        return combined([learnt[member] for member in self.members])

    @property
    def dynamic(self) -> bool:
        return any(member.dynamic for member in self.members)

    @property
    def trained_once(self) -> bool:
        return any(member.trained_once for member in self.members)


@dataclass(frozen=True)
class PerTargetLearner(Learner):
    """Fits a learner to each target, with its own seasons. The cost grows only as the number of targets."""

    parts: tuple[ColumnSubsetLearner, ...]  # of each target in turn
    options: FitOptions

    def learn(self, series: Series) -> Forecaster:
        def learned(part: ColumnSubsetLearner) -> Forecaster:
            subset = with_periods(series.select(part.columns), self.options)
            return ColumnSubset(part.inner.learn(subset), np.array(part.columns))

        return PerTargetForecaster(tuple(map(learned, self.parts)))

    @property
    def dynamic(self) -> bool:
        return any(part.dynamic for part in self.parts)

    @property
    def trained_once(self) -> bool:
        return any(part.trained_once for part in self.parts)
