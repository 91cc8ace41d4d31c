"""A quick test for predictable dynamics in a series, which the direct network would not follow."""

import numpy as np

from rbfcast.core.arrays import Floats, spread_evenly
from rbfcast.core.embedding import decorrelation_time
from rbfcast.core.series import Series
from rbfcast.rbf.network import Units

_ROWS = 1500
_HOLDOUT_SHARE = 0.25
_LAGS, _DIMENSIONS, _UNITS = 24, (2, 5), 60
_NONLINEAR = 0.6  # of a linear model's error
_PREDICTABLE = 0.3  # of a naive forecast's error


def nonlinearity_score(series: Series) -> float:
    """Return a score below 1 if, on held-out values, a network far beats a linear model, or either far beats naive."""
    values = series.values[-_ROWS:, 0] / (np.abs(series.values[-_ROWS:, 0]).max() or 1)
    if (deviation := values.std()) < 1e-9:
        return np.inf
    values = (values - values.mean()) / deviation
    # Finely sampled flows look linear from one step to the next.
    turn = min(decorrelation_time(values), len(values) // 20)
    return min(_holdout_ratio(values, max(lead // 3, 1), lead) for lead in {1, max(turn, 1)})


def _holdout_ratio(values: Floats, delay: int, lead: int) -> float:
    """Return the smaller of the two error ratios at this lead, each divided by its threshold."""
    lags = lead + delay * np.arange(min(_LAGS, len(values) // (6 * delay)))
    times = np.arange(lags[-1], len(values))
    states, targets = values[times[:, None] - lags], values[times]
    cut = int(len(times) * (1 - _HOLDOUT_SHARE))

    def error(design: Floats) -> float:
        design = np.column_stack([design, np.ones(len(design))])
        gram = design[:cut].T @ design[:cut] + 1e-6 * np.eye(design.shape[1])
        return float(np.abs(targets[cut:] - design[cut:] @ np.linalg.solve(gram, targets[:cut] @ design[:cut])).mean())

    def with_rbf_features(inputs: Floats) -> Floats:
        centers = inputs[spread_evenly(cut, min(_UNITS, cut // 5))]
        return np.column_stack(
            [inputs, Units(centers, np.full(len(centers), np.sqrt(inputs.shape[1]) / 2)).activations(inputs)]
        )

    linear = error(states)
    network = min(error(with_rbf_features(states[:, :size])) for size in _DIMENSIONS)
    holdout = times[cut:][spread_evenly(len(times) - cut, 100)]
    repeats = np.abs(values[holdout] - values[holdout - np.arange(lead, min(holdout[0], 400))[:, None]]).mean(axis=1)
    naive = min(float(repeats.min()), float(np.abs(targets[cut:]).mean())) + 1e-9
    return min(network / (_NONLINEAR * min(linear, naive) + 1e-9), min(network, linear) / (_PREDICTABLE * naive))
