"""The search for a stochastic series' ensemble: every family's candidates, under the preprocessings that suit it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from rbfcast.core.arrays import Floats
from rbfcast.core.search import Margin, Search, Shortlist
from rbfcast.core.series import Series
from rbfcast.learners import catalog
from rbfcast.learners.base import Learner, SearchContext
from rbfcast.learners.composite.adjustments import (
    Deseasonalized,
    PowerTransformed,
    SinceBreak,
    TrailingWindow,
    break_in,
    suitable_powers,
)
from rbfcast.learners.exogenous.regression import ExogenousFitter, ExogenousRegression
from rbfcast.learners.stochastic import autoregression, smoother
from rbfcast.learners.stochastic.averaged_smoothing import AveragedSmoothing
from rbfcast.preprocessing.cross_correlation import cross_correlations
from rbfcast.selection import policy
from rbfcast.selection.baseline_members import BaselineMembers
from rbfcast.selection.cross_validation import CrossValidator, Progress, Scores, SelectionResult, stage, within
from rbfcast.selection.ranking import selection_from


@dataclass(frozen=True)
class Preprocessing:
    """The Box-Cox transform, seasonal adjustment and regression that a series goes through before a learner."""

    exponent: float
    season_memory: float | None  # in cycles; None leaves the seasons in
    effect: ExogenousFitter | None = None  # of the inputs, which is taken out first

    def probes(self, validator: CrossValidator) -> list[Learner]:
        """Return two quick and unlike linear candidates, which stand for all the others."""
        context = self.context(validator)
        first, second, *_ = autoregression.offers(context)
        smoothers = smoother.offers(context)
        return [self.around(first), self.around(smoothers[0] if smoothers else second)]

    def probe_score(self, validator: CrossValidator) -> float:
        """Return the geometric mean of the probes' scores, so that a poor probe cannot hide a nearly exact one."""
        first, second = self.probes(validator)
        return math.sqrt(validator.score(first) * validator.score(second))

    def candidates(self, validator: CrossValidator) -> list[Learner]:
        return [self.around(learner) for learner in catalog.offers(self.context(validator))]

    def context(self, validator: CrossValidator) -> SearchContext:
        options, splits, training = validator.options, validator.splits, validator.training
        covariates = cross_correlations(training)[: training.schema.predicted - 1]
        return SearchContext(
            options,
            horizon=min(options.horizon or splits.horizon, policy.LONGEST_WINDOW),
            room=min(splits.cut - (options.lead or 1), policy.MOST_ROOM),
            periods=training.periods if self.season_memory else (),
            foresight=max((link.peak for link in covariates if link.strength > 1), default=0),
        )

    def around(self, learner: Learner) -> Learner:
        if self.season_memory:
            learner = Deseasonalized(learner, self.season_memory)
        if self.effect:
            learner = ExogenousRegression(learner, self.effect)
        return TrailingWindow(PowerTransformed(learner, self.exponent))


def all_preprocessings(validator: CrossValidator) -> list[Preprocessing]:
    """Return each suitable power, with and without seasonal adjustment where the backtest can judge that."""
    # Each training series finds its own seasons. Where only the later ones are long enough for that, the backtest
    # cannot judge the seasons, and the test that found them stands.
    *folds, whole = (bool(series.periods) for series in _training_series(validator))
    memories: list[float | None] = [None]
    if validator.options.season or (whole and np.mean(folds) < policy.SEASONAL_FOLDS):
        memories = [policy.SEASON_MEMORY]
    elif whole:  # Otherwise one would earn its place by a season that the served model lacks.
        memories = [policy.SEASON_MEMORY, None]
    return [Preprocessing(exponent, memory) for exponent in suitable_powers(validator.training) for memory in memories]


def best_preprocessings(validator: CrossValidator) -> list[Preprocessing]:
    """Return those whose probes do best, and the best seasonal one again with a shorter memory."""
    search = Search[Preprocessing](lambda preprocessing: preprocessing.probe_score(validator))
    best = search.rank(all_preprocessings(validator))[: policy.PREPROCESSINGS]
    seasonal = [preprocessing for preprocessing in best if preprocessing.season_memory]
    if seasonal:
        best.append(replace(seasonal[0], season_memory=policy.SHORT_SEASON_MEMORY))
    return list(dict.fromkeys(best))


def select_ensemble(
    validator: CrossValidator, candidates: list[Learner], progress: Progress, baselines: Sequence[Learner] = ()
) -> SelectionResult:
    """Return the candidates whose scores are within chance of the best, and the baselines that keep their vote."""
    search = Search[Learner](validator.score)
    search.rank(candidates, stage(progress, 0, 1, "backtesting the candidates"))
    chance = (validator.splits.horizon / validator.splits.held) ** 0.5
    shortlist = Shortlist(policy.MEMBERS, Margin(ratio=min(policy.WIDEST_MARGIN, 1 + policy.LUCK * chance)))
    members = BaselineMembers(baselines, validator, shortlist.pick(search.scores))

    def pick(scores: Scores) -> list[Learner]:
        ensemble = shortlist.pick(scores, candidates)
        return ensemble + members.kept(scores, scores[ensemble[0]], chance)

    def loss(candidate: Learner, errors: Floats) -> float:
        return members.score(errors) if candidate in baselines else validator.metric.score(errors)

    scores = search.scores | {baseline: members.score(validator.errors(baseline)) for baseline in baselines}
    return selection_from(validator, scores, pick, loss).map(members.voters)


def select_for_any_lead(
    validator: CrossValidator, candidates: list[Learner], progress: Progress, baselines: Sequence[Learner]
) -> SelectionResult:
    """Select an ensemble for the horizon, unless one selected for far leads is much more accurate over those.

    A forecast may be asked to go past the horizon, where a member that was harmless within it can run away.
    """
    near = select_ensemble(validator, candidates, within(progress, 0, 0.7), baselines)
    longer = validator.resized(policy.FAR_STEPS)
    if longer.splits.horizon <= validator.splits.horizon:
        return near
    to_beat = longer.score(*near.candidates) / policy.FAR_MARGIN
    if to_beat <= min(map(validator.score, [*candidates, *baselines])):  # None gets there even within the horizon.
        return near
    far = select_ensemble(longer, candidates, within(progress, 0.7, 1), baselines)
    return far if longer.score(*far.candidates) < to_beat else near


def baseline_learners(validator: CrossValidator) -> list[Learner]:
    """Return ETS and then Theta, or neither for a small count or a state that the user has set."""
    if validator.training.counts:
        return []
    seasonal = any(preprocessing.season_memory for preprocessing in all_preprocessings(validator))
    root = Preprocessing(0.5, policy.SHORT_SEASON_MEMORY if seasonal else None)
    if not smoother.has_own_window(context := root.context(validator)):
        return []
    ets, theta = (AveragedSmoothing(family, context.horizon) for family in ("ets", "theta"))
    return [(root if seasonal else Preprocessing(1, None)).around(ets), root.around(theta)]


def since_break(validator: CrossValidator, preprocessing: Preprocessing) -> list[Learner]:
    """Return small candidates that forget what came before a break, if any training series has one."""
    given = validator.options.dimension or validator.options.delay or validator.options.lead
    if given or not any(map(break_in, _training_series(validator))):
        return []
    context = preprocessing.context(validator)
    least = int(max(policy.LEAST_SINCE_BREAK, policy.CYCLES_SINCE_BREAK * min(context.periods, default=0)))
    context = replace(context, room=min(least, validator.splits.cut - 1), periods=())
    learners = [*autoregression.offers(context)[:1], *smoother.offers(context)[1:2]]
    return [SinceBreak(preprocessing.around(learner), least) for learner in learners]


def _training_series(validator: CrossValidator) -> list[Series]:
    """Return the training series of each fold, and last the whole series."""
    lengths = [*(int(origins[0]) for origins in validator.splits.by_fold()), validator.splits.length]
    return [validator.fit_cache.prepared(rows).series for rows in lengths]
