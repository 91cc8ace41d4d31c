"""`auto`: one backtest tells what kind a series is, and which candidates form its ensemble.

Several targets are first tried as one system. Failing that, each has its own selection, with the covariates that
lead it. A target with inputs is tried as a plant, as a regression on them, and without them.
"""

import math
from dataclasses import replace

from rbfcast.learners.base import Learner
from rbfcast.learners.composite.subsets import ColumnSubsetLearner, EnsembleLearner, PerTargetLearner
from rbfcast.preprocessing.cross_correlation import cross_correlations
from rbfcast.selection import policy
from rbfcast.selection.cross_validation import CrossValidator, Progress, SelectionResult, within
from rbfcast.selection.determinism import decide_determinism
from rbfcast.selection.effects import regression_candidates, regressions
from rbfcast.selection.papers import choose_network
from rbfcast.selection.plants import PlantSearch
from rbfcast.selection.stochastic import (
    Preprocessing,
    baseline_learners,
    best_preprocessings,
    select_ensemble,
    stochastic_candidates,
)


def choose_committee(validator: CrossValidator, progress: Progress) -> SelectionResult:
    """Return the ensemble that `auto` serves."""
    options, schema = validator.options, validator.training.schema
    if options.width or options.width_scale:  # only the papers' networks have widths in the user's sense
        return _better_paper_network(validator, progress)
    progress(0.02, "screening")
    if schema.predicted > 1 and schema.predicted == len(schema.variables):
        linear = Preprocessing(1, None).probes(validator)
        _, networks = decide_determinism(validator, linear, within(progress, 0, 0.4))
        if networks:
            return networks
        progress = within(progress, 0.34, 0.94)
    subsets, results = [], []
    for target in range(schema.targets):
        columns = _columns_for(validator, target)
        share = within(progress, 0.85 * target / schema.targets, (0.85 * target + 1) / schema.targets)
        results.append(_for_one_target(validator.select(columns), share))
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


def _for_one_target(validator: CrossValidator, progress: Progress) -> SelectionResult:
    schema = validator.training.schema
    if schema.predicted < len(schema.variables):
        return _with_inputs(validator, progress)
    preprocessings = best_preprocessings(validator)
    verdict, networks = decide_determinism(validator, preprocessings[0].probes(validator), progress)
    if networks:
        return networks
    candidates = stochastic_candidates(validator, preprocessings)
    tuned = verdict.screen is not None and verdict.screen["tuned"] is not None
    progress = within(progress, 0.75 if tuned else 0.15, 0.85)
    result = select_ensemble(validator, candidates, progress, baseline_learners(validator))
    return replace(result, verdict=verdict)


def _with_inputs(validator: CrossValidator, progress: Progress) -> SelectionResult:
    """Search each way of using the inputs in full only if its probes come close to the best."""
    predicted = tuple(range(validator.training.schema.predicted))
    effects, alone = regressions(validator), validator.select(predicted)
    progress(0.15, "screening")
    regressed = math.inf
    if effects:
        regressed = min(map(validator.score, min(effects, key=effects.__getitem__).probes(validator)))
    ignored = min(map(alone.score, best_preprocessings(alone)[0].probes(alone)))
    plants = None if validator.options.season else PlantSearch(validator)
    best = min(regressed, ignored, plants.probe_score if plants else math.inf)

    candidates: list[Learner] = []
    if plants and plants.probe_score <= policy.WORTH_SIMULATING * best:
        candidates = plants.finalists(progress)
        best = min(best, plants.best_score)
    if regressed <= policy.WORTH_REGRESSING * best:
        candidates += regression_candidates(validator, effects)
    if ignored <= policy.WORTH_IGNORING * best or not candidates:
        without = _for_one_target(alone, within(progress, 0.75, 0.8))
        # Inputs must earn their place, as among many some will seem to help by chance.
        helped = best < policy.INPUTS_GAIN * alone.score(*without.candidates)
        if not candidates or not (helped or (effects and not without.verdict.deterministic)):
            return without.map(lambda ensemble: (ColumnSubsetLearner(EnsembleLearner(ensemble), predicted),))
        candidates += [ColumnSubsetLearner(learner, predicted) for learner in without.candidates[: policy.PER_EFFECT]]
    return select_ensemble(validator, candidates, within(progress, 0.8, 0.85))


def _better_paper_network(validator: CrossValidator, progress: Progress) -> SelectionResult:
    def choose(method: str, start: float) -> SelectionResult:
        named = validator.options.model_copy(update={"method": method})
        return choose_network(validator, named, within(progress, start, start + 0.5))

    results = [choose("ioc_gb", 0), choose("kohonen_ols", 0.42)]
    return min(results, key=lambda result: validator.by_log_max_error().score(*result.candidates))
