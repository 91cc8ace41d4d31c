"""The distribution of the steps that follow one past."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from rbfcast.core.arrays import Floats
from rbfcast.core.quantile_table import QuantileTable
from rbfcast.learners.recursive.autonomous import AutonomousDynamics
from rbfcast.uncertainty.climatology import ClimatologyBlend
from rbfcast.uncertainty.empirical_intervals import EmpiricalIntervals
from rbfcast.uncertainty.forecast_origin import ForecastOrigin, HistoryDiagnostics
from rbfcast.uncertainty.interval_model import IntervalModel
from rbfcast.uncertainty.perturbation.intervals import EnsembleIntervals

_MOST_KEPT = 200_000  # values whose spreads are kept; more are worked out again, one target at a time


@dataclass(frozen=True, eq=False)
class Distribution:
    """Near its start it is a swarm of paths, or else bands around the free run. Far from it, it is the climate.

    Nothing is computed until it is asked for, and no step depends on how many follow.
    """

    interval_model: IntervalModel
    start: ForecastOrigin
    pairs: int = 24  # of paths behind a swarm's quantiles
    _spreads: dict[int, QuantileTable] = field(default_factory=dict)

    @cached_property
    def diagnoses(self) -> list[HistoryDiagnostics]:
        return self.start.diagnoses(self.interval_model.by_target)

    @cached_property
    def forecast(self) -> Floats:
        """Of shape (steps, targets)."""
        if self.interval_model.point == "free_run" or not any(self._blends):
            return self.start.free_run
        return np.column_stack([self.spread(target).center for target in range(len(self._blends))])

    def spread(self, target: int) -> QuantileTable:
        if (spread := self._spreads.get(target)) is None:
            spread, start = self._near.spread(target), self.start
            if blend := self._blends[target]:
                usual = blend.climatology.at(start.positions(start.batch.steps), start.batch.phases)
                bands = self.interval_model.by_target[target].bands
                leaving = self._near.leaving(target) if isinstance(self._near, EnsembleIntervals) else 1
                spread = blend.settled(spread, usual, bands, self._near.lost(target), leaving)
            if spread.center.size * len(self._blends) <= _MOST_KEPT:
                self._spreads[target] = spread
        return spread

    @property
    def starts_unseen(self) -> bool:
        """Whether it starts from a state of a dynamical system that is like none of the training series."""
        return isinstance(self._near, EnsembleIntervals) and self._near.is_unseen

    def paths(self, count: int) -> Floats:
        """Of shape (paths, steps, targets), the free run first."""
        near = self._near
        return near.paths(count) if isinstance(near, EnsembleIntervals) else near.paths(count, self.spread)

    @cached_property
    def _blends(self) -> list[ClimatologyBlend | None]:
        by_target = enumerate(self.interval_model.by_target)
        return [own.blend if own.blend and not self.start.foreign(at) else None for at, own in by_target]

    @cached_property
    def _near(self) -> EmpiricalIntervals | EnsembleIntervals:
        """A swarm only for a past that its networks know."""
        perturbation, blends = self.interval_model.perturbation, [one for one in self._blends if one]
        if (
            perturbation
            and len(blends) == len(self._blends)
            and (system := AutonomousDynamics.within(self.start.pipeline.forecaster))
        ):
            return EnsembleIntervals(
                self.interval_model, self.start, self.diagnoses, system, perturbation, blends, self.pairs
            )
        return EmpiricalIntervals(self.interval_model, self.start, self.diagnoses)
