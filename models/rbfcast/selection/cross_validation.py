"""Rolling-origin cross-validation of candidates, and the result of selecting among them."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from rbfcast.core.arrays import Floats, Integers
from rbfcast.core.options import FitOptions
from rbfcast.core.reports.fit import NetworkReport, Point, RankedCandidate, Score, Screen, Selection
from rbfcast.core.series import Series
from rbfcast.learners.base import Learner
from rbfcast.selection import policy
from rbfcast.selection.fit_cache import FitCache, PipelineLearner
from rbfcast.selection.member_forecasts import MemberForecasts
from rbfcast.selection.metrics import Metric, error_ratio, log_max_error, magnitudes, mean_error, root_mean_square
from rbfcast.selection.requirements import least_rows
from rbfcast.selection.rolling_origin import FoldForecasts, backtest
from rbfcast.selection.splits import WINDOWS, Splits

Progress = Callable[[float, str], None]
"""Told the fraction done and the stage."""
Candidates = tuple[Learner, ...]
Scores = Mapping[Learner, float]


def within(progress: Progress, start: float, end: float) -> Progress:
    """Return the callback for a part of the work, which counts its own progress from 0 to 1."""
    return lambda fraction, stage: progress(start + fraction * (end - start), stage)


def stage(progress: Progress, start: float, end: float, name: str) -> Callable[[float], None]:
    """Return the same for a part that is one named stage."""
    return lambda fraction: within(progress, start, end)(fraction, name)


class Verdict(NamedTuple):
    """Whether a series is treated as deterministic, as `determinism.decide_determinism` finds."""

    deterministic: bool = False
    screen: Screen | None = None  # the error ratios that decided it; None where nothing was tested


class Ranking(NamedTuple):
    metric: Score
    tried: int  # how many candidates were scored
    rows: list[RankedCandidate]


@dataclass(frozen=True, eq=False)
class SelectionResult:
    candidates: Candidates  # the members of the ensemble
    out_of_block: tuple[Candidates, ...]  # for each block of held-out rows, the ensemble chosen without its errors
    ranking: Ranking
    verdict: Verdict = field(default_factory=Verdict)
    point: Point = "center"  # what is to be given as the forecast
    proxy: Candidates = ()  # on the held-out rows, for candidates that were never trained without those

    @property
    def tried(self) -> Candidates:
        """The ensemble to backtest."""
        return self.proxy or self.candidates

    @property
    def evidence(self) -> Selection:
        """The report's `selection`."""
        return Selection(
            treated_as="deterministic" if self.verdict.deterministic else "measured",
            screen=self.verdict.screen,
            score=self.ranking.metric,
            tried=self.ranking.tried,
            ranking=self.ranking.rows,
        )

    def map(self, change: Callable[[Candidates], Candidates]) -> "SelectionResult":
        """Return the result with the same change made to its ensemble and to each out-of-block one."""
        return replace(self, candidates=change(self.candidates), out_of_block=tuple(map(change, self.out_of_block)))


@dataclass(frozen=True, eq=False)
class CrossValidator:
    """Backtests candidates as they would be served, remembers their errors, and scores them all by one metric."""

    fit_cache: FitCache
    splits: Splits
    held: int  # the last rows, which form the blocks. Validators that are derived from this one keep them
    _metric: Metric | None = None  # by default, that of a stochastic series
    _errors: dict[Candidates, Floats] = field(default_factory=dict)
    _members: MemberForecasts = field(default_factory=MemberForecasts)

    @classmethod
    def of(cls, series: Series, options: FitOptions, splits: Splits, held: int | None = None) -> "CrossValidator":
        return cls(FitCache(series, options, splits.cut), splits, held or splits.held)

    @classmethod
    def planned(cls, series: Series, options: FitOptions, horizon: int, least_training: int) -> "CrossValidator":
        """Plan the windows. A short seasonal series keeps enough training rows to show its season."""
        fit_cache = FitCache(series, options, len(series))
        whole = fit_cache.prepared(len(series)).series
        wanted = min(policy.TRAINING_CYCLES * min(whole.periods, default=0), policy.MOST_TRAINING * len(series))
        horizon, most = min(horizon, policy.LONGEST_WINDOW), policy.MOST_STEPS
        if series.schema.predicted < series.values.shape[1]:
            longest = max(len(series) // policy.SIMULATED_SHARE, policy.SHORT_WINDOW)
            horizon, most = min(horizon, longest), policy.MOST_SIMULATED_STEPS
        splits = Splits.of(whole, horizon, max(least_training, math.ceil(wanted)), least_rows(options) - 1)
        splits = splits.resized(splits.horizon, min(max(most // splits.horizon, policy.LEAST_WINDOWS), WINDOWS))
        splits = replace(splits, folds=policy.FOLDS)
        return cls(replace(fit_cache, settled=splits.cut), splits, splits.held)

    @property
    def options(self) -> FitOptions:
        return self.fit_cache.options

    @property
    def training(self) -> Series:
        """The rows that are never scored, as candidates see them. Nothing else may shape a candidate."""
        return self.fit_cache.prepared(self.splits.cut).series

    @property
    def deviation(self) -> float:
        """The typical standard deviation of a target in training, in the units of `errors`."""
        whole, training = self.fit_cache.prepared(self.splits.length), self.fit_cache.prepared(self.splits.cut)
        deviations = training.series.values.std(axis=0) * training.rescale.divisor / whole.rescale.divisor
        return float(np.sqrt(np.mean(deviations[: whole.series.schema.targets] ** 2)))

    @property
    def far_horizon(self) -> int:
        """The steps for which stochastic candidates are run. With inputs, no forecast goes far past the horizon."""
        schema = self.fit_cache.whole.schema
        return self.splits.horizon if schema.predicted < len(schema.variables) else self.splits.far_horizon

    def resized(self, horizon: int, *windows: int) -> "CrossValidator":
        """Return a validator with another horizon or number of windows, which shares the trained candidates."""
        return self.on(self.splits.resized(horizon, *windows))

    def on(self, splits: Splits) -> "CrossValidator":
        return replace(self, splits=splits, _errors={})

    def by_log_max_error(self, lost: float = math.inf) -> "CrossValidator":
        """Return a validator that scores the same errors by the metric of deterministic series."""
        return replace(self, _metric=Metric("divergence", partial(log_max_error, lost=lost)))

    def latest(self) -> "CrossValidator":
        """Return a validator that holds out no more than deterministic networks are judged on."""
        whole = self.fit_cache.prepared(self.splits.length).series
        horizon = max(len(whole) // (4 * policy.DYNAMIC_SHARE), 1)
        splits = Splits.of(whole, horizon, self.splits.cut, least_rows(self.options) - 1)
        if splits.cut <= self.splits.cut:
            return self
        return CrossValidator(
            replace(self.fit_cache, settled=splits.cut), splits.resized(self.splits.horizon), self.held
        )

    @cached_property
    def blocks(self) -> Integers:
        """The block in which each step of each window lies."""
        places = (self.splits.rows - self.splits.length + self.held).clip(0, self.held - 1)
        return np.asarray(places * policy.BLOCKS // self.held)

    def select(self, columns: tuple[int, ...]) -> "CrossValidator":
        """Return a validator with the same windows, which sees these variables and scores the first."""
        whole = self.fit_cache.whole
        if columns == tuple(range(whole.values.shape[1])) and whole.schema.targets == 1:
            return self
        return CrossValidator(self.fit_cache.select(columns), self.splits, self.held)

    def recent(self, count: int) -> "CrossValidator":
        """Return a validator with the same windows, and at most `count` scored rows before them."""
        whole, splits = self.fit_cache.whole, self.splits
        if (skipped := int(whole.scored[: splits.cut].nonzero()[0][-count:][0])) == 0:
            return self
        moved = replace(splits, origins=splits.origins - skipped, length=splits.length - skipped)
        return CrossValidator.of(whole.tail(moved.length), self.options, moved, self.held)

    def pipeline_learner(self, *candidates: Learner) -> PipelineLearner:
        return PipelineLearner(candidates, self.fit_cache)

    def backtest(self, *candidates: Learner, shown: Series | None = None) -> FoldForecasts:
        """Forecast every window. Outliers are not scored, nor are rows whose inputs were filled in."""
        whole = self.fit_cache.whole
        dynamic = any(candidate.dynamic for candidate in candidates)
        if shown or (dynamic and len(candidates) > 1):  # networks in lockstep have no paths of their own
            tested = backtest(self.pipeline_learner(*candidates), whole, self.splits, shown)
        else:
            is_once = dynamic or all(candidate.trained_once for candidate in candidates)
            splits = replace(self.splits, folds=1) if is_once else self.splits
            steps = splits.horizon if dynamic else self.far_horizon
            forecasts = self._members.of_ensemble(self.fit_cache, candidates, splits, steps)
            tested = FoldForecasts(self.splits, forecasts, whole.truth(splits.origins, splits.horizon))
        truth = self.fit_cache.prepared(len(whole)).cleaned.truth(self.splits.origins, self.splits.horizon)
        given = whole.observed[:, whole.schema.predicted :].all(axis=1).take(self.splits.rows, mode="clip")
        if given.mean(axis=0).min() >= 0.5:
            truth = np.where(given[..., None], truth, np.nan)
        return tested if np.isnan(truth).all(axis=(0, 1)).any() else replace(tested, truth=truth)

    def errors(self, *candidates: Learner) -> Floats:
        """Return the absolute errors of their ensemble, in units of the series' range; shape (windows, steps)."""
        if candidates not in self._errors:
            self._errors[candidates] = self._scaled_errors(self.backtest(*candidates))
        return self._errors[candidates]

    @property
    def metric(self) -> Metric:
        """Unless another was asked for: RMSE for small counts, whose forecast is their mean, and otherwise MAE."""
        if self._metric:
            return self._metric
        if self.training.counts:
            return Metric("root_mean_square", root_mean_square)
        return Metric("mean_error", mean_error)

    def score(self, *candidates: Learner) -> float:
        """Return the backtest score of these candidates' ensemble. Lower is better."""
        return self.metric.score(self.errors(*candidates))

    def score_forecasts(self, forecasts: FoldForecasts) -> float:
        """Return the score of any backtest of this series, in this validator's units."""
        return self.metric.score(self._scaled_errors(forecasts))

    def error_ratio(self, candidates: Candidates, rival: Learner) -> float:
        """Return an ensemble's error over a rival's, at the leads where the ensemble leads most."""
        return error_ratio(self.errors(*candidates), self.errors(rival))

    def describe(self, candidate: Learner) -> NetworkReport:
        """Describe the candidate as it was last trained in the backtest."""
        return self.fit_cache.member(candidate, int(self.splits.by_fold()[-1][0])).describe()[0]

    def _scaled_errors(self, forecasts: FoldForecasts) -> Floats:
        errors = forecasts.errors
        ranges = self.fit_cache.prepared(len(self.fit_cache.whole)).rescale.divisor
        return magnitudes(errors / ranges[: errors.shape[2]])
