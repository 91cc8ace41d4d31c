"""The effect of inputs on a target that is mostly zero. Its median never moves, so this is a regression on the mean."""

import numpy as np

from rbfcast.core.series import Series
from rbfcast.learners.exogenous.effects import LaggedInput
from rbfcast.preprocessing.filters import smoothed

_LEVEL_MEMORY = 30  # steps; a slower drift is the level's, and no input's
_LEAST_T = 3.0


def mean_effects(series: Series, delays: dict[int, int], most: int) -> dict[LaggedInput, float]:
    """Return the slopes of at most so many significant inputs, by backward elimination with White's standard errors.

    `delays` has each input's column, and the lag at which it acts most.
    """
    terms = [LaggedInput(column, delay) for column in delays for delay in sorted({0, delays[column]})]
    table = np.column_stack([series.values[:, 0], *(term.of(series.values) for term in terms)])
    table[1:] -= smoothed(table, 1 / _LEVEL_MEMORY)[:-1]
    targets, design = table[series.observed[:, 0], 0], table[series.observed[:, 0], 1:]
    while terms:
        inverse = np.linalg.pinv(design.T @ design)
        slopes = inverse @ (design.T @ targets)
        influences = (design * (targets - design @ slopes)[:, None]) @ inverse
        t_values = np.abs(slopes) / (np.linalg.norm(influences, axis=0) + 1e-300)
        weakest = int(t_values.argmin())
        if t_values[weakest] > _LEAST_T and len(terms) <= most:
            return dict(zip(terms, slopes.tolist(), strict=True))
        del terms[weakest]
        design = np.delete(design, weakest, axis=1)
    return {}
