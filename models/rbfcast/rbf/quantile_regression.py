"""Quantile regression on an RBF network's design, for many quantiles with one Cholesky factor."""

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from rbfcast.core.arrays import Floats
from rbfcast.rbf.metric_learning import Regression, Ridges

_STEPS = 8
_STEP_SIZE = 0.7  # of a Newton step, as the density is known only on average
_BANDWIDTH = 0.25  # of the mean absolute target: over this the density is measured, and over half the loss is smoothed


def fit_quantiles(regression: Regression, targets: Floats, chances: Floats, ridges: Ridges) -> Floats:
    """Return the weights (columns of the design, quantiles) that minimize a smoothed pinball loss.

    `targets` has a column for each of the `chances`, already less the quantile to which the ridges shrink it.
    """
    bandwidth = _BANDWIDTH * np.abs(targets[:, len(chances) // 2]).mean() + 1e-9
    densities = np.maximum((np.abs(targets) < bandwidth).mean(axis=0), 0.02) / (2 * bandwidth)
    penalty = regression.penalty(ridges)
    factor = cho_factor(regression.grams[-1] + penalty, check_finite=False)
    weights, residuals = np.zeros((len(penalty), len(chances))), targets
    for _ in range(_STEPS):
        slopes = chances - 0.5 + (residuals / bandwidth).clip(-0.5, 0.5)
        weights += _STEP_SIZE * cho_solve(factor, regression.moments(slopes) / densities - penalty @ weights)
        residuals = targets - regression.fitted(weights)
    return weights
