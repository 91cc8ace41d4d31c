"""The search for a stochastic series' ensemble: every family's candidates, under the preprocessings that suit it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from rbfcast.core.arrays import Floats
from rbfcast.core.search import Margin, Search, Shortlist
from rbfcast.core.series import Series
from rbfcast.learners import catalog
from rbfcast.learners.base import Learner, SearchContext
from rbfcast.learners.composite.adjustments import (
    Deseasonalized,
    PowerTransformed,
    TrailingWindow,
    suitable_powers,
)
from rbfcast.learners.direct.training import DirectLearner
from rbfcast.learners.exogenous.on_residuals import ExogenousRegression
from rbfcast.learners.stochastic import autoregression, averaged_smoothing
from rbfcast.learners.stochastic.averaged_smoothing import AveragedSmoothing
from rbfcast.learners.stochastic.sinusoids import Sinusoids
from rbfcast.preprocessing.cross_correlation import cross_correlations
from rbfcast.selection import policy
from rbfcast.selection.cross_validation import CrossValidator, Progress, SelectionResult, stage
from rbfcast.selection.ranking import selection_from
from rbfcast.selection.votes import apportion


@dataclass(frozen=True)
class Preprocessing:
    """The Box-Cox transform and seasonal adjustment that a series goes through before a learner."""

    exponent: float
    season_memory: float | None  # in cycles; None leaves the seasons in

    def probes(self, validator: CrossValidator) -> list[Learner]:
        """Return two quick and unlike linear candidates, which stand for all the others."""
        context = self.context(validator)
        first, second, *_ = autoregression.offers(context)
        smoothers = averaged_smoothing.offers(context)
        return [self.around(first), self.around(smoothers[0] if smoothers else second)]

    def candidates(self, validator: CrossValidator) -> list[Learner]:
        return [self.around(learner) for learner in catalog.offers(self.context(validator))]

    def context(self, validator: CrossValidator) -> SearchContext:
        options, splits, training = validator.options, validator.splits, validator.training
        covariates = cross_correlations(training)[: training.schema.predicted - 1]
        return SearchContext(
            options,
            horizon=min(options.horizon or splits.horizon, policy.LONGEST_WINDOW),
            room=min(training.typical_run - (options.lead or 1), policy.MOST_ROOM),
            periods=training.periods if self.season_memory else (),
            foresight=max((link.peak for link in covariates if link.strength > 1), default=0),
        )

    def around(self, learner: Learner) -> Learner:
        if self.season_memory:
            learner = Deseasonalized(learner, self.season_memory)
        return TrailingWindow(PowerTransformed(learner, self.exponent))


_UNTOUCHED = Preprocessing(1, None)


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


def suits_smoothing(validator: CrossValidator) -> bool:
    """Return whether ETS forecasts the first steps about as well as an autoregression, unlike in a series that swings.

    Errors of a few steps overlap little, so they tell more than those of the whole horizon.
    """
    near = validator.resized(max(validator.splits.horizon // policy.NEAR_SHARE, 1))
    plain = [preprocessing for preprocessing in all_preprocessings(validator) if preprocessing.exponent == 1]
    linear = min(np.nanmean(near.errors(preprocessing.probes(validator)[0])) for preprocessing in plain)
    smoothed = np.nanmean(near.errors(plain[0].probes(validator)[1]))
    return bool(linear >= smoothed * (1 - policy.SWING_DOUBT / math.sqrt(validator.splits.held)))


def best_preprocessings(validator: CrossValidator) -> list[Preprocessing]:
    """Return the scale on which ETS does best or, where that is no judge, an autoregression's best preprocessings."""
    if suits_smoothing(validator):
        return [min(_smoothing_scales(validator), key=lambda scale: validator.score(scale.probes(validator)[1]))]
    search = Search[Preprocessing](lambda preprocessing: validator.score(preprocessing.probes(validator)[0]))
    best, *others = search.rank(all_preprocessings(validator))
    if not best.season_memory:  # a season gets its chance, since the early folds know its period worst
        others.sort(key=lambda preprocessing: not preprocessing.season_memory)
    return [best, *others][: policy.PREPROCESSINGS]


def stochastic_candidates(validator: CrossValidator, preprocessings: list[Preprocessing]) -> list[Learner]:
    """Return every family's candidates under these preprocessings, and an autoregression under none."""
    candidates = [candidate for preprocessing in preprocessings for candidate in preprocessing.candidates(validator)]
    if _UNTOUCHED in all_preprocessings(validator):
        candidates.append(_UNTOUCHED.probes(validator)[0])
    return candidates


def regression_candidates(validator: CrossValidator) -> list[Learner]:
    """Return two autoregressions on what the inputs' response leaves. Beside the direct network they gain 5%."""
    memory = policy.SEASON_MEMORY if validator.training.periods else None
    context = Preprocessing(1, memory).context(validator)
    linear = autoregression.offers(context)
    inners = [Deseasonalized(inner, memory) if memory else inner for inner in (linear[0], linear[-1])]
    return [
        TrailingWindow(PowerTransformed(ExogenousRegression(inner, validator.splits.horizon), 0.5)) for inner in inners
    ]


def baseline_learners(validator: CrossValidator) -> list[Learner]:
    """Return the simple models that start ahead: ETS and Theta or, for a series that swings, its seasons or tones."""
    scales = _smoothing_scales(validator)
    context = scales[0].context(validator)
    if not averaged_smoothing.has_own_window(context):
        return []
    ets, theta = (AveragedSmoothing(family, context.horizon) for family in ("ets", "theta"))
    if not suits_smoothing(validator):
        return [scale.around(ets) for scale in scales[:1] if scale.season_memory] + _sinusoids(validator)
    baselines = [*(scale.around(ets) for scale in scales), replace(scales[0], exponent=0.5).around(theta)]
    if scales[0].season_memory and _UNTOUCHED in all_preprocessings(validator):
        baselines.append(_UNTOUCHED.around(theta))
    return baselines


def select_ensemble(
    validator: CrossValidator, candidates: list[Learner], progress: Progress, baselines: Sequence[Learner] = ()
) -> SelectionResult:
    """Return the candidates and the baselines, each as many times as it has votes. A baseline starts ahead.

    Steps past the horizon count a little, since a member that is harmless within it can run away there.
    """
    report = stage(progress, 0, 1, "backtesting the candidates")
    if any(candidate.dynamic for candidate in candidates):
        return _select_among_plants(validator, [*candidates, *baselines], report)
    horizon, metric = validator.splits.horizon, validator.metric
    far = validator.resized(validator.far_horizon)

    def loss(_: Learner, errors: Floats) -> float:
        near = errors if np.isnan(errors[:, :horizon]).all() else errors[:, :horizon]
        return float(metric.score(near) ** (1 - policy.FAR_SHARE) * metric.score(errors) ** policy.FAR_SHARE)

    # The fewer the values, the less the others can learn from them; and the zeros of a count tell little.
    values = int(np.count_nonzero(validator.fit_cache.whole.values[:, 0])) or 1
    priors = dict.fromkeys(candidates, 1.0) | dict.fromkeys(baselines, 1 + policy.PRIOR_VALUES / values)
    for direct in (candidate for candidate in candidates if isinstance(candidate, DirectLearner)):
        priors[direct] = max(policy.DIRECT_PRIOR_SHARE * len(priors), policy.LEAST_DIRECT_PRIOR)
    search = Search[Learner](lambda candidate: loss(candidate, far.errors(candidate)))
    search.rank(list(priors), report)
    pick = partial(apportion, priors=priors, windows=validator.splits.held / horizon)
    return selection_from(far, search.scores, pick, loss)


def _select_among_plants(
    validator: CrossValidator, candidates: list[Learner], report: Callable[[float], None]
) -> SelectionResult:
    """Return the candidates whose scores are within chance of the best."""
    search = Search[Learner](validator.score)
    search.rank(candidates, report)
    chance = (validator.splits.horizon / validator.splits.held) ** 0.5
    shortlist = Shortlist(policy.MEMBERS, Margin(ratio=min(policy.WIDEST_MARGIN, 1 + policy.LUCK * chance)))
    return selection_from(validator, search.scores, shortlist.pick)


def _smoothing_scales(validator: CrossValidator) -> list[Preprocessing]:
    """Return the plain scale and, if it suits, the logarithmic one. Any seasons are taken out."""
    every = all_preprocessings(validator)
    return [scale for scale in every if scale.season_memory == every[0].season_memory and scale.exponent != 0.5]


def _sinusoids(validator: CrossValidator) -> list[Learner]:
    """Return a harmonic regression unless an autoregression is clearly better, as it asks for a long history."""
    if _UNTOUCHED not in all_preprocessings(validator):
        return []
    sinusoids = _UNTOUCHED.around(Sinusoids.within(_UNTOUCHED.context(validator)))
    linear = min(validator.score(preprocessing.probes(validator)[0]) for preprocessing in all_preprocessings(validator))
    return [sinusoids] if validator.score(sinusoids) < policy.SINUSOIDS_MARGIN * linear else []


def _training_series(validator: CrossValidator) -> list[Series]:
    """Return the training series of each fold, and last the whole series."""
    lengths = [*(int(origins[0]) for origins in validator.splits.by_fold()), validator.splits.length]
    return [validator.fit_cache.prepared(rows).series for rows in lengths]
