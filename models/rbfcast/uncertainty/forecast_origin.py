"""One past as a served forecaster takes it, and how well it fits."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rbfcast.core.arrays import Floats, Integers
from rbfcast.core.forecast_batch import ForecastBatch
from rbfcast.core.schema import Schema
from rbfcast.core.series import Series
from rbfcast.learners.pipeline import Pipeline
from rbfcast.learners.recursive.autonomous import AutonomousDynamics
from rbfcast.preprocessing.cleaning.history_cleaner import CHECKED_ROWS
from rbfcast.uncertainty.interval_model import TargetUncertainty
from rbfcast.uncertainty.residual_scale import recent_errors, rolling_mae


class HistoryDiagnostics(NamedTuple):
    """The reasons to expect larger errors of one target than usual."""

    late: int  # the steps further back at which the forecast in effect starts
    surprise: float  # how far the last reading lay from its stand-in, if it was not believed
    ratio: float = 1  # the last rows' errors over the backtest's
    widening: float = 1
    excess: float = 0  # the size of those errors on the bands' scale, if it is beyond the ordinary
    alarming: bool = False
    frozen: int = 0  # readings that repeat the one before, where that is unheard of


@dataclass(frozen=True, eq=False)
class ForecastOrigin:
    pipeline: Pipeline
    schema: Schema
    helpers: tuple[int, ...]  # the other variables that the forecast depends on
    batch: ForecastBatch
    cleaned: ForecastBatch  # with wild readings as gaps
    shift_adjusted: ForecastBatch  # and on its last level

    @classmethod
    def of(
        cls, pipeline: Pipeline, schema: Schema, batch: ForecastBatch, helpers: tuple[int, ...] = ()
    ) -> "ForecastOrigin":
        batch = batch.recent(pipeline.memory)
        return cls(pipeline, schema, helpers, batch, *pipeline.cleaner.clean(batch))

    @property
    def shifted(self) -> bool:
        return self.shift_adjusted is not self.cleaned

    @cached_property
    def unread(self) -> Integers:
        """The rows since each variable's last real value."""
        observed = self.cleaned.observed[0, self.cleaned.absent[0] :]
        if observed[-1].all():
            return np.zeros(observed.shape[1], np.int64)
        return np.asarray(np.vstack([observed[::-1], np.ones(observed.shape[1], bool)]).argmax(axis=0))

    @cached_property
    def free_run(self) -> Floats:
        """The forecaster's own recursion; shape (steps, targets)."""
        return np.asarray(
            self.restrained(self.pipeline.forecaster.roll(self.shift_adjusted)[..., : self.schema.targets])[0]
        )

    @cached_property
    def extrapolated(self) -> Floats:
        """The free run if the response to inputs went on straight beyond their training range; (steps, targets).

        It is the response at the edge of the range, plus its change over the same distance just inside.
        """
        batch, limits = self.shift_adjusted, self.pipeline.limits
        edge = batch.future.clip(limits.low, limits.high)
        at_edge, inside = (
            self.pipeline.forecaster.roll(replace(batch, future=future))[0, :, : self.schema.targets]
            for future in (edge, 2 * edge - batch.future)
        )
        return np.asarray(2 * at_edge - inside)

    def positions(self, steps: int) -> Integers:
        return np.asarray(self.batch.origins[0] + np.arange(steps))

    def foreign(self, target: int) -> bool:
        """Whether it has left for a level that the training series never had."""
        recent = self.cleaned.past[0, -CHECKED_ROWS:, target]
        return self.shifted or self.pipeline.limits.is_unfamiliar(target, recent)

    def restrained(self, paths: Floats, room: float = 1) -> Floats:
        """For paths of the targets, with the steps and the targets as their last axes."""
        return self.pipeline.limits.limit_growth(paths, self.batch, room)

    def diagnoses(self, by_target: tuple[TargetUncertainty, ...]) -> list[HistoryDiagnostics]:
        sent, found = self.batch.past[0, self.batch.absent[0] :], []
        read = self.batch.observed[0, self.batch.absent[0] :]
        surprises = (sent[-1] - self.cleaned.past[0, -1]) * self.batch.observed[0, -1]
        driven = self.schema.predicted < len(self.schema.variables)  # under steady inputs, a plant may well keep still
        for target, (own, rough) in enumerate(zip(by_target, self._roughness(by_target), strict=True)):
            late, surprise = int(self.unread[[target, *self.helpers]].max()), float(surprises[target])
            if (residual_scale := own.residual_scale) is None:
                found.append(HistoryDiagnostics(late, surprise))
                continue
            frozen = 0 if driven or own.whole else residual_scale.frozen(sent[read[:, target], target])
            fit = (
                rough / residual_scale.typical,
                float(residual_scale.widening(np.array(rough))),
                residual_scale.excess(rough),
            )
            found.append(HistoryDiagnostics(max(late, frozen), surprise, *fit, residual_scale.alarming(rough), frozen))
        return found

    def _roughness(self, by_target: tuple[TargetUncertainty, ...]) -> list[float]:
        """Of each target's last rows; NaN where the past is too short to tell."""
        past, unknown = self.shift_adjusted, [np.nan] * len(by_target)
        if not any(own.residual_scale for own in by_target):
            return unknown
        one_step = self.pipeline.forecaster.one_step_model
        if (first := max(int(past.absent[0]) + one_step.least_history, past.known - CHECKED_ROWS)) >= past.known:
            return unknown
        series = Series(past.past[0], past.observed[0], self.schema, start=int(past.origins[0]) - past.known)
        scales = [own.bands.scale for own in by_target]
        errors = recent_errors(one_step, series, np.arange(first, past.known), past.phases, scales)
        rough = np.array([rolling_mae(column)[-1] for column in errors.T])
        # Beside a flow, the one-step network is the weaker model. Its errors count only if the flow's are as large.
        system = AutonomousDynamics.within(self.pipeline.forecaster)
        if system and (largest := system.filter_errors(past, CHECKED_ROWS)) is not None:
            typical = [target.residual_scale.typical if target.residual_scale else np.inf for target in by_target]
            rough = np.minimum(rough, np.maximum(largest[: len(rough)], typical))
        return list(map(float, rough))
