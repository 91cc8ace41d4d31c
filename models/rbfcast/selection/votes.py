"""The ensemble of a stochastic series: votes are shared among the candidates by their prior and their backtest."""

from collections.abc import Mapping

import numpy as np

from rbfcast.learners.base import Learner
from rbfcast.selection import policy
from rbfcast.selection.cross_validation import Scores


def apportion(scores: Scores, priors: Mapping[Learner, float], windows: float) -> list[Learner]:
    """Return the candidates, each as many times as it has votes. `windows` is how many separate ones scored them.

    A weight is the prior times a power of the best score over the candidate's own, as in Bayesian model averaging.
    So a short backtest leaves the priors nearly as they are, and a long or a clear one overrules them. The weights are
    rounded to votes by the Sainte-Laguë method, in whose order every beginning of the list is in proportion too.
    """
    errors = np.array([scores[candidate] for candidate in priors]) + policy.ROUNDING
    weights = np.array(list(priors.values())) * (errors.min() / errors) ** (policy.EVIDENCE * np.sqrt(windows))
    quotients = weights[:, None] / (2 * np.arange(policy.VOTES) + 1)
    winners = np.argsort(-quotients, axis=None, kind="stable")[: policy.VOTES] // policy.VOTES
    candidates = list(priors)
    return [candidates[winner] for winner in winners]
