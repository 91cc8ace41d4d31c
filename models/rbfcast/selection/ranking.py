"""From the scores of a search to its result: the ensemble, the out-of-block ensembles and the report's ranking."""

from collections.abc import Callable

import numpy as np

from rbfcast.core.arrays import Floats
from rbfcast.core.reports.fit import RankedCandidate
from rbfcast.learners.base import Learner
from rbfcast.selection import policy
from rbfcast.selection.cross_validation import CrossValidator, Ranking, Scores, SelectionResult


def selection_from(
    validator: CrossValidator,
    scores: Scores,
    pick: Callable[[Scores], list[Learner]],
    loss: Callable[[Learner, Floats], float] | None = None,
) -> SelectionResult:
    """Pick an ensemble by these scores, and again with each block of held-out rows left out (nested cross-validation).

    `loss` gave the scores from the errors, where that was not the validator's metric alone.
    """
    loss = loss or (lambda _, errors: validator.metric.score(errors))
    chosen, out_of_block = pick(scores), []
    for block in range(policy.BLOCKS):
        rest = {learner: np.where(validator.blocks == block, np.nan, validator.errors(learner)) for learner in scores}
        if np.isnan(rest[chosen[0]]).all():
            out_of_block.append(tuple(chosen))
        else:
            out_of_block.append(tuple(pick({learner: loss(learner, errors) for learner, errors in rest.items()})))
    return SelectionResult(tuple(chosen), tuple(out_of_block), _ranking(validator, scores, chosen))


def _ranking(validator: CrossValidator, scores: Scores, chosen: list[Learner]) -> Ranking:
    """List the chosen candidates, the closest of the others and the best of each method."""
    ranked = sorted(scores, key=scores.__getitem__)
    closest = [learner for learner in ranked if learner not in chosen][: max(policy.RANKING - len(set(chosen)), 0)]
    networks = {learner: validator.describe(learner) for learner in ranked}
    best_by_method = {networks[learner]["method"]: learner for learner in reversed(ranked)}
    listed = {*chosen, *closest, *best_by_method.values()}
    rows = [
        RankedCandidate(network=networks[learner], score=scores[learner], chosen=learner in chosen)
        for learner in ranked
        if learner in listed
    ]
    return Ranking(validator.metric.name, len(scores), rows)
