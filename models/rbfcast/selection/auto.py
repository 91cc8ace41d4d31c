"""`auto`: one backtest tells what kind a series is, and which candidates form its ensemble.

Several targets are first tried as one system. Failing that, each has its own selection, with the covariates that
lead it. A target with inputs is tried with the direct network, as a plant, and without them.
"""

import math
from dataclasses import replace

from rbfcast.learners.base import Learner
from rbfcast.learners.composite.subsets import ColumnSubsetLearner, EnsembleLearner, PerTargetLearner
from rbfcast.learners.direct.training import DirectLearner
from rbfcast.learners.stochastic import autoregression
from rbfcast.learners.stochastic.averaged_smoothing import has_own_window
from rbfcast.preprocessing.cross_correlation import cross_correlations
from rbfcast.selection import policy
from rbfcast.selection.budget import Budget
from rbfcast.selection.cross_validation import CrossValidator, Progress, SelectionResult, within
from rbfcast.selection.determinism import decide_determinism
from rbfcast.selection.papers import choose_network
from rbfcast.selection.plants import PlantSearch
from rbfcast.selection.screen import nonlinearity_score
from rbfcast.selection.stochastic import (
    Preprocessing,
    baseline_learners,
    best_preprocessings,
    regression_candidates,
    select_ensemble,
    stochastic_candidates,
)


def choose_committee(validator: CrossValidator, progress: Progress) -> SelectionResult:
    """Return the ensemble that `auto` serves."""
    options, schema = validator.options, validator.training.schema
    if options.width or options.width_scale:  # only the papers' networks have widths in the user's sense
        return _better_paper_network(validator, progress)
    progress(0.02, "screening")
    budget = Budget.of(validator)
    if schema.predicted > 1 and schema.predicted == len(schema.variables):
        plain = Preprocessing(1, None)
        linear = plain.probes(validator)
        if not budget.is_wide:
            context = replace(plain.context(validator), horizon=policy.SCREEN_HORIZON)
            linear = [plain.around(autoregression.offers(context)[0])]
        _, networks = decide_determinism(validator, linear, within(progress, 0, 0.4))
        if networks:
            return networks
        progress = within(progress, 0.34, 0.94)
    subsets, results = [], []
    for target in range(schema.targets):
        columns = _columns_for(validator, target)
        share = within(progress, 0.85 * target / schema.targets, (0.85 * target + 1) / schema.targets)
        results.append(_for_one_target(validator.select(columns), budget, share))
        if schema.targets == 1 and len(columns) == len(schema.variables):
            return results[0]
        subsets.append(columns)
    served, *out_of_block = (
        (PerTargetLearner(tuple(map(ColumnSubsetLearner, map(EnsembleLearner, ensembles), subsets)), options),)
        for ensembles in zip(*((result.candidates, *result.out_of_block) for result in results), strict=True)
    )
    return replace(results[0], candidates=served, out_of_block=tuple(out_of_block))


def _columns_for(validator: CrossValidator, target: int) -> tuple[int, ...]:
    """Return the target's column, those of the few other predicted variables that lead it best, and the inputs'."""
    schema = validator.training.schema
    others = [column for column in range(schema.predicted) if column != target]
    found = cross_correlations(validator.training.select((target, *others))) if others else []
    ranked = sorted(zip(found, others, strict=True), key=lambda pair: -pair[0].strength)[: policy.COVARIATES]
    covariates = sorted(column for link, column in ranked if link.strength > 1)
    return (target, *covariates, *range(schema.predicted, len(schema.variables)))


def _for_one_target(validator: CrossValidator, budget: Budget, progress: Progress) -> SelectionResult:
    schema = validator.training.schema
    if schema.predicted < len(schema.variables):
        return _with_inputs(validator, budget, progress)
    direct = DirectLearner(validator.splits.horizon, budget.samples)
    if not budget.is_wide:
        if nonlinearity_score(validator.training) >= 1:
            return select_ensemble(validator, [direct], progress)
        return _on_columns(_for_one_target(validator.select((0,)), budget._replace(is_wide=True), progress), (0,))
    preprocessings = best_preprocessings(validator)
    verdict, networks = decide_determinism(validator, preprocessings[0].probes(validator), progress)
    if networks:
        return networks
    candidates = stochastic_candidates(validator, preprocessings)
    if (
        budget.samples
        and validator.splits.length >= policy.DIRECT_ROWS
        and has_own_window(preprocessings[0].context(validator))
    ):
        candidates.append(direct)
    tuned = verdict.screen is not None and verdict.screen["tuned"] is not None
    progress = within(progress, 0.75 if tuned else 0.15, 0.85)
    result = select_ensemble(validator, candidates, progress, baseline_learners(validator))
    return replace(result, verdict=verdict)


def _with_inputs(validator: CrossValidator, budget: Budget, progress: Progress) -> SelectionResult:
    """Search for plants, and for a model without the inputs, only if their probes come close to the direct network."""
    predicted = tuple(range(validator.training.schema.predicted))
    direct, alone = DirectLearner(validator.splits.horizon, budget.samples), validator.select(predicted)
    progress(0.1, "training the direct network")
    best = validator.score(direct)
    progress(0.25, "screening")
    ignored = math.inf
    if budget.is_wide or nonlinearity_score(alone.training) < 1:
        ignored = min(map(alone.score, best_preprocessings(alone)[0].probes(alone)))
    plants = None if validator.options.season else PlantSearch(validator)

    candidates: list[Learner] = [direct]
    if reads_inputs := max(validator.fit_cache.member(direct, validator.splits.cut).reads) >= len(predicted):
        candidates += regression_candidates(validator) if budget.is_wide else []
        best = min(map(validator.score, candidates))
    worth = policy.WORTH_SIMULATING_SEASONS if validator.training.periods else policy.WORTH_SIMULATING
    if plants and plants.probe_score <= worth * min(best, ignored):
        candidates += plants.finalists(progress)
        best = min(best, plants.best_score)
    if ignored <= policy.WORTH_IGNORING * best:
        without = _for_one_target(alone, Budget(0, True), within(progress, 0.75, 0.8))
        # Inputs must earn their place, as among many some will seem to help by chance.
        helped = best < policy.INPUTS_GAIN * alone.score(*without.candidates)
        if not (helped or (reads_inputs and not without.verdict.deterministic)):
            return _on_columns(without, predicted)
        candidates += _on_columns(without, predicted).candidates
    return select_ensemble(validator, candidates, within(progress, 0.8, 0.85))


def _on_columns(result: SelectionResult, columns: tuple[int, ...]) -> SelectionResult:
    return result.map(lambda ensemble: (ColumnSubsetLearner(EnsembleLearner(ensemble), columns),))


def _better_paper_network(validator: CrossValidator, progress: Progress) -> SelectionResult:
    def choose(method: str, start: float) -> SelectionResult:
        named = validator.options.model_copy(update={"method": method})
        return choose_network(validator, named, within(progress, start, start + 0.5))

    results = [choose("ioc_gb", 0), choose("kohonen_ols", 0.42)]
    return min(results, key=lambda result: validator.by_log_max_error().score(*result.candidates))
