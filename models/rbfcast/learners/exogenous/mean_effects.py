"""The effect of inputs on a target that is mostly zero. Its median never moves, so this is a regression on the mean."""

import numpy as np

from rbfcast.core.series import Series
from rbfcast.learners.exogenous.effects import LaggedInput
from rbfcast.preprocessing.filters import smoothed

_LEVEL_MEMORY = 30  # steps; a slower drift is the level's, and no input's
_LEAST_T = 3.0


def mean_effects(series: Series, delays: dict[int, int]) -> dict[LaggedInput, float]:
    """Return the slopes of the significant inputs, by backward elimination.

    `delays` has each input's column, and the lag at which it acts most. A standard error is White's, as more sales vary
    more, or the classical one where that is larger: a flag that was set on a few days of no sales shows no variance.
    """
    terms = [LaggedInput(column, delay) for column in delays for delay in sorted({0, delays[column]})]
    table = np.column_stack([series.values[:, 0], *(term.of(series.values) for term in terms)])
    table[1:] -= smoothed(table, 1 / _LEVEL_MEMORY)[:-1]
    targets, design = table[series.observed[:, 0], 0], table[series.observed[:, 0], 1:]
    gram, moments = design.T @ design, design.T @ targets
    squares = np.square(targets - design @ np.linalg.lstsq(gram, moments)[0])
    weighted_gram = design.T * squares @ design
    kept = list(range(len(terms)))
    while kept:
        among = np.ix_(kept, kept)
        inverse = np.linalg.pinv(gram[among], hermitian=True)
        slopes = inverse @ moments[kept]
        variances = np.maximum(inverse @ weighted_gram[among] @ inverse, squares.mean() * inverse).diagonal()
        t_values = np.abs(slopes) / np.sqrt(variances.clip(1e-100))
        if t_values.min() > _LEAST_T:
            return {terms[number]: float(slope) for number, slope in zip(kept, slopes, strict=True)}
        del kept[t_values.argmin()]
    return {}
